"""Errors and other exports leave finished shards alone."""

import re
import shutil

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export.base.progress import MODEL_STAGE


def failing(stage, error):
    def progress(current, done, total):
        if current == stage and done >= 0.85 * total:
            raise error

    return progress


def interrupt(**arguments):
    with pytest.raises(KeyboardInterrupt):
        tb_export.export(**arguments, progress=failing(MODEL_STAGE, KeyboardInterrupt()))


@pytest.mark.parametrize("stage", [MODEL_STAGE, "Measuring contextuality", "Writing the projector's files"])
@pytest.mark.parametrize(
    ("kind", "raised"), [(RuntimeError, RuntimeError), (MemoryError, MemoryError), (OSError, tb_export.RunError)]
)
def test_any_error_keeps_the_shards_and_says_so(job, tmp_path, stage, kind, raised):
    with pytest.raises(raised, match="the cause") as caught:
        tb_export.export(**job, logdir=tmp_path, name="a", progress=failing(stage, kind("the cause")))
    told = " ".join([str(caught.value), *getattr(caught.value, "__notes__", ())])
    assert f"kept in {tmp_path / '.a.partial'}, and the same command resumes" in told
    size, unit = re.search(r"Delete that folder to free ([\d.]+) ([kM])B", told).groups()
    held = sum(path.stat().st_size for path in tmp_path.rglob("*"))
    assert float(size) * {"k": 1e3, "M": 1e6}[unit] == pytest.approx(held, rel=0.1)
    assert "Resumed" in tb_export.export(**job, logdir=tmp_path, name="a").summary()


def test_after_a_nan_row_the_message_says_what_can_be_reused(job, tmp_path):
    model, tokenizer = hf.AutoModel.from_pretrained(job["model"]), hf.AutoTokenizer.from_pretrained(job["model"])
    model.get_input_embeddings().weight.data[tokenizer.convert_tokens_to_ids("~")] = torch.nan
    job = job | {"model": model, "logdir": tmp_path}
    totals = []

    def note(stage, done, total):
        if stage == MODEL_STAGE and not done:
            totals.append(total)

    for batch_tokens in (1, 2):
        with pytest.raises(tb_export.ModelError, match=r"NaN .* kept in .* same place.* left out.* cannot"):
            tb_export.export(**job | {"corpus": [*job["corpus"], "~"], "batch_tokens": batch_tokens}, progress=note)
    assert totals[1] == 3 < totals[0]
    assert "Resumed" not in tb_export.export(**job).summary()


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_trials_leave_an_interrupted_export_its_name_and_its_work(job, tiny, tmp_path, family):
    corpus = [{"text": text, "text_pair": "the bank"} for text in job["corpus"]]
    job = job | {"model": tiny(family), "corpus": corpus, "layers": "1", "logdir": tmp_path}
    interrupt(**job)
    for trial in ({"limit": 10}, {"layers": "2"}, {"corpus": corpus[5:]}):
        tb_export.export(**job | trial)
    run = tb_export.export(**job)
    assert "Resumed" in (run.encoder if family == "t5" else run).summary()
    assert run.path.relative_to(tmp_path).parts[0] == f"tiny-{family}-corpus"
    assert not list(tmp_path.rglob("*.partial"))


def test_two_models_of_one_name_each_resume_their_own_work(job, tmp_path):
    other = shutil.copytree(job["model"], tmp_path / "other/tiny-bert")
    model = hf.AutoModel.from_pretrained(other)
    model.encoder.layer[0].output.dense.bias.data[0] += 1
    model.save_pretrained(other)
    jobs = [job | {"model": folder, "logdir": tmp_path / "runs"} for folder in (job["model"], other)]
    for own in jobs:
        interrupt(**own)
    for own in reversed(jobs):
        run, plain = tb_export.export(**own), tb_export.export(**own | {"logdir": tmp_path / "plain"})
        assert "Resumed" in run.summary()
        np.testing.assert_array_equal(run.embeddings(3), plain.embeddings(3))
