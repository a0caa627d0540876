import functools

import pytest
import torch
from hypothesis import HealthCheck, settings

import tb_export
from tests.support.models import EXAMPLES, ROOT, save_model

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
torch.set_num_threads(1)  # tiny models gain nothing from more, and threads that wait for a busy core lose a lot


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tiny("bert") is the folder of a small model of that family."""
    return functools.cache(lambda family: save_model(family, tmp_path_factory.mktemp("model") / f"tiny-{family}"))


@pytest.fixture
def export(tiny, tmp_path):
    """Export with a tiny model into a fresh logdir, without waiting for TensorFlow."""

    def run(corpus=EXAMPLES / "ambiguity.tsv", family="bert", **options):
        return tb_export.export(tiny(family), corpus, **({"logdir": tmp_path / "runs", "checkpoint": False} | options))

    return run


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public corpora are not in ../shared/data")
    return folder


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
def kyoto(shared_data, pretrained, tmp_path_factory):
    model = pretrained("bert-base-multilingual-cased")
    return tb_export.export(model, shared_data / "kyoto.tsv", tmp_path_factory.mktemp("kyoto"), checkpoint=False)


@pytest.fixture(scope="session")
def bilingual(tiny, tmp_path_factory):
    """The example corpus through a tiny BERT, for tests that only read a run."""
    logdir = tmp_path_factory.mktemp("bilingual")
    return tb_export.export(tiny("bert"), EXAMPLES / "ambiguity.tsv", logdir, checkpoint=False)
