"""Time processes and matrix multiplications, and print the results."""

import contextlib
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers as hf

from tb_export.model.fast.kernels import WeightMatmul


def memory_of(process: psutil.Process) -> tuple[int, int]:
    """Resident bytes of a process and its children: in all, and without mapped files."""
    resident = mapped = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in (process, *process.children(recursive=True)):
            usage = member.memory_info()
            resident, mapped = resident + usage.rss, mapped + getattr(usage, "shared", 0)
    return resident, resident - mapped


def run_process(*command: Any, checkout: Path | None = None) -> dict[str, Any]:
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began, peaks = time.perf_counter(), (0, 0)
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=err, cwd=checkout, env=environment)
        while process.poll() is None:
            peaks = tuple(map(max, peaks, memory_of(process)))
            with contextlib.suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - began
        out.seek(0), err.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{err.read()[-2000:]}")
        return {"seconds": seconds, "memory": peaks[0] / 1e9, "own memory": peaks[1] / 1e9, "output": out.read()}


def run_way(way: str, model: Any, corpus: Path, out: Path, *flags: str, checkout: Path | None = None) -> dict[str, Any]:
    result = run_process(sys.executable, "-m", "benchmarks.ways", way, model, corpus, out, *flags, checkout=checkout)
    result["disk"] = sum(file.stat().st_size for file in out.rglob("*")) / 1e9
    shutil.rmtree(out, ignore_errors=True)
    return result | json.loads(result["output"].splitlines()[-1])


def timed(call: Callable[..., Any], *arguments: Any) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


@torch.inference_mode()
def matmul_limit(precision: str = "float32", device: str = "cpu") -> float:
    """FLOP/s of this machine's quickest large matrix multiplication, with torch's default kernel or with ours."""
    dtype, rates = torch.float32 if precision == "tf32" else getattr(torch, precision), []
    for rows in (768, 2048) if device == "cpu" else (16_384,):
        x, weight = (torch.randn(size, 768, device=device, dtype=dtype) for size in (rows, 3072))
        for multiply in (
            partial(torch.nn.functional.linear, weight=weight),
            WeightMatmul(weight, rows),
        ):
            best = min(timed(lambda: multiply(x)[0, 0].item()) for _ in range(30))  # noqa: B023
            rates.append(2 * rows * weight.numel() / best)
    return max(rates)


def flops_a_token(model: Any, length: float) -> float:
    """The blocks' operations for a token in a row of this length. XLNet also scores relative positions."""
    config = hf.AutoConfig.from_pretrained(model)
    width = config.hidden_size
    inner = getattr(config, "intermediate_size", None) or getattr(config, "d_inner", None) or 4 * width
    attention = (8 if config.model_type == "xlnet" else 4) * length * width
    return config.num_hidden_layers * (8 * width**2 + 4 * width * inner + attention)


def print_table(title: str, lines: list[dict[str, Any]]) -> None:
    """As Markdown."""

    def text(value: Any) -> str:
        return (
            f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}" if isinstance(value, float) else str(value)
        )

    names = list(dict.fromkeys(name for line in lines for name in line))
    print(f"\n### {title}\n\n| {' | '.join(names)} |\n|{'---|' * len(names)}")
    for line in lines:
        print(f"| {' | '.join(text(line.get(name, '')) for name in names)} |", flush=True)
