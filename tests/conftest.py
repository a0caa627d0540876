import functools
import os
import re
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

import tb_export
from tb_export import errors
from tests.support.models import ENGLISH, EXAMPLES, save_language_model, save_model

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # tiny models gain nothing from more, and threads that wait for a busy core lose a lot


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny("bert") is the folder of a small model of that family."""
    return functools.cache(lambda family: save_model(family, tmp_path_factory.mktemp("model") / f"tiny-{family}"))


@pytest.fixture(scope="session")
def tiny_lm(tmp_path_factory):
    """tiny_lm("bert") is the folder of a small model with its language head."""
    return functools.cache(lambda family: save_language_model(family, tmp_path_factory.mktemp("lm") / f"{family}-lm"))


@pytest.fixture
def export(tiny, tmp_path):
    """Export with a tiny model into a fresh logdir, without waiting for TensorFlow."""

    def run(corpus=EXAMPLES / "ambiguity.tsv", family="bert", **options):
        return tb_export.export(tiny(family), corpus, **({"logdir": tmp_path / "runs", "checkpoint": False} | options))

    return run


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora that docs/architecture.md lists."""
    if not (folder := os.environ.get("TB_EXPORT_CORPORA")):
        pytest.skip("TB_EXPORT_CORPORA does not name the folder of public corpora")
    return Path(folder).resolve(strict=True)


@pytest.fixture(scope="session")
def pretrained():
    """pretrained(name) is that name, once the model is known to download."""

    @functools.cache
    def fetch(name):
        import transformers

        try:
            transformers.AutoTokenizer.from_pretrained(name)
            transformers.AutoModel.from_pretrained(name)
        except OSError:
            pytest.skip(f"{name} cannot be downloaded")
        return name

    return fetch


@pytest.fixture(scope="session")
def kyoto(corpora, pretrained, tmp_path_factory):
    model = pretrained("bert-base-multilingual-cased")
    return tb_export.export(model, corpora / "kyoto.tsv", tmp_path_factory.mktemp("kyoto"), checkpoint=False)


@pytest.fixture(scope="session")
def bilingual(tiny, tmp_path_factory):
    """The example corpus through a tiny BERT, for tests that only read a run."""
    logdir = tmp_path_factory.mktemp("bilingual")
    return tb_export.export(tiny("bert"), EXAMPLES / "ambiguity.tsv", logdir, checkpoint=False)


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


@pytest.fixture(autouse=True)
def python_wording(monkeypatch):
    """A plugin that a test makes in this process would otherwise leave later errors naming flags."""
    monkeypatch.setattr(errors, "show_flags", False)
