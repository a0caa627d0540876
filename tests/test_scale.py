import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

import tb_export
from tb_export.model import capture
from tb_export.model.forward import Forward
from tests.support.models import ENGLISH, EXAMPLES, SENTENCES, configuration, random_model, save_tokenizer


def assert_same_run(run, plain, tolerance=0):
    assert run.tokens.equals(plain.tokens) and run.rows.equals(plain.rows)
    for layer in plain.layers:
        np.testing.assert_allclose(run.embeddings(layer), plain.embeddings(layer), rtol=0, atol=tolerance)
    for row in range(len(plain.rows)):
        np.testing.assert_allclose(run.attention(row, 3), plain.attention(row, 3), rtol=0, atol=50 * tolerance)
    np.testing.assert_allclose(run.heads()["entropy"], plain.heads()["entropy"], rtol=tolerance)


def torchrun(*arguments):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launcher += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command = [sys.executable, *launcher, "-m", "tb_export", *arguments, "--no-checkpoint", "--device", "cpu"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_two_processes_write_the_run_that_one_does(export, tiny, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join([*SENTENCES, *(f"{text} again" for text in ENGLISH), SENTENCES[0]]), "utf-8")
    result = torchrun("--model", tiny("bert"), corpus, "--logdir", tmp_path / "shared", "--batch-tokens", "1")
    assert result.returncode == 0 and result.stdout.count("Open it") == 1, result.stderr
    (folder,) = (tmp_path / "shared").iterdir()
    assert_same_run(tb_export.open_run(folder), export(corpus, batch_tokens=1, device="cpu"))


def test_several_workers_write_the_run_that_one_does(export):
    plain = export(batch_tokens=60)
    torch.set_num_threads(2)
    try:
        assert_same_run(export(batch_tokens=60), plain)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(1)


@pytest.fixture
def memory_for(monkeypatch):
    """memory_for(tokens) makes larger batches fail as they do on a full GPU, and gives the sizes that were tried."""

    def limit(tokens):
        compute, sizes = capture.Capture._reduce, []

        def crowded(self, output, batch, *rest):
            sizes.append(batch.mask.size)
            if batch.mask.size > tokens:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return compute(self, output, batch, *rest)

        monkeypatch.setattr(capture.Capture, "_reduce", crowded)
        return sizes

    return limit


def test_a_batch_that_does_not_fit_runs_in_halves(export, memory_for):
    plain = export(batch_tokens=400)
    sizes = memory_for(80)
    assert_same_run(export(batch_tokens=400), plain, 2e-5)
    assert 0 < sum(size > 80 for size in sizes) <= 4


def test_a_row_that_does_not_fit_is_named(export, memory_for):
    memory_for(10)
    with pytest.raises(tb_export.CorpusError, match=r"ambiguity.tsv line \d+ has .* --max-length"):
        export()


def test_identical_rows_run_once(export, memory_for):
    sizes = memory_for(10_000)
    run = export([ENGLISH[0]] * 50)
    length = len(run.tokens) // 50
    assert sizes == [length]
    np.testing.assert_array_equal(run.embeddings(3), np.tile(run.embeddings(3)[:length], (50, 1)))
    np.testing.assert_array_equal(run.attention(49, 2), run.attention(0, 2))


@pytest.mark.parametrize(("family", "kept"), [("bert", 1), ("xlnet", 1), ("albert", 1), ("gpt2", 2), ("modernbert", 2)])
def test_blocks_above_the_last_layer_do_not_run(export, monkeypatch, family, kept):
    forward, depths = Forward.__call__, []

    def counted(self, *arguments):
        output = forward(self, *arguments)
        depths.append(len(output.attentions))
        return output

    monkeypatch.setattr(Forward, "__call__", counted)
    export(ENGLISH, family, layers="1")
    assert depths[-1] == kept


@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_the_weights_are_freed_before_the_run_is_finished(export, monkeypatch, family):
    """Without waiting for the collector, which the command line holds back."""
    load, weights, alive = capture.load_weights, [], {}

    def watched(*arguments, **options):
        model = load(*arguments, **options)
        weights.extend(map(weakref.ref, model.parameters()))
        return model

    def count(stage, *_):
        alive[stage] = sum(weight() is not None for weight in weights)

    monkeypatch.setattr(capture, "load_weights", watched)
    gc.disable()
    try:
        export(ENGLISH, family, progress=count)
    finally:
        gc.enable()
    assert alive["Running the model"] > 0 and alive["Measuring contextuality"] == 0


def test_a_float16_store_is_half_the_size_and_reads_as_float32(export):
    plain, half = export(), export(store="float16")
    assert half.embeddings(2).dtype == np.float32
    np.testing.assert_array_equal(half.embeddings(2), plain.embeddings(2).astype(np.float16))
    sizes = [run.store.layout.vectors(2).stat().st_size for run in (half, plain)]
    assert sizes[0] < 0.51 * sizes[1]
    np.testing.assert_allclose(half.contextuality()["mev"], plain.contextuality()["mev"], atol=1e-3)


def test_a_float16_store_refuses_a_layer_that_would_overflow(tmp_path):
    model = random_model(configuration("bert"))
    model.encoder.layer[2].output.LayerNorm.bias.data[7] = 70_000
    save_tokenizer("bert", tmp_path)
    with pytest.raises(tb_export.ModelError, match=r"at layer 3 .* --store float32"):
        tb_export.export(model, ENGLISH, tmp_path / "runs", tokenizer=tmp_path, store="float16", checkpoint=False)
    assert not list((tmp_path / "runs").iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_the_gpu_agrees_with_the_cpu(export, family):
    on_gpu, on_cpu = (export(EXAMPLES / "pairs.tsv", family, device=name, batch_tokens=64) for name in ("cuda", "cpu"))
    assert_same_run(on_gpu, on_cpu, 2e-4)
