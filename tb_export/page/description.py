"""What the panels need to know of any run, in the tab and in a page."""

from typing import Any

from tb_export.analysis.attention.head_statistics import STATISTICS
from tb_export.reports import titles
from tb_export.store.reader import Store


def describe_run(store: Store) -> dict[str, Any]:
    """Nothing here comes from the corpus's text or columns."""
    return {
        "layers": list(store.manifest.widths),  # JavaScript would put the manifest's "lookup" last
        "massive": int(store.massive.sum()),
        "measures": titles.TITLES,
        "mevVariants": titles.MEV_VARIANTS,
        "largestNorms": titles.LARGEST_NORMS,
        "headStatistics": STATISTICS,
        "kindsOfHead": titles.KINDS_OF_HEAD,
    }


def public_manifest(store: Store) -> dict[str, Any]:
    """The rest of a manifest names the corpus's files and columns, and its notes may quote rows."""
    manifest = store.manifest
    sizes = {name: getattr(manifest, name) for name in ("rows", "tokens", "attention_layers")}
    return sizes | {"model": manifest.model, "options": {"unit": manifest.options["unit"]}}
