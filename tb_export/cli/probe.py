"""tb-export probe."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tb_export.cli.terminal import print_lines, print_messages, print_table
from tb_export.errors import RunError
from tb_export.options.probe import SEGMENTATION, ProbeOptions


def probe(
    run: Path,
    /,
    *,
    target: str,
    layer: str | None = None,
    segmented: Path | None = None,
    include_massive: Annotated[bool, Parameter(negative=())] = False,
    options: Annotated[ProbeOptions, Parameter(name="*")] = ProbeOptions(),
) -> None:
    """Fit a linear probe at every layer of a run, with no model run.

    Args:
        run: The run's folder.
        target: A column of the words or of the rows, such as upos, tag or lang; or segmentation.
        layer: The layer whose labels are scored one by one, and whose segmentation is written. Default: the best.
        segmented: With --target segmentation: write the test sentences to this file, with spaces between words.
        include_massive: Also train and test on the massive tokens.
    """
    from tb_export.analysis.probing.probe import BRIEF, Probe
    from tb_export.cli.progress import ProgressDisplay
    from tb_export.run import open_run

    if segmented is not None and target != SEGMENTATION:
        raise RunError(f"--segmented needs --target {SEGMENTATION}.")
    store = open_run(run).store.including_massive(include_massive)
    if layer is not None:
        store.layer(layer)  # a mistake shows before the fitting
    fitted = Probe(store, target, options)
    with ProgressDisplay() as display:
        scores = fitted.scores(display.update)
    print_messages(*fitted.description())
    print_table(scores, BRIEF)
    if target != SEGMENTATION:
        print_lines("")
        print_table(fitted.labels(layer))
    if segmented is not None:
        fitted.write_segmented(segmented, layer)
