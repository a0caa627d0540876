import pytest

from tb_export.corpus import read_corpus
from tb_export.options.export import CorpusOptions


@pytest.fixture(scope="session")
def save(tmp_path_factory):
    """Write text or bytes, exactly, to a file in a folder with an awkward name."""
    folder = tmp_path_factory.mktemp("my corpus [1]")

    def save(name, content):
        path = folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def read(save):
    def read(name, content, **options):
        return read_corpus(save(name, content), CorpusOptions(**options))

    return read
