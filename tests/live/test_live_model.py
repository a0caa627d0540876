"""A loaded model gives for a text, or for a stored row, what an export gives."""

import gc
import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import transformers as hf

import tb_export
from tb_export import cli
from tb_export.errors import DownloadNeededError, NotApplicableError, WeightsNeededError
from tests.support.models import ENGLISH, SENTENCES, save_classifier, save_model

COMMIT = "0123456789abcdef" * 2 + "01234567"
QUIET = {"checkpoint": False}


def assert_same_row(live, run, row=0):
    span = slice(*run.store.token_offsets[row : row + 2])
    names = ["token", "start", "end", "segment", "special", "word", "word_index"]
    assert live.tokens.select(names).equals(run.tokens[span].select(names))
    assert live.layers == run.layers
    for layer in run.layers:
        np.testing.assert_allclose(live.embeddings(layer), run.embeddings(layer)[span], atol=2e-4)
    np.testing.assert_allclose(live.store.attention(0), run.store.attention(row), atol=1e-3)


@pytest.mark.parametrize("family", ["bert", "xlnet", "roberta", "gpt2"])
def test_a_text_and_a_pair_equal_their_export(tiny_lm, tmp_path, family):
    rows = [{"text": ENGLISH[0]}, {"text": ENGLISH[1], "text_pair": SENTENCES[1]}]
    run = tb_export.export(tiny_lm(family), rows, tmp_path, **QUIET)
    model = tb_export.load_model(tiny_lm(family))
    for number, row in enumerate(rows):
        live = model.run(**row)
        assert_same_row(live, run, number)
        assert live.tokens.column_names == run.tokens.column_names
        assert len(live.heads()) == 12 and "Model" in live.summary()


@pytest.mark.parametrize("auto", [hf.AutoModelForSequenceClassification, hf.AutoModelForTokenClassification])
def test_a_classifier_and_a_tagger_predict_as_in_an_export(tmp_path, auto):
    folder = save_classifier("bert", tmp_path / "model", auto=auto)
    run = tb_export.export(folder, ENGLISH[:1], tmp_path, gradients=True, **QUIET)
    live = tb_export.load_model(run, weights=folder).run(ENGLISH[0])
    assert live.predictions()["prediction"] == run.predictions()["prediction"]
    np.testing.assert_allclose(live.predictions()["confidence"], run.predictions()["confidence"], atol=1e-4)
    np.testing.assert_allclose(live.gradients(0, 2), run.gradients(0, 2), atol=1e-4)


def test_a_run_gives_its_layers_and_its_unit(export, tiny):
    run = export(ENGLISH, layers="lookup,2", unit="word", pooling="first")
    assert_same_row(tb_export.load_model(run, weights=tiny("bert")).run(ENGLISH[3]), run, 3)
    with pytest.raises(tb_export.ExportError, match="no option 'layers' for a run"):
        tb_export.load_model(run, weights=tiny("bert"), layers="1")


CORPORA = [
    [{"tokens": ["We", "can", "not", "ban", "k", "U.S."]}, {"tokens": ENGLISH[0].split()}],
    [" ".join(ENGLISH[:4]), SENTENCES[1] * 3],
    [{"text": " ".join(ENGLISH[:3]), "text_pair": ENGLISH[5]}],
]
CUT = """1\tWe\t_\tPRON\t_\t_\t4\tnsubj\t_\t_
2\tcan\t_\tAUX\t_\t_\t4\taux\t_\tSpaceAfter=No
3\tnot\t_\tPART\t_\t_\t4\tadvmod\t_\t_
4\tba\t_\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No
5\tnk\t_\tNOUN\t_\t_\t4\tobj\t_\t_
"""


@pytest.mark.filterwarnings("ignore:This model cannot read")
@pytest.mark.parametrize("unit", ["token", "word"])
@pytest.mark.parametrize("family", ["bert", "xlnet", "gpt2"])
def test_a_stored_row_is_tokenised_as_it_was(export, tiny, tmp_path, family, unit):
    (treebank := tmp_path / "cut.conllu").write_text(CUT)
    for corpus in (treebank, *CORPORA):
        run = export(corpus, family, unit=unit, max_length=20, truncate_pairs=True, layers="3")
        model = tb_export.load_model(run, weights=tiny(family))
        for row in range(len(run.rows)):
            assert_same_row(model.rerun(row), run, row)


