import json
import random

import numpy as np
import pytest
from seqscore.scoring import score_label_sequences
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tb_export
from tb_export import cli
from tb_export.analysis.probing.logistic import fit_predict
from tb_export.errors import ExportError, NotApplicableError
from tests.support import treebank

TREES = list(treebank.trees(150))


@pytest.fixture(scope="module")
def tagged(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tagged")
    return tb_export.export(tiny("bert"), treebank.write_conllu(folder / "t.conllu", TREES), folder, checkpoint=False)


def reference():
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1, tol=1e-8, max_iter=2000))


def test_probabilities_equal_scikit_learns():
    generator = np.random.default_rng(0)
    vectors = (generator.normal(size=(900, 30)) @ generator.normal(size=(30, 30)) + 5).astype("f4")
    vectors[:, 3] = 0.1
    tasks = [(vectors[:700, a:b] + generator.normal(size=(700, b - a))).argmax(1) for a, b in ((4, 8), (10, 13))]
    results = fit_predict(vectors[:700].copy(), tasks, vectors[700:].copy(), 4, 10)
    for task, result in zip(tasks, results, strict=True):
        expected = reference().fit(vectors[:700].astype(float), task).predict_proba(vectors[700:].astype(float))
        np.testing.assert_allclose(np.exp(result)[:, : expected.shape[1]], expected, atol=0.01)
    assert not np.exp(results[1][:, 3]).any()


def test_a_word_probe_scores_as_scikit_learn_does(tagged):
    probe, tokens = tagged.probe_details("upos"), tagged.tokens.to_pandas()
    words = tokens[~tokens.special].groupby(["row", "word_index"])
    vectors = np.array([tagged.embeddings(3)[group.index].mean(0) for _, group in words])
    labels = np.array([word[1] for tree in TREES for word in tree])
    train, test = probe.split.train, probe.split.test
    predicted = reference().fit(vectors[train], labels[train]).predict(vectors[test])

    scores = {line["layer"]: line for line in tagged.probe("upos").to_pylist()}
    line = scores["3"]
    assert list(scores) == ["lookup", "0", "1", "2", "3"]
    assert line["accuracy"] == pytest.approx(np.mean(predicted == labels[test]))
    assert line["f1"] == pytest.approx(f1_score(labels[test], predicted, average="macro"))
    assert line["accuracy_low"] < line["accuracy"] < line["accuracy_high"]
    commonest = max(sorted(set(labels)), key=labels[train].tolist().count)
    assert line["majority_accuracy"] == pytest.approx(np.mean(labels[test] == commonest))
    assert line["lookup_f1"] == scores["lookup"]["f1"]
    # The bare embedding can memorise any label that goes with a spelling.
    assert scores["lookup"]["control_accuracy"] > 0.95
    assert probe.confusion(3)["count"].to_pylist() == confusion_matrix(labels[test], predicted).ravel().tolist()
    forms = np.array([word[0] for tree in TREES for word in tree])[test]
    wrong = sorted(
        zip(*(column[predicted != labels[test]] for column in (forms, labels[test], predicted)), strict=True)
    )
    assert wrong and sorted((e["text"], e["gold"], e["predicted"]) for e in probe.errors(3).to_pylist()) == wrong


def test_random_labels_score_at_chance(export):
    pick = random.Random(0)
    rows = [{"text": " ".join(word[0] for word in tree), "label": pick.choice("abcd")} for tree in treebank.trees(1500)]
    scores = export(rows, layers="lookup,1", attention_budget=0).probe("label").to_pydict()
    for name in ("accuracy", "f1", "control_accuracy"):
        assert scores[name] == pytest.approx([0.25, 0.25], abs=0.07)
    # 300 test rows at one in four.
    assert np.subtract(scores["accuracy_high"], scores["accuracy_low"]) == pytest.approx(0.098, abs=0.02)


def test_no_sentence_copy_or_translation_is_on_both_sides(export):
    texts = [" ".join(word[0] for word in tree) for tree in TREES[:30]]
    rows = [
        {"sentence_id": n, "lang": lang, "text": text, "label": n % 2}
        for n, words in enumerate(treebank.japanese_words(60))
        for lang, text in (("en", texts[n % 30]), ("ja", "".join(words)))
    ]
    run = export(rows, layers="1")
    for options in (
        {},
        {"split": "ordered"},
        {"seed": 3},
        {"max_examples": 40},
        {"train_lang": "en", "test_lang": "ja"},
    ):
        probe = run.probe_details("label", **options)
        train, test = (
            [rows[row] for row in probe.examples.row[side]] for side in (probe.split.train, probe.split.test)
        )
        assert not {row["sentence_id"] % 30 for row in train} & {row["sentence_id"] % 30 for row in test}
    assert ({row["lang"] for row in train}, {row["lang"] for row in test}, len(test)) == ({"en"}, {"ja"}, 12)
    line = run.probe("lang").to_pylist()[0]
    assert (line["accuracy"], line["lookup_accuracy"]) == (1, None) and "lookup" in line["note"]
    with pytest.raises(NotApplicableError, match="nothing to learn"):
        run.probe("lang", train_lang="en")


