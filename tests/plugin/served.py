"""One TensorBoard for every test that names this module in `pytest_plugins`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

import tb_export
from tests.support.models import ENGLISH, EXAMPLES, save_model
from tests.support.tensorboard import tensorboard

HOSTILE = ["=1+1", "<img src=x>"]


@dataclass(frozen=True)
class Served:
    url: str
    logdir: Path

    def run(self, name):
        return tb_export.open_run(self.logdir / name)


@pytest.fixture(scope="session")
def served(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    logdir = folder / "runs"

    def export(name, corpus, model=None, into=logdir, **options):
        return tb_export.export(model or tiny("bert"), corpus, into, name, checkpoint=False, **options)

    export("bert", EXAMPLES / "ambiguity.tsv")
    export("outside", ENGLISH, into=folder)
    export("pairs", EXAMPLES / "pairs.tsv", limit=6)
    export("shallow", ENGLISH, save_model("gpt2", folder / "gpt2", n_layer=2))
    export("no-maps", ENGLISH, attention_budget=0)
    export("many", [{"text": f"bank {n}", "problem": str(n % 2), "7": str(n % 3)} for n in range(450)], layers="last")
    export("long", [" ".join(["the bank of the river"] * 60)])
    blocks = [
        "".join(f"{n}\t{word}" + "\t_" * 8 + "\n" for n, word in enumerate([*HOSTILE, *text.split()], 1))
        for text in ENGLISH[:5]
    ]
    (folder / "hostile.conllu").write_text("\n".join(blocks) + "\n")
    export("hostile", folder / "hostile.conllu", unit="word")
    for name in ("damaged", "read-only", "nested/c++ & 銀行"):
        shutil.copytree(logdir / "bert", logdir / name, ignore=shutil.ignore_patterns("cache"))
    # The stock projector opens a run at random, and cannot ask for one with this name. Export refuses such names.
    (logdir / "nested/c++ & 銀行" / "projector_config.pbtxt").unlink()
    (logdir / "damaged" / "store" / "tokens.parquet").write_bytes(b"cut short")
    # Root writes whatever the modes say, but cannot make a folder where a file is.
    (logdir / "read-only" / "cache").touch()
    (logdir / "read-only").chmod(0o555)
    with tensorboard(logdir) as url:
        yield Served(url, logdir)
    (logdir / "read-only").chmod(0o755)
