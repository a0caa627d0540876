"""The live model behind a real `tb-export serve`."""

import json
import signal
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch
import transformers as hf

import tb_export
from tb_plugin.live import MOST_KEPT
from tb_plugin.live_jobs import MOST_WAITING
from tests.support.live import RefusedError, live_server, wait_until
from tests.support.models import ENGLISH, Direct
from tests.support.saved import saved_by_tab

pytest_plugins = ["tests.plugin.live_server"]

TEXT = "the river, quixotically, left the bank"
HEAD = {"row": 0, "layer": 2, "head": 3}


def square(answer):
    return answer["values"].reshape(len(answer["labels"]), -1)


def test_a_typed_text_opens_like_any_run_but_is_in_no_list_and_no_file(live):
    before = set((live.folder / "runs").rglob("*"))
    name = live.submit("bert", TEXT)
    _, _, maps = Direct(live.folder / "masked")(TEXT)
    np.testing.assert_allclose(square(live.ask("attention/head", run=name, **HEAD)), maps[1][2], atol=1e-3)
    assert live.ask("live/typed", run=name)["text"] == TEXT
    assert name not in live.once("shell/runs")
    assert set((live.folder / "runs").rglob("*")) == before
    assert (live.folder / "log").read_text().count("\n") == 1  # the line with the address
    assert live.submit("bert", TEXT) != name


def test_its_corpus_mean_and_head_statistics_are_the_corpuss(live):
    name = live.submit("bert", ENGLISH[3])
    expected = live.run("bert").attention_view(3, 2, 3, unusual=True).values
    found = live.ask("attention/head", run=name, unusual=1, **HEAD)
    np.testing.assert_allclose(square(found), expected, atol=1e-3)
    np.testing.assert_allclose(
        live.ask("attention/heads", run=name)["entropy"], live.run("bert").heads()["entropy"], 1e-6
    )
    pair = live.submit("bert", "the bank", text_pair="the river")
    with pytest.raises(RefusedError, match="note: The corpus has no mean for this text"):
        live.ask("attention/head", run=pair, unusual=1, **HEAD)


def test_an_edit_is_set_against_its_original_on_the_tokens_that_they_share(live):
    name = live.submit("bert", f"the the {ENGLISH[0]}", original=0)
    direct = Direct(live.folder / "masked")
    before, after = (direct(text)[2][1][2] for text in (ENGLISH[0], f"the the {ENGLISH[0]}"))
    shared = [0, *range(3, len(after))]
    found = live.ask("live/difference", run=name, **HEAD)
    assert (found["added"], found["removed"], found["positions"]) == (["the", "the"], [], shared)
    np.testing.assert_allclose(square(found), after[np.ix_(shared, shared)] - before, atol=2e-3)

    options = json.dumps(HEAD | {"typed": name, "unusual": True})
    figure = saved_by_tab(live.url, run="bert", table="attention_edit", format="svg", options=options).decode()
    assert "the edit minus row 0" in figure and "Added by the edit, and not drawn: “the the”." in figure


def test_the_lens_of_typed_text_and_of_a_masked_row_ends_in_the_models_own_prediction(live):
    model = hf.AutoModelForMaskedLM.from_pretrained(live.folder / "masked")
    tokenizer = hf.AutoTokenizer.from_pretrained(live.folder / "masked")
    for run, row, text in ((live.submit("bert", TEXT), 0, TEXT), ("bert", 5, ENGLISH[5])):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        ids[0, 2] = tokenizer.mask_token_id
        with torch.no_grad():
            expected = model(ids).logits[0, 2].softmax(0)
        table = live.ask("live/lens", run=run, row=row, mask="[2]")["table"]
        cell = (np.array(table["layer"]) == "3") & (np.array(table["position"]) == 2)
        assert np.array(table["token_id"])[cell].tolist() == expected.topk(5).indices.tolist()
        followed = live.ask("live/follow", run=run, row=row, mask="[2]", position=2, token_id=9)["table"]
        assert followed["rank"][-1] == 1 + (expected > expected[9]).sum()
        assert followed["probability"][-1] == pytest.approx(expected[9].item(), rel=1e-3)


