import os
import shutil
import subprocess
import sys

import pytest

from tests.support.models import EXAMPLES, ROOT
from tests.support.pages import unpacked
from tests.support.tensorboard import fetch, serving


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installation_outside_the_checkout_exports_and_serves(way, tiny, tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    source, site = tmp_path / "source", tmp_path / "site"
    call("git", "clone", "--quiet", ROOT, source)
    package = f"git+{source.as_uri()}"
    if way == "wheel":  # by way of the source distribution
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", source)
        (package,) = (tmp_path / "dist").glob("*.whl")
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, package)
    static = {file.relative_to(source) for file in (source / "tb_plugin" / "static").rglob("*.*")}
    shutil.rmtree(source)
    assert static and all((site / file).is_file() for file in static)

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert call(sys.executable, "-c", "import tb_export; print(tb_export.__file__)", **outside).startswith(str(site))
    command = [
        site / "bin" / "tb-export",
        "--model",
        tiny("bert"),
        EXAMPLES / "pairs.tsv",
        "--no-checkpoint",
        "--serve",
    ]
    with serving(command, **outside) as url:
        assert b"function render" in fetch(url + "data/plugin/transformer/static/index.js")
    assert (tmp_path / "runs" / "tiny-bert-pairs" / "projector_config.pbtxt").is_file()
    call(site / "bin" / "tb-export", "share", "runs/tiny-bert-pairs", "--rows", "0", "--output", "page.html", **outside)
    assert "function Shell" in unpacked((tmp_path / "page.html").read_text("utf-8"))
