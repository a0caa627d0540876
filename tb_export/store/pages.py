"""Keep processes that write one file out of each other's pages.

An NFS client sends back whole pages, so two machines that write different bytes of one page can undo each other's
work. Each process therefore writes only the pages that lie wholly within one of its rows. What is left at the row's two
ends travels in the shard's record, and the leader writes all of those fragments once the others have finished.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tb_export.base.arrays import Ints

# The number of a file, an offset in it, and the bytes that belong there.
Fragment = tuple[int, int, bytes]


@dataclass(frozen=True)
class Fragments:
    places: Ints  # (fragment, 3): the file's number, the offset and the size
    data: NDArray[np.uint8]  # end to end

    @classmethod
    def of(cls, fragments: Sequence[Fragment]) -> Self:
        places = np.array([(file, start, len(data)) for file, start, data in fragments], np.int64).reshape(-1, 3)
        return cls(places, np.frombuffer(b"".join(data for _, _, data in fragments), np.uint8))

    def in_file(self, file: int) -> Iterator[tuple[int, memoryview]]:
        """Each one's offset and bytes."""
        ends = np.cumsum(self.places[:, 2])
        own = self.places[:, 0] == file
        for (_, start, size), end in zip(self.places[own].tolist(), ends[own].tolist(), strict=True):
            yield start, self.data[end - size : end].data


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
