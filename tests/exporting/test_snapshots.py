import random
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers as hf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tb_export
from tb_export.analysis.contextuality import curves as contextuality
from tests.support.models import ENGLISH, save_classifier, save_model

CORPUS = [{"text": text, "label": str(n % 2)} for n, text in enumerate(ENGLISH)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_classifier("bert", tmp_path_factory.mktemp("classifier"), ["no", "yes"])


def train(folder, output, callbacks=(), resume=None, **settings):
    tokenizer, model = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForSequenceClassification.from_pretrained(folder),
    )
    examples = [{**tokenizer(row["text"]), "labels": int(row["label"])} for row in CORPUS]
    usual = {
        "max_steps": 5,
        "per_device_train_batch_size": 4,
        "learning_rate": 1e-3,
        "logging_steps": 1,
        "use_cpu": True,
    }
    arguments = hf.TrainingArguments(output, **usual | {"save_strategy": "no", "disable_tqdm": True} | settings)
    trainer = hf.Trainer(
        model,
        arguments,
        train_dataset=examples,
        eval_dataset=examples,
        processing_class=tokenizer,
        callbacks=list(callbacks),
    )
    trainer.train(resume)
    return trainer


def losses(trainer):
    return [line["loss"] for line in trainer.state.log_history if "loss" in line]


@pytest.mark.parametrize(
    "settings", [{}, {"bf16": True, "gradient_checkpointing": True, "gradient_accumulation_steps": 2}]
)
def test_training_is_the_same_with_the_callback_and_without(folder, tmp_path, settings):
    callback = tb_export.ExportCallback(CORPUS, every=2, gradients=True)
    plain, watched = (train(folder, tmp_path, callbacks, **settings) for callbacks in ([], [callback]))
    assert len(losses(plain)) == 5 and losses(plain) == losses(watched)
    assert all(map(torch.equal, plain.model.parameters(), watched.model.parameters()))

    runs = [tb_export.open_run(path) for path in callback.paths]
    assert [run.step for run in runs] == [0, 2, 4, 5]
    # The last one is the trained model, in float32 and without dropout, whatever the training used.
    watched.save_model(tmp_path / "final")
    final = tb_export.export(tmp_path / "final", CORPUS, tmp_path / "runs", checkpoint=False)
    np.testing.assert_allclose(runs[-1].embeddings(3), final.embeddings(3), atol=1e-5)
    assert np.abs(runs[0].embeddings(3) - final.embeddings(3)).max() > 0.01

    scalars = EventAccumulator(str(runs[0].path.parent)).Reload()
    accuracies = [np.mean(run.rows["correct"].to_pylist()) for run in runs]
    assert [(e.step, e.value) for e in scalars.Scalars("tb-export/accuracy")] == list(
        zip([0, 2, 4, 5], accuracies, strict=True)
    )
    anisotropy = [run.contextuality()["anisotropy"][-1].as_py() for run in runs]
    np.testing.assert_allclose(
        [event.value for event in scalars.Scalars("tb-export/anisotropy")], anisotropy, rtol=1e-6
    )
    assert [line["accuracy"] for line in runs[0].steps().to_pylist() if line["layer"] == "3"] == accuracies


def test_the_callback_says_where_it_writes_and_why_there_is_no_accuracy(folder, tmp_path, caplog):
    corpus = [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(ENGLISH)]
    callback = tb_export.ExportCallback(corpus)
    train(folder, tmp_path, [callback], max_steps=1)
    assert f"tb-export serve {tmp_path / 'runs'}" in caplog.text
    assert caplog.text.count("No accuracy. Which of the model's labels") == 1

    run = tb_export.open_run(callback.paths[-1])
    assert "Say so with `label_map`" in run.steps()["note"][0].as_py()
    last = run.steps(label_map="a=no,b=yes").to_pylist()[-1]
    right = [prediction == ("no", "yes")[n % 2] for n, prediction in enumerate(run.rows["prediction"].to_pylist())]
    assert (last["accuracy"], last["note"]) == (np.mean(right), None)


def test_a_model_that_answers_questions_has_snapshots_without_accuracy(tmp_path):
    model = save_model("bert", tmp_path / "model", hf.AutoModelForQuestionAnswering)
    run = tb_export.export(model, [{"question": "Where?", "context": text} for text in ENGLISH], tmp_path, step=0)
    assert run.steps().select(["accuracy", "note"]).to_pylist()[-1] == {"accuracy": None, "note": None}


def test_a_snapshot_in_any_loop_leaves_everything_as_it_was(folder, tmp_path):
    model = hf.AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.bfloat16).train()
    model.bert.embeddings.eval().requires_grad_(False)
    model(torch.tensor([[2, 9, 3]]), labels=torch.tensor([1])).loss.backward()

    def state():
        weights = [
            (w.dtype, w.requires_grad, w.tolist(), w.grad is None or w.grad.tolist()) for w in model.parameters()
        ]
        modes = [module.training for module in model.modules()]
        dice = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return (
            weights,
            modes,
            dice,
            model.config._attn_implementation,
            model.config.to_dict(),
            torch.is_autocast_enabled("cpu"),
        )

    with torch.autocast("cpu"):
        before = state()
        run = tb_export.export(torch.nn.DataParallel(model), CORPUS, tmp_path, "loop", step=7, gradients=True)
        assert state() == before
    assert run.path == tmp_path / "loop" / "step-000007"
    with pytest.raises(tb_export.RunError, match="never overwritten"):
        tb_export.export(model, CORPUS, tmp_path, "loop", step=7)
    with pytest.raises(tb_export.RunError, match="another corpus"):
        tb_export.export(model, CORPUS[1:], tmp_path, "loop", step=8)


