"""Seeded property tests over any Unicode text."""

import json
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tb_export.projector.metadata import cell
from tests.support.models import Direct
from tests.tokens.views import SCHEMES, column, ids, own_tokens, read_metadata

AWKWARD = [
    *" \t\n\r\0\x1f\x85\xa0\u2028\u3000\ufeff\u200b\u200d\u0301\u3099\ufffd\"'\\#▁Ġ½ﬁ™İßｶﾞ鰯が한😀.-",
    "  ",
    "007",
]
WORDS = [" the", " bank", "cannot", "[MASK]", "[UNK]", "<unk>", "<mask>", "<sep>", "</s>", "[SEP]", "##"]
strings = st.lists(st.sampled_from(AWKWARD + WORDS) | st.characters(codec="utf-8"), max_size=25).map("".join)
texts = st.tuples(strings, strings).map("a".join)


@pytest.mark.parametrize("family", [*SCHEMES, "albert", "mecab"])
@settings(max_examples=25)
@given(st.lists(texts, min_size=1, max_size=4), st.sampled_from([8, 512]), st.booleans())
def test_word_spans_never_overlap_and_hold_their_pieces(cut, family, rows, limit, plain):
    rows = [f"a {row}" for row in rows]
    pieces, words = (cut(rows, family, limit, unit=unit, plain_specials=plain) for unit in ("token", "word"))
    parts = words.rows["text"].to_pylist()
    assert "".join(parts) == "".join(rows)
    assert ids(pieces) == ids(words) and max(map(len, ids(words))) <= limit
    own = own_tokens(words)
    assert all(a["row"] < b["row"] or a["end"] <= b["start"] for a, b in pairwise(own))
    for word in own:
        assert 0 <= word["start"] <= word["end"] <= len(parts[word["row"]])
        assert word["token"] == word["source"] or word["word_index"] < 0
    table = words.tokens.to_pylist()
    for piece, unit in zip(pieces.tokens.to_pylist(), words.inputs["unit"], strict=True):
        word = table[words.token_offsets[piece["row"]] + unit]
        assert word["start"] <= piece["start"] <= piece["end"] <= word["end"] and word["word"] == piece["word"]


@pytest.mark.parametrize("family", SCHEMES)
@settings(max_examples=25)
@given(st.lists(st.text("abthenk.,'-1é鰯の😀", min_size=1, max_size=4), min_size=1, max_size=12), st.randoms())
def test_any_words_of_the_corpus_are_kept(cut, tmp_path_factory, family, forms, random):
    path = tmp_path_factory.getbasetemp() / "any.conllu"
    spacing = [random.choice(["_", "SpaceAfter=No"]) for _ in forms]
    lines = (f"{n + 1}\t{form}\t_\tT{n}\t_\t_\t0\tdep\t_\t{spacing[n]}\n" for n, form in enumerate(forms))
    path.write_text("".join(lines), "utf-8")
    result = cut(path, family, unit="word")
    assert column(result, "source") == forms
    assert column(result, "upos") == [f"T{n}" for n in range(len(forms))]


@pytest.mark.filterwarnings("ignore:This model cannot read")
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
@settings(max_examples=6)
@given(st.lists(st.tuples(texts, strings), min_size=8, max_size=12))
def test_any_text_survives_from_file_to_store_to_projector(export, tiny, tmp_path, family, drawn):
    rows = [{"text": f"a{text}a", "label": label} for text, label in drawn]
    (path := tmp_path / "any.jsonl").write_text(
        "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8"
    )
    run, direct = export(path, family, layers="2"), Direct(tiny(family))
    assert run.rows.select(["text", "label"]).to_pylist() == rows

    expected = [direct(row["text"]) for row in rows]
    assert run.tokens["token_id"].to_pylist() == [token for token_ids, _, _ in expected for token in token_ids]
    vectors = np.concatenate([layers[2] for _, layers, _ in expected])
    np.testing.assert_allclose(run.embeddings(2), vectors, atol=1e-4)
    tensor = np.fromfile(run.path / "projector/layer_02.f32", np.float32).reshape(vectors.shape)
    np.testing.assert_allclose(tensor, vectors, atol=1e-3)
    points = read_metadata(run.path / "projector/layer_02.tsv")
    assert [(point["token"], point["row"], point["label"]) for point in points] == [
        (cell(token["token"]), str(token["row"]), cell(rows[token["row"]]["label"])) for token in run.tokens.to_pylist()
    ]
