"""What the norms behind value-weighted attention add to the model stage."""

import statistics
import time

import numpy as np

from benchmarks.inputs import Inputs, join_rows, random_model
from benchmarks.measure import print_table
from tb_export.corpus import read_corpus
from tb_export.exporting.batch_runner import load_capture
from tb_export.exporting.plan import Plan, plan_export
from tb_export.model.devices import count_workers, start_workers
from tb_export.options.export import ExportOptions
from tb_export.tokens.batches import assemble, plan_batches

XLNET_BASE = {"n_layer": 12, "n_head": 12, "d_model": 768, "d_inner": 3072}
_TURNS = 12


def value_norms(inputs: Inputs) -> None:
    """One batch in one worker, with and without them in turns. Storing is left out, so the share is an upper bound."""
    sentences = inputs.sentences
    xlnet = random_model(inputs.work / "xlnet-base", "xlnet", sentences, **XLNET_BASE)
    workloads = [
        ("BERT-base, short rows", "bert-base-cased", sentences[:200]),
        ("BERT-base, rows of 400 words", "bert-base-cased", join_rows(sentences, [400] * 4)),
        ("GPT-2 without its head, short rows", "gpt2", sentences[:200]),
        ("XLNet-base, short rows", xlnet, sentences[:200]),
    ]
    options = ExportOptions(predictions=False)
    lines = []
    for name, model, texts in workloads:
        (plan,) = plan_export(model, None, read_corpus(texts, options), options)
        lines.append({"workload": name} | _measure(plan))
    print_table("Value norms: the target is under 3% of the model stage", lines)


def _measure(plan: Plan) -> dict[str, float | str]:
    capture = load_capture(plan, plan.settings, plan.batch_tokens)
    norms = capture.value_norms
    assert norms, capture.value_norms_problem
    batches = plan_batches(np.arange(len(plan.lengths)), plan.lengths, plan.batch_tokens)
    rows = batches[len(batches) // 2]
    arguments = assemble(plan.tokenized, rows), np.ones(len(rows), int), np.ones(len(rows), bool)
    # The processor's own time, since other programs would swamp a difference this small.
    clock = time.process_time if plan.device.type == "cpu" else time.perf_counter

    def seconds(with_norms: bool) -> float:
        capture.value_norms = norms if with_norms else None
        began = clock()
        capture.run(*arguments)
        return clock() - began

    with start_workers(plan.device, count_workers(plan.device, 2), False) as pool:
        turns = [[pool.submit(seconds, on).result() for on in (False, True)] for _ in range(1 + _TURNS)][1:]
    return {
        "ms without": 1000 * statistics.median(without for without, _ in turns),
        "ms with": 1000 * statistics.median(both for _, both in turns),
        "share": f"{statistics.median(1 - without / both for without, both in turns):.1%}",
    }
