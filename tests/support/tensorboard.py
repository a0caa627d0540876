"""Real TensorBoard in a process of its own, and real Chromium."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from playwright.sync_api import sync_playwright

# None in sys.modules makes an import fail as if the package were not installed.
_WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None; "
_MAIN = "from tensorboard.main import run_main; run_main()"
_FLAGS = ["--use-angle=swiftshader", "--enable-unsafe-swiftshader", "--disable-background-networking"]


def fetch(url):
    with urllib.request.urlopen(url, timeout=120) as response:
        return response.read()


@contextlib.contextmanager
def serving(command, log=None, pattern=r"at (http://\S+/) \(", **popen):
    """Run a command that starts TensorBoard, or another server, and give its URL. Its output goes to the file `log`."""
    with tempfile.TemporaryDirectory() as folder:
        log = log or Path(folder) / "log"
        with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output, **popen) as process:
            try:
                deadline = time.monotonic() + 180
                while not (url := re.search(pattern, log.read_text(errors="replace"))):
                    assert process.poll() is None and time.monotonic() < deadline, log.read_text(errors="replace")
                    time.sleep(0.05)
                yield url[1]
            finally:
                process.terminate()


@contextlib.contextmanager
def tensorboard(logdir, *flags, tensorflow=False, log=None):
    program = _MAIN if tensorflow else _WITHOUT_TENSORFLOW + _MAIN
    arguments = ["--logdir", str(logdir), "--host", "127.0.0.1", "--port", "0", "--reload_interval", "1", *flags]
    with serving([sys.executable, "-P", "-c", program, *arguments], log) as url:
        # TensorBoard scans the logdir in the background. A person is never quicker than that, but a test is.
        deadline = time.monotonic() + 30
        runs = {file.parent for file in Path(logdir).rglob("*tfevents*") if file.stat().st_size}
        while len(json.loads(fetch(url + "data/runs"))) < len(runs):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        yield url


def find_chromium():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        yield browser
        browser.close()
