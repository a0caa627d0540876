"""tb-export share."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import tb_export
from tb_export.base.wording import size_text
from tb_export.cli.terminal import print_lines
from tb_export.errors import RunError
from tb_export.options.geometry import Metric, SpaceName


def share(
    run: Path,
    /,
    *,
    output: Path,
    rows: str | None = None,
    columns: str | None = None,
    switches: str | None = None,
    panel: Literal["attention", "contextuality", "geometry"] | None = None,
    layer: str | None = None,
    head: int | None = None,
    token: int | None = None,
    space: SpaceName | None = None,
    metric: Metric | None = None,
    include_massive: Annotated[bool, Parameter(negative=())] = False,
) -> None:
    """Write some rows of a run as one page, which opens in a browser with no Python, server or network.

    A page holds at most 50 MB and 4,000 tokens.

    Args:
        run: The run's folder.
        output: The .html file to write.
        rows: The rows whose text and maps go in, such as 0-9,17. The page opens on the first.
            Default: the first ten that have attention maps, or as many of them as fit 10 MB.
        columns: The corpus's columns to colour and split by, such as label,genre. No others go in, apart from lang.
        switches: The attention switches to record, such as words,mean, or none. Default: the main ones.
        panel: The panel that the page opens on.
        layer: The layer that it opens on.
        head: The head that it opens on.
        token: The position of the token that it opens on.
        space: How vectors are transformed for the map and the neighbours. Default: raw.
        metric: The distance of the map and the neighbours. Default: cosine.
        include_massive: Also count the massive tokens, in the curves and in the map's fit.
    """
    if output.suffix.lower() not in (".html", ".htm"):
        raise RunError(f"A browser would not open {output.name} as a page. End --output with .html.")
    page = tb_export.open_run(run).show(
        rows,
        columns=_names(columns or ""),
        switches=None if switches is None else [] if switches == "none" else _names(switches),
        panel=panel,
        layer=layer,
        head=head,
        token=token,
        space=space,
        metric=metric,
        include_massive=include_massive,
    )
    page.save(output)
    print_lines(f"Wrote {output}, {size_text(page.size)}.", *(f"  {line}" for line in page.contents))


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
