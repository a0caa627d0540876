"""A logdir to which every command, call and panel applies, from a narrow model and an invented treebank."""

import itertools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers as hf

import tb_export
from benchmarks.inputs import NARROW, invent_sentences, random_model

SIZES = (2_000, 1_000_000)

_RUNS = ("base", "tuned", "series", "gradients", "t5", "unspaced", "tagger", "questions", "causal", "ablation")
_CHARACTERS = [chr(0x4E00 + number) for number in range(150)]
_LABELS = ("no", "maybe", "yes")
_SPAN_TAGS = ("O", "B-LOC", "I-LOC")
_TAGS = ("NOUN", "VERB", "ADJ", "ADV", "DET", "ADP", "PRON", "AUX", "NUM", "PROPN", "CCONJ", "PART")
_RELATIONS = ("nsubj", "obj", "det", "amod", "case", "nmod", "obl", "advmod", "conj", "mark")


@dataclass(frozen=True)
class Workbench:
    """In `logdir`, `base` and `tuned` are runs of two related classifiers. The others are named for what they hold."""

    folder: Path

    @property
    def logdir(self) -> Path:
        return self.folder / "runs"

    @property
    def corpus(self) -> Path:
        return self.folder / "treebank.conllu"

    def model(self, name: str) -> Path:
        return self.folder.parent / "models" / name

    def fresh(self) -> Path:
        """The logdir as the exports left it, without what has been cached or saved since."""
        for path in self.logdir.glob("**/cache/*"):
            if path.stat().st_mtime_ns > (self.folder / "made").stat().st_mtime_ns:
                path.unlink()
        for path in self.logdir.iterdir():
            if path.name not in _RUNS:
                shutil.rmtree(path)
        return self.logdir

    def read_through(self) -> None:
        """Bring the runs into the system's file cache, where an export leaves them, so that no disk is timed."""
        for path in self.logdir.glob("**/store/*"):
            with path.open("rb") as file:
                while file.read(2**22):
                    pass


def workbench(work: Path, tokens: int) -> Workbench:
    """Made once for each size."""
    bench = Workbench(work / "workbench" / str(tokens))
    if (bench.folder / "made").exists():
        return bench
    shutil.rmtree(bench.folder, ignore_errors=True)
    bench.folder.mkdir(parents=True)
    if not bench.model("causal").exists():
        _save_models(bench)
    sentences = invent_sentences(tokens)
    _write_treebank(bench.corpus, sentences)
    for step, name in enumerate(("base", "tuned")):
        tb_export.export(bench.model(name), bench.corpus, bench.logdir, name, checkpoint=False)
        tb_export.export(bench.model(name), bench.corpus, bench.logdir, "series", step=step)
    small = {"layers": "last", "attention_budget": 0.05, "checkpoint": False}
    tb_export.export(bench.model("base"), bench.corpus, bench.logdir, "gradients", gradients=True, **small)
    pairs = [{"text": a, "text_pair": b} for a, b in itertools.pairwise(sentences)]
    tb_export.export(bench.model("t5"), pairs, bench.logdir, "t5", **small)
    unspaced = [re.sub(r"w(\d+)", _characters, text) for text in sentences[: len(sentences) * 2 // 3]]
    tb_export.export(bench.model("unspaced"), unspaced, bench.logdir, "unspaced", **small)
    _export_tasks(bench, sentences, small)
    tb_export.ablate(bench.model("causal"), bench.corpus, bench.logdir, "ablation", context=64, targets=32)
    (bench.folder / "made").touch()
    return bench


def _export_tasks(bench: Workbench, sentences: list[str], options: dict) -> None:
    """A tagger, a question-answering model and a causal language model, each with a random head."""
    words = [text.split() for text in sentences]
    tagged = [{"tokens": own, "ner_tags": [_SPAN_TAGS[int(word[1:]) % 3] for word in own]} for own in words]
    questions = [{"question": own[0], "context": " ".join(own), "answers": own[-1:]} for own in words]
    labels = dict(enumerate(_SPAN_TAGS))
    tasks = {
        "tagger": (hf.AutoModelForTokenClassification, "base", {"id2label": labels}, tagged),
        "questions": (hf.AutoModelForQuestionAnswering, "base", {"num_labels": 2}, questions),
        "causal": (hf.AutoModelForCausalLM, "causal", {}, sentences),
    }
    for name, (kind, body, settings, corpus) in tasks.items():
        model = kind.from_pretrained(bench.model(body), **settings)
        tb_export.export(model, corpus, bench.logdir, name, **options)


def _save_models(bench: Workbench) -> None:
    sentences = invent_sentences(max(SIZES))
    base = random_model(bench.model("base"), "bert", sentences, **NARROW)
    model = hf.AutoModelForSequenceClassification.from_pretrained(base, id2label=dict(enumerate(_LABELS)))
    model.save_pretrained(base)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.01 * torch.randn_like(weight)
    model.save_pretrained(shutil.copytree(base, bench.model("tuned")))
    t5 = {"num_layers": 2, "num_heads": 4, "d_model": 64, "d_kv": 16, "d_ff": 128, "decoder_start_token_id": 0}
    random_model(bench.model("t5"), "t5", sentences, **t5)
    random_model(bench.model("unspaced"), "bert", _CHARACTERS, **NARROW)
    random_model(bench.model("causal"), "gpt2", sentences, n_layer=4, n_head=4, n_embd=64)


def _characters(word: re.Match[str]) -> str:
    """One or two Chinese characters for a word's number."""
    return "".join(_CHARACTERS[digit] for digit in divmod(int(word[1]), 150)[int(word[1]) < 150 :])


def _write_treebank(path: Path, sentences: list[str]) -> None:
    """Rows alternate between two made-up languages. A word's tag follows from it, and its head is an earlier word."""
    random = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for row, text in enumerate(sentences):
            file.write(f"# sent_id = {row // 2}\n# lang = {('aa', 'bb')[row % 2]}\n# label = {_LABELS[row % 3]}\n")
            words = text.split()
            for place, (word, reach) in enumerate(zip(words, random.geometric(0.5, len(words)).tolist(), strict=True)):
                tag, relation = _TAGS[int(word[1:]) % len(_TAGS)], _RELATIONS[int(word[1:]) % len(_RELATIONS)]
                arc = f"{max(1, place + 1 - reach)}\t{relation}" if place else "0\troot"
                file.write(f"{place + 1}\t{word}\t{word}\t{tag}\t_\t_\t{arc}\t_\t_\n")
            file.write("\n")
