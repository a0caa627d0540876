"""Export a transformer's token vectors and attention to TensorBoard."""

import importlib
from typing import TYPE_CHECKING, Any

from tb_export.errors import CorpusError, ExportError, ModelError, RunError

if TYPE_CHECKING:
    from tb_export.ablation.experiment import ablate as ablate
    from tb_export.analysis.ablation.result import Ablation as Ablation
    from tb_export.analysis.ablation.result import open_ablation as open_ablation
    from tb_export.analysis.comparing.comparison import Comparison as Comparison
    from tb_export.exporting.callback import ExportCallback as ExportCallback
    from tb_export.exporting.pipeline import export as export
    from tb_export.live.model import LiveModel as LiveModel
    from tb_export.live.model import load_model as load_model
    from tb_export.run import Run as Run
    from tb_export.run import compare as compare
    from tb_export.run import open_run as open_run

# Imported on first use, so that `tb-export --help` and TensorBoard's start stay quick.
_HOMES = {
    "export": "exporting.pipeline",
    "ExportCallback": "exporting.callback",
    "load_model": "live.model",
    "LiveModel": "live.model",
    "open_run": "run",
    "Run": "run",
    "compare": "run",
    "Comparison": "analysis.comparing.comparison",
    "ablate": "ablation.experiment",
    "open_ablation": "analysis.ablation.result",
    "Ablation": "analysis.ablation.result",
}
__all__ = ["CorpusError", "ExportError", "ModelError", "RunError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
