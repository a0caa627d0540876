import functools

import pytest
import transformers as hf

from tb_export.corpus import read_corpus
from tb_export.options.export import ExportOptions
from tb_export.tokens.tokenize import tokenize

MECAB_PIECES = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "京都",
    "は",
    "日本",
    "の",
    "都",
    "だ",
    "。",
    "東",
    "##京",
]


@pytest.fixture(scope="session")
def tokenizer_of(tiny, tmp_path_factory):
    """A tiny family's tokenizer, or one that gives no offsets: "mecab", and "offsetless", which cuts at spaces."""

    @functools.cache
    def load(family):
        if family not in ("mecab", "offsetless"):
            return hf.AutoTokenizer.from_pretrained(tiny(family))
        vocabulary = tmp_path_factory.mktemp(family) / "vocab.txt"
        if family == "mecab":
            pytest.importorskip("fugashi")
            pytest.importorskip("unidic_lite")
            pieces = [*MECAB_PIECES, "AB", "##C", "ガス", "[", "]"]
            settings = {"word_tokenizer_type": "mecab", "mecab_kwargs": {"mecab_dic": "unidic_lite"}}
        else:
            numbers = load("bert").get_vocab()
            pieces, settings = sorted(numbers, key=numbers.get), {}
        vocabulary.write_text("\n".join(pieces), "utf-8")
        return hf.BertJapaneseTokenizer(str(vocabulary), **settings)

    return load


@pytest.fixture(scope="session")
def cut(tokenizer_of):
    """Tokenise a path, or a list of texts or dicts, without running a model."""

    def run(corpus, family="bert", limit=512, **options):
        if isinstance(corpus, list):
            corpus = [{"text": row} if isinstance(row, str) else row for row in corpus]
        settings = ExportOptions(**options)
        tokenizer = tokenizer_of(family) if isinstance(family, str) else family
        return tokenize(read_corpus(corpus, settings), tokenizer, limit, settings)

    return run
