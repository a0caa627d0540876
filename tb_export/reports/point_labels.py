"""Labels beside the points of a plot, none of which covers another. Importing this loads matplotlib."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.transforms import Bbox

from tb_export.base.arrays import Floats

# The directions from its point in which a label may stand, the best first.
_CORNERS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
_RING = 3  # the radius in points of the mark on an important point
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
        """One that is not `important` tries only the first corner, and gives way to the important ones' marks."""
        label = self._plot.annotate(
            text, place, (0, 0), textcoords="offset points", fontsize="small", bbox=_BACKING, in_layout=False, **style
        )
        self._labels.append((label, important))

    def draw(self, renderer: RendererBase) -> None:
        ring = renderer.points_to_pixels(_RING)
        centres = [self._plot.transData.transform(label.xy) for label, important in self._labels if important]
        rings = [Bbox([centre - ring, centre + ring]) for centre in centres]
        taken: list[Bbox] = []
        for label, important in self._labels:
            label.set_visible(True)
            gap = _RING + 1 if important else 2
            boxes = {
                corner: _move(label, corner, gap, renderer) for corner in (_CORNERS if important else _CORNERS[:1])
            }
            covered = {
                corner: box.count_overlaps(rings)
                for corner, box in boxes.items()
                if self._holds(box) and not box.count_overlaps(taken)
            }
            best = min(covered, key=covered.__getitem__, default=None)
            if best and (important or not covered[best]):
                taken.append(_move(label, best, gap, renderer))
            else:
                label.set_visible(False)

    def _holds(self, box: Bbox) -> bool:
        return all(self._plot.bbox.contains(*corner) for corner in box.get_points())


def _move(label: Any, corner: tuple[int, int], gap: float, renderer: RendererBase) -> Bbox:
    across, up = corner
    label.set(ha="left" if across > 0 else "right", va="bottom" if up > 0 else "top")
    label.xyann = gap * across, gap * up / 2
    box: Bbox = label.get_window_extent(renderer).padded(renderer.points_to_pixels(0.6))
    return box
