"""What is on a map, what a search finds, and what gets a label."""

import re

import numpy as np
import pytest

from tb_export.analysis.geometry import layouts
from tb_export.analysis.geometry.maps import Map
from tb_export.analysis.geometry.matches import find_matches
from tb_export.analysis.geometry.selections import Lasso, MapView, Selection
from tests.support.geometry import token_column
from tests.support.models import SENTENCES

RIGHT_HALF = [(0, -99), (99, -99), (99, 99), (0, 99)]


def test_a_filter_a_search_and_a_second_refit_stay_within_the_fit(bilingual):
    right = bilingual.layout(2)[:, 0] > 0
    english = token_column(bilingual, "lang") == "en"
    fit = Selection(lasso=Lasso(MapView("2"), RIGHT_HALF))
    drawn = Map(bilingual.store, MapView("1", fit=fit), Selection({"lang": ["en"]}, search="e"))
    np.testing.assert_array_equal(drawn.shown, right & english)
    has_e = np.array(["e" in word.lower() for word in token_column(bilingual, "word")])
    np.testing.assert_array_equal(drawn.chosen, right & english & has_e)
    assert drawn.counts() == f"{np.sum(right & english)} tokens on the map, {drawn.chosen.sum()} selected"
    assert drawn.fit().startswith(f"Fitted on {right.sum()} raw unit vectors")

    again = Map(bilingual.store, MapView("1", fit=Selection({"lang": ["en"]}, within=fit)))
    np.testing.assert_array_equal(again.shown, right & english)


def test_under_tsne_only_the_sample_is_on_the_map(bilingual, monkeypatch):
    monkeypatch.setattr(layouts, "NONLINEAR_TOKENS", 100)
    drawn = Map(bilingual.store, MapView("1", "tsne"))
    assert (drawn.shown.sum(), drawn.counts()) == (100, "100 tokens on the map")
    assert drawn.fit() == f"Fitted on an even sample of 100 of {len(bilingual.tokens)} raw unit vectors"


def test_a_lasso_of_sentences_selects_their_tokens(bilingual):
    lasso = Selection(lasso=Lasso(MapView("2", points="sentences"), RIGHT_HALF))
    right = bilingual.sentence_layout(2)[:, 0] > 0
    np.testing.assert_array_equal(Map(bilingual.store, MapView("1", points="sentences"), lasso).chosen, right)
    np.testing.assert_array_equal(
        Map(bilingual.store, MapView("1"), lasso).chosen, right[token_column(bilingual, "row")]
    )


@pytest.mark.filterwarnings("ignore:This model cannot read")
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_a_search_finds_each_occurrence_of_a_text_that_spans_tokens(export, family):
    rows = [{"text": a, "text_pair": b} for a, b in zip(SENTENCES[:12], SENTENCES[5:17], strict=True)]
    run = export([*rows, {"text": "the bank THE BANK", "text_pair": "a (b"}], family, layers="1")
    tokens = run.tokens.to_pylist()
    for text in ["the bank", " The Bank ", "a (b", "interest rate", *(["銀行"] if family != "xlnet" else [])]:
        expected = []
        for row in run.rows.to_pylist():
            for segment, column in enumerate(("text", "text_pair")):
                own = [(n, t) for n, t in enumerate(tokens) if (t["row"], t["segment"]) == (row["row"], segment)]
                for match in re.finditer(re.escape(text.strip().lower()), row[column].lower()):
                    expected.append([n for n, t in own if t["start"] < match.end() and match.start() < t["end"]])
        matches = find_matches(run.store, text)
        assert np.flatnonzero(matches.found).tolist() == [index for match in expected for index in match]
        listed = matches.listed(run.store, matches.found, 50)
        assert [(entry["index"], entry["last"] - entry["position"] + 1) for entry in listed] == [
            (match[0], len(match)) for match in expected
        ]
        assert listed and all(text.strip().lower() in entry["text"].lower() for entry in listed)


def test_a_search_finds_labels_and_whole_words(bilingual):
    token = token_column(bilingual, "token")
    np.testing.assert_array_equal(find_matches(bilingual.store, "[cls]").found, token == "[CLS]")
    matches = find_matches(bilingual.store, "statio")
    assert [entry["text"] for entry in matches.listed(bilingual.store, matches.found, 9)] == ["station"]


def test_the_query_is_labelled_first_and_nothing_off_the_map_is(bilingual):
    drawn = Map(bilingual.store, MapView("2"), Selection({"lang": ["en"]}))
    places = drawn.places()
    (bank,), (water,) = bilingual.find("bank"), bilingual.find("水")
    labelled = drawn.labelled(places, np.array([water, bank]), [0, 0, 9, 9])
    assert labelled[0] == bank and len(set(labelled)) == len(labelled) > 5
    assert drawn.shown[labelled].all() and (places[labelled[1:]] >= 0).all()


def test_the_chain_and_national_isolation_are_found_in_kyoto(kyoto):
    for text, labels in (("鎖国", ["鎖", "国"]), ("national isolation", ["national", "isolation"])):
        assert token_column(kyoto, "token")[find_matches(kyoto.store, text).found].tolist() == labels
