"""Saved figures, read and rendered by other programs than the one that drew them."""

import io
import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pypdfium2
import pytest
from matplotlib import font_manager, style, transforms

import tb_export
from tb_export import cli
from tb_export.options.report import ReportOptions
from tb_export.reports.drawing import MOST_VECTOR_MARKS
from tb_export.reports.figures import draw_figure
from tb_export.store.ablation import Folder
from tests.support.models import ENGLISH
from tests.support.saved import rendered, svg_texts

PAIR = {"text": " ".join(ENGLISH[:4]), "text_pair": " ".join(ENGLISH[4:8])}
HEAD = {"layer": 2, "head": 3}
KANJI = ["銀行", "の", "bank"]
NO_FONT = "\U0010fffd"


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    rows = [PAIR, {"text": " ".join(["the bank of the river"] * 32)}, *({"text": text} for text in ENGLISH)]
    rows = [row | {"lang": ("aa", "bb")[number % 2]} for number, row in enumerate(rows)]
    return tb_export.export(tiny("bert"), rows, tmp_path_factory.mktemp("figures"), "first", checkpoint=False)


def saved(figure, form):
    content = io.BytesIO()
    figure.savefig(content, format=form)
    return content.getvalue()


@pytest.mark.parametrize("form", ["pdf", "svg", "png"])
@pytest.mark.parametrize("row", [0, 1])
def test_each_cell_has_its_own_colour_to_its_edges_on_white(run, row, form):
    values = run.attention(row, 2)[2]
    assert (values.size > MOST_VECTOR_MARKS) == (row == 1) and len(values) > 48
    with style.context("dark_background"):
        figure = run.plot("attention", row=row, **HEAD)
        content = saved(figure, form)
    pixels = rendered(content, form, dpi=300)
    assert (pixels[2, 2] == 255).all() and (pixels[2:-2, 2:-2, 3] == 255).all()
    if form == "svg":
        assert (b"<image" in content) == (row == 1)

    expected = 255 * matplotlib.colormaps["viridis"](np.sqrt(values / values.max()))[..., :3]
    box = figure.axes[0].get_position()
    boundary = run.attention_view(row, 2, 3).boundary
    cells = np.array([cell for cell in range(len(values)) if not boundary or cell not in (boundary - 1, boundary)])
    for within in (0.25, 0.75):  # smoothing would mix in a neighbour's colour
        along = (cells + within) / len(values)
        x = ((box.x0 + along * box.width) * pixels.shape[1]).astype(int)
        y = ((1 - box.y1 + along * box.height) * pixels.shape[0]).astype(int)
        np.testing.assert_allclose(pixels[np.ix_(y, x)][..., :3], expected[np.ix_(cells, cells)], atol=6)


@pytest.mark.parametrize(("row", "width"), [(0, None), (1, None), (0, 3.3)])
def test_every_token_is_labelled_within_its_own_cell(run, row, width):
    tokens = run.attention_view(row, 2, 3).labels
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figure = run.plot("attention", row=row, width=width, **HEAD)
    assert any("too small to print" in str(warning.message) for warning in caught) == bool(width)
    figure.draw_without_rendering()
    axes = figure.axes[0]
    for along, axis in enumerate((axes.xaxis, axes.yaxis)):
        labels = axis.get_ticklabels()
        assert [label.get_text() for label in labels] == tokens
        assert width or min(label.get_fontsize() for label in labels) >= 5
        for cell, label in enumerate(labels):
            low, high = sorted(axes.transData.inverted().transform(label.get_window_extent())[:, along])
            assert cell - 0.7 < low < cell < high < cell + 0.7


def test_a_pdf_has_the_chosen_width_and_title_in_an_embedded_truetype_font(run, tmp_path):
    path = tmp_path / "a.pdf"
    assert cli.run(["report", str(run.path), "--width=3.25", "--title=Costs $5 and $6", f"--output={path}"]) == 0
    page = pypdfium2.PdfDocument(path)[0]
    assert page.get_width() == pytest.approx(3.25 * 72)
    text = page.get_textpage().get_text_range()
    assert "Costs $5 and $6" in text and "Bands" in text and "first" not in text
    assert b"/FontFile2" in path.read_bytes() and b"/Type3" not in path.read_bytes()


