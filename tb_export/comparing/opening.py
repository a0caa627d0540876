"""`tb_export.compare`."""

import os

from tb_export.comparing.comparison import Comparison
from tb_export.run import Run, open_run


def compare(
    a: Run | str | os.PathLike[str], b: Run | str | os.PathLike[str], *, include_massive: bool = False
) -> Comparison:
    """Compare two runs of one corpus, given as runs or as folders. Each table is computed when it is asked for.

    A token that is massive in either run is left out, unless `include_massive` is set.
    """
    first, second = (run if isinstance(run, Run) else open_run(run) for run in (a, b))
    return Comparison(first.store.including_massive(include_massive), second.store.including_massive(include_massive))
