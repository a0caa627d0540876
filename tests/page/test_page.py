"""What goes into a page, what stays out, and what is refused."""

import gc
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import tb_export
from tb_export.analysis.geometry.neighbours import nearest_among
from tb_export.cli import run as command
from tb_export.page import recording
from tests.support.models import ENGLISH, ROOT
from tests.support.pages import unpacked

SHARED = [2, 5, 6]


def marked(number):
    """Each cell of each row holds a word that no other does. All rows share a word type, which Words would list."""
    return {
        "sentence_id": f"qid{number}q",
        "lang": ("en", "qlangq")[number == 3],
        "text": f"the bank qtext{number}q river",
        "text_pair": f"a qpair{number}q bank",
        "qaskedq": f"qgenre{number}q",
        "qprivateq": f"qauthor{number}q",
    }


@pytest.fixture(scope="module")
def private(tiny, tmp_path_factory):
    """By words, since pieces of a text would not be found by searching for it."""
    folder = tmp_path_factory.mktemp("qfolderq")
    (folder / "qcorpusq.jsonl").write_text("\n".join(json.dumps(marked(number)) for number in range(8)))
    return tb_export.export(tiny("bert"), folder / "qcorpusq.jsonl", folder, "qrunq", unit="word", checkpoint=False)


def marks_in(page):
    pattern = r"q(?:id|lang|text|pair|asked|genre|private|author|folder|corpus|run|view)\d?q"
    return set(re.findall(pattern, unpacked(page.html)))


def of_rows(*kinds):
    return {f"q{kind}{row}q" for kind in kinds for row in SHARED}


def test_only_the_chosen_rows_and_columns_are_in_the_file(private, tiny):
    page = private.show(SHARED)
    assert marks_in(page) == of_rows("text", "pair")
    for secret in (private.path.parent, tiny("bert").parent, ROOT, private.manifest.id, private.manifest.corpus.sha256):
        assert str(secret) not in unpacked(page.html)
    # Splitting by a column measures each of its values, and other rows have other values.
    assert marks_in(private.show(SHARED, columns=["qaskedq"])) == of_rows("text", "pair", "genre") | {"qaskedq"}
    assert marks_in(private.show(SHARED, columns="sentence_id")) == of_rows("text", "pair", "id")
    assert marks_in(private.show(SHARED, panel="contextuality", by="word")) == of_rows("text", "pair")


def test_nothing_comes_in_with_the_tabs_view(private):
    keys = re.findall(r"state\.(\w+)", "".join(map(Path.read_text, (ROOT / "tb_plugin" / "static").rglob("*.js"))))
    assert {"search", "overlay", "where", "colour", "layer"} <= set(keys)
    view = dict.fromkeys(keys, "qviewq") | {"panel": "geometry", "colour": "qprivateq", "row": "1", "token": "3"}
    page = recording.make_page(private.store, SHARED, view=view, from_tab=True)
    assert marks_in(page) == of_rows("text", "pair")
    assert '"view":{"panel":"geometry","run":"tiny-bert"}' in page.html
    assert "the filter" in page.contents[-1] and "the colours" in page.contents[-1]


def test_the_licences_go_along(private):
    document = unpacked(private.show(0).html)
    for file in (ROOT / "LICENSE", ROOT / "tb_plugin" / "static" / "vendor" / "LICENSES.txt"):
        assert file.read_text("utf-8") in document


