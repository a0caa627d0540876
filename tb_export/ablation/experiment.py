"""An ablation from start to finish: check, damage, measure, commit."""

import os
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoModelForCausalLM

from tb_export.ablation.damages import EXTENDED, choose_damages
from tb_export.ablation.tagging import Tagger
from tb_export.ablation.targets import measure_targets
from tb_export.ablation.tuning import fine_tune
from tb_export.ablation.windows import Frame, Windows
from tb_export.analysis.ablation.result import Ablation
from tb_export.base.arrays import Floats
from tb_export.base.notebook import default_progress
from tb_export.base.progress import MODEL_STAGE, Progress
from tb_export.base.wording import counted
from tb_export.corpus import CorpusSource, read_corpus
from tb_export.errors import ModelError
from tb_export.model.architecture import Architecture
from tb_export.model.devices import check_precision, choose_device, computing_on, device_name
from tb_export.model.families import is_causal
from tb_export.model.forward import Forward, Inputs
from tb_export.model.loading.source import find_model
from tb_export.model.loading.weights import load_weights, load_with_head, use_sdpa
from tb_export.model.memory import memory_explained
from tb_export.options.ablate import AblateOptions
from tb_export.projector.files import write_events
from tb_export.store.ablation import FIXED, FORMAT, TRAINED, Folder, Record
from tb_export.store.files import write_errors_explained, write_json, write_table
from tb_export.store.names import default_name
from tb_export.store.provenance import library_versions, options_from, recorded_options
from tb_export.store.staging import building, check_destination


