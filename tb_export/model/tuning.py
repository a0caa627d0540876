"""Fine-tune a copy of a causal model on damaged contexts, with transformers' Trainer."""

import copy
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import transformers

from tb_export.arrays import Flags, Ints
from tb_export.errors import ExportError
from tb_export.model.hub import explained
from tb_export.options.ablate import AblateOptions

_UNSCORED = -100


def check_trainer() -> None:
    if not transformers.utils.is_accelerate_available():
        raise ExportError("--train uses transformers' Trainer, which needs accelerate. Run: pip install accelerate")


def fine_tune(
    model: Any, ids: Ints, masks: Flags, targets: slice, options: AblateOptions, advance: Callable[[int, int], None]
) -> Any:
    """A trained copy. The arrays are (window, slot), and only the targets that are measured count towards the loss."""

    class Report(transformers.TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            advance(state.global_step, state.max_steps)

    labels, scored = np.full(ids.shape, _UNSCORED), slice(targets.start + 1, targets.stop)
    labels[:, scored] = ids[:, scored]
    columns = {"input_ids": ids, "attention_mask": masks.astype(np.int64), "labels": labels}
    examples = [{name: values[window] for name, values in columns.items()} for window in range(len(ids))]
    tuned = copy.deepcopy(model).requires_grad_(True)
    tuned.loss_type = "ForCausalLM"  # GPT-2 names none, and transformers warns before it takes this one
    with tempfile.TemporaryDirectory() as folder:
        with explained("transformers' Trainer"):
            arguments = transformers.TrainingArguments(
                folder,
                num_train_epochs=options.epochs,
                learning_rate=options.learning_rate,
                per_device_train_batch_size=options.train_batch,
                seed=options.seed,
                use_cpu=model.device.type == "cpu",
                dataloader_pin_memory=False,
                save_strategy="no",
                logging_strategy="no",
                report_to="none",
                disable_tqdm=True,
            )
            trainer = transformers.Trainer(tuned, arguments, train_dataset=examples, callbacks=[Report()])
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train()
    tuned.zero_grad()
    return tuned.to(model.device).eval()
