"""Keep processes that write one file out of each other's pages.

An NFS client sends back whole pages, so two machines that write different bytes of one page can undo each other's
work. Each process therefore writes only the pages that lie wholly within one of its rows. What is left at the row's two
ends travels in the shard's record, and the leader writes all of those fragments once the others have finished.
"""

import numpy as np

from tb_export.base.arrays import Ints

# The number of a file, an offset in it, and the bytes that belong there.
Fragment = tuple[int, int, bytes]


def whole_pages(start: int, size: int, page: int) -> tuple[int, int]:
    """The part of `size` bytes, written at `start`, that fills whole pages. Both ends count from `start`."""
    first = min(size, -start % page)
    return first, first + (size - first) // page * page


def fragments_size(starts: Ints, sizes: Ints, page: int) -> int:
    """At most what the records take for the fragments of these spans."""
    heads = np.minimum(sizes, -starts % page)
    tails = (sizes - heads) % page
    count = np.count_nonzero(heads) + np.count_nonzero(tails)
    return int(heads.sum() + tails.sum() + 24 * count)
