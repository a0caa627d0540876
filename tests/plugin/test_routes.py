import http.client
import json
import urllib.parse

import pytest

from tb_export.reports.spreadsheets import csv_bytes

pytest_plugins = ["tests.plugin.served"]

GOOD = {"run": "bert", "row": 0, "layer": 1, "head": 1, "size": 20, "page": 0, "column": "lang"}
OF_A_RUN = [
    *(f"shell/{name}" for name in ("run", "values", "rows", "place")),
    *(f"attention/{name}" for name in ("thumbnails", "head", "top", "heads")),
    *(f"contextuality/{name}" for name in ("curves", "words", "word", "occurrences", "dimensions")),
]


def get(served, path):
    """The path goes as it is written, dots and all."""
    address = urllib.parse.urlsplit(served.url)
    connection = http.client.HTTPConnection(address.netloc)
    connection.request("GET", f"{address.path}data/plugin/transformer/{path}")
    with connection.getresponse() as response:
        return response.status, response.read()


@pytest.fixture(scope="module")
def good(served):
    return GOOD | {"word": served.run("bert").words()["token_id"][0].as_py()}


@pytest.fixture
def ask(served, good):
    return lambda route, **changes: get(served, f"api/{route}?{urllib.parse.urlencode(good | changes)}")


@pytest.mark.parametrize("route", OF_A_RUN)
def test_only_runs_of_the_logdir_are_opened(served, ask, route):
    assert ask(route)[0] == ask(route, run="nested/c++ & 銀行")[0] == 200
    for name in ("nothing", "../outside", str(served.logdir.parent / "outside"), "bert/../bert", "bert\0", "."):
        assert ask(route, run=name)[0] == 404
    assert ask(route, run="")[0] == 400


@pytest.mark.parametrize(
    ("route", "name", "values"),
    [
        ("attention/head", "row", [-1, 32, 10**30, "x", 1.5, ""]),
        ("attention/head", "layer", [0, 4, -1, "lookup", "../1"]),
        ("attention/head", "head", [0, 5, -1]),
        ("attention/top", "head", [0, 5]),
        ("attention/thumbnails", "layer", [0, 4]),
        ("attention/thumbnails", "size", [0, -3]),
        ("attention/thumbnails", "run", ["no-maps", "damaged"]),
        ("contextuality/words", "layer", [4, "../../outside/store/vectors-1"]),
        ("contextuality/word", "word", [-1]),
        ("contextuality/occurrences", "layer", [4]),
        ("contextuality/curves", "by", ["nothing"]),
        ("contextuality/curves", "overlay", ["bert", "[1]"]),
        ("shell/rows", "page", [-1]),
        ("shell/rows", "where", ["[]", '{"lang": "en"}', '{"nothing": ["a"]}']),
        ("shell/rows", "search", ["a" * 1001]),
        ("shell/place", "row", [32]),
        ("shell/values", "column", ["nothing"]),
    ],
)
def test_a_bad_parameter_gets_400_and_a_sentence(ask, route, name, values):
    for value in values:
        status, message = ask(route, **{name: value})
        assert (status, message[-1:]) == (400, b"."), value


@pytest.mark.parametrize(
    ("route", "changes", "reason"),
    [
        ("contextuality/word", {"word": 2}, "so it has no curve."),
        ("contextuality/occurrences", {"word": 10**6}, "so there is nothing to compare."),
        ("contextuality/curves", {"by": "token"}, "Under “Split by” in the sidebar, choose a column with at most 50."),
    ],
)
def test_what_does_not_apply_gets_its_reason(ask, route, changes, reason):
    status, message = ask(route, **changes)
    assert status == 200 and message.decode().endswith(reason)


@pytest.mark.parametrize(
    "path",
    ["static/../plugin.py", "static/%2e%2e/plugin.py", "static//etc/passwd", "static/", "api/shell/_found", "api/os/x"],
)
def test_nothing_else_is_served(served, path):
    assert get(served, "static/index.js")[0] == 200
    assert 400 <= get(served, path)[0] < 500


def test_rows_are_searched_as_plain_text_and_filtered_by_any_column(served, ask):
    def total(**parameters):
        body = ask("shell/rows", **parameters)[1]
        return json.loads(body[4 : 4 + int.from_bytes(body[:4], "little")])["total"]

    assert (total(), total(search="BANK"), total(search="銀行"), total(search=".*(")) == (32, 6, 3, 0)
    assert total(run="pairs", search="exam") == 1
    assert total(where='{"lang": ["ja"], "sense": ["river", "coil"]}') == 4
    assert total(where='{"token": ["river"]}', search="moon") == 1


def test_a_download_is_the_python_apis_table(served, ask):
    assert ask("attention/heads", format="csv") == (200, csv_bytes(served.run("bert").heads()))
