import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tb_export
from tests.support.models import ENGLISH, SENTENCES
from tests.support.projector import read_tensors


def assert_points_match_their_labels(run, tensor, labels):
    offsets = np.searchsorted(run.tokens["row"].to_numpy(), np.arange(len(run.rows)))
    tokens, vectors = run.tokens["token"].to_pylist(), {str(layer): run.embeddings(layer) for layer in run.layers}
    index = [offsets[int(label["row"])] + int(label["position"]) for label in labels]
    assert [label["token"] for label in labels] == [tokens[i] for i in index]
    expected = np.stack([vectors[label["layer"]][i] for label, i in zip(labels, index, strict=True)])
    np.testing.assert_allclose(tensor[0, 0], expected[0, 0], rtol=3.1e-5)
    np.testing.assert_array_equal(tensor.ravel()[1:], expected.ravel()[1:])


def test_every_layer_and_the_cloud_hold_the_stored_vectors(export):
    run = export()
    tensors = read_tensors(run)
    assert list(tensors) == ["layer_lookup", *(f"layer_0{k}" for k in range(4)), "all_layers", "sentences"]
    for name in list(tensors)[:-1]:
        assert len(tensors[name][0]) == len(run.tokens) * (5 if name == "all_layers" else 1)
        assert_points_match_their_labels(run, *tensors[name])
    bank = next(label for label in tensors["layer_02"][1] if label["token"] == "bank")
    assert bank == {
        "token": "bank",
        "word": "bank",
        "lang": "en",
        "sentence_id": "1",
        "row": "0",
        "layer": "2",
        "position": bank["position"],
        "segment": "0",
        "special": "no",
        "massive": "false",
        "ambiguous": "bank",
        "sense": "money",
        "context": "She opened an account at the «bank» near the station.",
    }


def test_sentence_vectors_are_means_of_ordinary_tokens(export):
    run = export([*SENTENCES[:4], "the 猫 bank", "猫"])
    tensor, labels = read_tensors(run)["sentences"]
    assert len(labels) == 5 * 5
    tokens = run.tokens.to_pylist()
    for vector, label in zip(tensor, labels, strict=True):
        own = [t["row"] == int(label["row"]) and t["token_id"] > 4 for t in tokens]
        assert label["text"] == run.rows["text"][int(label["row"])].as_py()
        np.testing.assert_allclose(vector, run.embeddings(label["layer"])[own].mean(0), rtol=4e-5, atol=1e-6)


def test_a_narrow_lookup_stays_out_of_the_cloud(export):
    tensors = read_tensors(export(ENGLISH, "albert"))
    assert tensors["layer_lookup"][0].shape[1] == 16
    assert {label["layer"] for label in tensors["all_layers"][1]} == {"0", "1", "2", "3"}


def test_past_max_points_whole_translations_are_sampled_and_the_name_says_so(export):
    run = export(max_points=400)
    tensors, lengths = read_tensors(run), np.bincount(run.tokens["row"].to_numpy())
    assert list(tensors) == list(read_tensors(export(max_points=400)))
    for name, (tensor, labels) in list(tensors.items())[:-1]:
        rows = {int(label["row"]) for label in labels}
        assert name.endswith(f"_sample_{len(rows)}_of_32_rows")
        assert len(tensor) == lengths[list(rows)].sum() * (5 if name.startswith("all") else 1) <= 400
        assert all(row ^ 1 in rows for row in rows)
        assert_points_match_their_labels(run, tensor, labels)
    assert "rows in each layer" in run.summary() and "--max-points 400" in run.summary()
    assert "lacks layer_lookup" in export(max_points=5).summary()


def test_no_tensor_file_can_be_taken_for_text(export):
    for file in (export().path / "projector").glob("*.f32"):
        with pytest.raises(UnicodeDecodeError):
            file.read_bytes()[:1].decode()


def test_the_bookmark_without_special_tokens_is_their_principal_components(export):
    run = export()
    state = json.loads((run.path / "projector" / "layer_02.json").read_bytes())[-1]
    special = run.tokens["special"].to_numpy()
    assert [not point for point in state["projections"]] == special.tolist()
    points = run.embeddings(2)[~special] - run.embeddings(2)[~special].mean(0)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    expected = points @ np.linalg.svd(points, full_matrices=False)[2][:3].T
    for axis in range(3):
        drawn = [point[f"pca-{axis}"] for point in state["projections"] if point]
        assert abs(np.corrcoef(drawn, expected[:, axis])[0, 1]) > 0.9999


def test_tensorflow_reads_the_checkpoint_after_a_move(export, tmp_path):
    run = export(checkpoint=True, logdir=tmp_path / "odd [1] é*")
    run = tb_export.open_run(shutil.move(run.path, tmp_path / "moved"))
    program = (
        "import sys, numpy, tensorflow as tf; reader = tf.train.load_checkpoint(sys.argv[1]); "
        "numpy.savez(sys.argv[2], **{name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()})"
    )
    subprocess.run([sys.executable, "-c", program, run.path, tmp_path / "read.npz"], check=True)
    tensors, read = read_tensors(run), np.load(tmp_path / "read.npz")
    assert set(read) == set(tensors) and not list(run.path.rglob("*.f32"))
    for name in tensors:
        np.testing.assert_array_equal(read[name], tensors[name][0])
    assert_points_match_their_labels(run, read["all_layers"], tensors["all_layers"][1])


def test_without_tensorflow_the_same_tensors_are_written_and_the_summary_says_so(export, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    run = export(checkpoint=True)
    assert "TensorFlow is not installed" in run.summary() and not (run.path / "checkpoint").exists()
    assert_points_match_their_labels(run, *read_tensors(run)["layer_03"])


def test_a_broken_tensorflow_does_not_cost_the_export(export, monkeypatch, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    run = export(checkpoint=True)
    assert "cannot be imported" in run.summary()
    assert_points_match_their_labels(run, *read_tensors(run)["layer_03"])
