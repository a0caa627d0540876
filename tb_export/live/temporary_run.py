"""Write a live model's text as a run, in a private folder that goes away with the `Run`."""

import contextlib
import shutil
import tempfile
import weakref
from functools import reduce
from pathlib import Path

import numpy as np

from tb_export.exporting.batch_runner import store_batch
from tb_export.exporting.finishing import describe, write_tables
from tb_export.exporting.plan import Plan
from tb_export.model.capture import Capture
from tb_export.run import Run
from tb_export.schema.attention_sums import AttentionSums
from tb_export.store.files import write_errors_explained, write_json
from tb_export.store.layout import Layout
from tb_export.store.sums import write_sums
from tb_export.store.writer import StoreWriter


def write_temporary_run(plan: Plan, capture: Capture, parent: Path) -> Run:
    """Nothing is flushed, and the projector's files and all measures are left out."""
    plan = plan.for_loaded(capture)
    with write_errors_explained("temporary run", parent), contextlib.ExitStack() as undo:
        private = Path(tempfile.mkdtemp(prefix="tb-export-", dir=parent))
        undo.callback(shutil.rmtree, private, ignore_errors=True)
        layout = Layout(private / "text")
        writer = StoreWriter(plan.storage, layout, None)
        writer.create()
        writer.write_indices()
        batches = np.unique(plan.storage.original)[:, None]
        sums = reduce(AttentionSums.merge, (store_batch(plan, capture, writer, rows)[1] for rows in batches))
        write_sums(layout, sums)
        write_tables(plan, layout)
        write_json(layout.manifest, describe(plan, capture.notes, []))
        run = Run(layout.root)
        weakref.finalize(run.store, undo.pop_all().close)
    return run
