"""An ablation from start to finish: check, damage, measure, commit."""

import contextlib
import dataclasses
import importlib.metadata
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tb_export.ablation.damages import choose_damages
from tb_export.ablation.material import Material, tagger_classes
from tb_export.ablation.tagging import Tagger
from tb_export.ablation.targets import Measures, Slots, TargetMeter
from tb_export.ablation.tuning import fine_tune
from tb_export.ablation.windows import make_frame
from tb_export.analysis.ablation.result import Ablation
from tb_export.base.arrays import Floats
from tb_export.base.progress import MODEL_STAGE, Progress, ignore_progress
from tb_export.base.wording import counted
from tb_export.corpus import CorpusSource, read_corpus
from tb_export.errors import ExportError, ModelError, RunError
from tb_export.model.architecture import describe
from tb_export.model.devices import check_precision, choose_device, computing_on, device_name
from tb_export.model.loading.source import find_model
from tb_export.model.loading.task_heads import is_causal, load_with_head, use_sdpa
from tb_export.model.loading.weights import load_weights
from tb_export.model.memory import memory_explained
from tb_export.options.ablate import AblateOptions
from tb_export.projector.files import write_events
from tb_export.store.ablation import FIXED, FORMAT, TRAINED, Folder, Record
from tb_export.store.names import default_name
from tb_export.store.staging import Staging, check_destination, claim


