"""The cards of a tagger and of a question-answering model, against the Python API."""

import pytest
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tests.support.models import ENGLISH, save_classifier, save_model
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    tagger = save_classifier("bert", folder / "tagger", TAGS, hf.AutoModelForTokenClassification)
    tagged = [{"tokens": text.split()[:5], "ner_tags": TAGS} for text in ENGLISH if len(text.split()) > 4]
    reader = save_model("bert", folder / "reader", hf.AutoModelForQuestionAnswering)
    questions = [{"question": "Which?", "context": " ".join(ENGLISH[n : n + 3]), "answer": "bank"} for n in range(3)]
    options = {"logdir": folder / "runs", "checkpoint": False, "max_length": 40}
    runs = {
        "tagger": tb_export.export(tagger, tagged, name="tagger", **options),
        "reader": tb_export.export(reader, questions, name="reader", **options),
    }
    with tensorboard(folder / "runs") as url:
        yield url, runs


def test_a_tagger_shows_span_scores_and_any_class_s_probability(page, site):
    url, runs = site
    panels = Panels(page, url, run="tagger", panel="predictions")
    scores = runs["tagger"].span_scores()
    shown = panels.cells("span-scores")
    assert [line[0] for line in shown] == scores["type"].to_pylist()
    assert [float(line[-1]) for line in shown] == pytest.approx(scores["f1"].to_pylist(), abs=1e-3)
    panels.choose("Probability of", "I-LOC")
    expected = runs["tagger"].predictions()["probability_I-LOC"][:5].to_pylist()
    assert [float(line[4]) for line in panels.cells("listing")[:5]] == pytest.approx(expected, abs=1e-3)


def test_each_question_shows_its_answer_once(page, site):
    url, runs = site
    panels = Panels(page, url, run="reader", panel="predictions")
    answers = runs["reader"].answers()
    expect(panels.card("answers").locator("mark")).to_have_text(answers["answer"].to_pylist())
    assert [int(line[0]) for line in panels.cells("answers")] == answers["row"].to_pylist()
    (total,) = panels.cells("answer-scores")
    assert total[:2] == ["all", "3"]
    assert float(total[3]) == pytest.approx(runs["reader"].answer_scores()["f1"][0].as_py(), abs=1e-3)
