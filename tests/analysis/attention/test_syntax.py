import collections

import numpy as np
import openpyxl
import pytest

from tb_export import cli
from tb_export.analysis.attention.syntax import arcs_table, coverage, rows_with
from tb_export.errors import NotApplicableError, RunError
from tests.support import treebank
from tests.support.models import Direct

TREES = list(treebank.trees(25))


@pytest.fixture
def corpus(tmp_path):
    return treebank.write_conllu(tmp_path / "trees.conllu", TREES)


def brute_force(model):
    """How often each (relation, direction, layer, head) is right, from transformers' own attention."""
    hits, direct = collections.Counter(), Direct(model)
    for tree in TREES:
        attention = direct(" ".join(word[0] for word in tree))[2]
        owner = np.array([-1, *(n for n, word in enumerate(tree) for _ in direct.tokenizer.tokenize(word[0])), -1])
        for dependent, (_, _, head, relation) in enumerate(tree):
            ways = {"dependent_to_head": (dependent, head - 1), "head_to_dependent": (head - 1, dependent)}
            for direction, (query, key) in ways.items() if head else ():
                shares = attention[:, :, owner == query].mean(2)
                totals = [shares[..., owner == word].sum(-1) * (word != query) for word in range(len(tree))]
                for layer, number in np.argwhere(np.argmax(totals, 0) == key) + 1:
                    hits.update((name, direction, str(layer), number) for name in (relation, "all"))
    return hits


@pytest.mark.parametrize("unit", ["token", "word"])
def test_every_head_scores_as_by_brute_force(export, tiny, corpus, unit):
    run, hits = export(corpus, unit=unit), brute_force(tiny("bert"))
    lines = run.syntax(top=None).to_pylist()
    assert len(lines) == 7 * 2 * 12
    for line in lines:
        key = line["relation"], line["direction"], line["layer"], line["head"]
        # The maps are stored as float16, which can turn a near tie.
        assert line["accuracy"] * line["arcs"] == pytest.approx(hits[key], abs=1.01)
    assert sum(round(line["accuracy"] * line["arcs"]) for line in lines) == pytest.approx(hits.total(), abs=4)

    offsets = [head - 1 - n for tree in TREES for n, (_, _, head, relation) in enumerate(tree) if relation == "obj"]
    ((offset, times),) = collections.Counter(offsets).most_common(1)
    forward, backward = run.syntax("obj").to_pylist()
    assert (forward["offset"], backward["offset"], forward["offset_accuracy"]) == (offset, -offset, times / 25)
    assert forward["accuracy"] == max(line["accuracy"] for line in run.syntax("obj", 12).to_pylist()[:12])


def test_the_drawn_arcs_are_the_treebanks(export, corpus):
    run = export(corpus, "xlnet")
    words, values, table = arcs_table(run.store, 3, 2, 1, "dependent_to_head")
    assert words == [word[0] for word in TREES[3]]
    expected = [(n, head - 1, relation) for n, (_, _, head, relation) in enumerate(TREES[3]) if head]
    assert [(arc["query"], arc["key"], arc["relation"]) for arc in table.to_pylist()] == expected
    np.fill_diagonal(values, -1)
    assert table["predicted"].to_pylist() == values.argmax(1)[table["query"]].tolist()


def test_a_sample_of_maps_is_called_one(export, corpus):
    run = export(corpus, attention_budget=1e-4)
    kept = run.attention_rows
    assert 0 < len(kept) < 25 and f"a sample: the {len(kept)} of 25" in coverage(run.store)
    line = run.syntax().to_pylist()[0]
    assert (line["arcs"], line["rows"]) == (sum(len(TREES[row]) - 1 for row in kept), f"{len(kept)} of 25")


def test_arcs_between_the_parts_of_a_long_row_are_left_out(export, corpus):
    run = export(corpus, max_length=12)
    words = {(t["row"], t["word_id"], t["head"]) for t in run.tokens.to_pylist() if t["word_id"]}
    present = {word[:2] for word in words}
    assert run.syntax()["arcs"][0].as_py() == sum((row, head) in present for row, _, head in words) < len(words) - 25


def test_what_is_lacking_is_named(export, corpus, tmp_path):
    with pytest.raises(NotApplicableError, match="CoNLL-U"):
        export().syntax()
    with pytest.raises(NotApplicableError, match="`attention_budget`"):
        export(corpus, attention_budget=0).syntax()
    with pytest.raises(NotApplicableError, match="HEAD blank"):
        export(treebank.write_japanese(tmp_path / "ja.conllu", treebank.japanese_words(3))).syntax()
    with pytest.raises(RunError, match="Its relations are all, det"):
        export(corpus).syntax("dobj")


def test_the_workbook_and_the_chart_hold_the_best_heads(export, corpus, tmp_path):
    run = export(corpus)
    best = run.syntax("obj").to_pylist()[0]
    assert cli.run(["report", str(run.path), "--output", str(tmp_path / "all.xlsx")]) == 0
    book = openpyxl.load_workbook(tmp_path / "all.xlsx")
    assert tuple(best.values()) in list(book["syntax"].values)
    assert "--target" in book["probe"]["A2"].value and "tb-export ablate" in book["ablation"]["A2"].value
    assert cli.run(["report", str(run.path), "--table", "syntax", "--output", str(tmp_path / "s.svg")]) == 0
    assert f"obj {best['layer']}-{best['head']}" in (tmp_path / "s.svg").read_text()


def test_a_contraction_has_the_arcs_of_both_its_words(export, tmp_path):
    lines = [
        "1\tbank\t_\t_\t_\t_\t0\troot",
        "2-3\tdu\t_\t_\t_\t_\t_\t_",
        "2\tde\t_\t_\t_\t_\t5\tcase",
        "3\tle\t_\t_\t_\t_\t2\tfixed",
        "4\told\t_\t_\t_\t_\t3\tamod",
        "5\triver\t_\t_\t_\t_\t1\tnmod",
    ]
    (tmp_path / "fr.conllu").write_text(
        "".join(f"{line}\t_\t_\n" for line in lines) + "\n1\talone" + "\t_" * 4 + "\t0\troot\t_\t_\n"
    )
    run = export(tmp_path / "fr.conllu")
    words, _, table = arcs_table(run.store, 0, 1, 1, "dependent_to_head")
    arcs = [(words[arc["query"]], arc["relation"], words[arc["key"]]) for arc in table.to_pylist()]
    assert arcs == [("du", "case", "river"), ("old", "amod", "du"), ("river", "nmod", "bank")]
    scored = {(line["relation"], line["arcs"]) for line in run.syntax().to_pylist()}
    assert scored == {("all", 3), ("case", 1), ("amod", 1), ("nmod", 1)}
    assert len(arcs_table(run.store, 1, 1, 1, "head_to_dependent")[2]) == 0


def test_the_rows_with_a_relation_are_the_treebanks(export, corpus):
    run = export(corpus, attention_budget=5e-5)
    expected = [row for row in run.attention_rows if any(word[3] == "advmod" for word in TREES[row])]
    assert rows_with(run.store, "advmod").tolist() == expected and 0 < len(expected) < len(run.attention_rows) < 25


def test_a_causal_models_scores_come_with_their_limit(export, corpus):
    said = ["cannot attend to later words" in coverage(export(corpus, family).store) for family in ("bert", "gpt2")]
    assert said == [False, True]
