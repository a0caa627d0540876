"""The disk estimate, against the bytes that lie in the logdir just before the commit."""

import random

import pytest
import transformers as hf

import tb_export
from tb_export.corpus import read_corpus
from tb_export.exporting.disk import disk_needed
from tb_export.exporting.plan import plan_export
from tb_export.options.export import ExportOptions
from tb_export.store.staging import Staging
from tests.support.models import ENGLISH, EXAMPLES, SENTENCES, save_classifier, save_language_model

WORDS = " ".join(ENGLISH).split()


def prose(words, seed):
    return " ".join(random.Random(seed).choices(WORDS, k=words))


def with_columns(rows, columns, cell):
    return [{"text": prose(12, row)} | {f"c{n}": cell(row, n) for n in range(columns)} for row in range(rows)]


def treebank(folder):
    blocks = []
    for text in ENGLISH:
        lines = [f"{n}\t{word}\t_\tX\t_\t_\t{n - 1}\trel{n}\t_\t_\n" for n, word in enumerate(text.split(), 1)]
        blocks.append("".join(lines))
    (folder / "trees.conllu").write_text("\n".join(blocks) + "\n")
    return folder / "trees.conllu"


LABELLED = [{"text": prose(9, n), "label": str(n % 2)} for n in range(200)]
LONG = [prose(150, n) for n in range(12)]
LITTLE = {"layers": "last", "attention_budget": 0, "max_points": 2}
CASES = {
    "sentences": ("bert", SENTENCES, {}),
    "with the checkpoint": ("bert", SENTENCES, {"checkpoint": True}),
    "one word": ("gpt2", ["bank"], LITTLE),
    "one short row": ("bert", ["the bank"], {}),
    "wide columns": ("bert", with_columns(40, 8, lambda row, n: prose(200, row + n)[:500]), {}),
    "cells that are cut": ("bert", with_columns(20, 2, lambda row, n: prose(900, row + n)), {"layers": "1"}),
    "cells that grow": ("bert", with_columns(20, 4, lambda row, n: "a\x01銀\u2028" * 99), {"layers": "1"}),
    "numbers": ("bert", with_columns(80, 30, lambda row, n: f"{row}.{n}0"), {"layers": "1"}),
    "one wide row": ("bert", with_columns(60, 30, lambda row, n: "x" * (500 if row == 7 else 1)), {"max_points": 600}),
    "long rows": ("bert", LONG, {}),
    "long rows, little kept": ("bert", LONG, LITTLE | {"batch_tokens": 1}),
    "many shards": ("gpt2", [prose(3 + n % 20, n) for n in range(300)], LITTLE | {"batch_tokens": 1}),
    "repeated rows": ("bert", ENGLISH[:2] * 100, {}),
    "pairs": ("bert", EXAMPLES / "pairs.tsv", LITTLE),
    "words in float16": ("xlnet", ENGLISH, {"unit": "word", "store": "float16"}),
    "a treebank": ("bert", treebank, {"unit": "word", "layers": "3"}),
    "an encoder-decoder": ("t5", EXAMPLES / "pairs.tsv", {}),
    "gradients": ("classifier", LABELLED[:30], {"gradients": True}),
    "a tagger": ("tagger", ENGLISH, {"layers": "3"}),
    "a causal model": ("causal", SENTENCES, {}),
    "a causal model's words": ("causal", ENGLISH, {"layers": "3", "unit": "word"}),
    "a snapshot": ("bert", SENTENCES, {"step": 5}),
    "a snapshot of a sample": ("classifier", LABELLED, {"step": 5, "vector_budget": 1e-4}),
}


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@pytest.mark.filterwarnings("ignore:This model cannot read")
@pytest.mark.parametrize(("family", "corpus", "given"), CASES.values(), ids=CASES)
def test_the_estimate_is_never_under_and_at_most_a_quarter_over(tiny, tmp_path, monkeypatch, family, corpus, given):
    heads = {"classifier": hf.AutoModelForSequenceClassification, "tagger": hf.AutoModelForTokenClassification}
    if family in heads:
        model = save_classifier("bert", tmp_path / "model", ["no", "quite certainly yes"], heads[family])
    elif family == "causal":
        model = save_language_model("gpt2", tmp_path / "model")
    else:
        model = tiny(family)
    corpus = corpus(tmp_path) if callable(corpus) else corpus
    given = {"logdir": tmp_path / "runs", "checkpoint": False} | given
    options, commit, peaks = ExportOptions(**given), Staging.commit, []

    def measured(staging):
        peaks.append(size_of(staging.folder))
        commit(staging)

    monkeypatch.setattr(Staging, "commit", measured)
    tb_export.export(model, corpus, **given)
    estimates = [disk_needed(plan) for plan in plan_export(model, None, read_corpus(corpus, options), options)]
    for estimate, peak in zip(estimates, peaks, strict=True):
        assert peak <= estimate <= 1.25 * peak
    assert size_of(options.logdir) <= sum(estimates)
