"""Everything that a reader can ask of the stored runs, by name. It uses only what every release has."""

import tb_export


def everything(logdir):
    """Tables as lists of dicts, and arrays as nested lists."""
    base, tuned, decoder = (tb_export.open_run(logdir / name) for name in ("base", "classifier", "t5/decoder"))
    snapshot, ablation = tb_export.open_run(logdir / "series/step-000001"), tb_export.open_ablation(logdir / "ablation")
    found = {
        "rows": base.rows,
        "tokens": base.tokens.slice(0, 30),
        "embeddings": base.embeddings(1)[:5],
        "attention": base.attention(1, 2),
        "top_attended": base.top_attended(1, 1, 1, words=True),
        "heads": base.heads(),
        "contextuality": base.contextuality(spread=True),
        "words": base.words(),
        "dimensions": base.dimensions(),
        "neighbours": base.neighbours(base.find("bank"), k=3),
        "layout": base.layout(2)[:5],
        "structure": base.structure(),
        "purity_by_length": base.purity_by_length(),
        "language_variance": base.language_variance(),
        "retrieval": base.retrieval(),
        "alignment": base.alignment(0, 2).slice(0, 10),
        "cka": base.cka(),
        "probe": base.probe("upos"),
        "syntax": base.syntax(),
        "predictions": tuned.predictions(),
        "confusion": tuned.confusion(),
        "gradients": tuned.gradients(0, 1),
        "comparison": tb_export.compare(base, tuned).layers(),
        "steps": snapshot.steps(),
        "cross_attention": decoder.cross_attention(0, 1),
        "encoder": decoder.encoder.embeddings(1)[:5],
        "information": ablation.information(),
        "movement": ablation.movement(),
    }
    return {name: value.to_pylist() if hasattr(value, "to_pylist") else value.tolist() for name, value in found.items()}
