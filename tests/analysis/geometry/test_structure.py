import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import tb_export
from tb_export import cli
from tb_export.analysis.geometry.cka import linear_cka
from tb_export.analysis.geometry.phrases import codes_with_phrases, phrase_source
from tb_export.errors import NotApplicableError
from tests.support.geometry import SPACES, in_space, ordinary, token_column, unit
from tests.support.models import ENGLISH


def lines_at(table, layer):
    return [line for line in table.to_pylist() if line["layer"] == str(layer)]


def brute_force_purities(run, layer, space, column):
    vectors, value = in_space(run, layer, space)[ordinary(run)], token_column(run, column)[ordinary(run)]
    nearest = np.argsort(cdist(vectors, vectors, "cosine") + 9 * np.eye(len(vectors)), 1)[:, :10]
    return (value[nearest] == value[:, None]).mean(1), ((value == value[:, None]).sum(1) - 1) / (len(value) - 1)


@pytest.mark.parametrize("space", SPACES)
def test_purity_and_chance_equal_brute_force(bilingual, space):
    lines = {line["column"]: line for line in lines_at(bilingual.structure(space=space), 2)}
    assert list(lines) == ["lang", "row", "phrase", "token", "ambiguous", "sense"]
    for column in ("lang", "row", "token", "sense"):
        purity, chance = brute_force_purities(bilingual, 2, space, column)
        assert (lines[column]["purity"], lines[column]["chance"]) == pytest.approx(
            (purity.mean(), chance.mean()), abs=3e-4
        )


def test_a_sample_of_queries_still_searches_the_whole_run(bilingual):
    (line,) = lines_at(bilingual.structure(["row"], queries=300), 2)
    assert line["queries"] == 300
    assert line["purity"] == pytest.approx(brute_force_purities(bilingual, 2, "raw", "row")[0].mean(), abs=0.02)


def test_purity_by_length_splits_the_purity_of_row(bilingual):
    purity, rows = (
        brute_force_purities(bilingual, 3, "raw", "row")[0],
        token_column(bilingual, "row")[ordinary(bilingual)],
    )
    lengths, bands = np.bincount(rows)[rows], lines_at(bilingual.purity_by_length(), 3)
    parts = np.split(np.argsort(lengths), np.cumsum([band["queries"] for band in bands])[:-1])
    assert len(bands) > 3
    for band, part in zip(bands, parts, strict=True):
        assert (band["length"], band["purity"]) == pytest.approx((lengths[part].mean(), purity[part].mean()), abs=2e-3)


TREE = """1 The DET 3 det|2 old ADJ 3 amod|3 boat NOUN 5 nsubj|4 has AUX 5 aux|5 drifted VERB 0 root|6 to ADP 8 case
7 the DET 8 det|8 bank NOUN 5 obl|9 . PUNCT 5 punct""".replace("\n", "|")


