import shutil
import tempfile

import pytest
import torch
import transformers as hf

import tb_export
from tb_export.errors import CorpusError, ExportError
from tb_export.page import new_text

TEXT = "The bank of the river."


@pytest.fixture(autouse=True)
def nothing_kept(monkeypatch):
    monkeypatch.setattr(new_text, "_kept", {})


@pytest.fixture
def shown(monkeypatch):
    """The first layer's attention in each run that is made into a page."""
    maps, show = [], tb_export.Run.show

    def spy(run, **options):
        maps.append(torch.tensor(run.attention(0, 1), dtype=torch.float32))
        return show(run, **options)

    monkeypatch.setattr(tb_export.Run, "show", spy)
    return maps


@torch.no_grad()
def attention(folder, model=None):
    model = model or hf.AutoModel.from_pretrained(folder, attn_implementation="eager")
    inputs = hf.AutoTokenizer.from_pretrained(folder)(TEXT, return_tensors="pt")
    return model(**inputs, output_attentions=True).attentions[0][0]


def test_a_model_stays_loaded_until_another_is_shown_and_no_folder_does(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    page = tb_export.show(tiny("bert"), TEXT, layer=2, head=3)
    (first,) = new_text._kept.values()
    tb_export.show(str(tiny("bert")), TEXT, "And its pair.")
    assert list(new_text._kept.values()) == [first]
    tb_export.show(tiny("gpt2"), TEXT)
    assert [model is first for model in new_text._kept.values()] == [False]
    assert page.rows == [0] and not list(tmp_path.glob("tb-export*")) and not (tmp_path / "runs").exists()


def test_a_folder_that_is_saved_again_and_a_model_that_is_changed_are_read_again(tiny, tmp_path, shown):
    folder = shutil.copytree(tiny("bert"), tmp_path / "model")
    model = hf.AutoModel.from_pretrained(folder, attn_implementation="eager")
    expected = []
    for _ in range(2):
        tb_export.show(folder, TEXT)
        tb_export.show(model, TEXT)
        expected += [attention(folder), attention(folder, model)]
        query = model.encoder.layer[0].attention.self.query
        query.weight.data = 20 * query.weight.data  # which torch does not count as an update
        model.save_pretrained(folder)
    torch.testing.assert_close(shown, expected, atol=2e-3, rtol=0)
    assert (shown[0] - shown[2]).abs().max() > 0.05


def test_a_live_model_keeps_its_own_options(tiny, shown):
    model = tb_export.load_model(tiny("bert"), unit="word")
    tb_export.show(model, "Unbelievable riverbanks")
    assert shown[0].shape[1:] == (4, 4)
    with pytest.raises(ExportError, match="already has its tokenizer"):
        tb_export.show(model, TEXT, tokenizer=tiny("bert"))
    with pytest.raises(CorpusError, match="must each be one string"):
        tb_export.show(model, [TEXT, TEXT])


def test_a_run_displays_its_summary_as_text(export, tiny):
    run = export([{"text": TEXT, "a<b>": "x"}])
    assert "a&lt;b&gt;" in run._repr_html_() and "Open it" in run._repr_html_()
    typed = tb_export.load_model(tiny("bert")).run(TEXT).summary()
    assert "Tokens" in typed and "Open it" not in typed
