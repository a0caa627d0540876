"""The map and the neighbours as tables and figures."""

import itertools
import json

import numpy as np
import pytest
from matplotlib.colors import to_rgba

import tb_export
from tb_export import cli
from tb_export.reports import map_plots
from tests.support.geometry import token_column
from tests.support.models import ENGLISH


@pytest.fixture
def report(bilingual, tmp_path):
    def entries(*arguments):
        assert cli.run(["report", str(bilingual.path), *arguments, "--output", str(tmp_path / "a.json")]) == 0
        return json.loads((tmp_path / "a.json").read_text())

    return entries


def visible_labels(figure):
    figure.draw_without_rendering()
    return [text for text in figure.axes[0].texts if text.get_visible()]


def test_the_table_is_the_coordinates_of_what_is_on_the_map(bilingual, report):
    fit = '{"where": {"lang": ["en"]}}'
    entries = report("--table=map", "--layer=2", "--fit", fit, "--where=sense=river", "--search=bank")
    shown = (token_column(bilingual, "lang") == "en") & (token_column(bilingual, "sense") == "river")
    assert [entry["index"] for entry in entries] == np.flatnonzero(shown).tolist()
    np.testing.assert_allclose([[e["x"], e["y"]] for e in entries], bilingual.layout(2, where={"lang": "en"})[shown])
    assert [entry["token"] for entry in entries if entry["selected"]] == ["bank"] * 3
    sentences = report("--table=map", "--points=sentences", "--layer=1")
    np.testing.assert_allclose([[e["x"], e["y"]] for e in sentences], bilingual.sentence_layout(1))


def test_the_tables_of_neighbours_are_pythons(bilingual, report):
    for arguments, expected in [
        (["--table=neighbours", "--token=2", "--near=lang=ja"], bilingual.neighbours(2, k=4, where={"lang": "ja"})),
        (["--table=neighbours", "--row=5", "--layer=all"], bilingual.sentence_neighbours(5, "all", 4)),
        (["--table=duplicates", "--layer=1"], bilingual.near_duplicates(1, 4)),
        (["--table=outliers", "--metric=euclidean"], bilingual.outlying_sentences(k=4, metric="euclidean")),
    ]:
        assert report(*arguments, "--k=4") == expected.to_pylist()


def test_every_point_is_in_its_place_with_the_colour_that_the_legend_gives_it(bilingual):
    figure = bilingual.plot("map", layer=2, colour="row")
    (points,) = figure.axes[0].collections
    (legend,) = figure.legends
    keys = zip(legend.get_texts(), legend.legend_handles, strict=True)
    colour_of = {int(text.get_text()): to_rgba(mark.get_color()) for text, mark in keys}
    assert len(set(colour_of.values())) == 32
    drawn = np.hstack([points.get_offsets(), points.get_facecolors()])
    expected = np.hstack([bilingual.layout(2), [colour_of[row] for row in token_column(bilingual, "row")]])
    np.testing.assert_allclose(drawn[np.lexsort(drawn.T)], expected[np.lexsort(expected.T)], atol=1e-6)
    figure.draw_without_rendering()
    assert figure.bbox.contains(*legend.get_window_extent().p0) and figure.bbox.contains(*legend.get_window_extent().p1)
    across, up = np.diff(figure.axes[0].transData.transform([[0, 0], [1, 1]]), axis=0)[0]
    assert across == pytest.approx(up, rel=1e-3)


@pytest.mark.parametrize("width", [3.3, 6.75])
def test_the_query_is_labelled_first_and_no_label_covers_another(bilingual, width):
    figure = bilingual.plot("map", row=6, token=6, width=width)
    labels = visible_labels(figure)
    assert labels[0].get_text() == bilingual.store.row_tokens(6)["token"][6].as_py() and len(labels) > 15
    boxes = [label.get_window_extent() for label in labels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert visible_labels(bilingual.plot("map", row=6, token=6, no_labels=True)) == []


def test_a_path_is_drawn_through_its_layers(bilingual):
    figure = bilingual.plot("map", token=2, paths=True)
    np.testing.assert_allclose(
        figure.axes[0].lines[-1].get_xydata(), [bilingual.layout(layer)[2] for layer in bilingual.layers], atol=1e-5
    )
    assert {"lookup", "3"} <= {label.get_text() for label in visible_labels(figure)}


def test_points_are_vector_marks_up_to_the_limit(bilingual, monkeypatch):
    assert b"<image" not in bilingual.plot("map").to_bytes("svg")
    monkeypatch.setattr(map_plots, "MOST_VECTOR_MARKS", len(bilingual.tokens) - 1)
    assert b"<image" in bilingual.plot("map").to_bytes("svg")
    assert b"<image" not in bilingual.plot("map", zoom=(0, 0, 1, 1)).to_bytes("svg")


def test_a_zoom_may_have_negative_sides_on_the_command_line(bilingual, tmp_path):
    output = tmp_path / "a.svg"
    assert (
        cli.run(["report", str(bilingual.path), "--table=map", "--zoom", "-1", "-1", "0", "1", "--output", str(output)])
        == 0
    )
    x, y = bilingual.layout(3).T
    assert f"holds {np.sum((x >= -1) & (x <= 0) & (abs(y) <= 1))}." in output.read_text()


def test_surprisal_has_a_colour_bar_and_a_key_for_missing_values(tiny_lm, tmp_path):
    run = tb_export.export(tiny_lm("gpt2"), ENGLISH, tmp_path, checkpoint=False)
    with pytest.warns(UserWarning, match="needs translations"):
        figure = run.plot("map", colour="surprisal", arrows=True)
    known = run.tokens["surprisal"].drop_null().to_numpy()
    assert figure.axes[1].get_xlim() == (known.min(), known.max())
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["no surprisal"]
    assert np.sum((figure.axes[0].collections[0].get_facecolors() == to_rgba("#999999")).all(1)) == len(ENGLISH)


def test_a_map_with_nothing_on_it_says_so(bilingual):
    assert b"0 tokens on the map" in bilingual.plot("map", where="lang=fr").to_bytes("svg")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("map", {"zoom": (1, 1, 0, 0)}, "left, bottom, right and top"),
        ("map", {"fit": "bank"}, "geometry panel writes"),
        ("map", {"where": "ja"}, "COLUMN=VALUE"),
        ("map", {"colour": "absent"}, "no column"),
        ("map", {"points": "sentences", "colour": "phrase"}, "no column"),
        ("map", {"token": 999}, "positions 0 to"),
        ("neighbours", {"minus": "bank"}, "whole row"),
        ("neighbours", {"span": 3}, "first"),
    ],
)
def test_bad_options_are_refused(bilingual, table, options, message):
    with pytest.raises(tb_export.RunError, match=message):
        bilingual.plot(table, **options)
