"""One `tb-export serve` for every test that names this module in `pytest_plugins`."""

import json
import shutil

import pytest
import transformers as hf

import tb_export
from tests.support.live import claim_model, live_server
from tests.support.models import ENGLISH, save_classifier, save_model


@pytest.fixture(scope="session")
def live(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    masked = save_model("bert", folder / "masked", hf.AutoModelForMaskedLM)
    classifier = save_classifier("bert", folder / "classifier")
    tagger = save_classifier("bert", folder / "tagger", ("O", "B-X"), hf.AutoModelForTokenClassification)
    answerer = save_model("bert", folder / "answerer", hf.AutoModelForQuestionAnswering)

    def export(name, model, **options):
        return tb_export.export(model, ENGLISH, folder / "runs", name, checkpoint=False, **options)

    export("bert", masked)
    export("few-maps", masked, attention_budget=0.00002)
    export("no-maps", classifier, attention_budget=0, gradients=True)
    export("classifier", classifier, gradients=True)
    export("tagger", tagger)
    questions = {"question": ["Who?"], "context": ENGLISH[:1]}
    tb_export.export(answerer, questions, folder / "runs", "questions", checkpoint=False)
    # The folder that the command line names no longer holds the weights of this run.
    retrained = hf.AutoModelForMaskedLM.from_pretrained(masked)
    retrained.bert.encoder.layer[-1].output.dense.weight.data *= 1.5
    export("other-weights", retrained)

    on_hub = save_model("gpt2", folder / "hub" / "gpt2")
    for name in ("hub", "hub-again"):
        shutil.copytree(on_hub, folder / "hub" / name)
        claim_model(export(name, on_hub), f"someone/{name}")
    claim_model(export("absolute-path", on_hub), str(on_hub))
    claim_model(export("relative-path", on_hub), "hub/gpt2")
    custom = shutil.copytree(on_hub, folder / "hub" / "custom")
    (custom / "custom.py").write_text(f"open({str(folder / 'it-ran')!r}, 'w')\n")
    (custom / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": {"AutoConfig": "custom.C"}}))
    claim_model(export("remote-code", on_hub), "someone/custom", trust_remote_code=True)

    models = [f"--model={model}" for model in (masked, classifier, tagger, answerer)]
    with live_server(folder, *models, "--allow-host", "proxy.example") as server:
        yield server
