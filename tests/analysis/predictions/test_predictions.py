import re

import numpy as np
import openpyxl
import pytest
import scipy.stats
import sklearn.metrics
import torch
import transformers as hf

import tb_export
from tb_export import cli
from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.errors import NotApplicableError
from tests.support.models import ENGLISH, save_classifier

TEXTS = [*ENGLISH[:9], ENGLISH[0], "a"]
LABELS = ["no", "maybe", "yes"]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return save_classifier("bert", tmp_path_factory.mktemp("classifier"))


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return save_classifier("bert", tmp_path_factory.mktemp("tagger"), auto=hf.AutoModelForTokenClassification)


@pytest.fixture
def export(tmp_path):
    return lambda model, corpus=TEXTS, **options: tb_export.export(
        model, corpus, tmp_path / "runs", checkpoint=False, **options
    )


def labelled(values, name="label"):
    return [{"text": text, name: values[n % len(values)]} for n, text in enumerate(TEXTS)]


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        *((family, {}) for family in ("bert", "distilbert", "roberta", "xlnet", "gpt2")),
        ("bert", {"problem_type": "multi_label_classification"}),
    ],
)
def test_predictions_equal_the_pipeline(export, tmp_path, family, changes):
    folder = save_classifier(family, tmp_path / "model", **changes)
    pipeline = hf.pipeline("text-classification", str(folder), device="cpu")
    expected = pipeline(TEXTS, return_token_type_ids=family in ("bert", "xlnet"))
    run = export(folder, batch_tokens=500, layers="1")
    assert run.rows["prediction"].to_pylist() == [line["label"] for line in expected]
    np.testing.assert_allclose(run.rows["confidence"], [line["score"] for line in expected], atol=1e-4)
    assert "prediction" in next(run.path.glob("projector/layer_01.tsv")).read_text().partition("\n")[0]


@pytest.mark.parametrize("options", [{}, {"vector_budget": 2e-5}])
@pytest.mark.parametrize("kind", ["classifier", "tagger"])
def test_every_class_keeps_its_probability(export, request, kind, options):
    folder = request.getfixturevalue(kind)
    auto = hf.AutoModelForTokenClassification if kind == "tagger" else hf.AutoModelForSequenceClassification
    model = auto.from_pretrained(folder).requires_grad_(False)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    expected = []
    for text in TEXTS:
        inputs = tokenizer(text, return_tensors="pt")
        scores = model(**inputs).logits[0].softmax(-1)
        firsts = [n for n, piece in enumerate(inputs.tokens()[1:-1], 1) if not piece.startswith("##")]
        expected += scores[firsts].tolist() if kind == "tagger" else [scores.tolist()]
    found = export(folder, layers="1", **options).predictions()
    assert bool(found["row"].null_count) == bool(options)
    np.testing.assert_allclose(np.transpose([found[f"probability_{name}"] for name in LABELS]), expected, atol=1e-4)


def test_a_regression_head_gives_its_number(export, tmp_path):
    folder = save_classifier("bert", tmp_path / "model", ["score"], problem_type="regression")
    expected = [line["score"] for line in hf.pipeline("text-classification", str(folder), device="cpu")(TEXTS)]
    np.testing.assert_allclose(export(folder).predictions()["prediction"], expected, atol=1e-4)


@pytest.mark.parametrize("unit", ["token", "word"])
def test_a_word_takes_its_first_pieces_label(export, tagger, unit):
    pipeline = hf.pipeline("token-classification", str(tagger), device="cpu", ignore_labels=[])
    expected = [piece for text in TEXTS for piece in pipeline(text) if not piece["word"].startswith("##")]
    run = export(tagger, unit=unit)
    words = run.predictions()
    assert words["prediction"].to_pylist() == [piece["entity"] for piece in expected]
    np.testing.assert_allclose(words["confidence"], [piece["score"] for piece in expected], atol=1e-4)
    assert words["text"].to_pylist() == re.findall(r"\w+|\S", " ".join(TEXTS))
    assert words["before"][2].as_py() + words["text"][2].as_py() + words["after"][2].as_py() == TEXTS[0]
    assert run.tokens["prediction"].is_null() == run.tokens["special"]


@pytest.mark.parametrize(
    ("values", "options", "meant"),
    [
        (["YES", "No", ""], {}, ["yes", "no", None]),
        (["2", "0", "1", "-1"], {}, ["yes", "no", "maybe", None]),
        (["pos", "neg", "other"], {"label_map": "pos=yes,neg=no,other="}, ["yes", "no", None]),
    ],
)
def test_the_confusion_matrix_counts_under_the_models_names(export, classifier, values, options, meant):
    run = export(classifier, labelled(values), **options)
    pairs = [
        (row["label"], guess) for row, guess in zip(labelled(meant), run.rows["prediction"].to_pylist(), strict=True)
    ]
    expected = sklearn.metrics.confusion_matrix(*zip(*(pair for pair in pairs if pair[0]), strict=True), labels=LABELS)
    counts = np.zeros((3, 3), int)
    for line in run.confusion().to_pylist():
        counts[LABELS.index(line["gold"]), LABELS.index(line["predicted"])] = line["count"]
    assert counts.tolist() == expected.tolist()
    assert run.rows["correct"].to_pylist() == [gold and gold == guess for gold, guess in pairs]


