"""Every fast path, held to torch's plain one."""

import numpy as np
import pytest
import torch
from torch.nn.functional import gelu

from tb_export.model.fast.kernels import WeightMatmul, head_matmul
from tb_export.model.fast.matmul import FastMatmul
from tb_export.model.fast.verification import choose_matmul
from tb_export.model.reduction import kept_maps, sum_attention
from tb_export.tokens.batches import Batch
from tests.model.test_capture import assert_equals_transformers
from tests.support.models import ENGLISH, configuration, random_model

INSTRUCTIONS = torch.backends.cpu.get_cpu_capability()


@pytest.fixture(params=[1, 2])
def threads(request):
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("onednn", [True, False])
@pytest.mark.parametrize("pack_for", [None, 64])
@pytest.mark.parametrize("kind", [None, "none", "tanh"])
def test_a_multiplication_by_a_weight_is_the_plain_one(monkeypatch, onednn, pack_for, kind):
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", onednn)
    torch.manual_seed(0)
    x, bias = torch.randn(7, 3, 40).transpose(0, 1), torch.randn(24)
    for matrix in (torch.randn(24, 40), torch.randn(40, 24).T):
        plain = x.double() @ matrix.double().T + bias
        plain = gelu(plain, approximate=kind) if kind else plain
        torch.testing.assert_close(WeightMatmul(matrix, pack_for)(x, bias, kind).double(), plain, atol=2e-5, rtol=0)


@pytest.mark.parametrize("length", [1, 9, 140])
def test_multiplications_of_heads_are_the_plain_ones(threads, length):
    torch.manual_seed(0)
    queries, keys = torch.randn(2, 3, length, 2, 64).transpose(2, 3)
    for right in (keys.mT, keys[:1].expand(3, -1, -1, -1).mT):
        scores = head_matmul(queries, right)
        assert scores.is_contiguous()
        torch.testing.assert_close(scores.double(), queries.double() @ right.double(), atol=5e-5, rtol=0)


class Block(torch.nn.Module):
    def __init__(self, after):
        super().__init__()
        self.up, self.down, self.after = torch.nn.Linear(16, 32), torch.nn.Linear(32, 16), after

    def forward(self, x):
        return self.down(self.after(self.up(x)))


@pytest.mark.parametrize(
    ("after", "separate_gelus"),
    [
        (gelu, 0),
        (lambda y: gelu(y.transpose(0, 1).contiguous(), approximate="tanh").transpose(0, 1), 0),
        (lambda y: gelu(y) * y, 1),
        (lambda y: gelu(y + 1e-3), 1),
        (lambda y: gelu(y[..., :16]).repeat(1, 1, 2) * y, 1),
    ],
)
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@torch.no_grad()
def test_gelu_joins_its_multiplication_only_where_nothing_changes(after, separate_gelus, precision):
    torch.manual_seed(0)
    model, x = Block(after), torch.randn(3, 5, 16)
    matmul, notes = choose_matmul(model, lambda: [model(x[:1])], precision, 64)
    with torch.profiler.profile() as profile, matmul:
        fast = model(x)
    assert not notes
    torch.testing.assert_close(fast, model(x), atol=1e-5 if precision == "float32" else 3e-2, rtol=0)
    assert len(matmul.gelus) == 1 - separate_gelus
    if precision == "float32" and INSTRUCTIONS in ("AVX2", "AVX512"):
        names = [event.name for event in profile.events()]
        assert (names.count("mkldnn::_linear_pointwise"), names.count("aten::gelu")) == (2, separate_gelus)


@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_long_rows_of_equal_and_unequal_lengths_equal_transformers(export, tiny, family):
    """They take oneDNN's attention kernels and packed weights, and XLNet's positions pass from batch to batch."""
    words = np.random.default_rng(0).choice(["the", "of", "a"], (5, 300))
    rows = [" ".join(["a", *row[:length]]) for row, length in zip(words, (300, 300, 300, 280, 280), strict=True)]
    run = export([*rows, *ENGLISH[:2]], family, batch_tokens=64)
    assert np.bincount(run.tokens["row"].to_numpy())[:5].min() > 256
    assert_equals_transformers(run, tiny(family))


@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
@torch.no_grad()
def test_multiplications_and_reductions_stay_on_a_device_and_never_wait_for_it(family):
    """A meta tensor refuses to meet a CPU's, as a GPU's does, and also to give its values."""
    model = random_model(configuration(family, attn_implementation="eager")).to("meta")
    mask = np.arange(6) < np.array([[6], [6], [4]])
    ids = torch.zeros(3, 6, dtype=torch.long, device="meta")
    seen = None if family == "xlnet" else torch.zeros(3, 1, 6, 6, device="meta")  # transformers reads a plain mask
    with FastMatmul(model, "bfloat16", 64):
        output = model(ids, attention_mask=seen, token_type_ids=ids, output_attentions=True, use_cache=False)
    batch = Batch(np.arange(3), None, mask, mask, mask * 1, mask * 0, mask * 0)
    maps = kept_maps(output.attentions, mask, mask, np.array([True, False, True]), torch.float16)
    sums = sum_attention(
        output.attentions, batch, np.array([1, 2, 1]), lambda array: torch.tensor(array, device="meta")
    )
    assert output.last_hidden_state.dtype == torch.float32 and maps.shape == (3 * 4 * (36 + 16),)
    assert all(tensor.is_meta for tensor in (output.last_hidden_state, maps, *sums))
