"""Downloads, from a hub of the test's own on the loopback address."""

import contextlib
import hashlib
import http.server
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tests.support.models import ENGLISH, Direct

MAIN, EARLY = "a" * 40, "b" * 40
COMMITS = {"main": MAIN, "step10": EARLY, MAIN: MAIN, EARLY: EARLY}


@contextlib.contextmanager
def serving_repository(folders):
    """Serves lab/model, whose commits are these folders. Gives its address, and the list of requests."""
    requests = []

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append((self.command, self.path))
            revision, _, name = self.path.removeprefix("/lab/model/resolve/").partition("/")
            commit = COMMITS.get(revision)
            if not (commit and (file := folders[commit] / name).is_file()):
                problem = "RevisionNotFound" if revision and not commit else "EntryNotFound"
                return self.answer(404, b"", {"X-Error-Code": problem, "X-Repo-Commit": commit or MAIN})
            content = file.read_bytes()
            return self.answer(200, content, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(content).hexdigest()})

        do_GET = do_POST = do_HEAD

        def answer(self, status, content, headers):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(content)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


PROGRAM = """
import sys, threading, tb_export
started, start = [], threading.Thread.start
threading.Thread.start = lambda thread: (started.append(thread.name), start(thread))
def export(revision):
    return tb_export.export("lab/model", [sys.argv[1]], revision=revision, checkpoint=False)
for revision in (None, "step10", "b" * 40):
    print(export(revision).path)
print([name for name in started if "conversion" in name])
try:
    export("step11")
except tb_export.ModelError as error:
    print(error)
"""


def test_revisions_of_a_repository_that_has_no_safetensors(tiny, tmp_path):
    folders = {commit: shutil.copytree(tiny("bert"), tmp_path / commit) for commit in (MAIN, EARLY)}
    for scale, folder in enumerate(folders.values(), 1):
        weights = hf.AutoModel.from_pretrained(folder).state_dict()
        torch.save({name: weight / scale for name, weight in weights.items()}, folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()
    with serving_repository(folders) as (address, requests):
        settings = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "0"}
        command = [sys.executable, "-c", PROGRAM, ENGLISH[0]]
        result = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    *paths, threads, refusal = result.stdout.splitlines()

    for path, commit in zip(paths, (MAIN, EARLY, EARLY), strict=True):
        run = tb_export.open_run(tmp_path / path)
        assert (run.manifest.model.name, run.manifest.model.revision) == ("lab/model", commit)
        np.testing.assert_allclose(run.embeddings(3), Direct(folders[commit])(ENGLISH[0])[1][3], atol=1e-4)
    assert Path(paths[1]).name == "model@step10-corpus"
    assert "has no revision 'step11'" in refusal
    assert sum(method == "GET" and path.endswith(".bin") for method, path in requests) == 2
    assert threads == "[]"


def test_a_folder_has_no_revisions(export):
    with pytest.raises(tb_export.ModelError, match="is local"):
        export(revision="step10")
