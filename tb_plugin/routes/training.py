"""The training panel."""

import shlex

import pyarrow as pa

from tb_export.analysis.comparing.training import drift_table, steps_table
from tb_export.store.groups import open_series
from tb_plugin.query import Query


def curves(query: Query) -> pa.Table:
    given = query.json("label_map", dict[str, str]) if query.optional("label_map") else None
    return steps_table(open_series(query.store, query.flag("include_massive")), query.optional("label_column"), given)


def drift(query: Query) -> pa.Table:
    return drift_table(open_series(query.store, query.flag("include_massive")))


def recipes(query: Query) -> dict[str, str]:
    """Each names this logdir, since the defaults lie elsewhere. The pattern passes over a final model in OUTPUT_DIR."""
    logdir = str(query.catalogue.logdir.absolute())
    return {
        "With a Trainer": f"trainer.add_callback(tb_export.ExportCallback('corpus.tsv', logdir={logdir!r}))",
        "In any other loop": (
            f"tb_export.export(model, 'corpus.tsv', logdir={logdir!r}, name='my-training', tokenizer=tokenizer, "
            "step=step)"
        ),
        "Afterwards, from a Trainer's checkpoints": (
            f"tb-export --model 'OUTPUT_DIR/checkpoint-*' corpus.tsv --logdir {shlex.quote(logdir)}"
        ),
    }


ROUTES = [curves, drift, recipes]
