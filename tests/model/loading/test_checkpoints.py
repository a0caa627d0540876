"""Checkpoints that are not a plain AutoModel, against the classes that wrote them."""

import json
import shutil

import numpy as np
import peft
import pytest
import torch
import transformers as hf

import tb_export
from tests.support.models import ENGLISH, SIZES, configuration, random_model, save_model, save_tokenizer
from tests.support.projector import read_tensors

TEXTS = ENGLISH[:4]
SMALL = SIZES | {"vocab_size": 700}
VISION = SIZES | {"image_size": 8, "patch_size": 4}


@pytest.fixture
def export(tmp_path):
    return lambda model, **options: tb_export.export(model, TEXTS, tmp_path / "runs", checkpoint=False, **options)


def perturbed(model):
    torch.manual_seed(0)
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += 0.1 * torch.randn_like(weight)
    return model.eval()


def saved(model, folder, tokenizer="bert"):
    perturbed(model).save_pretrained(folder)
    save_tokenizer(tokenizer, folder)
    return folder


@torch.no_grad()
def assert_equals(run, model):
    for row in range(len(TEXTS)):
        own = run.tokens["row"].to_numpy() == row
        ids = torch.tensor(run.tokens["token_id"].to_numpy()[own][None], dtype=torch.int64)
        output = model(input_ids=ids, output_hidden_states=True, output_attentions=True)
        for layer in set(run.layers) - {"lookup"}:
            np.testing.assert_allclose(run.embeddings(layer)[own], output.hidden_states[layer][0], atol=2e-4)
        for block in range(run.manifest.attention_layers):
            np.testing.assert_allclose(run.attention(row, block + 1), output.attentions[block][0], atol=5e-4)


ODD_MODELS = {
    "t5-encoder": lambda: hf.T5EncoderModel(configuration("t5")),
    "dpr-context": lambda: hf.DPRContextEncoder(hf.DPRConfig(**SMALL)),
    "convbert": lambda: hf.ConvBertModel(hf.ConvBertConfig(**SMALL, embedding_size=64)),
    "opt-350m": lambda: hf.OPTModel(
        hf.OPTConfig(**SMALL, ffn_dim=96, word_embed_proj_dim=32, do_layer_norm_before=False)
    ),
}


@pytest.mark.parametrize("way", ["folder", "loaded", "first layer"])
@pytest.mark.parametrize("name", ODD_MODELS)
def test_a_checkpoint_equals_the_class_that_wrote_it(export, tmp_path, name, way):
    folder = saved(model := ODD_MODELS[name](), tmp_path / name, "t5" if name == "t5-encoder" else "bert")
    model = type(model).from_pretrained(folder, attn_implementation="eager")
    run = export(model if way == "loaded" else folder, layers="1" if way == "first layer" else "all")
    assert run.manifest.model.stack is None
    assert_equals(run, model)


def test_a_narrow_last_layer_stays_out_of_the_cloud(export, tmp_path):
    run = export(saved(ODD_MODELS["opt-350m"](), tmp_path / "opt"))
    tensors = read_tensors(run)
    assert (tensors["layer_03"][0].shape[1], tensors["all_layers"][0].shape[1]) == (32, 64)
    assert {label["layer"] for label in tensors["all_layers"][1]} == {"0", "1", "2"}
    assert run.cka()["cka"].null_count == 0


def test_an_encoder_whose_config_still_says_encoder_decoder_is_an_encoder(export, tmp_path):
    """As sentence-t5's and GTR's do."""
    folder = saved(ODD_MODELS["t5-encoder"](), tmp_path / "gtr", "t5")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"is_encoder_decoder": True}))
    assert_equals(export(folder), hf.T5EncoderModel.from_pretrained(folder, attn_implementation="eager"))


def test_the_first_layer_of_a_two_block_t5(export, tmp_path):
    folder = save_model("t5", tmp_path / "t5", num_layers=2)
    assert_equals(export(folder, layers="1"), hf.T5Model.from_pretrained(folder, attn_implementation="eager").encoder)


def llava():
    text, vision = hf.LlamaConfig(**SMALL), hf.CLIPVisionConfig(**VISION)
    return hf.LlavaForConditionalGeneration(hf.LlavaConfig(vision_config=vision, text_config=text))


def clip():
    return hf.CLIPModel(hf.CLIPConfig(text_config=SMALL | {"max_position_embeddings": 128}, vision_config=VISION))


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("make", [llava, clip])
def test_the_text_part_of_a_multimodal_model(export, tiny, tmp_path, make, is_loaded):
    perturbed(model := make()).save_pretrained(tmp_path / "model")
    model = type(model).from_pretrained(tmp_path / "model", attn_implementation="eager")
    run = export(model if is_loaded else tmp_path / "model", tokenizer=tiny("bert"))
    assert "multimodal" in run.summary()
    assert_equals(run, model if make is llava else model.text_model)


