"""One loaded model serves requests that were not known when it was loaded."""

import numpy as np
import pytest
import torch
import transformers as hf

from tb_export.ablation.tagging import Tagger
from tb_export.base.arrays import offsets_of
from tb_export.base.progress import ignore_progress
from tb_export.corpus import read_corpus
from tb_export.model.architecture import Architecture
from tb_export.model.capture import Capture, CaptureSettings
from tb_export.model.forward import Inputs
from tb_export.model.loading.source import find_model
from tb_export.options.export import ExportOptions
from tb_export.store.layout import ATTENTION
from tb_export.tokens.batches import assemble
from tb_export.tokens.tokenize import tokenize
from tests.support.models import ENGLISH, Direct, save_classifier

CPU = torch.device("cpu")


@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_a_capture_needs_no_corpus(tiny, family):
    source = find_model(tiny(family), None, False)

    def tokenized(text):
        return tokenize(read_corpus([{"text": text}], ExportOptions()), source.tokenizer, 512, ExportOptions())

    capture = Capture(source, Architecture(source), CPU, CaptureSettings([3]))
    capture.warm_up(Inputs.longest_row(tokenized("a a a")), None, None)
    direct = Direct(tiny(family))
    for text in ENGLISH[:3]:
        captured = capture.run(assemble(tokenized(text), np.arange(1)), np.ones(1, int), np.ones(1, bool))
        _, vectors, attention = direct(text)
        np.testing.assert_allclose(captured.vectors[0], vectors[3], atol=1e-4)
        np.testing.assert_allclose(captured.ragged[ATTENTION], attention.ravel(), atol=1e-3)


@pytest.mark.parametrize("family", ["xlnet", "mobilebert"])
@torch.no_grad()
def test_a_tagger_gets_token_types_and_only_harmless_padding(tmp_path, family):
    folder = save_classifier(family, tmp_path, ("DET", "NOUN", "VERB"), hf.AutoModelForTokenClassification)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    model = hf.AutoModelForTokenClassification.from_pretrained(folder)
    places, expected = [], []
    for text, start in zip(ENGLISH, offsets_of(list(map(len, ENGLISH))), strict=False):
        inputs = tokenizer(text, return_token_type_ids=True, return_tensors="pt")
        best = model(**inputs).logits[0].argmax(-1)
        ends = [index for index, character in enumerate(text[:-1]) if text[index + 1] == " "]
        places += [start + index for index in ends]
        # A bare ▁ shares its offsets with the piece after it, which is the one that holds the letter.
        pieces = {end - 1: piece for piece, (_, end) in enumerate(inputs.encodings[0].offsets)}
        expected += [int(best[pieces[index]]) for index in ends]
    assert Tagger(folder, False).tag(ENGLISH, np.array(places), CPU, ignore_progress).tolist() == expected
    assert len(set(expected)) > 1