def test_a_stored_conversation_keeps_its_template(tiny, tmp_path):
    tokenizer = hf.AutoTokenizer.from_pretrained(tiny("bert"))
    tokenizer.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }} [SEP] {% endfor %}"
    rows = [{"messages": [{"role": "user", "content": ENGLISH[0]}, {"role": "assistant", "content": ENGLISH[1]}]}]
    run = tb_export.export(tiny("bert"), rows, tmp_path, tokenizer=tokenizer, **QUIET)
    assert run.tokens["token"][0].as_py() != "[CLS]"
    model = tb_export.load_model(run, tokenizer, weights=tiny("bert"))
    again = model.rerun(0)
    assert_same_row(again, run)
    assert again.tokens["role"] == run.tokens["role"]

    edit = run.rows["text"][0].as_py().replace(ENGLISH[1], "the river")
    rows[0]["messages"][1]["content"] = "the river"
    expected = tokenizer.apply_chat_template(rows[0]["messages"], return_dict=True)["input_ids"]
    assert model.run(edit, row=0).tokens["token_id"].to_pylist() == expected
    assert model.tokens(edit, row=0)["token_id"].to_pylist() == expected
    assert model.tokens("the river")["token"][0].as_py() == "[CLS]"


@pytest.mark.parametrize("unit", ["token", "word"])
@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_an_edit_keeps_the_corpuss_words_where_it_changed_nothing(export, tiny, tmp_path, family, unit):
    (treebank := tmp_path / "cut.conllu").write_text(CUT)
    run = export(treebank, family, unit=unit)
    model = tb_export.load_model(run, weights=tiny(family))
    assert_same_row(model.run("We cannot bank", row=0), run)
    edit = model.run("They,  too, cannot bank banks", row=0).tokens.to_pylist()
    words = {token["word_index"]: token["word"].strip() for token in edit if token["word_index"] >= 0}
    assert list(words.values()) == ["They", ",", "too", ",", "can", "not", "ba", "nk", "banks"]


def test_a_question_is_answered_as_in_an_export(tmp_path):
    folder = save_model("bert", tmp_path / "model", hf.AutoModelForQuestionAnswering)
    rows = [{"text": "Who?", "text_pair": ENGLISH[0]}, {"text": "Who?", "text_pair": " ".join(ENGLISH[:6])}]
    run = tb_export.export(folder, rows, tmp_path, max_length=48, **QUIET)
    model = tb_export.load_model(run, weights=folder)
    assert model.run(**rows[0]).rows["prediction"][0] == run.rows["prediction"][0]
    assert "no row has a context" in model.run("Who?").summary()
    assert len(run.rows) > 3
    assert_same_row(model.rerun(3), run, 3)


def test_a_row_without_maps_gets_them(export, tiny):
    model = tb_export.load_model(export(ENGLISH, attention_budget=0), weights=tiny("bert"))
    assert_same_row(model.rerun(5), export(ENGLISH), 5)
    with pytest.raises(tb_export.RunError, match="no row 99"):
        model.rerun(99)


def test_another_model_or_tokenizer_is_refused(export, tiny, tmp_path):
    run = export(ENGLISH)
    tuned = hf.AutoModel.from_pretrained(tiny("bert"))
    tuned.encoder.layer[2].output.dense.weight.data *= 1.1
    with pytest.raises(tb_export.ModelError, match=r"is not the model of .* at layer 3"):
        tb_export.load_model(run, weights=tuned)
    with pytest.raises(tb_export.ModelError, match="another family"):
        tb_export.load_model(run, weights=tiny("gpt2"))
    with pytest.raises(tb_export.ModelError, match="does not give the tokens"):
        tb_export.load_model(run, tiny("roberta"), weights=tiny("bert"))
    with pytest.raises(WeightsNeededError, match="weights="):
        tb_export.load_model(run)


def test_a_loaded_model_that_trains_on_must_be_loaded_again(tiny_lm):
    trained = hf.AutoModelForCausalLM.from_pretrained(tiny_lm("gpt2"))
    model = tb_export.load_model(trained)
    assert model.run(ENGLISH[0]).rows["perplexity"][0].as_py() > 1
    trained(torch.arange(5)[None], labels=torch.arange(5)[None]).loss.backward()
    torch.optim.AdamW(trained.parameters()).step()
    with pytest.raises(tb_export.ModelError, match="have changed since"):
        model.predict(ENGLISH[0])


