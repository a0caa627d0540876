"""A tagger's precision, recall and F1 on whole spans, scored as the probes score theirs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.predictions.accuracy import Predictions
from tb_export.analysis.predictions.decisions import CORPUS_ROW, sample_of
from tb_export.analysis.scoring import Tally
from tb_export.analysis.tables import make_table
from tb_export.analysis.tags import Scheme
from tb_export.base.arrays import Ints, group_starts
from tb_export.errors import NotApplicableError
from tb_export.schema.columns import PREDICTION


def span_scores(predictions: Predictions) -> pa.Table:
    """All types together, and then each type that is gold or predicted, the commonest first."""
    labels = predictions.facts.labels
    scheme = Scheme.of(labels) if predictions.facts.unit == "word" else None
    if scheme is None:
        raise NotApplicableError(
            "Span F1 needs a tagger whose labels mark spans, as B-PER and I-PER do. Export one, such as: "
            "tb-export --model dslim/bert-base-NER corpus.bio"
        )
    decisions = predictions.decisions
    labelled = predictions.gold.is_valid().to_numpy()
    # A span may run on into a long row's next part, but not past a word that has no gold label.
    first = group_starts(decisions[CORPUS_ROW].to_numpy(), decisions["segment"].to_numpy(), labelled)[labelled]

    def spans(names: pa.ChunkedArray) -> Ints:
        tags = scheme.read(labels)[pc.index_in(names.filter(labelled), pa.array(labels)).to_numpy()]
        start, end, kind = scheme.spans(scheme.repair(tags, first), first).T
        return np.stack([np.zeros_like(kind), kind, start, end], 1)

    tally = Tally.of(spans(predictions.gold), spans(decisions[PREDICTION]), 1, len(scheme.kinds)).summed()
    by_type = make_table({"type": [kind or "span" for kind in scheme.kinds]} | tally.columns)
    by_type = by_type.filter(np.isfinite(tally.f1)).sort_by([("support", "descending")])
    table = pa.concat_tables([make_table({"type": ["all"]} | tally.pooled().columns), by_type])
    if sample := sample_of(predictions.store, decisions):
        table = table.append_column("sample", pa.repeat(sample, len(table)))
    return table