def test_the_command_says_what_went_in(private, tmp_path, capsys):
    file = tmp_path / "new" / "page.html"
    options = ["--rows", "5-6,2", "--columns", "qaskedq", "--switches", "mean", "--layer", "2", "--output", str(file)]
    assert command(["share", str(private.path), *options]) == 0
    said = capsys.readouterr().out
    words = len(private.tokens.filter(np.isin(private.tokens["row"], SHARED)))
    for fact in (f"rows 2,5-6 of the run's 8, with {words} words", "lang, qaskedq,", "0.001", "Switches: mean."):
        assert fact in said
    assert f"{file.stat().st_size / 1000:.1f} kB" in said
    assert file.read_text("utf-8") == private.show([5, 6, 2], columns=["qaskedq"], switches=["mean"], layer=2).html


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rows", "8"], "no row 8. Its rows are 0 to 7"),
        (["--rows", "0-999999999999"], "no row 8"),
        (["--rows", "3-1"], "such as 0-9,17"),
        (["--rows", ""], "names no rows"),
        (["--columns", "genre"], "Choose from sentence_id, qaskedq, qprivateq"),
        (["--switches", "cross"], "no switch 'cross'"),
        (["--head", "5"], "cannot open on head '5'. Choose from 1, 2, 3, 4."),
        (["--output", "page.pdf"], "End --output with .html"),
    ],
)
def test_a_mistake_is_named(private, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    output = [] if "--output" in options else ["--output", "page.html"]
    assert command(["share", str(private.path), *options, *output]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_python_refuses_what_a_page_cannot_show(private):
    for given in ({"rows": []}, {"rows": [1.5]}, {"rows": -1}, {"heads": 2}, {"colour": "qprivateq"}, {"mean": "yes"}):
        with pytest.raises(tb_export.RunError):
            private.show(**given)
    assert private.show(np.array([3, 1, 3])).rows == [1, 3]
    assert private.show(row=4).rows == [4]


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_TOKENS"])
def test_a_refusal_says_how_many_rows_fit(private, monkeypatch, limit):
    between = {"MOST_BYTES": (private.show("0-3").size + private.show("0-4").size) // 2}
    monkeypatch.setattr(recording, limit, between.get(limit, private.store.token_offsets[4] + 1))
    with pytest.raises(tb_export.RunError, match=r"Of these 8 rows, the first 4 would fit\. Give `rows` 0-3"):
        private.show(range(8))
    assert private.show("0-3").rows == [0, 1, 2, 3]
    monkeypatch.setattr(recording, limit, 5)
    with pytest.raises(tb_export.RunError, match="Row 2 alone is too large"):
        private.show(2)


def test_by_default_the_first_rows_with_maps_go_in_as_far_as_they_fit(export, monkeypatch):
    run = export(ENGLISH, attention_budget=0.00003)
    assert 2 < len(run.attention_rows) < len(ENGLISH)
    assert run.show().rows == run.attention_rows[:10]
    monkeypatch.setattr(recording, "DEFAULT_BYTES", 1000)
    page = run.show()
    assert page.rows == run.attention_rows[:1] and "More rows would have passed" in page.contents[-1]


def test_runs_of_the_first_release_give_pages(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "releases" / "4175b44.zip", tmp_path)
    runs = [tb_export.open_run(file.parents[1]) for file in tmp_path.rglob("store/manifest.json")]
    assert runs
    for run in runs:
        page = run.show(0)
        assert "mean, rollout" in page.contents[2] and "value_weighted" not in page.contents[2]
    with pytest.raises(tb_export.RunError, match=r"Export (it )?again"):
        run.show(0, switches=["value_weighted"])


def test_a_page_outlives_its_temporary_run(tiny):
    run = tb_export.load_model(tiny("gpt2")).run("the river bank")
    folder, page = run.path, run.show()
    del run
    gc.collect()
    assert not folder.exists()
    assert "the river bank" in unpacked(page.html)


def test_a_read_only_copy_gives_the_same_page(private, tmp_path):
    shutil.copytree(private.path, tmp_path / "copy", ignore=shutil.ignore_patterns("cache"))
    (tmp_path / "copy" / "cache").touch()  # root writes whatever the modes say, but makes no folder where a file is
    assert tb_export.open_run(tmp_path / "copy").show(SHARED).html == private.show(SHARED).html


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_the_nearest_among_a_few_vectors(metric):
    vectors = np.random.default_rng(0).normal(size=(30, 8)).astype(np.float32)
    vectors[20:25] = vectors[3]
    others = ~np.eye(30, dtype=bool)
    (index, distance), (few, _) = nearest_among(vectors, [others, others & (np.arange(30) < 2)], 6, metric)
    expected = np.where(others, cdist(vectors, vectors, metric), np.inf).round(9)
    np.testing.assert_array_equal(index, expected.argsort(1, kind="stable")[:, :6])
    np.testing.assert_allclose(distance, np.sort(expected)[:, :6], atol=1e-5)
    assert few[0].tolist() == [1, -1, -1, -1, -1, -1]
