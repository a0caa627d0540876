"""The ways to get every layer's vectors, each run as a process of its own.

    python -m benchmarks.ways WAY MODEL CORPUS OUT

The last line printed is JSON: the tokens, and the seconds of each stage. Each way imports only what it needs.
"""

import itertools
import json
import sys
import threading
import time
from pathlib import Path

STARTED = time.perf_counter()


def load(name, corpus, **settings):
    import torch
    from transformers import AutoModel, AutoTokenizer

    torch.set_grad_enabled(False)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="right")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    model = AutoModel.from_pretrained(name, **settings).to("cuda" if torch.cuda.is_available() else "cpu").eval()
    rows = [line.split("\t")[2:] for line in Path(corpus).read_text("utf-8").split("\n")[1:-1]]
    return tokenizer, model, [tuple(row) if row[1] else row[0] for row in rows]


def run_batches(tokenizer, model, batches):
    """For each batch: its tokens, and every layer's vectors without the padding."""
    for batch in batches:
        inputs = tokenizer(batch, padding=True, return_tensors="pt").to(model.device)
        states, real = model(**inputs, output_hidden_states=True).hidden_states, inputs["attention_mask"].bool()
        yield inputs["input_ids"][real].tolist(), [state[real].cpu() for state in states]


def usual(name, corpus, out, write=True):
    """Batches of 32 in corpus order, then add_embedding for each layer."""
    import torch

    tokenizer, model, rows = load(name, corpus)
    began = time.perf_counter()
    batches = (rows[start : start + 32] for start in range(0, len(rows), 32))
    ids, vectors = zip(*run_batches(tokenizer, model, batches), strict=True)
    seconds = time.perf_counter() - began
    labels = tokenizer.convert_ids_to_tokens(list(itertools.chain(*ids)))
    if write:
        from torch.utils.tensorboard import SummaryWriter

        with SummaryWriter(out) as writer:
            for layer, parts in enumerate(zip(*vectors, strict=True)):
                writer.add_embedding(torch.cat(parts), metadata=labels, tag=f"layer_{layer}")
    return {"tokens": len(labels), "model": seconds, "writing": time.perf_counter() - began - seconds}


def usual_model_stage(name, corpus, out):
    return usual(name, corpus, out, write=False)


def sorted_batches(tokenizer, rows):
    lengths = [len(ids) for ids in tokenizer(rows)["input_ids"]]
    order = sorted(range(len(rows)), key=lambda row: -lengths[row])
    while order:
        size = max(1, 768 // lengths[order[0]])
        yield [rows[row] for row in order[:size]]
        order = order[size:]


def tuned(name, corpus, out):
    """Sorted by length, 768 tokens a batch, raw vectors only."""
    tokenizer, model, rows = load(name, corpus)
    Path(out).mkdir()
    began, tokens = time.perf_counter(), 0
    for ids, vectors in run_batches(tokenizer, model, sorted_batches(tokenizer, rows)):
        tokens += len(ids)
        for layer, part in enumerate(vectors):
            with Path(out, f"{layer}.f32").open("ab") as file:
                part.numpy().tofile(file)
    return {"tokens": tokens, "model": time.perf_counter() - began}


def bare(name, corpus, out):
    """Import, load the model and run it, keeping nothing."""
    tokenizer, model, rows = load(name, corpus)
    return {"tokens": sum(len(ids) for ids, _ in run_batches(tokenizer, model, sorted_batches(tokenizer, rows)))}


def minicons(name, corpus, out):
    """Batches of 32, nothing written."""
    from minicons import cwe

    tokenizer, _, rows = load(name, corpus)
    model = cwe.CWE(name)
    began = time.perf_counter()
    for start in range(0, len(rows), 32):
        model.encode_text(rows[start : start + 32], layer="all")
    return {"tokens": sum(map(len, tokenizer(rows)["input_ids"])), "model": time.perf_counter() - began}


def ours(name, corpus, out, *flags):
    """The command line, with stopwatches on its progress display and on each worker's writes to the store."""
    from tb_export import cli
    from tb_export.cli.progress import ProgressDisplay
    from tb_export.store.writer import StoreWriter

    stages = {"Tokenising": "tokenising", "Running": "model", "Measuring": "metrics", "Writing": "writing"}
    result, clock = {}, {"stage": "start-up", "since": STARTED}

    def note(self, stage, done=0, total=0):
        now = time.perf_counter()
        result[clock["stage"]] = result.get(clock["stage"], 0) + now - clock["since"]
        clock.update(stage=stages.get(stage.split()[0], "start-up"), since=now)
        if clock["stage"] == "model":
            result["tokens"] = total

    def write(self, captured, plain=StoreWriter.write):
        began = time.perf_counter()
        checksum = plain(self, captured)
        writes.append((threading.get_ident(), time.perf_counter() - began))
        return checksum

    ProgressDisplay.update, StoreWriter.write, writes = note, write, []
    if status := cli.run(["--model", name, corpus, "--logdir", out, "--name", "run", *flags]):
        sys.exit(status)
    note(None, "Done")
    workers, seconds = zip(*writes, strict=True)
    return result | {"of it storing": sum(seconds) / len(set(workers))}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
