"""The few lines that tell a user what a run holds, or would hold."""

import contextlib
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa

from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.answers import Answers
from tb_export.analysis.predictions.spans import span_scores
from tb_export.base.arrays import codes
from tb_export.base.wording import counted, listed, size_text, visible
from tb_export.errors import NotApplicableError
from tb_export.store.layout import CROSS, GRADIENTS
from tb_export.store.norms import OUTLIER_RATIO, text_tokens, usual_tokens
from tb_export.store.reader import Store

# Past this share of a language's text, unknown tokens get a warning of their own.
_MOSTLY_UNKNOWN = 0.2
_LANGUAGES_SHOWN = 12


def unknown_shares(rows: pa.Table, tokens: pa.Table) -> list[tuple[str, float, float]]:
    """For each language, the worst first: the share of unknown tokens, and the share of the text that they cover."""
    language, names = codes(rows["lang"])
    own = ~tokens["special"].to_numpy()
    language, unknown = language[tokens["row"].to_numpy()][own], tokens["unknown"].to_numpy()[own]
    characters = (tokens["end"].to_numpy() - tokens["start"].to_numpy())[own]
    shares = (
        np.bincount(language, weight * unknown, len(names)) / np.maximum(1, np.bincount(language, weight, len(names)))
        for weight in (np.ones(len(language)), characters)
    )
    return sorted(zip(names, *(share.tolist() for share in shares), strict=True), key=lambda share: -share[2])


def unknown_warning(rows: pa.Table, tokens: pa.Table) -> str | None:
    lost = [
        f"{text:.0%} of the {name} text" for name, _, text in unknown_shares(rows, tokens) if text > _MOSTLY_UNKNOWN
    ]
    if not lost:
        return None
    return (
        f"This model cannot read {', '.join(lost[:_LANGUAGES_SHOWN])}, and sees unknown tokens in its place. "
        "Choose a multilingual model, such as bert-base-multilingual-cased or xlm-roberta-base."
    )


def corpus_facts(description: str, rows: pa.Table, tokens: pa.Table, unit: str) -> list[tuple[str, str]]:
    unknown = [
        f"{name} {share:.1%}" + (f" ({text:.1%} of the text)" if share else "")
        for name, share, text in unknown_shares(rows, tokens)
    ]
    facts = [
        ("Corpus", description),
        ("Rows", f"{len(rows):,}"),
        (f"{unit.capitalize()}s", f"{len(tokens):,}, of which {tokens['special'].to_numpy().sum():,} special"),
        ("Unknown", listed(unknown, _LANGUAGES_SHOWN)),
    ]
    warning = unknown_warning(rows, tokens)
    return [*facts, ("Warning", warning)] if warning else facts


def layout_facts(facts: list[tuple[str, str]]) -> str:
    return "\n".join(f"  {name:<10} {visible(value)}" for name, value in facts)


def model_title(name: str, stack: str | None, step: int | None) -> str:
    return ", ".join(filter(None, [name, stack, None if step is None else f"step {step:,}"]))


def _prediction_facts(store: Store) -> list[tuple[str, str]]:
    if store.manifest.predictions is None:
        return []
    if store.manifest.predictions.unit == "answer":
        return [("Predicted", Answers(store).description())]
    predictions = Predictions(store)
    text = f"one for each {predictions.facts.unit}, in the column 'prediction'"
    with contextlib.suppress(NotApplicableError):
        text += f"; {predictions.accuracy().description} agree with {predictions.labelling.column!r}"
        with contextlib.suppress(NotApplicableError):
            if (f1 := span_scores(predictions)["f1"][0].as_py()) is not None:
                text += f"; span F1 {f1:.1%}"
        if doubt := predictions.doubt():
            return [("Predicted", text), ("Warning", doubt)]
    return [("Predicted", text)]


def _massive_text(store: Store) -> str:
    if text_tokens(store.tokens).any() and not usual_tokens(store.tokens).any():
        return "cannot be told, because every token is the first of its row. In a decoder, such tokens are massive"
    if not (count := store.massive.sum()):
        return "none"
    found = f"{counted(count, store.manifest.options['unit'])} ({count / len(store.massive):.1%})"
    return f"{found} with over {OUTLIER_RATIO} times the median norm, left out of measures and means"


def summarise(store: Store, root: Path) -> str:
    manifest = store.manifest
    layers = list(manifest.widths)
    whole = len(layers) == manifest.model.depth + 2
    shown = f"lookup and 0 to {layers[-1]}" if whole else ", ".join(layers)
    kept = int(np.sum(store.attention_offsets >= 0))
    maps = "every row" if kept == manifest.rows else f"an even sample of {counted(kept, 'row')} (--attention-budget)"
    samples = {
        "each layer" if tensor.name.startswith("layer_") else tensor.name.split("_sample")[0]: tensor.rows
        for tensor in manifest.tensors
        if tensor.sampled
    }
    sampled = ", ".join(f"{counted(rows, 'row')} in {name}" for name, rows in samples.items())
    projector = (
        f"an even sample of {sampled} (--max-points {manifest.options['max_points']:,})" if sampled else "all rows"
    )
    if lacking := manifest.rows - len(np.unique(store.token_rows[store.ordinary])):
        projector += f"; no ordinary token, and so no mean vector, in {counted(lacking, 'row')}"
    title = model_title(manifest.model.name, manifest.model.stack, manifest.options.get("step"))
    extras = {GRADIENTS: ", with gradients", CROSS: ", with cross-attention"}
    maps += "".join(text for name, text in extras.items() if name in manifest.extras)
    nesting = bool(manifest.snapshot) + (manifest.model.stack in root.parts[-2:])
    logdir = root.parents[min(nesting, len(root.parents) - 1)] if nesting else root.parent
    command = ["tb-export", "serve", str(logdir)]
    facts = [
        ("Model", f"{title}, layers {shown}, on {manifest.device} in {manifest.options['precision']}"),
        *corpus_facts(manifest.corpus.description, store.rows, store.tokens, manifest.options["unit"]),
        ("Massive", _massive_text(store)),
        ("Attention", f"maps for {maps}"),
        *_prediction_facts(store),
    ]
    if own := manifest.embedding:
        facts.append(("Sentences", f"the model's own embeddings, of {own.width:,} dimensions ({own.modules})"))
    notes = [("Note", note) for note in manifest.notes]
    if not store.layout.events.exists():  # a live model's temporary run, which TensorBoard cannot list
        return layout_facts(facts + notes)
    facts += [
        ("Projector", f"{counted(len(manifest.tensors), 'tensor')}; {projector}"),
        ("Disk", size_text(sum(path.stat().st_size for path in store.layout.root.rglob("*") if path.is_file()))),
        *notes,
        ("Open it", subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)),
    ]
    return f"{visible(str(root))}\n{layout_facts(facts)}"
