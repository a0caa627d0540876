"""The temporary runs that the live model makes: typed texts, and stored rows whose maps did not fit the budget."""

import shutil
import threading
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tb_export.errors import NotApplicableError
from tb_export.live.client import ModelProcess
from tb_export.live.messages import Permissions
from tb_export.store.reader import Store
from tb_export.store.typed import StoreBesideCorpus

TYPED_PREFIX = "typed-"
# Of each kind. BERT-base needs 100 MB for a text of 512 tokens.
MOST_KEPT = 16
NO_EDIT = "This text is no edit of a row. Choose a row, and press Edit row under the box."


class TypedStore(StoreBesideCorpus):
    """A typed text, which remembers what was sent. Its own row may differ, as by a model's prompt."""

    def __init__(self, path: Path, corpus: Store, sent: dict[str, Any]) -> None:
        super().__init__(path, corpus)
        self.sent = sent  # the live model's `text`, `text_pair` and `row`
        self.original: int | None = sent["row"]  # the corpus's row that it is an edit of

    @property
    def as_contrast(self) -> dict[str, Any]:
        """The arguments of `patch_heads` that patch the original row with this edit of it."""
        if self.original is None:
            raise NotApplicableError(NO_EDIT)
        return {"row": self.original, "contrast": self.sent["text"], "contrast_pair": self.sent["text_pair"] or ""}


class TemporaryRuns:
    """Those that were used last. The folders of the others are deleted."""

    def __init__(self) -> None:
        self._stores: OrderedDict[object, Store] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: object) -> Store | None:
        with self._lock:
            if key in self._stores:
                self._stores.move_to_end(key)
            return self._stores.get(key)

    def add(self, key: object, store: Store) -> None:
        with self._lock:
            self._stores[key] = store
            if len(self._stores) > MOST_KEPT:
                _, oldest = self._stores.popitem(last=False)
                shutil.rmtree(oldest.layout.root, ignore_errors=True)


class Live:
    def __init__(self, flags: Any) -> None:
        """From TensorBoard's flags, as loader.py defines them."""
        given = Permissions(flags.transformer_model, flags.transformer_tokenizer, flags.transformer_trust_remote_code)
        self.process = ModelProcess(given)
        self.typed = TemporaryRuns()  # by name
        self.rows = TemporaryRuns()  # by the run's id and the row


class CompletedStore(Store):
    """A run in which a row also has maps once the live model has computed them.

    `attention_offsets` still tells of the stored maps alone, so no measure depends on which rows were looked at.
    """

    def __init__(self, path: Path, computed: TemporaryRuns) -> None:
        super().__init__(path)
        self._computed = computed

    def attention(self, row: int) -> NDArray[np.float16]:
        computed = self._computed.get((self.manifest.id, row))
        return computed.attention(0) if computed else super().attention(row)

    def gradients(self, row: int) -> NDArray[np.float32]:
        computed = self._computed.get((self.manifest.id, row))
        return computed.gradients(0) if computed else super().gradients(row)

    def value_norms(self, row: int, cross: bool = False) -> NDArray[np.float32]:
        computed = self._computed.get((self.manifest.id, row))
        return computed.value_norms(0, cross) if computed else super().value_norms(row, cross)
