"""tb-export serve, and an export's --serve."""

import os
import shutil
import socket
import subprocess
import sys

import pytest
import transformers as hf

import tb_export
from tb_export import cli
from tests.support.live import LiveServer, live_server, wait_until
from tests.support.models import ENGLISH, EXAMPLES
from tests.support.tensorboard import serving

COMMAND = [sys.executable, "-P", "-m", "tb_export"]


def test_an_export_hands_its_folder_to_the_live_model_and_tensorflow_stays_silent(tiny, tmp_path):
    model = os.path.relpath(tiny("bert"), tmp_path)
    command = [*COMMAND, "--model", model, EXAMPLES / "pairs.tsv", "--name", "run", "--serve"]
    with serving(command, tmp_path / "log", cwd=tmp_path) as url:
        server = LiveServer(url, tmp_path, [])
        wait_until(lambda: server.once("shell/runs"))
        assert server.ask("live/typed", run=server.submit("run", "the bank"))["tokens"][1:-1] == ["the", "bank"]
        lines = (tmp_path / "log").read_text().splitlines()
    others = [line for line in lines if not line.startswith(("Running the model: ", "runs", "  "))]
    assert len(others) == 1 and url in others[0]


def test_a_snapshot_takes_its_own_checkpoint_from_a_trainings_folder(tiny, tmp_path):
    model = hf.AutoModel.from_pretrained(tiny("bert"))
    for step in (1, 2):
        model.encoder.layer[0].output.dense.weight.data *= 2
        model.save_pretrained(shutil.copytree(tiny("bert"), tmp_path / "training" / f"checkpoint-{step}"))
    tb_export.export(tmp_path / "training", ENGLISH[:3], tmp_path / "runs", "series")
    with live_server(tmp_path, "--model", "training") as server:
        for run in ("series/step-000001", "series/step-000002"):
            found = server.ask("attention/head", run=server.submit(run, ENGLISH[1]), row=0, layer=3, head=1)
            assert found["values"] == pytest.approx(server.run(run).attention(1, 3)[0].ravel(), abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "There is no folder nowhere"),
        ([".", "--model", "gpt2"], "A Hugging Face model needs no --model"),
        ([".", "--port", "70000"], "--port is 70000"),
    ],
)
def test_a_mistake_is_named_before_tensorboard_starts(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.run(["serve", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        result = subprocess.run([*COMMAND, "serve", tmp_path, "--port", port], capture_output=True, text=True)
    assert result.returncode == 2 and "Choose another --port" in result.stderr and "Traceback" not in result.stderr
