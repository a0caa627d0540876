"""A real `tb-export serve` with a hub of its own, asked as the tab asks it."""

import contextlib
import hashlib
import http.server
import json
import os
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

import tb_export
from tests.support.tensorboard import fetch, serving

COMMIT = "0123456789" * 4


class RefusedError(Exception):
    """With the status, or "note", and then the message."""


@dataclass(frozen=True)
class LiveServer:
    url: str
    folder: Path
    hub_requests: list[str]

    def run(self, name):
        return tb_export.open_run(self.folder / "runs" / name)

    def once(self, route, headers=None, **parameters):
        address = f"{self.url}data/plugin/transformer/api/{route}"
        body = urllib.parse.urlencode(parameters).encode()
        request = urllib.request.Request(address, body, headers or {"X-TB-Export": "1"})
        try:
            with urllib.request.urlopen(request) as reply:
                if "X-TB-Export-Note" in reply.headers:
                    raise RefusedError(f"note: {reply.read().decode()}")
                return decode(reply.read())
        except urllib.error.HTTPError as error:
            raise RefusedError(f"{error.code}: {error.read().decode()}") from None

    def ask(self, route, **parameters):
        """As the tab does, until the answer is there."""
        parameters = {"ticket": uuid.uuid4().hex} | parameters
        while "pending" in (answer := self.once(route, **parameters)):
            pass
        return answer

    def submit(self, run, text, **parameters):
        return self.ask("live/submit", run=run, text=text, **parameters)["name"]

    @property
    def process(self):
        return next(child for child in psutil.Process().children() if str(self.folder / "runs") in child.cmdline())

    @property
    def child(self):
        """The live model's process, or None."""
        alive = (child for child in self.process.children() if child.status() != psutil.STATUS_ZOMBIE)
        return next((child for child in alive if "tb_export.live.child" in child.cmdline()), None)

    @property
    def temporary_runs(self):
        return list((self.folder / "temporary").glob("tb-export-live-*/typed-*"))


def decode(answer):
    """The other end of tb_export/base/wire.py."""
    start = 4 + int.from_bytes(answer[:4], "little")

    def revive(value):
        if "$array" not in value:
            return value
        return np.frombuffer(answer, value["$array"], value["length"], start + value["at"])

    return json.loads(answer[4:start], object_hook=revive)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def claim_model(run, name, **options):
    """Rewrite a manifest, as whoever sends a logdir may."""
    manifest = json.loads(run.store.layout.manifest.read_text())
    manifest["model"] |= {"name": name, "revision": COMMIT}
    manifest["options"] |= options
    run.store.layout.manifest.write_text(json.dumps(manifest))


@contextlib.contextmanager
def hub_of(folder, requests):
    """Serves each subfolder as the model someone/NAME, and notes every request."""

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            repository, _, name = self.path.removeprefix("/someone/").partition(f"/resolve/{COMMIT}/")
            file = folder / repository / name
            content = file.read_bytes() if name and file.is_file() else b""
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def live_server(folder, *arguments):
    """On the runs in folder/runs, with an empty cache of models, and a hub that has those in folder/hub."""
    requests = []
    (folder / "temporary").mkdir()
    command = [sys.executable, "-P", "-m", "tb_export", "serve", folder / "runs", "--port", "0", *arguments]
    with hub_of(folder / "hub", requests) as endpoint:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": endpoint, "HF_HOME": str(folder / "cache"), "TMPDIR": str(folder / "temporary")}
        with serving(command, folder / "log", env=environment | {"OMP_NUM_THREADS": "1"}, cwd=folder) as url:
            count = len(list((folder / "runs").rglob("manifest.json")))
            wait_until(lambda: len(json.loads(fetch(url + "data/runs"))) >= count)
            yield LiveServer(url, folder, requests)