def test_a_snapshot_of_a_large_corpus_is_a_small_even_sample(folder, tmp_path):
    corpus = [f"{n} {' '.join(ENGLISH[n % 9 : n % 9 + 4])}" for n in range(1500)]
    run = tb_export.export(folder, corpus, tmp_path, step=0)
    assert sum(file.stat().st_size for file in tmp_path.rglob("*")) < 0.1e9
    assert sum(tensor.points for tensor in run.manifest.tensors) <= 2000
    numbers = [int(text.split()[0]) for text in run.rows["text"].to_pylist()]
    assert numbers == run.store.corpus_rows.tolist() and np.diff([0, *numbers, 1500]).max() < 10 < len(numbers) < 1500


def test_a_folder_of_checkpoints_gives_the_callbacks_series(folder, tmp_path):
    callback = tb_export.ExportCallback(CORPUS, every=5)
    trainer = train(folder, tmp_path / "out", [callback], max_steps=10, save_strategy="steps", save_steps=5)
    last = tb_export.export(tmp_path / "out", CORPUS, tmp_path / "runs", "later")
    assert [run.step for run in last.snapshots()] == [5, 10]
    for run, path in zip(last.snapshots(), callback.paths[1:], strict=True):
        np.testing.assert_allclose(run.embeddings(3), tb_export.open_run(path).embeddings(3), atol=1e-5)
    trainer.save_model()
    final = tb_export.export(tmp_path / "out", CORPUS, tmp_path / "runs", checkpoint=False)
    assert final.step is None and "not the 2 checkpoints in its folder" in final.summary()
    assert "checkpoints in its folder" not in last.summary()
    assert tb_export.export(tmp_path / "out" / "checkpoint-*", CORPUS, tmp_path / "runs").step == 10

    resumed, again = (tb_export.ExportCallback(CORPUS, every=5) for _ in range(2))
    train(folder, tmp_path / "out", [resumed], str(tmp_path / "out" / "checkpoint-5"), max_steps=12)
    assert resumed.paths == [callback.paths[0].with_name("step-000012")]
    train(folder, tmp_path / "out", [again], max_steps=1)
    assert again.paths[0].parent.name == f"{callback.paths[0].parent.name}-2"


def test_the_last_snapshot_is_the_last_steps_even_if_the_best_model_is_reloaded(folder, tmp_path):
    callback = tb_export.ExportCallback(CORPUS, every=100)
    worst = {"load_best_model_at_end": True, "metric_for_best_model": "loss", "greater_is_better": True}
    trainer = train(folder, tmp_path, [callback], save_strategy="steps", save_steps=1, eval_strategy="steps", **worst)
    assert trainer.state.best_global_step < 5
    last = tb_export.export(tmp_path / "checkpoint-5", CORPUS, tmp_path / "runs", checkpoint=False)
    np.testing.assert_allclose(tb_export.open_run(callback.paths[-1]).embeddings(3), last.embeddings(3), atol=1e-5)


def test_a_failed_snapshot_does_not_stop_the_training(folder, tmp_path):
    with pytest.warns(UserWarning, match="No snapshot of step .*NaN"):
        trainer = train(folder, tmp_path, [tb_export.ExportCallback(CORPUS)], learning_rate=1e30)
    assert trainer.state.global_step == 5


class Panic(BaseException):
    """What a library written in Rust raises."""


@pytest.mark.parametrize("error", [RuntimeError("CUDA error"), MemoryError(), KeyError("bug"), Panic()], ids=repr)
@pytest.mark.filterwarnings("error:No snapshot")
def test_no_failure_of_a_later_snapshot_stops_the_training(folder, tmp_path, monkeypatch, caplog, error):
    callback, measure = tb_export.ExportCallback(CORPUS, every=2), contextuality.measure

    def failing(store, *arguments):
        if store.manifest.snapshot.step == 2:
            raise error
        return measure(store, *arguments)

    monkeypatch.setattr(contextuality, "measure", failing)
    assert train(folder, tmp_path, [callback]).state.global_step == 5
    assert f"No snapshot of step 2: {type(error).__name__}" in caplog.text
    assert [path.name for path in callback.paths] == ["step-000000", "step-000004", "step-000005"]
    assert not list(tmp_path.rglob("*.partial"))  # those weights are gone, so nothing could resume


DISTRIBUTED = """
import sys, torch, transformers as hf, tb_export
folder, out, rank = sys.argv[1:]
torch.distributed.init_process_group("gloo", f"file://{out}/meeting", rank=int(rank), world_size=2)
model = torch.nn.parallel.DistributedDataParallel(hf.AutoModelForSequenceClassification.from_pretrained(folder))
print(tb_export.export(model, ["a bank", "the river"], f"{out}/runs", "shared", step=3) is None)
torch.distributed.barrier()
torch.distributed.destroy_process_group()
"""


def test_under_distributed_training_a_snapshot_is_written_once(folder, tmp_path):
    command = [sys.executable, "-c", DISTRIBUTED, folder, tmp_path]
    ranks = [subprocess.Popen([*command, rank], stdout=subprocess.PIPE, text=True) for rank in "01"]
    assert [rank.communicate(timeout=120)[0].split()[-1] for rank in ranks] == ["False", "True"]
    assert [path.parents[1].name for path in tmp_path.rglob("manifest.json")] == ["step-000003"]
