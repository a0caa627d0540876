"""The plugin: static files, and an API whose libraries load at its first request."""

import contextlib
import ipaddress
import socket
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tensorboard.plugins import base_plugin
from werkzeug import Request, Response

from tb_plugin.stock_projector import forget_replaced_runs

if TYPE_CHECKING:
    from tb_plugin.api import Api

STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css"}


def _application(answer: Callable[[Request], Response]) -> Any:
    def respond(request: Request) -> Response:
        response = answer(request)
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    return Request.application(respond)


def _foreign_host(request: Request, flags: Any) -> str | None:
    """Another site can point its own name at this machine, and then send any header. An address cannot be so used."""
    host = urlsplit(f"//{request.host}").hostname or "(none)"
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(host)
        return None
    own = ["localhost", flags.host or "", *flags.transformer_allow_host]
    if flags.bind_all:
        own += [socket.gethostname(), socket.getfqdn()]
    return None if host in map(str.lower, own) else host


class TransformerPlugin(base_plugin.TBPlugin):  # type: ignore[misc]
    plugin_name = "transformer"

    def __init__(self, context: base_plugin.TBContext) -> None:
        self._context = context

    def is_active(self) -> bool:
        return False  # TensorBoard activates a plugin by itself once an event file names it, as every run's does

    def frontend_metadata(self) -> base_plugin.FrontendMetadata:
        return base_plugin.FrontendMetadata(es_module_path="/static/index.js", tab_name="Transformer")

    def get_plugin_apps(self) -> dict[str, Any]:
        # TensorBoard asks for these once it has loaded every plugin.
        forget_replaced_runs((self._context.plugin_name_to_instance or {}).get("projector"))
        return {"/static/*": _application(self._static), "/api/*": _application(self._answer)}

    def _static(self, request: Request) -> Response:
        file = self._files.get(self._tail(request, "static"))
        if file is None:
            return Response("There is no such file.", 404)
        # Always whole: "304 Not Modified" has no Content-Type, and TensorBoard logs a warning for each such answer.
        return Response(file.read_bytes(), mimetype=_TYPES[file.suffix], headers={"Cache-Control": "no-store"})

    def _answer(self, request: Request) -> Response:
        flags = self._context.flags
        if request.method == "POST" and flags.transformer_live and (host := _foreign_host(request, flags)):
            remedy = f"If that is your proxy, add --allow-host {host} to tb-export serve."
            return Response(f"The live model does not answer under the host name {host}. {remedy}", 403)
        return self._api.answer(self._tail(request, "api"), request)

    def _tail(self, request: Request, folder: str) -> str:
        return request.path.partition(f"/{self.plugin_name}/{folder}/")[2]

    @cached_property
    def _files(self) -> dict[str, Path]:
        """Only names that are found in the folder are served, so no path leads out of it."""
        return {file.relative_to(STATIC).as_posix(): file for file in STATIC.rglob("*") if file.suffix in _TYPES}

    @cached_property
    def _api(self) -> "Api":
        from tb_plugin.api import Api

        return Api(self._context)
