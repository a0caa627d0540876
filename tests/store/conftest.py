import re

import pytest

from tests.support.models import ENGLISH


@pytest.fixture(scope="session")
def job(tiny):
    """The arguments of an export of three shards."""
    corpus = [f"{text} {number}" for number in range(3) for text in ENGLISH]
    return {"model": str(tiny("bert")), "corpus": corpus, "layers": "1,3", "batch_tokens": 1, "checkpoint": False}


@pytest.fixture(scope="session")
def contents():
    """Every file of a run, by its path in the run."""

    def read(root, left_out=()):
        files = (path for path in root.rglob("*") if path.is_file() and path.name not in left_out)
        names = ((path.relative_to(root).as_posix(), path) for path in files)
        # The names in the cache hold a hash of the run's id.
        return {re.sub(r"-[0-9a-f]{16}\.npz$", "", name): path.read_bytes() for name, path in names}

    return read