def test_a_figure_names_its_model_and_place(run):
    texts = " ".join(svg_texts(saved(run.plot("attention", row=3, width=8, **HEAD), "svg")))
    assert "Head 2-3, row 3" in texts and run.manifest.model.name in texts


@pytest.mark.parametrize("width", [2.5, None])
@pytest.mark.parametrize("table", ["contextuality", "dimensions", "norms", "attention_grid"])
def test_the_title_plots_legend_and_explanation_are_whole_and_apart(run, table, width):
    options = {"by": "lang", "overlay": run.path} if table == "contextuality" else {}
    figure = run.plot(table, width=width, **options)
    figure.draw_without_rendering()
    plots = transforms.Bbox.union([axes.get_tightbbox() for axes in figure.axes])
    texts = [text for text in figure.texts if text.get_text()]
    boxes = [plots, *(part.get_window_extent() for part in (*texts, *figure.legends))]
    for box in boxes:
        assert figure.bbox.padded(1).count_contains(box.get_points()) == 2
    assert not any(a.padded(-1).overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_long_labels_in_a_narrow_figure_stay_apart(tiny, tmp_path):
    result = tb_export.ablate(tiny("gpt2"), ENGLISH * 8, tmp_path / "runs", context=40, targets=16, windows=2)
    figure = draw_figure(result, "movement", ReportOptions(width=2.5, range="mid"))
    figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) == len(result.record.ablations) > 8 and min(box.x0 for box in boxes) >= 0
    assert not any(upper.padded(-0.5).overlaps(lower) for upper, lower in itertools.pairwise(boxes))


def test_an_overlay_has_colour_for_the_model_and_dashes_for_the_split(run, export):
    other = export([{"text": text, "lang": ("bb", "aa")[number % 2]} for number, text in enumerate(ENGLISH)], "gpt2")
    lines = run.plot("contextuality", measure="anisotropy", by="lang", overlay=[other]).axes[0].lines
    styles = {}
    for name, own in {"run": run, "other": other}.items():
        table = own.contextuality("lang").to_pylist()
        for lang in ("aa", "bb"):
            values = [entry["anisotropy"] for entry in table if entry["lang"] == lang]
            (line,) = [line for line in lines if list(line.get_ydata()) == values]
            styles[name, lang] = line.get_color(), line.get_linestyle()
    for (a, style_a), (b, style_b) in itertools.combinations(styles.items(), 2):
        assert (style_a[0] == style_b[0], style_a[1] == style_b[1]) == (a[0] == b[0], a[1] == b[1])


@pytest.mark.skipif("Noto Sans CJK JP" not in font_manager.get_font_names(), reason="Noto Sans CJK is not installed")
def test_kanji_are_upright_and_drawn(export):
    pictures = []
    for words in (KANJI, ["土手", *KANJI[1:]]):
        run = export([{"tokens": words}], "gpt2", unit="word")
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # matplotlib warns of a missing glyph
            figure = run.plot("attention", hide_special=True, title="")
            content = saved(figure, "pdf")
        labels = figure.axes[0].get_xticklabels()
        assert [(label.get_text(), label.get_rotation()) for label in labels[1:]] == [("の", 0), ("bank", 90)]
        assert (labels[0].get_text(), labels[0].get_rotation()) == ("\n".join(words[0]), 0)
        # Noto CJK has PostScript outlines, which must not be passed off as TrueType.
        assert b"NotoSansCJK" not in content
        pixels = rendered(content, "pdf")
        pictures.append(pixels[:, : int(figure.axes[0].get_position().x0 * pixels.shape[1]) - 2])
    assert not np.array_equal(*pictures)  # as two rows of empty boxes would be


def test_a_character_that_no_font_has_is_spelled_out_with_the_remedy(export):
    run = export([{"tokens": ["a", NO_FONT]}], "gpt2", unit="word")
    with pytest.warns(UserWarning, match="No installed font has .* Install one"):
        figure = run.plot("attention")
    assert r"\U0010fffd" in svg_texts(saved(figure, "svg"))


