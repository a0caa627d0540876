"""Export a transformer's token vectors and attention to TensorBoard."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that `tb-export --help` and TensorBoard's start stay quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
