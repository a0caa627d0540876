"""Label words with a token-classification model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from tb_export.base.arrays import Flags, Ints, members, offsets_of
from tb_export.base.progress import Progress
from tb_export.corpus import read_corpus
from tb_export.errors import ModelError
from tb_export.model.architecture import describe
from tb_export.model.fast.verification import calibration_batch, choose_matmul
from tb_export.model.loading.source import find_model
from tb_export.model.loading.task_heads import load_with_head
from tb_export.model.memory import BatchSplitter
from tb_export.options.export import ExportOptions
from tb_export.tokens.batches import assemble, plan_batches
from tb_export.tokens.tokenize import tokenize

_BATCH_TOKENS = 1024


class Tagger:
    def __init__(self, model: Any, trust_remote_code: bool) -> None:
        self.source = find_model(model, None, trust_remote_code)
        self.labels: list[str] = [label for _, label in sorted(self.source.config.id2label.items())]
        self.notes: list[str] = []

    @torch.inference_mode()
    def tag(self, sentences: Sequence[str], places: Ints, device: torch.device, progress: Progress) -> Ints:
        """The label of the piece at each place. Places count the characters of the sentences, laid end to end."""
        model = load_with_head(self.source, "AutoModelForTokenClassification", device)
        if model is None:
            raise ModelError(
                f"{self.source.name} has no weights for tagging. Give --tagger a token-classification model."
            )
        options, limit = ExportOptions(), describe(self.source).row_limit(None)
        tokenized = tokenize(read_corpus({"text": list(sentences)}, options), self.source.tokenizer, limit, options)
        lengths, labels = np.diff(tokenized.input_offsets), np.zeros(len(tokenized.inputs), np.int64)
        batches = plan_batches(np.arange(len(lengths)), lengths, _BATCH_TOKENS)

        def logits(ids: Ints, mask: Flags) -> torch.Tensor:
            ids = np.where(mask, ids, self.source.tokenizer.pad_token_id or 0)
            inputs, seen = (torch.from_numpy(values.astype(np.int64)).to(device) for values in (ids, mask))
            scores: torch.Tensor = model(input_ids=inputs, attention_mask=seen).logits
            return scores

        def label(rows: Ints) -> None:
            batch = assemble(tokenized, rows)
            with products:
                best = logits(batch.inputs["id"], batch.mask).argmax(-1).cpu().numpy()
            labels[members(tokenized.input_offsets, rows)] = best[batch.mask]

        calibration = calibration_batch(assemble(tokenized, batches[0][:1]).inputs["id"][0])
        products, self.notes = choose_matmul(model, lambda: [logits(*calibration)], "float32", _BATCH_TOKENS)
        splitter = BatchSplitter(lambda rows: lengths[rows].sum())
        for done, rows in enumerate(batches):
            progress("Tagging", done, len(batches))
            splitter.run(label, rows)

        # A long sentence is in parts, whose texts add up to the whole.
        source, tokens = tokenized.source_rows, tokenized.tokens
        before = offsets_of(np.array([len(text) for text in tokenized.rows["text"].to_pylist()]))[:-1]
        origin = offsets_of(np.array([len(text) for text in sentences]))[source] + before
        origin -= before[np.searchsorted(source, source)]
        real = tokens["end"].to_numpy() > tokens["start"].to_numpy()
        ends = (origin[tokens["row"].to_numpy()] + tokens["end"].to_numpy())[real]
        found: Ints = labels[real][np.searchsorted(ends, places, "right").clip(max=len(ends) - 1)]
        return found
