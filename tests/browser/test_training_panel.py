"""The training panel's recipes, run as they are shown, and its accuracy when the labels need matching."""

import shlex

import numpy as np
import pytest
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tb_export import cli
from tests.support.models import ENGLISH, save_classifier
from tests.support.panels import Panels

pytestmark = pytest.mark.usefixtures("laptop")

MOODS = ["ab"[n % 3 == 0] for n in range(len(ENGLISH))]


@pytest.fixture
def trainer(tmp_path):
    folder = save_classifier("bert", tmp_path / "model", ["no", "yes"])
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    settings = {"max_steps": 2, "save_steps": 1, "learning_rate": 1e-3, "use_cpu": True, "disable_tqdm": True}
    return hf.Trainer(
        hf.AutoModelForSequenceClassification.from_pretrained(folder),
        hf.TrainingArguments(tmp_path / "OUTPUT_DIR", **settings),
        train_dataset=[{**tokenizer(text), "labels": n % 2} for n, text in enumerate(ENGLISH)],
        processing_class=tokenizer,
    )


def test_each_recipe_fills_the_panel(page, serve, tiny, trainer, tmp_path, monkeypatch):
    logdir = tmp_path / "my logs"
    tb_export.export(tiny("bert"), ENGLISH, logdir, "plain", checkpoint=False)
    (tmp_path / "corpus.tsv").write_text("\n".join(["text", *ENGLISH]))
    with serve(logdir) as url:
        panels = Panels(page, url, panel="training", run="plain")
        with_trainer, in_loop, afterwards = panels.card("no-snapshots").locator("pre").all_text_contents()
        monkeypatch.chdir(tmp_path)
        names = {"tb_export": tb_export, "trainer": trainer, "model": trainer.model}
        exec(with_trainer, names)
        trainer.train()
        trainer.save_model()
        exec(in_loop, names | {"tokenizer": trainer.processing_class, "step": 2})
        assert cli.run(shlex.split(afterwards)[1:]) == 0
        page.goto("about:blank")
    with serve(logdir) as url:
        for series, snapshots in {"snapshots-corpus": 3, "my-training": 1, "OUTPUT_DIR-corpus": 2}.items():
            panels = Panels(page, url, panel="training", run="plain")
            panels.click(series)
            assert len(panels.curves("anisotropy")["layer 3"]) == snapshots
            expect(panels.card("decisions").locator(".note")).to_contain_text("no column looks like gold labels")


def test_accuracy_asks_for_its_labels_in_the_sidebar(page, serve, trainer, tmp_path):
    corpus = [{"text": text, "label": mood} for text, mood in zip(ENGLISH, MOODS, strict=True)]
    callback = tb_export.ExportCallback(corpus, tmp_path / "runs", "tuning")
    trainer.add_callback(callback)
    trainer.train()
    with serve(tmp_path / "runs") as url:
        panels = Panels(page, url, panel="training", run="tuning/step-000002")
        expect(panels.card("decisions").locator(".note")).to_contain_text("Under “Gold labels” in the sidebar")
        assert list(panels.curves("decisions")) == ["confidence"]
        panels.choose("a stands for", "yes")
        panels.choose("b stands for", "no")
        gold = np.where(np.array(MOODS) == "a", "yes", "no")
        expected = [np.mean(tb_export.open_run(path).rows["prediction"].to_numpy() == gold) for path in callback.paths]
        np.testing.assert_allclose(panels.curves("decisions")["accuracy"], expected, atol=1e-3)
        expect(panels.frame.locator(".note, .error")).to_have_count(0)

        panels.choose("Layer", "2")
        panels.expect_in_view("moved")
        expect(panels.card("moved").locator('.series[opacity="1"]')).to_have_attribute("data-name", "layer 2")
