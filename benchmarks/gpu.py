"""The GPU's checks and benchmark, on random weights and with no network."""

import os
import tempfile
from pathlib import Path

import numpy as np
import torch

import tb_export
from benchmarks.export import MULTILINGUAL
from benchmarks.inputs import (
    XLNET_LARGE,
    Inputs,
    MissingInputError,
    invent_sentences,
    join_rows,
    random_model,
    write_corpus,
)
from benchmarks.measure import flops_a_token, matmul_limit, print_table, run_way, timed
from tb_export.model.devices import choose_device, device_name

DEVICE = choose_device("auto").type
PRECISIONS = ["float32", *["tf32"] * (DEVICE == "cuda"), "bfloat16", "float16"]


def precision(inputs: Inputs) -> None:
    """Each precision's error against float32 on the CPU: multilingual BERT, and random BERT-base and XLNet-large."""
    print_errors(inputs.sentences, inputs.work, (MULTILINGUAL,))


def print_errors(sentences: list[str], work: Path, pretrained: tuple[str, ...] = ()) -> None:
    lines, models = [], {name: name for name in pretrained}
    options = {"checkpoint": False, "max_points": 100}
    for family, sizes in (("bert", {}), ("xlnet", XLNET_LARGE)):
        models[f"random {family}"] = random_model(work / family, family, sentences, **sizes)
    for family, model in models.items():
        rows = [{"text": a, "text_pair": b} for a, b in zip(sentences[:4], sentences[4:8], strict=True)]
        # A trained model is far more sensitive to rounding in a few rows, which a handful would miss.
        rows += [{"text": text} for text in sentences] if family in pretrained else []
        exact = tb_export.export(model, rows, work / "runs", device="cpu", **options)
        for name in PRECISIONS:
            run = tb_export.export(model, rows, work / "runs", device=DEVICE, precision=name, **options)
            if "failed" in run.summary():  # a fallback's figures would pass for the fast path's
                raise SystemExit(run.summary())
            pairs = [(exact.embeddings(layer), run.embeddings(layer)) for layer in run.layers]
            error = max(np.abs(a - b).max() / np.abs(a).max() for a, b in pairs)
            cosines = np.stack([np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b)) for a, b in pairs])
            attention = np.abs(np.float32(exact.store.attention(0)) - run.store.attention(0)).max()
            lines.append(
                {"model": family, "precision": name, "largest error / largest value": f"{error:.1e}"}
                | {"worst layer's mean cosine": f"{cosines.mean(1, float).min():.6f}"}
                | {"tokens under 0.999 at any layer": f"{np.mean(cosines.min(0) < 0.999):.2%}"}
                | {"least cosine": f"{cosines.min():.6f}", "first row's attention error": f"{attention:.1e}"}
            )
            if name == "float32" and (error > 1e-4 or attention > 1e-3):
                raise SystemExit(f"{DEVICE} and the CPU disagree: {lines[-1]}")
    print_table(f"Error on {device_name(torch.device(DEVICE))}", lines)


def disk_rate(folder: Path) -> float:
    """Bytes a second into a file, without waiting for the disk, as an export writes."""
    block = os.urandom(2**24)
    with tempfile.TemporaryFile(dir=folder) as file:
        return 256 * len(block) / timed(lambda: [file.write(block) for _ in range(256)])


def gpu(inputs: Inputs) -> None:
    """XLNet-large over 200,000 tokens, against the usual script on a slice and the compute and disk limits."""
    work = inputs.work
    if DEVICE == "cpu":
        raise MissingInputError("a GPU")
    sentences = invent_sentences(200_000)
    print_errors(sentences, work)
    if DEVICE != "cuda":
        raise MissingInputError("a CUDA device for the timings")
    rows = join_rows(sentences, [98] * 2000)
    corpus, piece = write_corpus(work / "all.tsv", rows), write_corpus(work / "slice.tsv", rows[:20])
    usual = run_way("usual", work / "xlnet", piece, work / "out")
    usual_rate = usual["tokens"] / (usual["model"] + usual["writing"])
    disk, lines = disk_rate(work) / (26 * 1024 * 4 + 2e9 / 200_000), []
    for name in PRECISIONS:
        torch.backends.cuda.matmul.fp32_precision = "tf32" if name == "tf32" else "ieee"
        compute = matmul_limit(name, DEVICE) / flops_a_token(work / "xlnet", 100)
        ours = run_way("ours", work / "xlnet", corpus, work / "out", "--precision", name)
        rate, whole = (
            ours["tokens"] / ours["model"],
            ours["tokens"] / (ours["model"] + ours["metrics"] + ours["writing"]),
        )
        lines.append(
            {"precision": name, "model stage, tokens/s": rate, "compute limit": compute, "disk limit": disk}
            | {"of the lower": f"{rate / min(compute, disk):.0%}", "× usual, start-up aside": whole / usual_rate}
            | {stage: ours[stage] for stage in ("start-up", "model", "metrics", "writing")}
        )
    print_table(f"XLNet-large, 200,000 tokens, {torch.cuda.get_device_name()}", lines)
