import json
import os
import shutil

import numpy as np
import pytest

import tb_export
from tb_export.errors import DamagedRunError, RunError
from tests.support.models import EXAMPLES, ROOT


@pytest.fixture(scope="module")
def original(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    corpus = shutil.copy(EXAMPLES / "ambiguity.tsv", folder)
    return tb_export.export(tiny("bert"), corpus, folder / "runs", "run", layers="0,3", checkpoint=False)


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "copy")


def read_all(path):
    run = tb_export.open_run(path)
    return run.rows.to_pylist(), run.tokens.to_pylist(), [run.embeddings(n) for n in run.layers], run.attention(5, 2)


def test_a_zipped_run_opens_whole_elsewhere(original, tmp_path, contents):
    shutil.unpack_archive(shutil.make_archive(tmp_path / "run", "zip", original.path), tmp_path / "別の 場所")
    assert contents(tmp_path / "別の 場所") == contents(original.path)
    np.testing.assert_equal(read_all(tmp_path / "別の 場所"), read_all(original.path))


def test_a_run_holds_no_absolute_path_and_no_link(original, contents, tmp_path_factory):
    files = contents(original.path) | {"tables": repr(read_all(original.path)[:2]).encode()}  # Parquet is compressed
    for folder in (tmp_path_factory.getbasetemp(), ROOT):
        assert not [name for name, data in files.items() if os.fsencode(folder) in data]
    assert not any(path.is_symlink() for path in original.path.rglob("*"))


def test_a_newer_format_is_refused_by_name(copy):
    (copy / "store/manifest.json").write_text(json.dumps({"format": 99, "rows": "no longer a number"}))
    with pytest.raises(RunError, match=r"run copy has format 99.*Upgrade"):
        tb_export.open_run(copy)


@pytest.mark.parametrize("share", [None, 0, 0.5], ids=["missing", "empty", "cut short"])
@pytest.mark.parametrize(
    "name",
    ["manifest.json", "rows.parquet", "tokens.parquet", "vectors-3.npy", "attention.npy", "attention-offsets.npy"],
)
def test_a_damaged_run_names_the_file(copy, name, share):
    path = copy / "store" / name
    if share is None:
        path.unlink()
    else:
        os.truncate(path, int(share * path.stat().st_size))
    no_run = (name, share) == ("manifest.json", None)
    with pytest.raises(RunError if no_run else DamagedRunError, match="not a run" if no_run else name):
        read_all(copy)


def test_a_taken_name_is_refused_and_a_default_one_is_numbered(export, contents):
    first = export(["a"], layers="1")
    before = contents(first.path)
    with pytest.raises(RunError, match="never overwritten"):
        export(["the"], name=first.path.name)
    assert export(["the"], layers="1").path.name == f"{first.path.name}-2"
    assert contents(first.path) == before


@pytest.mark.parametrize("name", ["c++", "a/b", "..", ".hidden", "a b", "", "x" * 300])
def test_a_name_that_would_not_open_is_refused(export, name):
    with pytest.raises(RunError, match="`name`"):
        export(name=name)


def test_a_logdir_inside_a_run_is_refused(export, copy):
    with pytest.raises(RunError, match="inside the finished run"):
        export(logdir=copy / "more")


def test_a_users_folder_named_like_a_leftover_is_left_alone(export, tmp_path):
    (folder := tmp_path / "runs/.mine.partial").mkdir(parents=True)
    (folder / "notes").write_text("mine")
    export(["a"], layers="1")
    assert list(folder.iterdir()) == [folder / "notes"]
