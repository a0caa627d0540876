"""What a run holds, and how it was made."""

import re
from typing import Any, Literal

import msgspec

from tb_export.errors import RunError
from tb_export.store.files import UNREADABLE, read_json
from tb_export.store.layout import VALUE_NORMS, Layout

FORMAT = 1
# The corpus's description, in a temporary run of the live model.
TYPED_TEXT = "typed text"

Stack = Literal["encoder", "decoder"]


class ModelFacts(msgspec.Struct, frozen=True):
    name: str
    type: str
    revision: str | None
    depth: int
    heads: int
    stack: Stack | None = None  # which half of an encoder-decoder the run holds


class CorpusFacts(msgspec.Struct, frozen=True):
    name: str
    description: str
    sha256: str
    sampled_from: int | None = None  # the corpus's rows, if the run holds only a sample of them


class TensorFacts(msgspec.Struct, frozen=True):
    name: str
    points: int
    rows: int
    sampled: bool


class SnapshotFacts(msgspec.Struct, frozen=True):
    series: str
    step: int


class PredictionFacts(msgspec.Struct, frozen=True):
    unit: Literal["row", "word", "answer"]
    labels: list[str]
    scores: Literal["softmax", "sigmoid", "value"]


class EmbeddingFacts(msgspec.Struct, frozen=True):
    width: int
    modules: str  # such as "mean pooling, Normalize"


class CommandFacts(msgspec.Struct, frozen=True):
    """Of a command that writes several runs, so that repeating it after an interruption can skip the finished ones."""

    key: str  # a hash of its models' names, its corpus and its options
    attempt: int  # rises when the command is repeated after it has finished
    model: int  # the place of this run's model among the command's
    last: bool  # whether the command finished with this run
    inputs: str  # a hash of this run's weights, rows and tokens


class Manifest(msgspec.Struct, frozen=True):
    format: int
    model: ModelFacts
    corpus: CorpusFacts
    rows: int
    tokens: int
    widths: dict[str, int]  # of each stored layer, in order
    attention_layers: int  # blocks 1 to this
    options: dict[str, Any]
    device: str
    versions: dict[str, str]
    notes: list[str]
    tensors: list[TensorFacts]
    snapshot: SnapshotFacts | None = None
    predictions: PredictionFacts | None = None
    extras: list[str] = []
    embedding: EmbeddingFacts | None = None  # a sentence-embedding model's own
    id: str = ""  # tells the run from any other that has had its name
    command: CommandFacts | None = None
    value_norms_problem: str = ""  # why the model's value norms could not be measured, as a clause


def why_no_value_norms(manifest: Manifest, run: str = "This run") -> str | None:
    """Why the run has no value-weighted attention, and how to get it. None if it has."""
    if VALUE_NORMS in manifest.extras:
        return None
    if manifest.value_norms_problem:
        return f"This model has no value-weighted attention, because {manifest.value_norms_problem}."
    if manifest.options["unit"] == "word":
        return (
            "Value-weighted attention needs each piece's own attention, which --unit word does not keep. "
            "Export again without it, and merge pieces into words."
        )
    return f"{run} was stored before tb-export measured value norms. Export it again for value-weighted attention."


def read_manifest(layout: Layout) -> Manifest:
    if not layout.manifest.is_file():
        inside = sorted(path.parents[1].name for path in layout.root.glob("*/store/manifest.json"))
        remedy = f"Name one of the runs in it: {', '.join(inside[:8])}." if inside else "Name a folder under --logdir."
        raise RunError(f"{layout.root} is not a run written by tb-export. {remedy}")
    manifest = read_json(layout.manifest, Manifest, FORMAT, f"run {layout.root.name}")
    return manifest if manifest.id else _completed(manifest, layout)


def find_manifest(layout: Layout) -> Manifest | None:
    """None if the folder holds no run, or a damaged one."""
    try:
        return read_manifest(layout)
    except (RunError, *UNREADABLE):
        return None


def _completed(manifest: Manifest, layout: Layout) -> Manifest:
    """Release 0.1.0 wrote no id, and recorded a sample only in a note."""
    sample = re.search(r"of the corpus's ([\d,]+) rows \(--vector-budget\)", " ".join(manifest.notes))
    corpus = msgspec.structs.replace(manifest.corpus, sampled_from=int(sample[1].replace(",", "")) if sample else None)
    written = layout.manifest.stat().st_mtime_ns
    return msgspec.structs.replace(manifest, corpus=corpus, id=f"{manifest.corpus.sha256[:12]}-{written}")
