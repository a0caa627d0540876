"""Labels beside the points of a plot, none of which covers another. Importing this loads matplotlib."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.transforms import Bbox

from tb_export.base.arrays import Floats

# The directions from its point in which a label may stand, the best first.
_CORNERS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
_BACKING = {"boxstyle": "round,pad=0.1", "facecolor": "white", "edgecolor": "none", "alpha": 0.75}


class PointLabels(Artist):
    """Labels get room in the order in which they were added, and one that finds none is left out.

    Their room depends on the final size of the Axes, so it is given out while the figure is drawn.
    """

    zorder = 2.9  # just before text

    def __init__(self, axes: Any) -> None:
        super().__init__()
        self._labels: list[tuple[Any, bool]] = []
        self._plot = axes
        self.set_in_layout(False)
        axes.add_artist(self)

    def add(self, text: str, place: Floats, important: bool = True, **style: Any) -> None:
        """One that is not `important` tries only the first corner."""
        label = self._plot.annotate(
            text, place, (0, 0), textcoords="offset points", fontsize="small", bbox=_BACKING, in_layout=False, **style
        )
        self._labels.append((label, important))

    def draw(self, renderer: RendererBase) -> None:
        taken: list[Bbox] = []
        for label, important in self._labels:
            label.set_visible(True)
            corners = _CORNERS if important else _CORNERS[:1]
            boxes = (_move(label, corner, 3.5 if important else 2, renderer) for corner in corners)
            box = next((box for box in boxes if self._holds(box) and not box.count_overlaps(taken)), None)
            if box is None:
                label.set_visible(False)
            else:
                taken.append(box)

    def _holds(self, box: Bbox) -> bool:
        return all(self._plot.bbox.contains(*corner) for corner in box.get_points())


def _move(label: Any, corner: tuple[int, int], gap: float, renderer: RendererBase) -> Bbox:
    across, up = corner
    label.set(ha="left" if across > 0 else "right", va="bottom" if up > 0 else "top")
    label.xyann = gap * across, gap * up / 2
    box: Bbox = label.get_window_extent(renderer).padded(renderer.points_to_pixels(0.6))
    return box