@pytest.mark.parametrize(
    ("name", "content", "source", "expected"),
    [
        (
            "a.conllu",
            "".join("{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(*word.split()) for word in TREE.split("|")),
            "tree",
            ["The old boat", "has drifted", "to the bank", "."],
        ),
        (
            "a.bio",
            "We O\nleft O\nNew B-LOC\nYork I-LOC\nMara B-PER\nsaid O\n, O\nsadly O\n",
            "tags",
            ["We left", "New York", "Mara", "said ,", "sadly"],
        ),
        (
            "a.txt",
            "It rained, so we left. Then (later) sun\n",
            "punctuation",
            ["It rained ,", "so we left .", "Then (", "later )", "sun"],
        ),
    ],
)
def test_phrases_come_from_the_tree_the_tags_or_punctuation(export, tmp_path, name, content, source, expected):
    (tmp_path / name).write_text(content)
    run = export(tmp_path / name)
    phrases = {}
    for token, phrase in zip(run.tokens.to_pylist(), codes_with_phrases(run.store, "phrase")[0], strict=True):
        if not token["special"] and not token["token"].startswith("##"):
            phrases.setdefault(phrase, []).append(token["word"])
    assert [" ".join(words) for words in phrases.values()] == expected and source in phrase_source(run.store)


def test_retrieval_offsets_and_variance_equal_direct_formulas(bilingual):
    vectors, rows = (
        in_space(bilingual, 2, "raw")[ordinary(bilingual)],
        token_column(bilingual, "row")[ordinary(bilingual)],
    )
    means = np.array([vectors[rows == row].mean(0) for row in range(32)])
    sentences = {"en": means[::2], "ja": means[1::2]}
    lines = lines_at(bilingual.retrieval(), 2)
    assert [(line["source"], line["target"]) for line in lines] == [("en", "ja"), ("ja", "en")]
    for line in lines:
        source, target = sentences[line["source"]], sentences[line["target"]]
        assert line["accuracy"] == np.mean(cdist(source, target, "cosine").argmin(1) == np.arange(16))
        centred = cdist(source - source.mean(0), target - target.mean(0), "cosine")
        assert line["accuracy_centred"] == np.mean(centred.argmin(1) == np.arange(16)) and line["chance"] == 1 / 16
        cosines = [a @ b for a, b in itertools.combinations(unit(target - source), 2)]
        assert line["parallel"] == pytest.approx(np.mean(cosines), abs=1e-5)

    within = sum(np.square(vectors[rows % 2 == side] - vectors[rows % 2 == side].mean(0)).sum() for side in (0, 1))
    (line,) = lines_at(bilingual.language_variance(), 2)
    assert line["share"] == pytest.approx(1 - within / np.square(vectors - vectors.mean(0)).sum(), abs=1e-5)


def test_alignment_is_the_cosine_map_with_its_mutual_best_matches(bilingual):
    vectors, rows = (
        unit(in_space(bilingual, 1, "centred")),
        np.where(ordinary(bilingual), token_column(bilingual, "row"), -1),
    )
    cosines = vectors[rows == 7] @ vectors[rows == 6].T
    table = bilingual.alignment(7, 1, space="centred")
    np.testing.assert_allclose(table["cosine"], cosines.ravel(), atol=1e-5)
    mutual = [cosines[a, b] == cosines[a].max() == cosines[:, b].max() for a, b in np.ndindex(cosines.shape)]
    assert table["mutual"].to_pylist() == mutual and any(mutual)


def test_cka_equals_its_definition_and_ignores_rotation_and_scale(bilingual):
    layers = [in_space(bilingual, layer, "centred")[ordinary(bilingual)] for layer in bilingual.layers]
    size = np.linalg.norm
    expected = [size(x.T @ y) ** 2 / size(x.T @ x) / size(y.T @ y) for x in layers for y in layers]
    np.testing.assert_allclose(bilingual.cka()["cka"], expected, atol=1e-5)
    turned = 3 * layers[2] @ np.linalg.qr(np.random.default_rng(0).standard_normal((64, 64)))[0] + 5
    readers = [lambda index, v=v: np.float32(v[index]) for v in (layers[2], turned, np.ones_like(turned) / 3)]
    np.testing.assert_allclose(linear_cka(readers, np.arange(200))[0], [1, 1, np.nan], atol=1e-5)


def test_what_does_not_apply_says_what_it_needs(export):
    run = export(ENGLISH)
    for call, needs in [
        (run.retrieval, "sentence_id"),
        (run.language_variance, "lang column"),
        (lambda: run.alignment(0, 1), "no translation"),
    ]:
        with pytest.raises(NotApplicableError, match=needs):
            call()
    line = run.structure().to_pylist()[0]
    assert line["purity"] is None and "two languages" in line["note"]


@pytest.mark.parametrize("table", ["structure", "lengths", "languages", "retrieval", "alignment", "cka"])
def test_report_prints_and_draws_each_table(bilingual, table, tmp_path, capsys):
    assert cli.run(["report", str(bilingual.path), "--table", table]) == 0
    assert len(capsys.readouterr().out.splitlines()) > 5
    assert cli.run(["report", str(bilingual.path), "--table", table, "--output", str(tmp_path / "a.svg")]) == 0
    assert "tiny-bert on ambiguity" in (tmp_path / "a.svg").read_text("utf-8")


def test_the_purities_of_kyoto(kyoto):
    purity = kyoto.structure(["lang", "row"])["purity"].to_numpy().reshape(2, 14)[:, [1, 5, 9, 13]]
    np.testing.assert_allclose(purity, [[0.928, 0.883, 0.856, 0.981], [0.072, 0.139, 0.401, 0.787]], atol=0.005)


def test_retrieval_on_tatoeba(corpora, pretrained, tmp_path):
    files = [corpora / "tatoeba" / f"tatoeba.jpn-eng.{lang}" for lang in ("jpn", "eng")]
    run = tb_export.export(pretrained("bert-base-multilingual-cased"), files, tmp_path, layers=8, checkpoint=False)
    line = run.retrieval().to_pylist()[0]
    assert line["source"] in ("ja", "jpn") and line["sentences"] == 1000
    assert line["accuracy"] == pytest.approx(0.432, abs=0.005)

    def centred_accuracy(counted):
        vectors, rows = run.embeddings(8)[counted], token_column(run, "row")[counted]
        means = np.array([vectors[rows == row].mean(0) for row in range(2000)])
        japanese = np.array(run.rows["lang"].to_pylist()) == line["source"]
        source, target = (side - side.mean(0) for side in (means[japanese], means[~japanese]))
        return np.mean(cdist(source, target, "cosine").argmin(1) == np.arange(1000))

    # Sentence vectors that also average [CLS] and [SEP] score lower once centred.
    assert line["accuracy_centred"] == pytest.approx(centred_accuracy(ordinary(run)), abs=0.002)
    assert centred_accuracy(np.ones(len(run.tokens), bool)) == pytest.approx(0.52, abs=0.02)
