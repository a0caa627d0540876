"""The plugin's routes, as the server finds them."""

import importlib
import pkgutil
import urllib.error
import urllib.request

from tb_plugin import routes


def every_route(live=True):
    """Without `live`, only those that need no live model."""
    names = [module.name for module in pkgutil.iter_modules(routes.__path__)]
    names = [name for name in names if live or name not in ("live", "attributions")]
    modules = {name: importlib.import_module(f"{routes.__name__}.{name}") for name in names}
    return [
        f"{name}/{route.__name__}"
        for name, module in modules.items()
        for route in (*module.ROUTES, *getattr(module, "WRITES", ()))
    ]


def ask_until_answered(address):
    """A route that works in the background is asked until it has finished. A refusal or a note raises."""
    try:
        while True:
            with urllib.request.urlopen(urllib.request.Request(address, b"", {"X-TB-Export": "1"})) as response:
                if "X-TB-Export-Note" in response.headers:
                    raise RuntimeError(f"{address} does not apply: {response.read().decode()}")
                if not response.read()[4:].startswith(b'{"pending"'):
                    return
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{address} failed: {error.read().decode()}") from None
