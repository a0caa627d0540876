import http.server
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import safetensors.torch
import torch

import tb_export
from tb_export import cli
from tb_export.analysis.contextuality import curves as contextuality
from tests.support.models import EXAMPLES, save_model
from tests.support.tensorboard import fetch, serving

CORPUS = EXAMPLES / "ambiguity.tsv"
COMMAND = [sys.executable, "-m", "tb_export"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def refused(capsys, tmp_path):
    """Run the command, check that it is refused in one line with nothing left behind, and give that line."""

    def run(*arguments):
        capsys.readouterr()
        assert cli.run([*map(str, arguments), "--no-checkpoint"]) == 2
        out, err = capsys.readouterr()
        assert out == "" and err.startswith("tb-export: ") and err.count("\n") == 1
        assert not list((tmp_path / "runs").glob("*"))
        return err

    return run


@pytest.fixture
def altered(tiny, tmp_path):
    def alter(change):
        folder = shutil.copytree(tiny("bert"), tmp_path / "altered")
        weights = safetensors.torch.load_file(tiny("bert") / "model.safetensors")
        safetensors.torch.save_file(change({k: w.clone() for k, w in weights.items()}), folder / "model.safetensors")
        return folder

    return alter


def test_each_model_gets_a_run_and_a_summary(tiny, capsys):
    assert cli.run(["--model", str(tiny("bert")), "--model", str(tiny("xlnet")), str(CORPUS), "--no-checkpoint"]) == 0
    out, err = capsys.readouterr()
    bert, xlnet = out.split("runs/tiny-xlnet-ambiguity\n")
    assert bert.startswith("runs/tiny-bert-ambiguity\n") and "Rows       32" in bert and "Warning" not in bert
    assert f"Tokens     {len(tb_export.open_run('runs/tiny-bert-ambiguity').tokens):,}" in bert
    assert "cannot read 100% of the ja text" in xlnet and "tb-export serve runs" in xlnet
    assert "/s, 0:00 left" in err


def test_a_default_name_gets_a_number_and_a_chosen_name_is_refused(tiny, capsys):
    command = ["--model", str(tiny("bert")), str(CORPUS), "--no-checkpoint"]
    assert [cli.run(command), cli.run(command), cli.run([*command, "--name", "tiny-bert-ambiguity"])] == [0, 0, 2]
    assert sorted(run.name for run in Path("runs").iterdir()) == ["tiny-bert-ambiguity", "tiny-bert-ambiguity-2"]
    assert "never overwritten" in capsys.readouterr().err


def test_bad_corpora(refused, tiny, tmp_path):
    (tmp_path / "empty.tsv").touch()
    (tmp_path / "columns.tsv").write_text("left\tright\nOne thing here.\tAnd another thing.\n")
    (tmp_path / "long.tsv").write_text(f"text\ttext_pair\nShort.\tPair.\n{'the ' * 300}\t{'the ' * 300}\n")
    assert "absent.tsv" in refused("--model", tiny("bert"), "absent.tsv")
    assert "empty.tsv" in refused("--model", tiny("bert"), "empty.tsv")
    assert "--text-column" in refused("--model", tiny("bert"), "columns.tsv")
    assert "long.tsv line 3 has 603 tokens" in refused("--model", tiny("bert"), "long.tsv")


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("--layers", "4"),
        ("--layers", "2-1"),
        ("--max-points", "100001"),
        ("--max-length", "513"),
        ("--device", "cuda:99"),
        ("--device", "abacus"),
        ("--precision", "int4"),
        ("--name", "c++"),
        ("--name", "a/b"),
        ("--attention-budget", "-1"),
        ("--logdir", CORPUS),
        ("--no-such-option", "1"),
    ],
)
def test_bad_options_are_named(refused, tiny, option, value):
    assert option in refused("--model", tiny("bert"), CORPUS, option, value)


@pytest.mark.parametrize("command", [[], ["--dry-run"], ["ablate"]], ids=str)
def test_a_url_is_no_logdir(tiny, capsys, tmp_path, command):
    assert cli.run([*command, "--model", str(tiny("gpt2")), str(CORPUS), "--logdir", "gs://bucket/runs"]) == 2
    assert "--logdir is a URL (gs://)" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=str)