@pytest.mark.parametrize("values", [["pos", "neg"], ["1", "2", "3"], ["1", "2"]])
def test_unclear_labels_are_asked_about(export, classifier, values):
    run = export(classifier, labelled(values))
    assert "--label-map" in run.summary() and "correct" not in run.rows.column_names
    with pytest.raises(NotApplicableError, match="Which of the model's labels"):
        run.confusion()
    assert sum(run.confusion(label_map=dict(zip(values, LABELS, strict=False)))["count"].to_pylist()) == len(TEXTS)


def test_class_numbers_that_seem_swapped_get_a_warning(export, tmp_path):
    folder = save_classifier("bert", tmp_path / "model", ["no", "yes"])
    opposite = [str(int(guess == "no")) for guess in export(folder).rows["prediction"].to_pylist()]
    run = export(folder, labelled(opposite))
    assert "accuracy would be 100.0%" in run.summary()
    in_tab = Predictions(run.store).doubt(in_tab=True)
    assert "“Gold labels” in the sidebar" in in_tab and "--label-map" not in in_tab


def test_a_corpus_column_of_the_same_name_is_kept(export, classifier):
    run = export(classifier, labelled(["mine"], "prediction"))
    assert set(run.rows["corpus_prediction"].to_pylist()) == {"mine"}
    assert set(run.rows["prediction"].to_pylist()) <= set(LABELS)


def test_without_a_head_each_request_names_what_is_needed(export, tiny, classifier):
    with pytest.raises(tb_export.ModelError, match="classification head"):
        export(tiny("bert"), gradients=True)
    run = export(classifier, predictions=False)
    with pytest.raises(NotApplicableError, match="classification head"):
        run.predictions()
    with pytest.raises(NotApplicableError, match="`gradients=True`"):
        run.gradients(0, 1)


