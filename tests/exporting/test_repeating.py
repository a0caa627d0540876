"""A command that writes several runs, given again."""

import shutil

import pytest
import safetensors.torch

from tb_export import ModelError, RunError
from tb_export.base.progress import MODEL_STAGE
from tb_export.exporting.pipeline import export_each
from tb_export.options.export import ExportOptions


@pytest.fixture
def corpus(job):
    return [{"text": text, "text_pair": "the bank", "topic": "money"} for text in job["corpus"][:20]]


@pytest.fixture
def command(corpus, tmp_path):
    """Gives what became of each run, by its path. With `stop_in`, it is interrupted late in that run, from 0."""
    logdir = tmp_path / "runs"

    def run(models, stop_in=None, rows=corpus, **given):
        options = ExportOptions(**{"logdir": logdir, "layers": "1", "batch_tokens": 1, "checkpoint": False} | given)
        earlier, outcomes = set(logdir.rglob("manifest.json")), {}

        def progress(stage, done, total):
            if stage == MODEL_STAGE and len(outcomes) == stop_in and done > 0.9 * total:
                raise KeyboardInterrupt

        try:
            for run in export_each(models, rows, None, options, progress):
                outcome = "resumed" if "Resumed an interrupted export" in run.summary() else "new"
                skipped = run.path / "store/manifest.json" in earlier
                outcomes[run.path.relative_to(logdir).as_posix()] = "skipped" if skipped else outcome
        except KeyboardInterrupt:
            assert stop_in is not None
        return outcomes

    return run


@pytest.fixture
def copy_of(tiny, tmp_path):
    return lambda family, name: shutil.copytree(tiny(family), tmp_path / name)


def change_weights(folder, name, change):
    weights = {key: value.clone() for key, value in safetensors.torch.load_file(folder / "model.safetensors").items()}
    weights[name] = change(weights[name])
    safetensors.torch.save_file(weights, folder / "model.safetensors")


SHAPES = {
    "models": ({"a": "bert", "b": "gpt2", "c": "bert"}, ["a", "b", "c"]),
    "models of one name": ({"x/a": "bert", "y/a": "bert", "z/a": "bert"}, ["x/a", "y/a", "z/a"]),
    "checkpoints": ({f"out/checkpoint-{step}": "bert" for step in (1, 2, 3)}, ["out"]),
    "an encoder-decoder": ({"a": "t5"}, ["a"]),
    "checkpoints of an encoder-decoder": ({f"out/checkpoint-{step}": "t5" for step in (1, 2)}, ["out"]),
}


@pytest.mark.parametrize("name", [None, "mine"])
@pytest.mark.parametrize(("folders", "given"), SHAPES.values(), ids=SHAPES)
def test_finished_runs_are_skipped_and_the_rest_resume(command, copy_of, tmp_path, folders, given, name):
    for folder, family in folders.items():
        copy_of(family, folder)
    models = [tmp_path / folder for folder in given]
    assert command(models, stop_in=0, name=name) == {}
    first = command(models, stop_in=1, name=name)
    assert list(first.values()) == ["resumed"]
    whole = command(models, name=name, batch_tokens=2)
    assert list(whole.values()) == ["skipped", "resumed", "new", "new"][: len(whole)] and first.keys() < whole.keys()
    assert len(list(tmp_path.rglob("manifest.json"))) == len(whole) and not list(tmp_path.rglob("*.partial"))

    # Now that it has finished, it is a command like any other.
    if name:
        with pytest.raises(RunError, match="never overwritten"):
            command(models, name=name)
    else:
        again = command(models, stop_in=1)
        assert list(again.values()) == ["new"]
        assert next(iter(command(models).items())) == (*again, "skipped")


@pytest.mark.parametrize(
    ("weight", "change"),
    [
        ("encoder.layer.0.output.dense.bias", lambda weight: weight + 1),
        ("encoder.layer.0.output.dense.weight", lambda weight: weight.flip(0)),
    ],
    ids=["other values", "the same values in another order"],
)
def test_a_folder_whose_weights_changed_is_not_skipped(command, copy_of, weight, change):
    models = [copy_of("bert", name) for name in "abc"]
    command(models, stop_in=2)
    change_weights(models[0], weight, change)
    assert command(models) == {"a-corpus-2": "new", "b-corpus": "skipped", "c-corpus": "resumed"}


def test_a_series_with_one_changed_checkpoint_starts_afresh(command, copy_of, tmp_path):
    folders = [copy_of("bert", f"out/checkpoint-{step}") for step in (1, 2, 3)]
    command([tmp_path / "out"], stop_in=2)
    change_weights(folders[1], "encoder.layer.0.output.dense.bias", lambda weight: weight + 1)
    assert command([tmp_path / "out"]) == {f"out-corpus-2/step-00000{step}": "new" for step in (1, 2, 3)}


@pytest.mark.parametrize("other", ["columns", "options"])
def test_other_columns_or_options_skip_nothing(command, copy_of, corpus, other):
    models = [copy_of("bert", name) for name in "ab"]
    command(models, stop_in=1)
    change = {"rows": [row | {"topic": "rivers"} for row in corpus]} if other == "columns" else {"max_points": 50}
    assert command(models, **change) == {"a-corpus-2": "new", "b-corpus": "resumed"}  # shards hold neither


def test_a_trial_does_not_disturb_an_interrupted_command(command, copy_of):
    models = [copy_of("bert", name) for name in "ab"]
    command(models, stop_in=1)
    assert command(models, limit=5) == {"a-corpus-2": "new", "b-corpus-2": "new"}
    assert command(models) == {"a-corpus": "skipped", "b-corpus": "resumed"}


def test_a_model_that_is_mended_does_not_cost_the_ones_before_it(command, copy_of):
    models = [copy_of("bert", name) for name in "ab"]
    weights = (models[1] / "model.safetensors").rename(models[1] / "aside")
    with pytest.raises(ModelError, match=r"The same command skips what is finished: \S+a-corpus\.$"):
        command(models)
    weights.rename(models[1] / "model.safetensors")
    assert command(models) == {"a-corpus": "skipped", "b-corpus": "new"}


def test_a_skipped_snapshot_gets_the_scalars_that_it_lacked(command, copy_of, tmp_path):
    models = [copy_of("bert", name) for name in "ab"]
    command(models, stop_in=1, step=4)
    (scalars,) = (tmp_path / "runs/a-corpus").glob("events.*")
    scalars.unlink()
    assert command(models, step=4) == {"a-corpus/step-000004": "skipped", "b-corpus/step-000004": "resumed"}
    assert scalars.stat().st_size > 0