@pytest.mark.parametrize(("text", "reason"), [("the bank " * 400, "tokens"), (" ", "text")], ids=["long", "blank"])
def test_text_that_the_model_cannot_read_is_refused(live, text, reason):
    with pytest.raises(RefusedError, match=f"400: .*{reason}"):
        live.submit("bert", text)


def test_the_oldest_typed_text_is_deleted_unless_it_is_in_use(live):
    used, unused = live.submit("bert", "a"), live.submit("bert", "b")
    for _ in range(MOST_KEPT - 1):
        live.ask("live/typed", run=used)
        live.submit("bert", "c")
    assert live.ask("live/typed", run=used)["text"] == "a"
    with pytest.raises(RefusedError, match="note: That typed text is no longer kept"):
        live.ask("live/typed", run=unused)
    assert {used, unused} & {path.name for path in live.temporary_runs} == {used}


def test_only_the_tab_may_run_the_model(live):
    with pytest.raises(urllib.error.HTTPError, match="405"):
        urllib.request.urlopen(f"{live.url}data/plugin/transformer/api/live/submit?run=bert&text=a")
    with pytest.raises(RefusedError, match="400: Only the Transformer tab"):
        live.once("figures/figure", {"Accept": "*/*"}, run="bert", table="lens", format="svg", options="{}")
    with pytest.raises(RefusedError, match="405"):
        live.once("live/submit", {"Accept": "*/*"}, run="bert", text="a")
    with pytest.raises(RefusedError, match=r"403: .*--allow-host elsewhere\.example"):
        live.once("live/submit", {"X-TB-Export": "1", "Host": "elsewhere.example:6006"}, run="bert", text="a")
    for host in ("localhost:6006", "[::1]:6006", "Proxy.example"):
        assert live.ask("live/submit", headers={"X-TB-Export": "1", "Host": host}, run="bert", text="a")["name"]


def test_waiting_requests_are_bounded_and_a_crash_loses_only_one(live):
    kept = live.submit("bert", TEXT)
    child = live.child
    child.suspend()

    def outcome(ticket):
        try:
            return live.submit("bert", "a", ticket=ticket)
        except RefusedError as error:
            return str(error)

    with ThreadPoolExecutor(MOST_WAITING) as pool:
        for ticket in range(MOST_WAITING):
            assert "pending" in live.once("live/submit", run="bert", text="a", ticket=ticket)
        outcomes = pool.map(outcome, range(MOST_WAITING))
        refusal = outcome("one more")
        child.kill()
        lost, *others = outcomes
    assert "requests are waiting already" in refusal
    assert f"process ended with status -{signal.SIGKILL.value}" in lost
    assert all(name.startswith("typed-") for name in others)
    assert live.child.pid != child.pid
    assert live.ask("live/typed", run=kept)["text"] == TEXT


def test_a_classifier_gives_every_class_its_probability(live):
    model = hf.AutoModelForSequenceClassification.from_pretrained(live.folder / "classifier")
    tokenizer = hf.AutoTokenizer.from_pretrained(live.folder / "classifier")
    classes = live.ask("live/typed", run=live.submit("classifier", TEXT, original=2))["classes"]
    order = [model.config.label2id[label] for label in classes["label"]]
    assert sorted(order) == [0, 1, 2]
    for column, text in (("score", TEXT), ("original", ENGLISH[2])):
        expected = model(**tokenizer(text, return_tensors="pt")).logits[0].softmax(0).detach()
        np.testing.assert_allclose(classes[column], expected[order], atol=1e-4)


def test_a_tagger_labels_every_word(live):
    words = live.ask("live/typed", run=live.submit("tagger", ENGLISH[1]))["words"]
    stored = live.run("tagger").predictions().to_pylist()
    assert list(zip(words["word"], words["prediction"], strict=True)) == [
        (word["text"], word["prediction"]) for word in stored if word["row"] == 1
    ]