def ablate(
    model: Any,
    corpus: CorpusSource,
    logdir: str | os.PathLike[str] = AblateOptions.logdir,
    name: str | None = AblateOptions.name,
    tokenizer: Any = None,
    *,
    tagger: Any = (),
    train: CorpusSource | None = None,
    progress: Progress | None = None,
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
        progress: Called with a stage's name, and how much of its total is done. Default: a bar in a notebook.
        options: Any other option of `tb-export ablate`, such as `ablations="shuffle-words,nouns"` or `windows=100`.

    Returns:
        The result, which is also in its own folder under `logdir`.

    Raises:
        ExportError: With the cause and the remedy. Nothing is left half-written.
    """
    chosen = options_from(AblateOptions, "ablate", logdir=Path(logdir), name=name, **options)
    taggers = tagger if isinstance(tagger, list | tuple) else [tagger]
    taggers = [one for one in taggers if one is not None]
    with default_progress(progress) as report:
        return Experiment(model, corpus, tokenizer, taggers, train, chosen, report).run()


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
        self._options = options
        self._progress = progress
        self._logdir = options.logdir.expanduser()
        with write_errors_explained("ablation", self._logdir):
            check_destination(self._logdir, options.name)
        progress("Reading the corpus", 0, 0)
        corpora = [read_corpus(text, options) for text in (corpus, train) if text is not None]
        self._device = choose_device(options.device)
        check_precision(options.precision, self._device)
        self._source = source = find_model(model, tokenizer, options.trust_remote_code, revision=options.revision)
        self._architecture = Architecture(source)
        self._causal = is_causal(source.config)
        if train is not None and not self._causal:
            raise ModelError(f"--train needs a causal model such as GPT-2, which {source.name} is not. Leave it out.")
        limit = self._architecture.length_limit
        self._frame = Frame(source.tokenizer, self._causal, limit, options.context, options.targets)
        self._taggers = [Tagger(tagger, options.trust_remote_code) for tagger in taggers]
        progress("Cutting the windows", 0, 0)
        wanted = zip(corpora, (options.windows, options.train_windows), strict=False)
        windows = [Windows(text, source.tokenizer, self._frame, count, options.seed) for text, count in wanted]
        self._test = windows[0]
        self._train = None if train is None else windows[1]
        known = set.intersection(*(set(part.tags) for part in windows))
        known |= {tagger.need for tagger in self._taggers}
        self._names, self._skipped = choose_damages(options.ablations, known)
        self._notes: list[str] = []

    def run(self) -> Ablation:
        options = self._options
        name = options.name or default_name(self._source.name, f"{self._test.corpus.name}-ablation")
        remedies = "use a smaller --context and --targets, or a smaller model"
        with building("ablation", self._logdir, name, number_if_taken=options.name is None) as staging:
            with memory_explained(f"running {self._source.name}", self._device, remedies), computing_on(self._device):
                self._write(Folder(staging.layout.root))
            write_events(staging.layout, ["transformer"])
        return Ablation(staging.destination)

    def _write(self, folder: Folder) -> None:
        for windows in filter(None, (self._test, self._train)):
            windows.tag(self._taggers, self._names, self._device, self._progress)
        self._notes += [note for tagger in self._taggers for note in tagger.notes]
        inputs, texts = self._test.inputs(self._names)
        self._architecture.check_ids(inputs.ids)
        self._progress("Loading the model", 0, 0)
        precision = "float32" if self._train else self._options.precision  # training needs every bit of the weights
        model = load_with_head(self._source, AutoModelForCausalLM, self._device, precision) if self._causal else None
        has_head = model is not None
        if self._train and not has_head:
            raise ModelError(
                f"--train needs the language-model head that {self._source.name} lacks. Load it with its head."
            )
        if not has_head:
            model = use_sdpa(load_weights(self._source, self._device, precision=precision))
        forward = Forward(model, self._architecture)
        loss, distance, seconds = self._measure(forward, inputs, MODEL_STAGE)
        measures = {"distance": distance, FIXED: loss} if has_head else {"distance": distance}
        if self._train:
            losses = [self._trained_loss(forward, self._train, inputs, index) for index in range(len(self._names))]
            measures[TRAINED] = np.concatenate(losses, 1)
        write_json(folder.record, self._record(has_head, int(inputs.mask.sum()), seconds))
        np.savez(folder.measures, allow_pickle=False, **measures)
        write_table(folder.texts, texts)

    def _measure(self, forward: Forward, inputs: Inputs, stage: str) -> tuple[Floats, Floats, float]:
        """What `measure_targets` gives, and the seconds that it took."""
        targets = self._frame.target_positions
        precision = self._options.precision
        self._notes += forward.warm_up(inputs[0, :1, targets], precision, pack_for=len(self._frame.types))
        began = time.perf_counter()
        loss, distance = measure_targets(forward, inputs, targets, precision == "tf32", partial(self._progress, stage))
        return loss, distance, time.perf_counter() - began

    def _trained_loss(self, forward: Forward, train: Windows, inputs: Inputs, index: int) -> Floats:
        """Under one ablation, of a copy of the model that is trained under it."""
        name = self._names[index]
        advance = partial(self._progress, f"Training {name} ({index + 1} of {len(self._names)})")
        advance(0, 0)
        examples, _ = train.inputs([name])
        tuned = fine_tune(forward, examples[:, 0], self._frame.target_positions, self._options, advance)
        return self._measure(tuned, inputs[:, index : index + 1], f"Testing {name}")[0]

    def _record(self, has_head: bool, tokens: int, seconds: float) -> Record:
        corpus = self._test.corpus
        windows = self._test.all
        notes = list(corpus.notes)
        if len(windows) < self._options.windows:
            notes.append(f"The corpus has room for {len(windows):,} of the {self._options.windows:,} windows.")
        if EXTENDED in self._names and (unfilled := self._test.count_unfilled()):
            notes.append(
                f"In {unfilled:,} of {counted(len(windows), 'window')}, the older text has too few nouns and verbs "
                f"for {EXTENDED} to fill the context."
            )
        if len(corpus.rows["lang"].unique()) > 1:
            notes.append("The rows are read as one running text, though they are in several languages.")
        if not has_head:
            lacks = "has no language-model head" if self._causal else "is not causal"
            notes.append(f"{self._source.name} {lacks}, so only the movement of its vectors is measured.")
        if self._train:
            size = counted(len(self._train.all), "window")
            notes.append(f"Each copy was trained on {size} of {self._train.corpus.name}.")
            if shared := sum(window.target_text in self._train.passage.text for window in windows):
                notes.append(
                    f"The targets of {counted(shared, 'window')} are in the training corpus too, "
                    "which flatters the copies."
                )
        return Record(
            format=FORMAT,
            model=self._source.name,
            revision=self._source.revision,
            corpus=corpus.name,
            train=self._train.corpus.name if self._train else None,
            taggers=[tagger.source.name for tagger in self._taggers],
            context=self._frame.context,
            targets=self._frame.targets,
            windows=len(windows),
            ablations=self._names,
            skipped=self._skipped,
            tokens=tokens,
            seconds=seconds,
            options=recorded_options(self._options),
            device=device_name(self._device),
            versions=library_versions(),
            notes=[*notes, *dict.fromkeys(self._notes)],
        )
