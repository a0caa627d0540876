import gc
import mmap
import re
import shutil
import subprocess
import sys
import weakref
from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import torch

import tb_export
from tb_export.model import capture
from tb_export.model.forward import Forward
from tb_export.tokens.batches import plan_batches, plan_shards, share_out
from tests.support.models import ENGLISH, EXAMPLES, SENTENCES, configuration, random_model, save_tokenizer


def assert_same_run(run, plain, tolerance=0):
    assert run.tokens.equals(plain.tokens) and run.rows.equals(plain.rows)
    for layer in plain.layers:
        np.testing.assert_allclose(run.embeddings(layer), plain.embeddings(layer), rtol=0, atol=tolerance)
    for row in range(len(plain.rows)):
        np.testing.assert_allclose(run.attention(row, 3), plain.attention(row, 3), rtol=0, atol=50 * tolerance)
    np.testing.assert_allclose(run.heads()["entropy"], plain.heads()["entropy"], rtol=tolerance)


def torchrun(*arguments, wrapper=(), program=("-m", "tb_export")):
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--rdzv-backend", "c10d"]
    launcher += ["--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command = [*wrapper, sys.executable, *launcher, *program, *arguments, "--no-checkpoint", "--device", "cpu"]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_two_processes_write_the_run_that_one_does(tiny_lm, tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join([*SENTENCES, *(f"{text} again" for text in ENGLISH), SENTENCES[0]]), "utf-8")
    model = tiny_lm("gpt2")
    result = torchrun("--model", model, corpus, "--logdir", tmp_path / "shared", "--batch-tokens", "1")
    assert result.returncode == 0 and result.stdout.count("Open it") == 1, result.stderr
    (folder,) = (tmp_path / "shared").iterdir()
    plain = tb_export.export(model, corpus, tmp_path / "plain", batch_tokens=1, device="cpu", checkpoint=False)
    assert "surprisal" in plain.tokens.column_names
    assert_same_run(tb_export.open_run(folder), plain)


def writes_in(trace, folder):
    """From strace's files, one for each thread: each write to the store, as its thread, file, offset and size."""
    for log in trace.parent.glob(f"{trace.name}.*"):
        positions = {}
        for line in log.read_text(errors="replace").splitlines():
            call = re.match(rf"(\w+)\((\d+)<({re.escape(str(folder))}[^>]*/store/[^>]*)>.* = (\d+)$", line)
            if not call:
                continue
            name, descriptor, file, result = call[1], call[2], Path(call[3]).name, int(call[4])
            assert name in ("lseek", "write", "close")
            start = positions.pop(descriptor, 0)
            if name == "lseek":
                positions[descriptor] = result
            elif name == "write":
                positions[descriptor] = start + result
                yield log.suffix[1:], file, start, result


def processes_in(trace):
    """Each thread's process."""
    creators = {}
    for log in trace.parent.glob(f"{trace.name}.*"):
        for thread in re.findall(r"^clone3?\(.*CLONE_THREAD.* = (\d+)$", log.read_text(errors="replace"), re.M):
            creators[thread] = log.suffix[1:]

    def process_of(thread):
        return process_of(creators[thread]) if thread in creators else thread

    return process_of


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_two_processes_share_gpu_sized_batches_and_never_a_page(export, tiny, tmp_path):
    corpus, trace, logdir = tmp_path / "corpus.txt", tmp_path / "trace", tmp_path / "shared"
    rows = [f"{number} {' '.join(ENGLISH[number % 7 : number % 7 + 1 + number % 5])}" for number in range(700)]
    corpus.write_text("\n".join([*rows, rows[3], rows[3]]))
    calls = "trace=lseek,write,pwrite64,writev,pwritev,close,clone,clone3"
    strace = ["strace", "--seccomp-bpf", "-ff", "-y", "-s", "0", "-e", calls, "-o", trace]
    options = ["--layers", "3", "--batch-tokens", "16384", "--attention-budget", "0.005", "--max-points", "99"]
    result = torchrun("--model", tiny("bert"), corpus, "--logdir", logdir, *options, wrapper=strace)
    assert result.returncode == 0, result.stderr

    process_of, writers, written = processes_in(trace), defaultdict(set), Counter()
    for thread, file, start, size in writes_in(trace, logdir):
        written[process_of(thread)] += size
        for page in range(start // mmap.PAGESIZE, (start + size - 1) // mmap.PAGESIZE + 1):
            writers[file, page].add(process_of(thread))
    assert {len(processes) for processes in writers.values()} == {1}
    assert len(written) == 2 and min(written.values()) > 0.2 * written.total()

    (folder,) = logdir.iterdir()
    plain = export(corpus, layers="3", batch_tokens=16384, attention_budget=0.005, max_points=99, device="cpu")
    for file in ("vectors-3.npy", "attention.npy", "value-norms.npy", "attention-sums.npz", "repeat-sums.npz"):
        ours, expected = folder / "store" / file, plain.path / "store" / file
        assert ours.read_bytes() == expected.read_bytes()
    vectors = folder / "store/vectors-3.npy"
    assert sum(file == vectors.name for file, _ in writers) == -(-vectors.stat().st_size // mmap.PAGESIZE)


DYING_PEER = """
import os, pathlib, sys, time
from tb_export import cli
from tb_export.exporting.batch_runner import BatchRunner

def run_until_killed(self, batches, writer, run=BatchRunner.run):
    for done, outcome in enumerate(run(self, batches, writer)):
        while done == 20 and len(list(pathlib.Path(os.environ["LOGDIR"]).glob(".*/shards/*.npz"))) < 2:
            time.sleep(0.01)
        if done == 20:
            os.kill(os.getpid(), 9)
        yield outcome

if os.environ["RANK"] == "1":
    BatchRunner.run = run_until_killed
cli.main()
"""


def test_a_dead_peer_costs_only_its_unfinished_shard(export, tiny, tmp_path, monkeypatch):
    corpus, script, logdir = tmp_path / "corpus.txt", tmp_path / "dying.py", tmp_path / "shared"
    corpus.write_text("\n".join(f"{text} {number}" for number in range(6) for text in ENGLISH))
    script.write_text(DYING_PEER)
    monkeypatch.setenv("LOGDIR", str(logdir))
    result = torchrun("--model", tiny("bert"), corpus, "--logdir", logdir, "--batch-tokens", "1", program=[script])
    assert result.returncode != 0 and f"The finished shards are kept in {logdir}" in result.stderr, result.stderr
    resumed = export(corpus, logdir=logdir, batch_tokens=1, device="cpu")
    assert "Resumed" in resumed.summary()
    assert_same_run(resumed, export(corpus, batch_tokens=1, device="cpu"), 1e-6)


@pytest.mark.parametrize("processes", [2, 4])
@pytest.mark.parametrize("longest", [60, 512])
def test_shards_of_gpu_batches_are_small_and_shared_evenly(processes, longest):
    lengths = np.random.default_rng(0).integers(8, longest, 400_000 // (longest + 8))
    shards = plan_shards(plan_batches(np.arange(len(lengths)), lengths, 16_384), lengths)
    assert max(lengths[np.concatenate(shard)].sum() for shard in shards) < 25_000
    shares = [np.concatenate(list(chain(*share))) for share in share_out(shards, lengths, processes)]
    assert sorted(np.concatenate(shares)) == list(range(len(lengths)))
    assert max(lengths[rows].sum() for rows in shares) < 1.15 * lengths.sum() / processes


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
        compute, sizes = capture.Capture._vectors, []

        def crowded(self, output, batch):
            sizes.append(batch.mask.size)
            if batch.mask.size > tokens:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return compute(self, output, batch)

        monkeypatch.setattr(capture.Capture, "_vectors", crowded)
        return sizes

    return limit


def test_a_batch_that_does_not_fit_runs_in_halves(export, memory_for):
    plain = export(batch_tokens=400)
    sizes = memory_for(80)
    assert_same_run(export(batch_tokens=400), plain, 2e-5)
    assert 0 < sum(size > 80 for size in sizes) <= 4


def test_a_row_that_does_not_fit_is_named(export, memory_for):
    memory_for(10)
    with pytest.raises(tb_export.CorpusError, match=r"ambiguity.tsv line \d+ has .* `max_length`"):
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

    def counted(self, *arguments, **options):
        output = forward(self, *arguments, **options)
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
    with pytest.raises(tb_export.ModelError, match=r"at layer 3 .* `store=.float32.`"):
        tb_export.export(model, ENGLISH, tmp_path / "runs", tokenizer=tmp_path, store="float16", checkpoint=False)
    assert not list((tmp_path / "runs").iterdir())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_the_gpu_agrees_with_the_cpu(export, family):
    on_gpu, on_cpu = (export(EXAMPLES / "pairs.tsv", family, device=name, batch_tokens=64) for name in ("cuda", "cpu"))
    assert_same_run(on_gpu, on_cpu, 2e-4)