def ablate(
    model: Any,
    corpus: CorpusSource,
    logdir: str | os.PathLike[str] = AblateOptions.logdir,
    name: str | None = AblateOptions.name,
    tokenizer: Any = None,
    *,
    tagger: Any = (),
    train: CorpusSource | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Ablation:
    """Damage the context in each of several ways, and write what that does to the tokens after it.

    Args:
        model: A Hugging Face name, a folder or a loaded model, which is left as it was.
        corpus: Running text, in any form that `export` takes.
        logdir: The folder that receives the result.
        name: The result's name. Default: MODEL-CORPUS-ablation, with a number if that is taken.
        tokenizer: A name, a folder or a loaded tokenizer. Default: the model's own.
        tagger: A token-classification model for parts of speech or named entities, or a list of them.
        train: A corpus to fine-tune a copy of a causal model on, for each ablation and for both baselines.
        progress: Called with a stage's name, and how much of its total is done.
        options: Any other option of `tb-export ablate`, such as `ablations="shuffle-words,nouns"` or `windows=100`.

    Raises:
        ExportError: With the cause and the remedy. Nothing is left half-written.
    """
    known = [field.name for field in dataclasses.fields(AblateOptions)]
    if unknown := [name for name in options if name not in known]:
        raise ExportError(f"ablate() has no option {unknown[0]!r}. Its options are {', '.join(known)}.")
    taggers = tagger if isinstance(tagger, list | tuple) else [] if tagger is None else [tagger]
    chosen = AblateOptions(logdir=Path(logdir), name=name, **options)
    return Experiment(model, corpus, tokenizer, taggers, train, chosen, progress).run()


class Experiment:
    """Making one checks all that can be checked before any weights are read."""

    def __init__(
        self,
        model: Any,
        corpus: CorpusSource,
        tokenizer: Any,
        taggers: Sequence[Any],
        train: CorpusSource | None,
        options: AblateOptions,
        progress: Progress,
    ) -> None:
        self._options, self._progress = options, progress
        with _writing(options.logdir.expanduser()) as logdir:
            check_destination(logdir, options.name)
        progress("Reading the corpus", 0, 0)
        self.corpus = read_corpus(corpus, options)
        self._train = None if train is None else read_corpus(train, options)
        self._device = choose_device(options.device)
        check_precision(options.precision, self._device)
        self.source = source = find_model(model, tokenizer, options.trust_remote_code, revision=options.revision)
        if source.config.is_encoder_decoder:
            raise ModelError(
                f"{source.name} is an encoder-decoder. Ablate an encoder such as BERT, or GPT-2 or its like."
            )
        self._architecture, self._causal = describe(source), is_causal(source.config)
        if self._train and not self._causal:
            raise ModelError(f"--train needs a causal model such as GPT-2, which {source.name} is not. Leave it out.")
        limit = self._architecture.length_limit
        self._frame = frame = make_frame(source.tokenizer, self._causal, limit, options.context, options.targets)
        self._slots = Slots(slice(frame.context, frame.context + frame.targets), frame.types)
        self._taggers = [Tagger(tagger, options.trust_remote_code) for tagger in taggers]
        progress("Cutting the windows", 0, 0)
        wanted = [(self.corpus, options.windows), (self._train, options.train_windows)]
        self._materials = [
            Material.of(text, source.tokenizer, frame, count, options.seed) for text, count in wanted if text
        ]
        known = set.intersection(*(set(material.tags) for material in self._materials))
        known |= {tagger_classes(tagger)[0] for tagger in self._taggers}
        self._names, self._skipped = choose_damages(options.ablations, known)

    def run(self) -> Ablation:
        options = self._options
        name = options.name or default_name(self.source.name, f"{self.corpus.name}-ablation")
        with _writing(options.logdir.expanduser()) as logdir, claim(logdir, name, options.name is None) as staging:
            remedies = "use a smaller --context and --targets, or a smaller model"
            with memory_explained(f"running {self.source.name}", self._device, remedies), computing_on(self._device):
                results = self._measure()
            _commit(staging, *results)
        return Ablation(staging.destination)

    def _measure(self) -> tuple[Record, dict[str, Floats], pa.Table]:
        for material in self._materials:
            material.tag(self._taggers, self._names, self._device, self._progress)
        inputs = self._materials[0].inputs(self._names)
        ids, masks = inputs.ids, inputs.masks
        if ids.max() >= self._architecture.vocabulary_size:
            raise ModelError(f"The tokenizer does not fit {self.source.name}. Use the one that it was trained with.")
        self._progress("Loading the model", 0, 0)
        held_in = "float32" if self._train else self._options.precision  # training needs every bit of the weights
        model = load_with_head(self.source, "AutoModelForCausalLM", self._device, held_in) if self._causal else None
        scores = model is not None
        if self._train and not scores:
            raise ModelError(
                f"--train needs the language-model head that {self.source.name} lacks. Load it with its head."
            )
        model = model if scores else use_sdpa(load_weights(self.source, self._device, precision=held_in))
        notes = [note for tagger in self._taggers for note in tagger.notes]

        def measure(subject: Any, columns: slice, stage: str) -> tuple[Measures, float]:
            meter = TargetMeter(subject, self._architecture, self._slots, scores, self._options.precision)
            notes.extend(meter.prepare(ids[0, 0]))
            done, total, began = 0, int(masks[:, columns].sum()), time.perf_counter()

            def advance(tokens: int) -> None:
                nonlocal done
                self._progress(stage, done := done + tokens, total)

            advance(0)
            return meter.measure(ids[:, columns], masks[:, columns], advance), time.perf_counter() - began

        fixed, seconds = measure(model, slice(None), MODEL_STAGE)
        measures = {"distance": fixed.distance} | ({FIXED: fixed.loss} if scores else {})
        if self._train:
            copies = enumerate(self._names)
            losses = [
                measure(self._tuned(model, name), slice(at, at + 1), f"Testing {name}")[0].loss for at, name in copies
            ]
            measures[TRAINED] = np.concatenate(losses, 1)
        return self._record(scores, int(masks.sum()), seconds, notes), measures, inputs.texts

    def _tuned(self, model: Any, name: str) -> Any:
        def advance(step: int, steps: int) -> None:
            self._progress(f"Training {name} ({self._names.index(name) + 1} of {len(self._names)})", step, steps)

        advance(0, 0)
        inputs = self._materials[1].inputs([name])
        return fine_tune(model, inputs.ids[:, 0], inputs.masks[:, 0], self._slots.targets, self._options, advance)

    def _record(self, scores: bool, tokens: int, seconds: float, device_notes: list[str]) -> Record:
        options, windows, notes = self._options, self._materials[0].windows, list(self.corpus.notes)
        if len(windows.all) < options.windows:
            notes.append(f"The corpus has room for {len(windows.all):,} of the {options.windows:,} windows.")
        if len(self.corpus.rows["lang"].unique()) > 1:
            notes.append("The rows are read as one running text, though they are in several languages.")
        if not scores:
            lacks = "has no language-model head" if self._causal else "is not causal"
            notes.append(f"{self.source.name} {lacks}, so only the movement of its vectors is measured.")
        if self._train:
            taught = self._materials[1].windows
            notes.append(f"Each copy was trained on {counted(len(taught.all), 'window')} of {self._train.name}.")
            if shared := sum(window.target_text in taught.passage.text for window in windows.all):
                notes.append(
                    f"The targets of {counted(shared, 'window')} are in the training corpus too, "
                    "which flatters the copies."
                )
        return Record(
            format=FORMAT,
            model=self.source.name,
            revision=self.source.revision,
            corpus=self.corpus.name,
            train=self._train.name if self._train else None,
            taggers=[tagger.source.name for tagger in self._taggers],
            context=self._frame.context,
            targets=self._frame.targets,
            windows=len(windows.all),
            ablations=self._names,
            skipped=self._skipped,
            tokens=tokens,
            seconds=seconds,
            options={key: value for key, value in dataclasses.asdict(options).items() if key not in ("logdir", "name")},
            device=device_name(self._device),
            versions={
                library: importlib.metadata.version(library) for library in ("tb-export", "torch", "transformers")
            },
            notes=[*notes, *dict.fromkeys(device_notes)],
        )


@contextlib.contextmanager
def _writing(logdir: Path) -> Iterator[Path]:
    try:
        yield logdir
    except OSError as error:
        raise RunError(
            f"Cannot write the ablation in {logdir}: {error.strerror or error}. Check the free space and the "
            "permissions there, or choose another --logdir."
        ) from error


def _commit(staging: Staging, record: Record, measures: dict[str, Floats], texts: pa.Table) -> None:
    staging.clear()
    folder = Folder(staging.layout.root)
    folder.root.mkdir()
    folder.record.write_bytes(msgspec.json.format(msgspec.json.encode(record)) + b"\n")
    np.savez(folder.measures, allow_pickle=False, **measures)
    with folder.texts.open("wb") as file:
        pq.write_table(texts, file)
    write_events(staging.layout, ["transformer"])
    staging.layout.pending_events.rename(folder.events)
    staging.commit()
