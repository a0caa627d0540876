"""A logdir in which every route and every report has a run that it applies to."""

import pytest
import torch
import transformers as hf

import tb_export
from tests.support import treebank
from tests.support.models import save_classifier, save_model


@pytest.fixture(scope="session")
def complete(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("complete")
    logdir = folder / "runs"
    trees = list(treebank.trees(40))
    corpus = treebank.write_conllu(folder / "trees.conllu", trees)
    blocks = [
        f"# sent_id = {n // 2}\n# lang = {('aa', 'bb')[n % 2]}\n# label = {('no', 'yes')[n % 3 == 0]}\n{block}"
        for n, block in enumerate(corpus.read_text().split("\n\n"))
    ]
    corpus.write_text("\n\n".join(blocks))
    classifier = save_classifier("bert", folder / "bert", ["no", "yes"])
    model = hf.AutoModelForSequenceClassification.from_pretrained(classifier)
    for step in (0, 1):
        tb_export.export(model, corpus, logdir, "series", step=step, gradients=True)
        for weight in model.parameters():
            weight.data += 0.03 * torch.randn_like(weight)
    tagger = save_classifier("bert", folder / "tagger", ["O", "B-LOC", "I-LOC"], hf.AutoModelForTokenClassification)
    tagged = [{"tokens": ["the", "river", "bank"], "ner_tags": ["O", "B-LOC", "I-LOC"]}]
    tb_export.export(tagger, tagged, logdir, "tagger", checkpoint=False)
    reader = save_model("bert", folder / "reader", hf.AutoModelForQuestionAnswering)
    questions = [{"question": "Which bank?", "context": "It is a river bank.", "answers": ["a river bank"]}]
    tb_export.export(reader, questions, logdir, "questions", checkpoint=False)
    unspaced = treebank.write_japanese(folder / "ja.conllu", treebank.japanese_words(20))
    tb_export.export(tiny("bert"), unspaced, logdir, "unspaced", checkpoint=False)
    tb_export.export(tiny("t5"), [{"text": "the bank", "text_pair": "a river bank"}], logdir, "t5", checkpoint=False)
    causal = save_model("gpt2", folder / "causal", hf.AutoModelForCausalLM)
    tb_export.export(causal, ["the river bank", "a loan"], logdir, "causal", checkpoint=False)
    texts = [" ".join(word[0] for word in tree) for tree in trees]
    small = {"context": 40, "targets": 16, "windows": 4, "ablations": "shuffle-words"}
    tb_export.ablate(tiny("gpt2"), texts, logdir, "ablation", **small)
    return logdir