def test_a_typed_question_gets_the_span_with_the_highest_logits(live):
    model = hf.AutoModelForQuestionAnswering.from_pretrained(live.folder / "answerer")
    read = hf.AutoTokenizer.from_pretrained(live.folder / "answerer")("Where?", TEXT, return_tensors="pt")
    logits = model(**read)
    context = [position for position, segment in enumerate(read.sequence_ids()) if segment == 1]
    spans = [(start, end) for start in context for end in context if 0 <= end - start < 30]
    start, end = max(spans, key=lambda span: logits.start_logits[0, span[0]] + logits.end_logits[0, span[1]])
    found = live.ask("live/typed", run=live.submit("questions", "Where?", text_pair=TEXT))["answer"]
    assert found["answer"] == TEXT[read.token_to_chars(start).start : read.token_to_chars(end).end]
    assert live.ask("live/typed", run=live.submit("questions", "Where?"))["answer"] is None


def test_a_row_gets_the_maps_that_did_not_fit_the_budget(live):
    place = HEAD | {"run": "no-maps", "row": 4}
    with pytest.raises(RefusedError, match="budget"):
        live.ask("attention/head", **place)
    live.ask("live/maps", **place)
    whole = live.run("classifier")
    np.testing.assert_allclose(square(live.ask("attention/head", **place)), whole.attention(4, 2)[2], atol=1e-3)
    found = square(live.ask("attention/head", gradients=1, **place))
    np.testing.assert_allclose(found, whole.gradients(4, 2)[2], atol=1e-5)


def test_a_saved_figure_has_what_only_the_server_knows(live):
    def figure(run, **options):
        asked = {"run": run, "table": "attention", "format": "svg", "options": json.dumps(HEAD | options)}
        return saved_by_tab(live.url, **asked).decode()

    live.ask("live/maps", run="no-maps", row=6)
    assert "Head 2-3, row 6" in figure("no-maps", row=6)
    typed = figure(live.submit("bert", TEXT), unusual=True)
    assert "Head 2-3, typed text" in typed and "typed-" not in typed
    with pytest.raises(urllib.error.HTTPError, match="400"):  # alone, a pair would be its own corpus
        figure(live.submit("bert", "the bank", text_pair="the river"), unusual=True)


def test_other_weights_are_refused(live):
    with pytest.raises(RefusedError, match="400: masked is not the model of other-weights"):
        live.submit("other-weights", TEXT)
    assert live.ask("live/status", run="other-weights") == {"on": True, "loaded": False}


def test_nothing_is_downloaded_until_the_user_agrees_to_that_model(live):
    live.hub_requests.clear()
    assert live.ask("live/submit", run="hub", text=TEXT) == {"download": "someone/hub"}
    assert live.ask("live/submit", run="hub", text=TEXT, download="gpt2") == {"download": "someone/hub"}
    assert live.hub_requests == []
    assert live.submit("hub", TEXT, download="someone/hub")
    assert any(path.endswith("model.safetensors") for path in live.hub_requests)
    live.submit("bert", TEXT)
    live.hub_requests.clear()
    assert live.submit("hub", TEXT)
    assert live.hub_requests == []


@pytest.mark.parametrize("run", ["absolute-path", "relative-path"])
def test_a_manifest_cannot_name_a_folder(live, run):
    """The folder holds the run's own weights, so only a refusal to look there keeps it from loading."""
    with pytest.raises(RefusedError, match="400"):
        live.submit(run, TEXT, download=live.run(run).manifest.model.name)


def test_a_manifest_cannot_allow_remote_code(live):
    with pytest.raises(RefusedError, match="--trust-remote-code"):
        live.submit("remote-code", TEXT, download="someone/custom")
    assert not (live.folder / "it-ran").exists()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_the_model_starts_at_first_use_and_ends_with_tensorboard(tiny, tmp_path, ending):
    tb_export.export(tiny("bert"), ENGLISH[:2], tmp_path / "runs", "run", checkpoint=False)
    with live_server(tmp_path, "--model", tiny("bert")) as server:
        assert server.ask("live/status", run="run") == {"on": True, "loaded": False}
        assert server.child is None
        server.submit("run", TEXT)
        child = server.child
        assert len(server.temporary_runs) == 1
        server.process.send_signal(ending)
        wait_until(lambda: has_ended(child) and not list((tmp_path / "temporary").glob("tb-export-live-*")))
    assert "Traceback" not in (tmp_path / "log").read_text()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
