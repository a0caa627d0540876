"""Sentence-embedding models against sentence-transformers' own `encode`."""

import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import tb_export
from tests.support.models import ENGLISH
from tests.support.projector import read_tensors

LIMIT = 24
TEXTS = [*ENGLISH[:6], "ok thanks", ENGLISH[0], " ".join(ENGLISH[:5]), "unpronounceable" * 4]
HEADS = {
    "mean": lambda: [modules.Pooling(64, "mean"), modules.Normalize()],
    "cls": lambda: [modules.Pooling(64, "cls")],
    "dense": lambda: [modules.Pooling(64, "cls"), modules.Dense(64, 20), modules.Normalize()],
    "last": lambda: [modules.Pooling(64, "lasttoken")],
    "several": lambda: [modules.Pooling(64, ("max", "weightedmean")), modules.LayerNorm(128)],
    "after the prompt": lambda: [modules.Pooling(64, "mean", include_prompt=False)],
}


@pytest.fixture
def save(tiny, tmp_path):
    def make(head, family="bert", **settings):
        torch.manual_seed(0)
        transformer = modules.Transformer(str(tiny(family)), max_seq_length=LIMIT)
        model = SentenceTransformer(modules=[transformer, *HEADS[head]()], device="cpu", **settings)
        model.save(str(tmp_path / "model"), create_model_card=False)
        return tmp_path / "model"

    return make


@pytest.fixture
def export(tmp_path):
    return lambda model, corpus=TEXTS, **options: tb_export.export(
        model, corpus, tmp_path / "runs", **({"checkpoint": False} | options)
    )


def load(folder):
    return SentenceTransformer(str(folder), device="cpu")


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("head", HEADS)
def test_embeddings_equal_encode(save, export, head, is_loaded):
    prompt = {"prompts": {"query": "the bank: "}, "default_prompt_name": "query"} if "prompt" in head else {}
    folder = save(head, "roberta" if head == "last" else "bert", **prompt)
    expected = (model := load(folder)).encode(TEXTS)
    run = export(model if is_loaded else folder, layers="1", batch_tokens=100)
    np.testing.assert_allclose(run.sentence_embeddings(), expected, atol=1e-4)
    tensor, labels = read_tensors(run)["sentences"]
    np.testing.assert_allclose(tensor, expected, atol=1e-4)
    assert [int(label["row"]) for label in labels] == list(range(len(TEXTS)))
    assert np.bincount(run.tokens["row"]).max() == LIMIT and f"Truncated to {LIMIT} tokens" in run.summary()
    np.testing.assert_array_equal(model.encode(TEXTS), expected)


def test_a_typed_text_and_an_edited_row_have_the_default_prompt_once(save, export):
    folder = save("after the prompt", prompts={"query": "the bank: "}, default_prompt_name="query")
    run = export(folder, ["a bank"])
    model = tb_export.load_model(run, weights=folder)
    edit = run.rows["text"][0].as_py().replace("a bank", "a river")
    for typed in (model.run("a river"), model.run(edit, row=0)):
        np.testing.assert_allclose(typed.sentence_embeddings(), load(folder).encode(["a river"]), atol=1e-4)


def test_the_settings_of_an_older_model_are_followed(save, export):
    folder = save("mean", truncate_dim=16)
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": 12, "do_lower_case": True}))
    run = export(folder)
    np.testing.assert_allclose(run.sentence_embeddings(), load(folder).encode(TEXTS), atol=1e-4)
    assert run.sentence_embeddings().shape == (len(TEXTS), 16)


def test_the_sentences_of_a_pair_are_read_separately(save, export):
    corpus = [{"text": "a bank", "text_pair": ENGLISH[1], "label": "x"}, {"text": ENGLISH[2], "label": "y"}]
    run = export(folder := save("dense"), corpus)
    assert run.rows.select(["row", "text", "label", "side"]).to_pydict() == {
        "row": [0, 1, 2],
        "text": ["a bank", ENGLISH[1], ENGLISH[2]],
        "label": ["x", "x", "y"],
        "side": ["text", "text_pair", "text"],
    }
    first, second, third = run.rows["sentence_id"].to_pylist()
    assert first == second != third
    np.testing.assert_allclose(run.sentence_embeddings(), load(folder).encode(run.rows["text"].to_pylist()), atol=1e-4)


def test_max_length_keeps_all_of_a_long_row_in_parts(save, export):
    run = export(folder := save("mean"), TEXTS[8:9], max_length=LIMIT)
    parts = run.rows["text"].to_pylist()
    assert len(parts) > 1 and "".join(parts) == TEXTS[8]
    np.testing.assert_allclose(run.sentence_embeddings(), load(folder).encode(parts), atol=1e-4)


def test_a_layer_gives_the_mean_of_the_ordinary_tokens(save, export, tiny):
    corpus = ["the 猫 bank", "猫", *ENGLISH]
    for run in (export(save("cls"), corpus), export(tiny("bert"), corpus)):
        np.testing.assert_allclose(run.sentence_embeddings(2)[0], run.embeddings(2)[[1, 3]].mean(0), atol=1e-6)
        assert np.isnan(run.sentence_embeddings(2)[1]).all()
    np.testing.assert_array_equal(run.sentence_embeddings(), run.sentence_embeddings(3))


def test_all_minilm_equals_encode(pretrained, export):
    name = pretrained("sentence-transformers/all-MiniLM-L6-v2")
    texts = ["ok thanks", ENGLISH[0], " ".join(ENGLISH * 2)]
    run = export(name, texts, checkpoint=True)
    expected = SentenceTransformer(name, device="cpu").encode(texts)
    np.testing.assert_allclose(run.sentence_embeddings(), expected, atol=1e-4)
    np.testing.assert_allclose(read_tensors(run)["sentences"][0], expected, atol=1e-4)
    assert np.bincount(run.tokens["row"]).max() == 256


def test_a_treebanks_words_and_a_typed_frame_do_not_change_what_the_model_reads(save, export, tmp_path):
    words = [[("can", "SpaceAfter=No"), ("not", "_"), ("go", "_")], [("[CLS]", "_"), ("bank", "_"), ("[SEP]", "_")]]
    lines = [
        "".join(f"{n}\t{form}\t_\tX\t_\t_\t_\t_\t_\t{misc}\n" for n, (form, misc) in enumerate(s, 1)) for s in words
    ]
    (corpus := tmp_path / "words.conllu").write_text("\n".join(lines))
    run = export(folder := save("mean"), corpus)
    np.testing.assert_allclose(
        run.sentence_embeddings(), load(folder).encode(["cannot go", "[CLS] bank [SEP]"]), atol=1e-4
    )


def test_a_longer_limit_than_the_models_is_noted(save, export):
    assert f"The model's own limit is {LIMIT} tokens" in export(save("mean"), max_length=2 * LIMIT).summary()