def test_a_signal_is_answered_with_what_was_kept(tiny, capsys, monkeypatch, stop):
    monkeypatch.setattr(contextuality, "measure", lambda *_: signal.raise_signal(stop))
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    with pytest.raises(SystemExit, match=str(128 + stop)):
        sys.exit(cli.run(["--model", str(tiny("bert")), str(CORPUS), "--no-checkpoint"]))
    signal.signal(signal.SIGINT, earlier)
    assert "kept in runs/.tiny-bert-ambiguity.partial" in capsys.readouterr().err


def test_a_bad_second_model_is_found_before_the_first_runs(refused, tiny):
    assert "no model folder" in refused("--model", tiny("bert"), "--model", "./absent", CORPUS)


def test_missing_encoder_weights(refused, altered):
    folder = altered(lambda weights: {name.replace("layer.1.", "block.1."): w for name, w in weights.items()})
    assert "such as encoder.layer.1." in refused("--model", folder, CORPUS)


def test_a_missing_pooler_does_not_matter(altered):
    folder = altered(lambda weights: {name: w for name, w in weights.items() if "pooler" not in name})
    assert cli.run(["--model", str(folder), str(CORPUS), "--no-checkpoint"]) == 0


def test_vectors_that_are_not_finite(refused, altered):
    folder = altered(lambda weights: weights | {"encoder.layer.1.output.dense.bias": torch.full((64,), torch.nan)})
    assert "NaN or infinite vectors at layer 2 for ambiguity.tsv line" in refused("--model", folder, CORPUS)


def test_incomplete_model_folders(refused, tiny, tmp_path):
    for name, left_out, message in [
        ("a", "tokenizer*", "has no tokenizer files"),
        ("b", "model.*", "Check that its files are complete"),
        ("c", "*.json", "no config.json"),
    ]:
        folder = shutil.copytree(tiny("bert"), tmp_path / name, ignore=shutil.ignore_patterns(left_out))
        assert message in refused("--model", folder, CORPUS)
    assert "only 20 embeddings" in refused("--model", save_model("bert", tmp_path / "d", vocab_size=20), CORPUS)


def test_remote_code_stays_off(refused, tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "custom")
    (folder / "custom.py").write_text("open('it-ran', 'w')\n")
    (folder / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.C"}}))
    assert "--trust-remote-code" in refused("--model", folder, CORPUS)
    assert not (tmp_path / "it-ran").exists()


def test_too_little_disk_is_found_before_the_weights_are_read(refused, tiny, tmp_path):
    folder = shutil.copytree(tiny("bert"), tmp_path / "vast", ignore=shutil.ignore_patterns("model.*"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"hidden_size": 2**30}))
    (tmp_path / "many.txt").write_text("the bank of the river\n" * 5000)
    assert "TB of disk" in refused("--model", folder, "many.txt")


class EmptyHub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_GET = do_HEAD


def test_an_unknown_model_and_no_network_are_told_apart(tmp_path):
    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}

        def attempt():
            command = [*COMMAND, "--model", "bert-base-casd", CORPUS, "--no-checkpoint"]
            result = subprocess.run(command, env=environment, capture_output=True, text=True)
            assert result.returncode == 2 and result.stderr.count("\n") == 1, result.stderr
            return result.stderr

        assert "There is no model 'bert-base-casd'" in attempt()
        hub.shutdown()
    assert "cannot be reached" in attempt()


def test_help_loads_nothing_heavy():
    program = "import sys; from tb_export import cli; cli.run(['--help']); print(sorted(sys.modules))"
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "--max-points" in out
    assert not any(f"'{name}'" in out for name in ("torch", "transformers", "numpy", "pyarrow", "tensorboard"))


def test_standard_input_in_an_ascii_locale(tiny):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*COMMAND, "--model", tiny("bert"), "-", "--dry-run"]
    result = subprocess.run(command, input="桜は春\n".encode(), env=environment, capture_output=True)
    assert result.returncode == 0 and rb"[CLS] \u685c" in result.stdout, result.stderr


def test_serve_opens_the_run(tiny):
    with serving([*COMMAND, "--model", tiny("bert"), CORPUS, "--no-checkpoint", "--serve"]) as url:
        assert url.startswith("http://127.0.0.1:")
        assert json.loads(fetch(url + "data/environment"))["data_location"] == "runs"
