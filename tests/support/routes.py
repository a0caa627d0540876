"""The plugin's routes, as the server finds them."""

import importlib
import pkgutil
import urllib.error
import urllib.request

from tb_plugin import routes
from tests.support.tensorboard import fetch


def every_route():
    names = [module.name for module in pkgutil.iter_modules(routes.__path__)]
    modules = {name: importlib.import_module(f"{routes.__name__}.{name}") for name in names}
    return [
        f"{name}/{route.__name__}"
        for name, module in modules.items()
        for route in (*module.ROUTES, *getattr(module, "WRITES", ()))
    ]


def ask_until_answered(address):
    """A route that works in the background is asked until it has finished. Any status but success raises."""
    try:
        while fetch(urllib.request.Request(address, b"", {"X-TB-Export": "1"}))[4:].startswith(b'{"pending"'):
            pass
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{address} failed: {error.read().decode()}") from None
