"""Power cuts, and file systems that lack fallocate, flock or fsync."""

import contextlib
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import tb_export
from tb_export import cli
from tb_export.base.progress import MODEL_STAGE
from tests.support.models import ENGLISH, EXAMPLES

fcntl = pytest.importorskip("fcntl", reason="needs POSIX locks and limits")
resource = pytest.importorskip("resource")


def refusing(number):
    def call(*_):
        raise OSError(number, os.strerror(number))

    return call


def state_of(status):
    return status.st_ino, status.st_size, status.st_mtime_ns


@pytest.mark.parametrize("kind", ["export", "ablation"])
def test_every_file_is_flushed_before_the_run_appears(job, tiny, tmp_path, monkeypatch, kind):
    fsync, rename, flushed, committed = os.fsync, Path.rename, set(), []

    def recording(descriptor):
        flushed.add(state_of(os.fstat(descriptor)))
        fsync(descriptor)

    def checking(source, target):
        if target == tmp_path / "a":
            committed.extend([source, *source.rglob("*")])
            assert [path for path in committed if state_of(path.stat()) not in flushed] == []
            flushed.clear()
        return rename(source, target)

    monkeypatch.setattr(os, "fsync", recording)
    monkeypatch.setattr(Path, "rename", checking)
    if kind == "export":
        tb_export.export(**job, logdir=tmp_path, name="a")
    else:
        tb_export.ablate(tiny("gpt2"), ENGLISH, tmp_path, "a", context=16, targets=8, windows=2)
    assert len(committed) > 3
    assert {tmp_path.stat().st_ino, (tmp_path / "a").stat().st_ino} <= {inode for inode, *_ in flushed}


def test_shards_are_flushed_while_the_model_runs(job, tmp_path, monkeypatch):
    flushed, waits = threading.Event(), []
    monkeypatch.setattr(os, "fsync", lambda _: flushed.set())

    def progress(stage, done, total):
        if stage == MODEL_STAGE and 0.6 * total < done < total and not waits:
            waits.append(flushed.wait(30))

    tb_export.export(**job, logdir=tmp_path, progress=progress)
    assert waits == [True]


def test_shards_that_could_not_be_flushed_are_not_trusted(job, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", refusing(errno.EIO))
        with pytest.raises(tb_export.RunError, match="Input/output error"):
            tb_export.export(**job, logdir=tmp_path)
    assert "Resumed" not in tb_export.export(**job, logdir=tmp_path).summary()


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_an_export_needs_no_fallocate_flock_or_fsync(export, tiny, tmp_path):
    """glibc stands in for a missing fallocate, so only a fault in the system call itself shows what happens."""
    faults = ["inject=fallocate:error=EOPNOTSUPP", "inject=flock:error=ENOLCK", "inject=fsync:error=EINVAL"]
    strace = ["strace", "--seccomp-bpf", "-f", "-o", tmp_path / "trace", "-e", "trace=fallocate,flock,fsync"]
    strace += [f"-e{fault}" for fault in faults]
    arguments = ["--model", tiny("bert"), EXAMPLES / "ambiguity.tsv", "--logdir", tmp_path / "nfs", "--no-checkpoint"]
    result = subprocess.run([*strace, sys.executable, "-m", "tb_export", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    trace = (tmp_path / "trace").read_text()
    assert all(fault.rpartition("=")[2] in trace for fault in faults)
    (folder,) = (tmp_path / "nfs").iterdir()
    np.testing.assert_allclose(tb_export.open_run(folder).embeddings(3), export().embeddings(3), atol=1e-4)


HOLDER = """
import errno, fcntl, pathlib, sys
from tb_export.store.staging import claim
def flock(*_):
    raise OSError(errno.ENOSYS, "no flock")
fcntl.flock = flock
with claim(pathlib.Path(sys.argv[1]), "a", False):
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], ids=errno.errorcode.get)
def test_without_flock_a_name_is_held_until_its_process_dies(job, tmp_path, monkeypatch, number):
    monkeypatch.setattr(fcntl, "flock", refusing(number))
    command = [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"holding\n"
        tb_export.export(**job, logdir=tmp_path, name="b")
        assert (tmp_path / ".a.partial").exists()
        holder.send_signal(signal.SIGKILL)
    tb_export.export(**job, logdir=tmp_path, name="a")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


@pytest.mark.parametrize("url", ["gs://bucket/runs", "s3://bucket", "hdfs:///runs", "simplecache::s3://bucket"])
def test_a_url_is_refused_wherever_a_logdir_is_taken(job, tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    for logdir in (url, Path(url)):
        with pytest.raises(tb_export.RunError, match="is a URL"):
            tb_export.export(**job, logdir=logdir)
        with pytest.raises(tb_export.RunError, match="is a URL"):
            tb_export.ablate(job["model"], ENGLISH, logdir)
        with pytest.raises(tb_export.RunError, match="is a URL"):
            tb_export.ExportCallback(ENGLISH, logdir)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("logdir", ["C:/runs", "runs-12:30", "runs/gs:/x"])
def test_a_colon_alone_makes_no_url(job, tmp_path, monkeypatch, logdir):
    monkeypatch.chdir(tmp_path)
    assert tb_export.export(**job, logdir=logdir, limit=2).path.parent.samefile(tmp_path / logdir)


def test_a_report_replaces_a_file_only_once_it_is_whole(bilingual, tmp_path):
    file, link = tmp_path / "table.csv", tmp_path / "link.csv"
    file.write_text("the earlier report")
    file.chmod(0o600)
    link.symlink_to(file)
    command = ["report", str(bilingual.path), "--output", str(link)]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # pytest captures it in a file, which is limited too
            status = cli.run(command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 2 and file.read_text() == "the earlier report"
    assert cli.run(command) == 0 and "anisotropy" in file.read_text()
    assert sorted(tmp_path.iterdir()) == [link, file] and link.is_symlink() and file.stat().st_mode & 0o777 == 0o600
