import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.analysis.predictions.gold_answers import score_answer
from tb_export.errors import NotApplicableError
from tests.support.models import ENGLISH, save_model

QUESTIONS = [
    {"question": ENGLISH[n][:12] + "?", "context": " ".join(ENGLISH[n + 1 : n + 2 + n % 4]), "answers": ["bank"]}
    for n in (*range(7), 0)
]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return save_model("bert", tmp_path_factory.mktemp("reader"), hf.AutoModelForQuestionAnswering)


@pytest.fixture
def export(tmp_path):
    return lambda model, corpus=QUESTIONS, **options: tb_export.export(
        model, corpus, tmp_path / "runs", checkpoint=False, layers="last", **options
    )


def answer_directly(folder, entries, limit=512, may_abstain=False):
    """Try every span of every window that the tokenizer itself cuts. Gives each text, start and probability."""
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    model = hf.AutoModelForQuestionAnswering.from_pretrained(folder).eval()
    for entry in entries:
        room = limit - len(tokenizer(entry["question"], "a")["input_ids"]) + 1
        cutting = {"truncation": "only_second", "max_length": limit, "stride": min(128, room // 2)}
        windows = tokenizer(entry["question"], entry["context"], return_overflowing_tokens=True, **cutting)
        spans, empties = [], []
        for window in windows.encodings:
            typed = {"token_type_ids": torch.tensor([window.type_ids])} if model.config.model_type == "bert" else {}
            with torch.no_grad():
                output = model(torch.tensor([window.ids]), **typed)
            places = [0, *(n for n, sequence in enumerate(window.sequence_ids) if sequence == 1)]
            starts, ends = output.start_logits[0, places], output.end_logits[0, places]
            logits = (starts[:, None] + ends).tolist()
            probabilities = (starts.softmax(0)[:, None] * ends.softmax(0)).tolist()
            empties.append((logits[0][0], "", None, probabilities[0][0]))
            for first in range(1, len(places)):
                for last in range(first, min(first + 30, len(places))):
                    start, end = window.offsets[places[first]][0], window.offsets[places[last]][1]
                    spans.append((logits[first][last], entry["context"][start:end], start, probabilities[first][last]))
        yield max([*spans, min(empties)] if may_abstain else spans)[1:]


def check(answers, expected):
    texts, starts, probabilities = zip(*expected, strict=True)
    assert answers["answer"].to_pylist() == list(texts)
    assert answers["start"].to_pylist() == list(starts)
    np.testing.assert_allclose(answers["confidence"], probabilities, atol=1e-4)


@pytest.mark.parametrize(("limit", "unit"), [(512, "token"), (40, "token"), (40, "word")])
def test_answers_equal_those_of_transformers(export, reader, limit, unit):
    run = export(reader, max_length=limit, unit=unit)
    check(run.answers(), answer_directly(reader, QUESTIONS, limit))
    assert (len(run.rows) > len(QUESTIONS)) == (limit == 40)
    giving = run.rows.take(run.answers()["row"])
    assert giving["prediction_start"] == run.answers()["start"]
    assert giving["text"].to_pylist() == [entry["question"] for entry in QUESTIONS]


def test_rows_whose_vectors_are_not_kept_are_answered_too(export, reader):
    run = export(reader, max_length=40, vector_budget=5e-5)
    assert 0 < run.answers()["row"].null_count < len(QUESTIONS)
    check(run.answers(), answer_directly(reader, QUESTIONS, 40))


def test_the_model_may_abstain_only_where_some_question_has_no_answer(export, reader, tmp_path):
    model = hf.AutoModelForQuestionAnswering.from_pretrained(reader)
    tokenizer = hf.AutoTokenizer.from_pretrained(reader)
    with torch.no_grad():  # point the head at [CLS]
        states = model.bert(**tokenizer("Why?", ENGLISH[1], return_tensors="pt")).last_hidden_state[0]
        model.qa_outputs.weight[:] = states[0] - states.mean(0)
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "shy")
    entries = [{"question": "Why?", "context": ENGLISH[1], "answers": []}, *QUESTIONS]
    run = export(tmp_path / "shy", entries, max_length=40)
    check(run.answers(), answer_directly(tmp_path / "shy", entries, 40, may_abstain=True))
    assert run.answer_scores().to_pylist()[2] == {"questions": "unanswerable", "count": 1, "exact_match": 1, "f1": 1}
    assert all(export(tmp_path / "shy").answers()["answer"].to_pylist())


def test_each_question_is_scored_once(export, reader):
    given = export(reader, max_length=40).answers()["answer"].to_pylist()
    golds = [[f"The {answer.upper()}!", "zzz"] if n < 3 else ["zzz"] for n, answer in enumerate(given)]
    run = export(reader, [e | {"answers": gold} for e, gold in zip(QUESTIONS, golds, strict=True)], max_length=40)
    assert run.answer_scores().to_pylist() == [{"questions": "all", "count": 8, "exact_match": 3 / 8, "f1": 3 / 8}]
    assert "exact match 37.5% and F1 37.5% on 8 questions" in run.summary()
    assert run.rows["correct"].to_pylist() == [int(id) < 3 for id in run.rows["sentence_id"].to_pylist()]


@pytest.mark.parametrize(
    ("answer", "gold", "expected"),
    [
        ("The  Nile.", ["nile"], (True, 1)),
        ("the Blue Nile river", ["Nile", "a Nile river delta"], (False, 2 / 3)),
        ("cod cod", ["cod"], (False, 2 / 3)),
        ("theatre", ["atre"], (False, 0)),
        ("", [], (True, 1)),
        ("cod", [], (False, 0)),
        ("", ["the", "cod"], (False, 0)),
        ("cod", None, (None, None)),
    ],
)
def test_scores_follow_squads_definitions(answer, gold, expected):
    assert score_answer(answer, gold) == expected


def test_what_is_missing_is_named(export, reader):
    assert "no row has a context" in export(reader, ENGLISH[:2]).summary()
    run = export(reader, [{"question": "Why?", "context": context} for context in (ENGLISH[0], "")])
    assert run.answers()["answer"].is_valid().to_pylist() == [True, False]
    with pytest.raises(NotApplicableError, match="`label_column`"):
        run.answer_scores()
    with pytest.raises(NotApplicableError, match=r"run\.answers"):
        run.confusion()
    with pytest.raises(tb_export.ModelError, match="answers questions"):
        export(reader, gradients=True)
    with pytest.raises(tb_export.CorpusError, match="pair at item 1"):
        export(reader, [{"question": "a " * 40, "context": "a " * 40}], max_length=48)