def test_text_that_is_blank_or_too_long_is_refused(tiny, tmp_path):
    model = tb_export.load_model(tiny("bert"), temporary_folder=tmp_path)
    assert model.limit == 512 and len(model.run("a " * 510).tokens) == 512
    for texts in (["a " * 511], ["a " * 300, "a " * 210]):
        with pytest.raises(tb_export.CorpusError, match="has 513 tokens, and tiny-bert reads at most 512"):
            model.run(*texts)
    with pytest.raises(tb_export.CorpusError, match="blank"):
        model.run(" ")
    assert not list(tmp_path.iterdir())


def test_text_without_tokens_is_refused_in_its_own_terms(tiny):
    with pytest.raises(tb_export.CorpusError, match="no tokens in this text"):
        tb_export.load_model(tiny("bert")).run("\u200b")


def test_the_folder_is_private_and_goes_with_the_run(tiny, tmp_path):
    model = tb_export.load_model(tiny("bert"), temporary_folder=tmp_path)
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(model.run, ["README.md", *ENGLISH[:5]]))
    assert [run.rows["text"][0].as_py() for run in runs] == ["README.md", *ENGLISH[:5]]
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in tmp_path.iterdir()] == [0o700] * 6
    del runs
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_an_encoder_decoder_is_refused(tiny):
    with pytest.raises(NotApplicableError, match="encoder-decoder"):
        tb_export.load_model(tiny("t5"))


def relabelled(run, options=None, **model):
    """The run, as if someone else had written its manifest."""
    manifest = json.loads(run.store.layout.manifest.read_text())
    manifest["model"] |= model
    manifest["options"] |= options or {}
    run.store.layout.manifest.write_text(json.dumps(manifest))
    return tb_export.open_run(run.path)


@pytest.mark.parametrize("missing", [None, "config.json", "model.safetensors", "tokenizer.json"])
def test_without_downloads_only_a_whole_cached_model_loads(export, tiny, tmp_path, monkeypatch, missing):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the network was used"))
    run = relabelled(export(ENGLISH), name="someone/tiny", revision=COMMIT)
    snapshot = shutil.copytree(tiny("bert"), tmp_path / "cache/models--someone--tiny/snapshots" / COMMIT)
    if missing:
        (snapshot / missing).unlink()
        with pytest.raises(DownloadNeededError, match="someone/tiny"):
            tb_export.load_model(run, download=False)
    else:
        assert_same_row(tb_export.load_model(run, download=False).run(ENGLISH[2]), run, 2)
    assert not huggingface_hub.constants.HF_HUB_OFFLINE


def test_a_manifest_can_neither_name_a_folder_nor_allow_code(export, tiny, tmp_path):
    run = export(ENGLISH)
    with pytest.raises(tb_export.ModelError, match="is local"):
        tb_export.load_model(relabelled(run, name=str(tiny("bert")), revision=COMMIT))
    folder = save_model("bert", tmp_path / "own-code")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "own.py").write_text("raise SystemExit('the code ran')")
    with pytest.raises(tb_export.ModelError, match="Python code of its own"):
        tb_export.load_model(relabelled(run, {"trust_remote_code": True}), weights=folder)


def test_the_report_of_an_edit_is_its_map_minus_the_originals(export, tiny, tmp_path):
    run = export(["the bank", "the river"])
    edit = tb_export.load_model(run, weights=tiny("bert")).run("the river", row=0)
    options = [f"--typed={edit.path}", "--row=0", "--layer=2", "--head=3", f"--output={tmp_path / 'edit.parquet'}"]
    assert cli.run(["report", str(run.path), "--table=attention_edit", *options]) == 0
    table = pq.read_table(tmp_path / "edit.parquet")
    assert table["key"].to_pylist()[:4] == ["[CLS]", "the", "bank→river", "[SEP]"]
    expected = run.attention(1, 2)[2] - run.attention(0, 2)[2]
    np.testing.assert_allclose(table["difference"], expected.ravel(), atol=2e-3)
