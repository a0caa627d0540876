"""tb-export ablate."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tb_export.cli.terminal import print_messages, print_table
from tb_export.options.ablate import AblateOptions


def ablate(
    corpus: list[Path],
    /,
    *,
    model: str,
    tokenizer: str | None = None,
    tagger: list[str] | None = None,
    train: list[Path] | None = None,
    options: Annotated[AblateOptions, Parameter(name="*")] = AblateOptions(),
) -> None:
    """Damage the context, and measure what the model loses.

    Args:
        corpus: The files of running text to measure on, or - for standard input.
        model: A Hugging Face name or a folder.
        tokenizer: A Hugging Face name or a folder. Default: the model's own.
        tagger: A token-classification model for parts of speech or named entities. Repeat it for both.
        train: A corpus to fine-tune a copy of a causal model on, for each ablation and for both baselines.
    """
    from tb_export.ablation.experiment import Experiment
    from tb_export.cli.progress import ProgressDisplay

    with ProgressDisplay() as display:
        result = Experiment(model, corpus, tokenizer, tagger or [], train, options, display.update).run()
    print_messages(*result.description())
    print_table(result.overview())
    print_messages(f"Wrote {result.path}. Open it with: tb-export serve {result.path.parent}")
