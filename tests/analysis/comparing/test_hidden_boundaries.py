"""--hide-boundaries takes the spaces out of a run's text, which moves every span."""

import numpy as np
import pytest
import transformers as hf

import tb_export
from tests.support.models import save_model

TEXTS = ["我 爱 北京 天安门", "天安门 在 北京 。", "他 在 New York 爱 我 。", " 北京  很 大 ， 我 很 爱 北京 的 门"]


@pytest.fixture(scope="module")
def chinese(tmp_path_factory):
    """Its tokenizer cuts at every Chinese character, so the spaces change no vector."""
    folder = save_model("bert", tmp_path_factory.mktemp("chinese"))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "New", "York", *sorted({*"".join(TEXTS)} - {" "})]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    hf.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    return folder


def unit_texts(units):
    labels = np.array(units.store.tokens["token"].to_pylist())[units.tokens]
    return ["".join(part).replace(" ", "") for part in np.split(labels, units.offsets[1:-1])]


@pytest.mark.parametrize("pair", [None, "北京 很 大"])
@pytest.mark.parametrize("units", [("token", "token"), ("word", "word"), ("word", "token")])
def test_identical_vectors_do_not_differ(chinese, tmp_path, units, pair):
    rows = [{"text": text, "text_pair": pair} if pair else {"text": text} for text in TEXTS]
    spaced = tb_export.export(chinese, rows, tmp_path, "spaced", unit=units[0], checkpoint=False)
    hidden = tb_export.export(chinese, rows, tmp_path, "hidden", unit=units[1], hide_boundaries=True, checkpoint=False)
    for comparison in (tb_export.compare(spaced, hidden), tb_export.compare(hidden, spaced)):
        texts = unit_texts(comparison.alignment.a)
        assert texts == unit_texts(comparison.alignment.b)
        assert "".join(texts) == "".join(text + (pair or "") for text in TEXTS).replace(" ", "")
        np.testing.assert_allclose(comparison.layers()["cka"], 1, atol=1e-5)
    if units == ("token", "token"):
        np.testing.assert_allclose(comparison.heads()["change"], 0, atol=1e-3)


def test_words_meet_although_long_rows_are_cut_in_different_places(chinese, tmp_path):
    spaced = tb_export.export(chinese, TEXTS, tmp_path, "spaced", checkpoint=False)
    hidden = tb_export.export(chinese, TEXTS, tmp_path, "hidden", hide_boundaries=True, max_length=8, checkpoint=False)
    alignment = tb_export.compare(spaced, hidden).alignment
    assert len(hidden.rows) > len(TEXTS)
    assert unit_texts(alignment.a) == unit_texts(alignment.b) == " ".join(TEXTS).split()
