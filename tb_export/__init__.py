"""Export a transformer's token vectors and attention to TensorBoard."""

import importlib
from typing import TYPE_CHECKING, Any

from tb_export.errors import CorpusError, ExportError, ModelError, RunError

if TYPE_CHECKING:
    from tb_export.ablation.experiment import ablate
    from tb_export.analysis.ablation.result import Ablation, open_ablation
    from tb_export.analysis.comparing.comparison import Comparison
    from tb_export.exporting.callback import ExportCallback
    from tb_export.exporting.pipeline import export
    from tb_export.run import Run, compare, open_run

__all__ = [
    "Ablation",
    "Comparison",
    "CorpusError",
    "ExportCallback",
    "ExportError",
    "ModelError",
    "Run",
    "RunError",
    "ablate",
    "compare",
    "export",
    "open_ablation",
    "open_run",
]

# Imported on first use, so that `tb-export --help` and TensorBoard's start stay quick.
_HOMES = {
    "export": "exporting.pipeline",
    "ExportCallback": "exporting.callback",
    "open_run": "run",
    "Run": "run",
    "compare": "run",
    "Comparison": "analysis.comparing.comparison",
    "ablate": "ablation.experiment",
    "open_ablation": "analysis.ablation.result",
    "Ablation": "analysis.ablation.result",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
