"""A finished page."""

import html
import os
from dataclasses import dataclass
from pathlib import Path

from tb_export.base.wording import counted, size_text
from tb_export.reports.files import write_output

_FRAME_HEIGHT = 640


@dataclass(frozen=True, repr=False)
class Page:
    """The Attention, Contextuality and Geometry panels for some rows of a run, as one HTML document.

    It needs no Python, server or network, and no longer needs the run. A notebook displays it in a frame. `html` is
    the document, `rows` are the rows in it, and `contents` says in sentences what went in.
    """

    html: str
    title: str
    rows: list[int]
    contents: list[str]

    def __repr__(self) -> str:
        return f"<Page {self.title}: {counted(len(self.rows), 'row')}, {size_text(self.size)}>"

    @property
    def size(self) -> int:
        """Of the file, in bytes."""
        return len(self.html.encode())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page as one file.

        Args:
            path: The file, such as "page.html". One that exists is replaced.
        """
        write_output(Path(path).expanduser(), self.html.encode())

    def _repr_html_(self) -> str:
        """The sandbox gives the frame an origin of its own, so it can reach neither the notebook nor another page."""
        style = f"width: 100%; height: {_FRAME_HEIGHT}px; box-sizing: border-box; border: 1px solid #8884"
        title, document = html.escape(self.title), html.escape(self.html)
        return f'<iframe title="{title}" sandbox="allow-scripts" style="{style}" srcdoc="{document}"></iframe>'