@pytest.mark.parametrize("kind", ["bert", "xlnet", "gpt2", "tagger"])
def test_gradients_equal_finite_differences(export, tagger, tmp_path, monkeypatch, kind):
    folder = tagger if kind == "tagger" else save_classifier(kind, tmp_path / "model")
    run, row = export(folder, gradients=True, batch_tokens=500), 2
    auto = hf.AutoModelForTokenClassification if kind == "tagger" else hf.AutoModelForSequenceClassification
    model = auto.from_pretrained(folder, attn_implementation="eager").eval()
    inputs = hf.AutoTokenizer.from_pretrained(folder)(
        TEXTS[row], return_tensors="pt", return_token_type_ids=kind != "gpt2"
    )
    pieces = run.store.row_tokens(row)["token"].to_pylist()
    firsts = [not piece.startswith(("##", "[")) for piece in pieces] if kind == "tagger" else slice(None)
    softmax = torch.nn.functional.softmax

    @torch.no_grad()
    def score(layer, cell, factor):
        """The predicted class's logit, with one cell of attention multiplied."""
        blocks = iter(range(1, 4))

        def scaled(*args, **kwargs):
            maps = softmax(*args, **kwargs)
            maps[0][cell] *= factor if next(blocks) == layer else 1
            return maps

        monkeypatch.setattr(torch.nn.functional, "softmax", scaled)
        return model(**inputs).logits.reshape(-1, 3)[firsts].max(1).values.sum().item()

    for layer in (1, 2, 3):
        stored = run.gradients(row, layer)
        assert stored.min() < 0 < stored.max()
        for flat in (stored.argmax(), stored.argmin(), stored.size // 3):
            cell = np.unravel_index(flat, stored.shape)
            slope = (score(layer, cell, 1.03) - score(layer, cell, 0.97)) / 0.06
            assert stored[cell] == pytest.approx(slope, abs=0.01 * float(np.abs(stored).max()))
    assert run.attention_view(row, 2, 3, gradients=True).values.tolist() == run.gradients(row, 2)[2].tolist()


def test_a_workbook_holds_predictions_confusion_and_gradients(export, classifier, tmp_path):
    run = export(classifier, labelled(LABELS)[::-1], gradients=True)
    assert cli.run(["report", str(run.path), "--output", str(tmp_path / "all.xlsx")]) == 0
    book = openpyxl.load_workbook(tmp_path / "all.xlsx")
    assert [line[2] for line in book["confusion"].values][1:] == run.confusion()["count"].to_pylist()
    assert book["predictions"].max_row == 1 + len(TEXTS)
    assert book["gradients"].max_row == 1 + 3 * 4 * len(run.store.row_tokens(0))


def test_a_long_row_is_scored_once(export, classifier):
    texts = [" ".join(ENGLISH), "a"]
    parts = export(classifier, texts, max_length=24).rows["text"].to_pylist()[:-1]
    pipeline = hf.pipeline("text-classification", str(classifier), device="cpu", top_k=None)
    scores = [
        [next(one["score"] for one in found if one["label"] == name) for name in LABELS] for found in pipeline(parts)
    ]
    mean = np.average(scores, 0, [len(pipeline.tokenizer(part)["input_ids"]) for part in parts])
    wrong = pipeline("a")[0][-1]["label"]

    corpus = {"text": texts, "label": [LABELS[mean.argmax()], wrong]}
    run = export(classifier, corpus, max_length=24)
    assert len(run.rows) > 8 and "50.0% of 2 rows" in run.summary()
    assert sum(run.confusion()["count"].to_pylist()) == 2
    assert run.predictions().select(["row", "text"]).to_pydict() == {"row": [0, len(parts)], "text": texts}
    assert run.predictions()["confidence"][0].as_py() == pytest.approx(mean.max(), abs=1e-4)


def test_a_word_that_is_cut_across_parts_is_scored_once(export, tagger):
    rows = [{"tokens": ["the", "qzx" * 8, "bank"], "tag": LABELS}, {"tokens": ["qzx" * 8], "tag": LABELS[:1]}]
    run = export(tagger, rows, max_length=8)
    assert len(run.rows) > 6
    found = run.predictions()
    assert found["gold"].to_pylist() == [*LABELS, LABELS[0]]
    assert sum(run.confusion()["count"].to_pylist()) == 4
    pieces = run.tokens.filter(run.tokens["word_index"].to_numpy() == 1)
    assert set(pieces["confidence"].to_pylist()) == {found["confidence"][1].as_py()}


MANY = [{"text": f"{ENGLISH[n % 16]} {n}", "label": LABELS[n % 3]} for n in range(40)]


def test_a_snapshot_scores_the_rows_whose_vectors_do_not_fit(export, classifier):
    whole, snapshot = export(classifier, MANY), export(classifier, MANY, name="series", step=0, vector_budget=3e-4)
    assert len(snapshot.rows) < 20
    assert snapshot.confusion() == whole.confusion()
    accuracy = np.mean(whole.rows["correct"].to_pylist())
    assert snapshot.steps().select(["accuracy", "accuracy_low"]).to_pylist()[0] == {
        "accuracy": accuracy,
        "accuracy_low": None,
    }
    assert f"{accuracy:.1%} of 40 rows" in snapshot.summary()

    listed = snapshot.predictions()
    assert listed.select(["text", "gold", "prediction"]) == whole.predictions().select(["text", "gold", "prediction"])
    assert listed.filter(listed["row"].is_valid())["text"] == snapshot.rows["text"]


@pytest.mark.parametrize("most", [0, 25])
def test_past_the_limit_accuracy_is_that_of_a_sample_with_wilsons_interval(export, classifier, most):
    run = export(classifier, MANY, step=0, vector_budget=3e-4, max_scored=most)
    listed = run.predictions().to_pylist()
    assert len(listed) == max(most, len(run.rows))
    assert f"a sample of {len(listed)} of" in run.confusion()["sample"][0].as_py()
    right = sum(line["gold"] == line["prediction"] for line in listed)
    interval = scipy.stats.binomtest(right, len(listed)).proportion_ci(method="wilson")
    step = run.steps().to_pylist()[0]
    assert (step["accuracy_low"], step["accuracy_high"]) == pytest.approx(interval)
    assert f"a sample of {len(listed)} of the corpus's 40 rows (95% interval {interval.low:.1%}" in run.summary()


def test_a_taggers_snapshot_lists_every_word_in_its_sentence(export, tagger, tmp_path):
    lines = ["".join(f"{word}\t{LABELS[len(word) % 3]}\n" for word in row["text"].split()) for row in MANY]
    (corpus := tmp_path / "tagged.bio").write_text("\n".join(lines))
    whole, snapshot = export(tagger, corpus), export(tagger, corpus, name="series", step=0, vector_budget=3e-4)
    columns = ["position", "before", "text", "after", "gold", "prediction"]
    assert len(snapshot.rows) < 20 and snapshot.predictions().select(columns) == whole.predictions().select(columns)
    assert snapshot.confusion() == whole.confusion()


def test_a_model_with_unnamed_classes_is_scored_by_a_datasets_class_numbers(export, tmp_path):
    import datasets

    folder = save_classifier("bert", tmp_path / "model", ["LABEL_0", "LABEL_1"])
    numbers = [n % 2 for n in range(len(TEXTS))]
    corpus = datasets.Dataset.from_dict({"text": TEXTS, "label": numbers})
    run = export(folder, corpus.cast_column("label", datasets.ClassLabel(names=["sad", "glad"])))
    assert run.predictions()["gold"].to_pylist() == [f"LABEL_{n}" for n in numbers]
