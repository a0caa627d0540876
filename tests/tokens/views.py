"""Tokenised rows as plain lists."""

import numpy as np

# WordPiece, SentencePiece with and without a wide alphabet, byte-level BPE with and without a frame, and no offsets.
SCHEMES = ["bert", "xlnet", "xlm-roberta", "roberta", "gpt2", "offsetless"]


def ids(tokenized):
    return [row.tolist() for row in np.split(tokenized.inputs["id"], tokenized.input_offsets[1:-1])]


def own_tokens(result):
    """The tokens that the tokenizer did not add, each with the `source` text of its span."""
    rows = result.rows.to_pylist()
    return [
        token | {"source": rows[token["row"]][("text", "text_pair")[token["segment"]]][token["start"] : token["end"]]}
        for token in result.tokens.to_pylist()
        if token["typed"] or not token["special"]
    ]


def column(result, name):
    return [token[name] for token in own_tokens(result)]


def read_metadata(path):
    header, *lines = (line.split("\t") for line in path.read_bytes().decode().removesuffix("\n").split("\n"))
    return [dict(zip(header, line, strict=True)) for line in lines]
