"""The live model: typed text, maps on demand and the logit lens."""

from dataclasses import fields
from typing import Any

import pyarrow as pa

from tb_export.analysis.attention.edits import edit_difference
from tb_export.analysis.attention.maps import RowAttention, peak
from tb_export.analysis.attention.switches import Switches
from tb_export.analysis.predictions.answers import Answers
from tb_export.analysis.predictions.decisions import class_scores
from tb_export.errors import NotApplicableError
from tb_export.live.advice import mistyped_mask, trailing_space
from tb_export.live.client import RemoteModel
from tb_export.schema.columns import CONFIDENCE, PREDICTION
from tb_export.schema.words import word_firsts
from tb_export.store.layout import LOGITS
from tb_export.store.reader import Store
from tb_plugin.live import NO_EDIT, TypedStore
from tb_plugin.live_jobs import corpus_of, lens_subject, live_of, typed_store, with_model
from tb_plugin.query import Query


def status(query: Query) -> dict[str, bool]:
    live = query.catalogue.live
    return {"on": live is not None, "loaded": live is not None and live.process.has_loaded(corpus_of(query))}


def text(query: Query) -> dict[str, Any]:
    """A row's whole text, to edit."""
    return {name: query.store.rows[name][_row(query)].as_py() for name in ("text", "text_pair")}


def submit(query: Query) -> Any:
    live = live_of(query)
    corpus = corpus_of(query)
    original = query.number("original", 0, corpus.manifest.rows - 1) if query.optional("original") else None
    sent: dict[str, Any] = {
        "text": query.parameters.get("text", ""),
        "text_pair": query.optional("text_pair"),
        "row": original,
    }

    def work(model: RemoteModel) -> dict[str, str]:
        folder = model.run(**sent)
        live.typed.add(folder.name, TypedStore(folder, corpus, sent))
        return {"name": folder.name}

    return with_model(query, "submit", work)


def typed(query: Query) -> dict[str, Any]:
    """A typed text, with its classes, its words' labels or the answer to it."""
    store = typed_store(query)
    facts = store.manifest.predictions
    answer = store.sent | {"corpusId": store.corpus.manifest.id, "original": store.original}
    answer |= {"tokens": store.row_tokens(0)["token"].to_pylist(), "classes": None, "words": None, "answer": None}
    if facts and facts.unit == "word":
        answer["words"] = store.tokens.filter(word_firsts(store.tokens)).select(["word", PREDICTION, CONFIDENCE])
    elif facts and facts.unit == "answer":
        answer["answer"] = Answers(store).spans().to_pylist()[0]
    elif facts:
        columns: dict[str, Any] = {"label": facts.labels}
        for name, own, row in (("score", store, 0), ("original", store.corpus, store.original)):
            if row is not None:
                columns[name] = class_scores(own.row_vectors(LOGITS, len(facts.labels))[[row]], facts)[0]
        answer["classes"] = pa.table(columns).sort_by([("score", "descending")])
    return answer


def maps(query: Query) -> Any:
    """Afterwards, the run has this row's maps."""
    live = live_of(query)
    row = _row(query)
    key = query.store.manifest.id, row
    if query.store.attention_offsets[row] >= 0 or live.rows.get(key):
        return {}

    def work(model: RemoteModel) -> dict[str, Any]:
        if not live.rows.get(key):  # another request may have been ahead in the queue
            live.rows.add(key, Store(model.rerun(row)))
        return {}

    return with_model(query, "maps", work)


def difference(query: Query) -> dict[str, Any]:
    """One head's map of an edited row, minus its original's."""
    store = typed_store(query)
    if store.original is None:
        raise NotApplicableError(NO_EDIT)
    switches = Switches(**{field.name: query.flag(field.name) for field in fields(Switches)})
    place = query.text("layer"), None if query.flag("mean") else query.number("head")
    edited = RowAttention(store, 0, switches)
    found = edit_difference(RowAttention(store.corpus, store.original, switches).map(*place), edited.map(*place))
    about = {"title": switches.title(*place), "quantity": switches.quantity, "causal": edited.causal}
    return vars(found) | about | {"peak": peak(found.values)}


def lens(query: Query) -> Any:
    """Each layer's five likeliest tokens at each position."""
    subject = lens_subject(query)

    def work(model: RemoteModel) -> dict[str, Any]:
        answer = {"language": model.language, "mask_token": model.mask_token, "tokens": model.tokens(**subject)}
        answer["advice"] = _advice(subject, answer["mask_token"])
        try:
            return answer | {"table": model.predict(k=5, **subject)}
        except NotApplicableError as error:
            if model.language is None:
                raise
            return answer | {"table": None, "why": str(error)}  # XLNet, until one of its tokens is masked

    return with_model(query, "lens", work)


def follow(query: Query) -> Any:
    """One token's rank and probability at one position, through the layers."""
    token = query.number("token_id") if query.optional("token_id") else query.text("token")
    subject = lens_subject(query)
    subject["positions"] = [query.number("position")]
    return with_model(query, "follow", lambda model: {"table": model.follow(token, **subject)})


def _advice(subject: dict[str, Any], mask_token: str | None) -> str | None:
    if "text" not in subject:
        return None
    advice = mistyped_mask([subject["text"], subject["text_pair"]], mask_token)
    # An edit may end as its row does, and a chat template often ends with a line break.
    if not advice and mask_token is None and subject["row"] is None:
        return trailing_space(subject["text_pair"] or subject["text"])
    return advice


def _row(query: Query) -> int:
    return query.number("row", 0, query.store.manifest.rows - 1)


ROUTES = [status, text, typed, difference]
WRITES = [submit, maps, lens, follow]
