"""Corpora and models for the benchmarks. The random ones need no network."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers as hf

XLNET_LARGE = {"n_layer": 24, "n_head": 16, "d_model": 1024, "d_inner": 4096}
NARROW = {"num_hidden_layers": 4, "num_attention_heads": 4, "hidden_size": 64, "intermediate_size": 128}


class MissingInputError(Exception):
    pass


@dataclass(frozen=True)
class Inputs:
    """What a section is given: a folder to work in, and the files named on the command line."""

    work: Path
    files: dict[str, Path | None]

    def file(self, option: str) -> Path:
        if not (path := self.files[option]):
            raise MissingInputError(f"--{option.replace('_', '-')}")
        return path

    @property
    def sentences(self) -> list[str]:
        """Of --corpus."""
        content = self.file("corpus").read_text("utf-8")
        return re.findall(r"^# text = (.+)$", content, re.MULTILINE) or list(filter(str.strip, content.splitlines()))


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text)


def invent_sentences(tokens: int, vocabulary: int = 20_000) -> list[str]:
    """Rows of 5 to 45 words with Zipf's frequencies, about this many tokens in all."""
    random = np.random.default_rng(0)
    weights = 1 / np.arange(1, vocabulary + 1)
    words = iter(random.choice(vocabulary, 2 * tokens, p=weights / weights.sum()).tolist())
    lengths = random.integers(5, 46, max(2, tokens // 27))
    return [" ".join(f"w{word}" for word in itertools.islice(words, length)) for length in lengths.tolist()]


def join_rows(sentences: list[str], lengths: list[int]) -> list[str]:
    """Rows of exactly these many words and marks, cut from the running text."""
    words = itertools.cycle(words_of(" ".join(sentences)))
    return [" ".join(itertools.islice(words, length)) for length in lengths]


def write_corpus(path: Path, texts: list[str], pairs: list[str] | None = None) -> Path:
    """Rows alternate between two made-up languages, so that every analysis applies."""
    lines = [
        f"{row // 2}\t{('aa', 'bb')[row % 2]}\t{text}\t{pairs[row] if pairs else ''}" for row, text in enumerate(texts)
    ]
    path.write_text("\n".join(["sentence_id\tlang\ttext\ttext_pair", *lines]) + "\n", "utf-8")
    return path


def random_model(folder: Path, family: str, sentences: list[str], **sizes: int) -> Path:
    """A real architecture with random weights, and a tokenizer with one token for each word of these sentences."""
    counts = Counter(word for text in sentences for word in words_of(text))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word for word, _ in counts.most_common(31_000))]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    hf.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    torch.manual_seed(0)
    hf.utils.logging.disable_progress_bar()
    hf.AutoModel.from_config(hf.AutoConfig.for_model(family, vocab_size=32_000, **sizes)).save_pretrained(folder)
    return folder