def test_a_model_spread_by_device_map_is_gathered_and_left_as_it_was(export, tiny, tmp_path):
    places = {"embeddings": "cpu", "pooler": "cpu", "encoder.layer.0": "cpu", "encoder.layer.1": "disk"}
    places["encoder.layer.2"] = "disk"
    spread = hf.AutoModel.from_pretrained(tiny("bert"), device_map=places, offload_folder=tmp_path / "offloaded")
    plain = hf.AutoModel.from_pretrained(tiny("bert"), attn_implementation="eager")
    assert_equals(export(spread), plain)
    assert spread.encoder.layer[1].output.dense.weight.is_meta
    ids = torch.tensor([[2, 9, 3]])
    torch.testing.assert_close(spread(ids).last_hidden_state, plain(ids).last_hidden_state)


def tuned_with_lora(base, auto, task, targets, **loading):
    model = auto.from_pretrained(base, attn_implementation="eager", **loading)
    return perturbed(peft.get_peft_model(model, peft.LoraConfig(task_type=task, target_modules=targets)))


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize(
    ("family", "auto", "task", "targets"),
    [("gpt2", hf.AutoModelForCausalLM, "CAUSAL_LM", ["c_attn"]), ("bert", hf.AutoModel, None, ["query", "value"])],
)
def test_a_folder_of_lora_checkpoints_is_a_series(export, tiny, tmp_path, family, auto, task, targets):
    model = tuned_with_lora(tiny(family), auto, task, targets)
    model.save_pretrained(tmp_path / "out" / "checkpoint-1")
    perturbed(model).save_pretrained(tmp_path / "out" / "checkpoint-2")
    first, last = export(tmp_path / "out").snapshots()
    assert_equals(last, model)
    assert np.abs(first.embeddings(3) - last.embeddings(3)).max() > 0.01


def test_a_lora_classifier_predicts_with_its_own_head(export, tiny, tmp_path):
    model = tuned_with_lora(tiny("bert"), hf.AutoModelForSequenceClassification, "SEQ_CLS", ["query"], num_labels=5)
    model.save_pretrained(tmp_path / "adapters")
    run, tokenizer = export(tmp_path / "adapters"), hf.AutoTokenizer.from_pretrained(tiny("bert"))
    expected = model(**tokenizer(TEXTS, padding=True, return_tensors="pt")).logits.softmax(1).max(1)
    assert run.rows["prediction"].to_pylist() == [f"LABEL_{n}" for n in expected.indices.tolist()]
    np.testing.assert_allclose(run.rows["confidence"], expected.values.detach(), atol=1e-4)
    assert_equals(export(tmp_path / "adapters", predictions=False), model)


def test_adapters_that_cannot_be_used_get_the_true_reason(export, tiny, tmp_path):
    base = shutil.copytree(tiny("bert"), tmp_path / "base")
    tuned_with_lora(base, hf.AutoModel, None, ["query"]).save_pretrained(tmp_path / "adapters")
    prompted = peft.get_peft_model(
        hf.AutoModel.from_pretrained(base),
        peft.PromptTuningConfig(task_type="FEATURE_EXTRACTION", num_virtual_tokens=2),
    )
    prompted.save_pretrained(tmp_path / "prompts")
    for model in (prompted, tmp_path / "prompts"):
        with pytest.raises(tb_export.ModelError, match="learned prompt vectors"):
            export(model)

    settings = tmp_path / "adapters" / "adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"target_modules": ["query", "key"]}))
    with pytest.raises(tb_export.ModelError, match="missing adapter keys"):
        export(tmp_path / "adapters")
    shutil.rmtree(base)
    with pytest.raises(tb_export.ModelError, match=r"holds only adapters.*There is no model folder"):
        export(tmp_path / "adapters")


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (hf.LongformerConfig(**SMALL, attention_window=4), "gives attention of shape"),
        (hf.MambaConfig(vocab_size=700, hidden_size=16, num_hidden_layers=2), "num_attention_heads"),
        (hf.XmodConfig(**SMALL, languages=["en_XX"]), "does not run on tokens alone: Input language unknown"),
    ],
    ids=["longformer", "mamba", "xmod"],
)
def test_a_model_without_full_attention_is_told_what_it_lacks(export, tiny, config, reason):
    with pytest.raises(tb_export.ModelError, match=reason):
        export(random_model(config), tokenizer=tiny("bert"))
