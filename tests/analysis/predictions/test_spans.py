import re

import numpy as np
import pytest
import transformers as hf

import tb_export
from tb_export.errors import NotApplicableError
from tests.support.models import ENGLISH, save_classifier

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
WORDS = [re.findall(r"\w+|\S", text) for text in ENGLISH[:12]]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    tagger = save_classifier("bert", folder / "tagger", TAGS, hf.AutoModelForTokenClassification)

    def export(tags=None, **options):
        corpus = [{"tokens": words, "ner_tags": tags and tags[n]} for n, words in enumerate(WORDS)]
        return tb_export.export(tagger, corpus, folder / "runs", checkpoint=False, layers="last", **options)

    return export


def by_sentence(tags):
    return [list(map(str, part)) for part in np.split(tags, np.cumsum(list(map(len, WORDS)))[:-1])]


def entities(sentences):
    """As conlleval reads them: an I tag that continues nothing starts a span."""
    found = []
    for number, tags in enumerate(sentences):
        for place, tag in enumerate(tags):
            if place and tag.startswith("I-") and tags[place - 1][2:] == tag[2:]:
                found[-1][-1] = place
            elif tag != "O":
                found.append([tag[2:], number, place, place])
    return set(map(tuple, found))


@pytest.mark.parametrize("options", [{}, {"max_length": 18}, {"vector_budget": 2e-5}])
def test_span_scores_equal_a_count_by_hand(export, options):
    predicted = export(**options).predictions()["prediction"].to_numpy()
    random = np.random.default_rng(0)
    gold = by_sentence(np.where(random.random(len(predicted)) < 0.3, random.choice(TAGS, len(predicted)), predicted))
    run = export(gold, **options)
    scores = run.span_scores().to_pylist()
    assert [line["type"] for line in scores] in (["all", "PER", "LOC"], ["all", "LOC", "PER"])
    for line in scores:
        wanted, found = (
            {span for span in entities(tags) if line["type"] in ("all", span[0])}
            for tags in (gold, by_sentence(predicted))
        )
        assert (line["support"], line["predicted"]) == (len(wanted), len(found))
        assert line["f1"] == pytest.approx(2 * len(wanted & found) / (len(wanted) + len(found)))
    assert 0 < scores[0]["f1"] < 1
    assert f"span F1 {scores[0]['f1']:.1%}" in run.summary()


def test_tags_that_mark_no_spans_have_no_span_scores(tmp_path):
    tagger = save_classifier("bert", tmp_path / "tagger", ["NOUN", "VERB"], hf.AutoModelForTokenClassification)
    run = tb_export.export(tagger, [{"tokens": ["bank"], "upos": ["NOUN"]}], tmp_path / "runs", checkpoint=False)
    with pytest.raises(NotApplicableError, match="B-PER"):
        run.span_scores()


def test_swapped_tag_numbers_get_a_warning_although_most_words_are_outside(tmp_path):
    folder = save_classifier("bert", tmp_path / "tagger", TAGS, hf.AutoModelForTokenClassification)
    model = hf.AutoModelForTokenClassification.from_pretrained(folder)
    corpus = [{"tokens": words} for words in WORDS]
    options = {"logdir": tmp_path / "runs", "checkpoint": False, "layers": "last"}
    scores = tb_export.export(model, corpus, **options).predictions()
    margins = np.log(scores["confidence"].to_numpy() / scores["probability_O"].to_numpy())
    model.classifier.bias.data[0] += np.quantile(margins, 0.85)
    predicted = tb_export.export(model, corpus, **options).predictions()["prediction"].to_pylist()
    swapped = by_sentence([[0, 3, 4, 1, 2][TAGS.index(tag)] for tag in predicted])
    swapped[0][:5] = "01234"
    corpus = [{"tokens": words, "ner_tags": tags} for words, tags in zip(WORDS, swapped, strict=True)]
    assert predicted.count("O") > 0.8 * len(predicted)
    assert "number its classes differently" in tb_export.export(model, corpus, **options).summary()
