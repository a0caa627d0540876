"""What an export would do, found without reading any weights."""

from collections.abc import Iterator, Sequence
from typing import Any

from tb_export.analysis.summary import corpus_facts, layout_facts, model_title
from tb_export.base.wording import size_text, visible
from tb_export.corpus import CorpusSource, read_corpus
from tb_export.options.export import ExportOptions

_ROWS_SHOWN = 5
_TOKENS_SHOWN = 60


def preview_each(models: Sequence[Any], source: CorpusSource, tokenizer: Any, options: ExportOptions) -> Iterator[str]:
    corpus = read_corpus(source, options)
    from tb_export.exporting.disk import disk_needed, free_disk  # after the corpus, whose errors need no torch
    from tb_export.exporting.plan import plan_export

    for plan in (plan for model in models for plan in plan_export(model, tokenizer, corpus, options)):
        rows, tokens = plan.tokenized.rows, plan.tokenized.tokens
        offsets = plan.tokenized.token_offsets
        facts = corpus_facts(corpus.description, rows, tokens, options.unit)
        for row in range(min(_ROWS_SHOWN, len(rows))):
            labels = tokens["token"][offsets[row] : offsets[row + 1]].to_pylist()
            shown = labels if len(labels) <= _TOKENS_SHOWN else [*labels[:_TOKENS_SHOWN], "..."]
            facts.append((f"Row {row}", " ".join(shown)))
        free = size_text(free_disk(options.logdir.expanduser()))
        facts.append(("Disk", f"about {size_text(disk_needed(plan))} needed, {free} free"))
        facts += [("Note", note) for note in (*plan.notes, *plan.views()[1])]
        name = model_title(plan.source.name, plan.architecture.stack, plan.options.step)
        yield f"{visible(name)} (dry run: nothing is written)\n{layout_facts(facts)}"
