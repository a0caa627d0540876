"""Head statistics against transformers' own attention."""

import collections
import unicodedata

import numpy as np
import pytest
import transformers as hf

import tb_export
from tb_export.analysis.attention.head_statistics import STATISTICS
from tb_export.errors import NotApplicableError
from tests.support.models import ENGLISH, Direct

ROWS = [(text, None) for text in [*ENGLISH[:5], ENGLISH[0], ENGLISH[0], "bank", "a bank bank a bank"]]
PAIRS = [(ENGLISH[5], ENGLISH[6]), ("the bank, the river!", ENGLISH[7]), (ENGLISH[5], ENGLISH[6])]


def expected_statistics(direct, rows):
    tokenizer, by_query = direct.tokenizer, collections.defaultdict(list)
    for text, pair in rows:
        ids, _, maps = direct(text, pair)
        ids, offset = np.array(ids), np.arange(len(ids)) - np.arange(len(ids))[:, None]
        spellings = [tokenizer.decode([one]).strip() for one in ids]
        in_text = ~np.isin(ids, list(set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}))
        weights = {
            "entropy": -np.log(maps.clip(1e-30)),
            "distance": np.abs(offset),
            "distance_without_sinks": np.abs(offset) * ((np.arange(len(ids)) > 0) & in_text),
            "self": offset == 0,
            "previous": offset == -1,
            "next": offset == 1,
            "nearby": np.isin(np.abs(offset), [1, 2, 3]),
            "punctuation": [bool(s) and all(unicodedata.category(c)[0] in "PS" for c in s) for s in spellings],
        }
        if tokenizer.cls_token:
            weights |= {"class_token": ids == tokenizer.cls_token_id, "separator": ids == tokenizer.sep_token_id}
        if pair:
            second = np.arange(len(ids)) > ids.tolist().index(tokenizer.sep_token_id)
            weights["same_sentence"] = (second == second[:, None]) & in_text
            weights["other_sentence"] = (second != second[:, None]) & in_text
        for name, weight in weights.items():
            by_query[name].append(np.sum(maps * weight, -1))
        by_query["first_token"].append(maps[:, :, 1:, 0])
        for query, token in enumerate(ids):
            if len(earlier := np.flatnonzero(ids[:query] == token)):
                by_query["duplicate"].append(maps[:, :, [query], :][..., earlier].sum(-1))
                by_query["induction"].append(maps[:, :, [query], :][..., earlier + 1].sum(-1))
    return {name: np.concatenate(values, -1).mean(-1).ravel() for name, values in by_query.items()}


@pytest.mark.parametrize(
    ("family", "rows", "budget"),
    [
        ("bert", ROWS + PAIRS, 2),
        ("bert", ROWS + PAIRS, 0),
        ("xlnet", PAIRS, 2),
        ("gpt2", ROWS, 2),
        ("bert", ROWS, 1e-5),
    ],
)
def test_statistics_are_means_over_every_query_of_every_row(export, tiny, family, rows, budget):
    corpus = [{"text": text} | ({"text_pair": pair} if pair else {}) for text, pair in rows]
    run = export(corpus, family, attention_budget=budget, batch_tokens=100)
    table, expected = run.heads(), expected_statistics(Direct(tiny(family)), rows)
    assert (len(run.attention_rows) == len(rows)) == (budget == 2)
    assert table.select(["layer", "head"]).to_pylist()[5] == {"layer": "2", "head": 2}
    for name in STATISTICS:
        if name in expected:
            np.testing.assert_allclose(table[name], expected[name], atol=2e-4, err_msg=name)
        else:
            assert table[name].null_count == len(table), name
    assert ("no pairs" in (table["note"][0].as_py() or "")) == ("same_sentence" not in expected)


def test_bert_attends_to_its_separator_as_clark_et_al_found(corpora, pretrained, tmp_path):
    # Every tenth sentence, because the treebank's genres come one after the other.
    sentences = (corpora / "ud" / "en_pud-ud-test.conllu").read_text("utf-8").split("\n\n")[::10]
    (corpus := tmp_path / "slice.conllu").write_text("\n\n".join(sentences) + "\n\n", "utf-8")
    model = pretrained("bert-base-uncased")
    run = tb_export.export(model, corpus, tmp_path / "runs", layers="last", attention_budget=0, checkpoint=False)
    curve = run.heads()["separator"].to_numpy().reshape(12, 12).mean(1)
    assert curve == pytest.approx([0.04, 0.06, 0.08, 0.19, 0.47, 0.54, 0.51, 0.52, 0.54, 0.46, 0.10, 0.13], abs=0.02)


def test_words_repeat_as_wholes_under_unit_word(export):
    run = export(["riverside bank river riverside end"], unit="word")
    assert run.tokens["token"].to_pylist()[1:5] == ["riverside", "bank", "river", "riverside"]
    maps = run.store.attention(0).reshape(12, 7, 7)
    np.testing.assert_allclose(run.heads()["duplicate"], maps[:, 4, 1], atol=1e-3)
    np.testing.assert_allclose(run.heads()["induction"], maps[:, 4, 2], atol=1e-3)


def test_a_corpus_without_repeats_says_so(export):
    run = export(["the bank", "the river"])
    assert run.heads()["induction"].null_count == 12 and "no row repeats a token" in run.heads()["note"][0].as_py()
    with pytest.raises(NotApplicableError, match=r"induction is undefined here: no row repeats a token\.$"):
        run.plot("heads", measure=["induction"])


def test_gpt2s_induction_heads_come_first_as_olsson_et_al_found(pretrained, tmp_path):
    model = pretrained("gpt2")
    vocabulary = sorted(hf.AutoTokenizer.from_pretrained(model).get_vocab())
    words = [piece[1:] for piece in vocabulary if piece[0] == "Ġ" and piece[1:].isalpha() and piece[1:].isascii()]
    random = np.random.default_rng(0)
    rows = [" ".join(random.choice(words, 30, replace=False).tolist() * 2) for _ in range(16)]
    run = tb_export.export(model, rows, tmp_path, layers="last", predictions=False, checkpoint=False)
    best = run.heads().sort_by([("induction", "descending")]).to_pylist()[:5]
    assert {f"{line['layer']}-{line['head']}" for line in best} == {"6-6", "8-11", "7-10", "6-2", "8-3"}