def test_threads_draw_what_one_does_and_leave_the_settings_alone(run):
    def draw(head):
        return saved(run.plot("attention", row=3, layer=1, head=head), "png")

    before = dict(matplotlib.rcParams.copy())
    alone = [draw(head) for head in (1, 2, 3, 4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(draw, (1, 2, 3, 4))) == alone
    assert len(set(alone)) == 4 and dict(matplotlib.rcParams.copy()) == before


def test_a_notebook_gets_a_picture(run):
    assert len(np.unique(rendered(run.plot("norms")._repr_png_(), "png"))) > 50


def test_the_lines_of_one_query_are_as_strong_as_its_attention(run):
    values = run.attention(3, 2)[2]
    (lines,) = run.plot("attention", row=3, token=2, lines=True, **HEAD).axes[0].collections
    assert [segment[:, 1].tolist() for segment in lines.get_segments()] == [[2, key] for key in range(len(values))]
    np.testing.assert_allclose(lines.get_colors()[:, 3], values[2] / values.max(), rtol=1e-5)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("attention", {"rwo": 1}, "no option 'rwo'"),
        ("attention", {"row": "first"}, "wrong type"),
        ("attention", {"row": 3, "token": 999}, "no position 999"),
        ("attention", {"width": 0.1}, "from 2 to 48 inches"),
        ("attention", {"measure": "entropy"}, "does not apply"),
        ("heads", {"measure": "height"}, "Choose from entropy"),
        ("word", {"word": "absent"}, "no token 'absent'"),
    ],
)
def test_a_mistaken_option_is_explained(run, table, options, message):
    with pytest.raises(tb_export.ExportError, match=message):
        run.plot(table, **options)


def test_an_option_of_the_figure_is_refused_for_a_table(run, tmp_path, capsys):
    for arguments in (["--width=3", f"--output={tmp_path}/a.xlsx"], ["--measure=mev"]):
        assert cli.run(["report", str(run.path), *arguments]) == 2
        assert "applies only to a figure" in capsys.readouterr().err


def test_ablation_bars_are_sorted_and_a_clipped_interval_gives_its_end(tiny, tmp_path):
    names = "shuffle-words,shuffle-sentences"
    result = tb_export.ablate(
        tiny("gpt2"), ENGLISH * 8, tmp_path, "a", context=40, targets=16, windows=4, ablations=names
    )
    # Losses by window and ablation: untouched, empty, one whose windows disagree widely, and a steady one.
    losses = np.array([[0, 1, 20, 0.2], [0, 1, -19, 0.2]] * 2)
    measures = Folder(result.path).measures
    with np.load(measures) as stored:
        arrays = dict(stored) | {"fixed": np.stack([losses, losses], -1)}
    np.savez(measures, **arrays)
    wide = next(
        entry for entry in tb_export.open_ablation(result.path).information().to_pylist() if entry["share"] == 0.5
    )

    path = tmp_path / "a.svg"
    assert cli.run(["report", str(result.path), "--range=mid", f"--output={path}"]) == 0
    texts = svg_texts(path.read_bytes())
    untouched, empty, unsteady, steady = result.record.ablations
    assert [text for text in texts if text in result.record.ablations] == [untouched, steady, unsteady, empty]
    assert {f"−{-wide['share_low']:.1f}", f"{wide['share_high']:.1f}"} <= set(texts)


def test_an_ablation_bar_without_an_interval_is_pale_and_explained(tiny, tmp_path):
    result = tb_export.ablate(
        tiny("gpt2"), ENGLISH * 8, tmp_path, "a", context=40, targets=16, windows=2, ablations="shuffle-words"
    )
    # By window and ablation. The two windows disagree on whether the context helps.
    losses = np.array([[0, 3, 1], [0, -1, 0]])
    measures = Folder(result.path).measures
    with np.load(measures) as stored:
        arrays = dict(stored) | {"fixed": np.stack([losses, losses], -1)}
    np.savez(measures, **arrays)
    figure = draw_figure(tb_export.open_ablation(result.path), "ablation", ReportOptions(range="mid"))
    assert [bar.get_alpha() < 0.5 for bar in figure.axes[0].containers[0]] == [True] * 3
    assert "Pale bars may be noise" in " ".join(svg_texts(saved(figure, "svg")))
