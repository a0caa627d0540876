"""Write a release's fixture: tiny runs of every kind, with what that release read from them.

From a checkout of the release, with this folder copied into it:

    python -m tests.releases.write_runs tests/releases/COMMIT.zip
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import transformers as hf

import tb_export
from tests.releases.tables import everything
from tests.support import treebank
from tests.support.models import save_classifier, save_model

TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def write_corpus(path):
    """Twelve sentences in two made-up languages, each with a tree and a label."""
    blocks = treebank.write_conllu(path, treebank.trees(12)).read_text().split("\n\n")
    comments = [f"# sent_id = {n // 2}\n# lang = {('aa', 'bb')[n % 2]}\n# label = {n % 3}\n" for n in range(12)]
    path.write_text("\n\n".join(map("".join, zip(comments, blocks, strict=True))))
    return path


def write_runs(work, logdir):
    corpus = write_corpus(work / "corpus.conllu")
    classifier = save_classifier("bert", work / "classifier", **TINY)
    small = {"max_points": 60, "checkpoint": False}
    tb_export.export(save_model("bert", work / "bert", **TINY), corpus, logdir, "base", max_points=60)
    tb_export.export(classifier, corpus, logdir, "classifier", gradients=True, **small)
    tb_export.export(classifier, corpus, logdir, "parts", max_length=10, **small)
    sample = {"vector_budget": 2e-5, "label_map": "0=no,1=maybe,2=yes"}
    for step in (0, 1):
        tb_export.export(classifier, corpus, logdir, "series", step=step, **small | sample)
    t5 = save_model("t5", work / "t5", d_model=16, num_layers=1, num_decoder_layers=1)
    tb_export.export(t5, [{"text": "the bank", "text_pair": "a river"}], logdir, "t5", **small)
    gpt2 = save_model("gpt2", work / "gpt2", hf.AutoModelForCausalLM, n_embd=16, n_layer=1)
    tb_export.ablate(gpt2, corpus, logdir, "ablation", ablations="shuffle-words", context=16, targets=8, windows=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_runs(work, logdir := work / "runs")
        (logdir / "expected.json").write_text(json.dumps(everything(logdir)))
        shutil.make_archive(sys.argv[1].removesuffix(".zip"), "zip", logdir)
