"""Models as training libraries wrap them."""

import numpy as np
import peft
import pytest
import torch
import transformers as hf
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard

import tb_export
from tests.support.models import ENGLISH, save_classifier


@pytest.fixture
def process_group():
    torch.distributed.init_process_group("gloo", store=torch.distributed.HashStore(), rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.filterwarnings("ignore:FSDP is switching")
@pytest.mark.parametrize(
    "shard",
    [
        lambda model: FullyShardedDataParallel(model, device_id=torch.device("cpu")),
        lambda model: fully_shard(model, mesh=init_device_mesh("cpu", (1,))),
    ],
    ids=["FSDP1", "FSDP2"],
)
def test_a_sharded_model_is_refused_with_a_remedy(tiny, tmp_path, process_group, shard):
    model = shard(hf.AutoModel.from_pretrained(tiny("bert")))
    with pytest.raises(tb_export.ModelError, match=r"sharded among processes.*Export its checkpoints"):
        tb_export.export(model, ENGLISH, tmp_path, "tuning", step=0)
    assert not list(tmp_path.iterdir())


def test_a_lora_model_is_exported_with_its_adapters_and_its_own_head(tmp_path):
    folder = save_classifier("bert", tmp_path / "model", ["no", "yes"])
    inputs = hf.AutoTokenizer.from_pretrained(folder)(ENGLISH[0], return_tensors="pt")
    lora = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["query", "value"])
    model = peft.get_peft_model(hf.AutoModelForSequenceClassification.from_pretrained(folder), lora).eval()
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        before = model(**inputs, output_hidden_states=True)
        for weight in filter(lambda weight: weight.requires_grad, model.parameters()):
            weight += 0.2 * torch.randn(weight.shape, generator=generator)
        tuned = model(**inputs, output_hidden_states=True)
    assert (tuned.hidden_states[3] - before.hidden_states[3]).abs().max() > 0.01

    run = tb_export.export(model, ENGLISH[:1], tmp_path / "runs", checkpoint=False, device="cpu")
    np.testing.assert_allclose(run.embeddings(3), tuned.hidden_states[3][0], atol=1e-4)
    assert run.predictions()["confidence"][0].as_py() == pytest.approx(tuned.logits.softmax(1).max().item(), abs=1e-4)