def test_rows_with_a_blank_id_are_sentences_of_their_own(export):
    ids = [*(f"s{n}" for n in range(20)), *[""] * 180]
    rows = [{"sentence_id": name, "text": f"bank {n}", "label": n % 2} for n, name in enumerate(ids)]
    split = export(rows, layers="1").probe_details("label").split
    assert (len(split.train), len(split.test)) == (160, 40)


def test_the_parts_of_a_long_row_with_a_blank_id_stay_together(export):
    texts = [" ".join(f"{n}{letter}{n}" for letter in "abcdef") for n in range(30)]
    rows = [{"sentence_id": "" if n else "s0", "text": text, "label": n % 2} for n, text in enumerate(texts)]
    run = export(rows, layers="1", max_length=12)
    probe = run.probe_details("label")
    train, test = (
        set(run.store.corpus_rows[probe.examples.row[side]]) for side in (probe.split.train, probe.split.test)
    )
    assert len(run.rows) >= 60 and (len(train), len(test)) == (24, 6) and not train & test


def test_a_bio_column_scores_as_seqscore_does(export, tmp_path):
    sentences = list(treebank.tagged_names(120))
    probe = export(treebank.write_bio(tmp_path / "names.bio", sentences), layers="3").probe_details("tag")
    rows = np.unique(probe.examples.row[probe.split.test])
    gold = [[tag for _, tag in sentences[row]] for row in rows]
    predicted = [list(tags) for tags in gold]
    for error in probe.errors().to_pylist():
        text = " ".join(word for word, _ in sentences[error["row"]])
        start = text.index(error["before"].lstrip("…") + error["text"] + error["after"].rstrip("…"))
        place = len(text[: start + len(error["before"].lstrip("…"))].split())
        predicted[rows.tolist().index(error["row"])][place] = error["predicted"]
    expected, _ = score_label_sequences(predicted, gold, "BIO", repair="discard")
    assert 0.2 < expected.f1 < 1
    assert probe.scores()["f1"][0].as_py() == pytest.approx(expected.f1)
    assert probe.labels()["label"].to_pylist() == sorted(expected.type_scores)
    for line in probe.labels().to_pylist():
        kind = expected.type_scores[line["label"]]
        assert [line[name] for name in ("precision", "recall", "f1", "support")] == pytest.approx(
            [kind.precision, kind.recall, kind.f1, kind.total_ref]
        )


def test_a_result_repeats_and_is_kept_in_the_cache(tagged):
    before = set(tagged.store.layout.cache.glob("probe-*"))
    first = tagged.probe("deprel")
    made = set(tagged.store.layout.cache.glob("probe-*")) - before
    assert len(made) == len(tagged.layers)
    for file in made:
        file.unlink()
    assert tb_export.open_run(tagged.path).probe("deprel") == first != tagged.probe("deprel", seed=1)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("pos", {}, "no column 'pos'. Choose a `target` from upos, deprel"),
        ("lemma", {}, "has 1 value"),
        ("sentence_id", {}, "150 values in 150 rows"),
        ("segmentation", {}, "needs Chinese"),
        ("upos", {"test_lang": "fr"}, "languages are und"),
        ("upos", {"test_share": 1}, "between 0 and 1"),
    ],
)
def test_refusals_name_the_remedy(tagged, target, options, message):
    with pytest.raises(ExportError, match=message):
        tagged.probe(target, **options)


def test_the_command_and_the_reports_give_the_same_scores(tagged, tmp_path, capsys):
    scores = tagged.probe("upos").to_pylist()
    assert cli.run(["probe", str(tagged.path), "--target", "upos"]) == 0
    out, err = capsys.readouterr()
    assert out.splitlines()[5].split()[:2] == ["3", f"{scores[-1]['accuracy']:.4f}"]
    assert "NOUN" in out and "Always answering" in err

    report = ["report", str(tagged.path), "--target", "upos", "--table"]
    assert cli.run([*report, "probe", "--output", str(tmp_path / "p.json")]) == 0
    assert json.loads((tmp_path / "p.json").read_text()) == scores
    for table, word in {
        "probe": "majority",
        "probe_labels": "NOUN",
        "probe_confusion": "gold",
        "probe_errors": "taken for",
    }.items():
        layer = [] if table == "probe" else ["--layer", "3"]
        assert cli.run([*report, table, *layer, "--output", str(tmp_path / "p.svg")]) == 0
        assert word in (tmp_path / "p.svg").read_text()
    assert cli.run(["report", str(tagged.path), "--table", "probe"]) == 2
    assert "--target" in capsys.readouterr().err


def test_the_first_layers_can_be_read_while_the_rest_are_fitted(tagged):
    probe, seen = tagged.probe_details("upos", seed=5), []
    whole = probe.scores(lambda *_: seen.append(probe.scores_so_far().to_pylist())).to_pylist()
    assert seen[0] == [] and seen[-1] == whole
    assert all(lines == whole[: len(lines)] for lines in seen)
