"""Every export option, with its default and its help text. The command line and `export()` both read these."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal, get_args, get_origin

from tb_export.errors import ExportError

Precision = Literal["float32", "tf32", "bfloat16", "float16"]

# The projector loads no more than this many points of a tensor.
PROJECTOR_POINT_LIMIT = 100_000


@dataclass(frozen=True)
class Sizes:
    """The options whose defaults are smaller in a snapshot, of which a training takes many."""

    max_points: int = 30_000
    attention_budget: float = 2.0
    vector_budget: float | None = None
    checkpoint: bool = True


_SNAPSHOT_SIZES = Sizes(max_points=1000, attention_budget=0.015, vector_budget=0.08, checkpoint=False)


@dataclass(frozen=True, kw_only=True)
class CorpusOptions:
    """How to read the corpus."""

    text_column: str | int | None = None
    """The column that holds the text, by name or by number from 1."""

    pair_column: str | int | None = None
    """The column that holds the second sentence of a pair, by name or by number from 1."""

    language_columns: str | None = None
    """The columns that hold translations of each other, each named for its language, such as eng,jpn."""

    lang: str | None = None
    """The language of rows that name none."""

    encoding: str = "utf-8"
    """The encoding of files that have no byte-order mark."""

    format: Literal["tsv", "csv", "lines", "jsonl", "parquet", "xlsx", "conllu", "bio"] | None = None
    """The format of the files. Default: by extension, else by their first lines."""

    header: bool | None = None
    """Whether a table's first row names its columns. Default: judged from that row."""

    skip_rows: int = 0
    """Leave out this many lines at the top of each text file or sheet, such as a title."""

    quoted: bool | None = None
    """Whether quotation marks enclose cells, as spreadsheets write them. Default: yes in CSV, judged in TSV."""

    aligned: bool | None = None
    """Whether rows of different files that share an id are one sentence, and news.en and news.ja pair by line.
    Default: yes for files whose names differ only in a language; other files are kept apart, or you are asked."""

    limit: int | None = None
    """Read only this many rows, for a first look at a big corpus."""


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CorpusOptions):
    """How to load the model, and where its results go."""

    logdir: Path = Path("runs")
    """The folder that receives the run or the ablation, and that TensorBoard opens."""

    revision: str | None = None
    """The branch, tag or commit of a Hugging Face model, such as step1000 or the revision in a manifest."""

    device: str = "auto"
    """cpu, cuda, cuda:1, mps, ... auto takes CUDA, then MPS, then the CPU."""

    trust_remote_code: bool = False
    """Run Python code that comes with the model, or with an ablation's tagger."""


@dataclass(frozen=True, kw_only=True)
class ExportOptions(ModelOptions):
    """What to export."""

    name: str | None = None
    """The run's name. Default: MODEL-CORPUS, with a number if that is taken."""

    step: int | None = None
    """Write a small snapshot of this training step, into the series that --name names."""

    layers: str = "all"
    """The layers to keep, such as lookup,0,8-12 or last."""

    unit: Literal["token", "word"] = "token"
    """Keep a vector for each of the model's tokens, or pool them into one for each word."""

    pooling: Literal["mean", "first", "last"] = "mean"
    """Which of a word's pieces make its vector, under --unit word."""

    max_length: int | None = None
    """Split longer rows into parts of this many tokens. Default: the model's limit, or 512 if it has none.
    Without it, a sentence-embedding model truncates them at its own limit."""

    truncate_pairs: bool = False
    """Shorten pairs that are too long for the model, instead of refusing them."""

    hide_boundaries: bool = False
    """Give the model Chinese, Japanese or Thai without the corpus's word boundaries, for probing segmentation."""

    plain_specials: bool = False
    """Read special tokens typed in the text, such as [MASK], as ordinary characters."""

    precision: Precision = "float32"
    """The precision of the model's matrix multiplications. tf32 needs an NVIDIA GPU."""

    store: Literal["float32", "float16"] = "float32"
    """The type that vectors are stored in. float16 halves their size."""

    max_points: int | None = None
    """The most points in one projector tensor, up to 100,000. Larger tensors show a sample of whole rows.
    Default: 30,000, or 1,000 in a snapshot."""

    attention_budget: float | None = None
    """Gigabytes of attention maps to keep. Past it, an even sample of rows keeps its maps.
    Default: 2, or 0.015 in a snapshot."""

    vector_budget: float | None = None
    """Gigabytes of vectors to keep. Past it, only an even sample of rows is exported.
    Default: no limit, or 0.08 in a snapshot."""

    checkpoint: bool | None = None
    """Make the projector's tensors a TensorFlow checkpoint, if TensorFlow is installed.
    Default: yes, except in a snapshot."""

    predictions: bool = True
    """Keep what the model's head predicts: a classifier's labels, or a causal model's surprisal and next tokens."""

    label_column: str | None = None
    """The column of gold labels that predictions are scored against. Default: label, tag or the like."""

    label_map: str | None = None
    """The model's label for each of that column's values, such as 0=NEGATIVE,1=POSITIVE.
    Default: by name, or by class number."""

    max_scored: int = 5000
    """Past --vector-budget, a classifier still predicts the whole corpus, or an even sample of this many rows."""
    gradients: bool = False
    """Also keep attention times the gradient of the predicted class's logit."""

    batch_tokens: int | None = None
    """Tokens in one batch, padding included. Default: about 512 on a CPU and 16,384 on a GPU, or what memory allows."""

    @property
    def sizes(self) -> Sizes:
        given = {field.name: value for field in fields(Sizes) if (value := getattr(self, field.name)) is not None}
        return replace(Sizes() if self.step is None else _SNAPSHOT_SIZES, **given)

    def __post_init__(self) -> None:
        if self.step is not None and not (isinstance(self.step, int) and self.step >= 0):
            raise ExportError(f"--step is {self.step!r}. Give a whole number from 0.")
        if self.vector_budget is not None and not self.vector_budget > 0:
            raise ExportError(f"--vector-budget is {self.vector_budget}. Give more than 0 gigabytes.")
        if self.max_scored < 0:
            raise ExportError(f"--max-scored is {self.max_scored}. Give 0 or more rows.")
        if self.gradients and not self.predictions:
            raise ExportError("--gradients weighs attention by the predicted class. Leave out --no-predictions.")
        if not 2 <= self.sizes.max_points <= PROJECTOR_POINT_LIMIT:
            raise ExportError(
                f"--max-points is {self.max_points:,}, but the projector shows from 2 to "
                f"{PROJECTOR_POINT_LIMIT:,} points. Choose a number in that range; the store keeps every token anyway."
            )
        if not self.sizes.attention_budget >= 0:
            raise ExportError(f"--attention-budget is {self.attention_budget}. Give 0 or more gigabytes.")
        if self.batch_tokens is not None and self.batch_tokens < 1:
            raise ExportError(f"--batch-tokens is {self.batch_tokens}. Give 1 or more.")
        if self.max_length is not None and self.max_length < 8:
            raise ExportError(f"--max-length is {self.max_length}. Give 8 or more tokens.")
        for field in fields(self):
            value, choices = getattr(self, field.name), get_args(field.type)
            if get_origin(field.type) is Literal and value not in choices:
                raise ExportError(f"--{field.name} is {value!r}. Choose from {', '.join(choices)}.")
