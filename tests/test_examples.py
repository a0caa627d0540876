"""The scripts in examples/, run as the manual runs them."""

import subprocess
import sys

from tests.support.models import EXAMPLES


def test_watching_a_training_that_holds_out_a_single_row(tiny, tmp_path):
    script = [sys.executable, EXAMPLES / "watch_training.py", EXAMPLES / "pairs.tsv"]
    options = ["--model", tiny("bert"), "--epochs", "1", "--output", tmp_path]
    done = subprocess.run([*script, *options], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("anisotropy undefined") == 2  # before the one step, and after it
