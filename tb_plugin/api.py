"""api/NAME/FUNCTION calls FUNCTION from the ROUTES of routes/NAME.py, or from its WRITES if only the tab may ask it.

A route takes a `Query` and returns a table, anything made of JSON values, arrays and tables, or a file as a Response.
With a `format`, the table, or the one under the key "table", comes as a download. What does not apply to a run is no
failure: the reason comes as text, with the header X-TB-Export-Note.
"""

import importlib
import json
import pkgutil
from typing import Any

import pyarrow as pa
from werkzeug import Request, Response

from tb_export import errors
from tb_export.base import wire
from tb_export.errors import ExportError, NotApplicableError, NotFoundError
from tb_plugin import routes
from tb_plugin.catalogue import Catalogue, UnknownRunError
from tb_plugin.downloads import table_download
from tb_plugin.query import Query


class Api:
    def __init__(self, context: Any) -> None:
        errors.show_flags = True
        self._catalogue = Catalogue(context)
        self._modules = {module.name for module in pkgutil.iter_modules(routes.__path__)}

    def answer(self, path: str, request: Request) -> Response:
        module, _, name = path.partition("/")
        found = importlib.import_module(f"{routes.__name__}.{module}") if module in self._modules else None
        reads, writes = (getattr(found, kind, []) for kind in ("ROUTES", "WRITES"))
        route = next((route for route in (*reads, *writes) if route.__name__ == name), None)
        if route is None:
            return Response("There is no such route.", 404)
        query = Query(request.values, self._catalogue, request.method == "POST" and "X-TB-Export" in request.headers)
        if route in writes and not query.from_tab:
            return Response("Only the Transformer tab may ask this.", 405, {"Allow": "POST"})
        try:
            result = route(query)
            table = result.get("table") if isinstance(result, dict) else result
            if query.is_download and isinstance(table, pa.Table):
                result = table_download(table, query)
        except ExportError as error:
            message = error.in_tab or str(error)
            if isinstance(error, NotApplicableError | NotFoundError) and not query.is_download:
                return Response(message, headers={"Cache-Control": "no-store", "X-TB-Export-Note": "1"})
            return Response(message, 404 if isinstance(error, UnknownRunError) else 400)
        if isinstance(result, Response):
            return result
        # The panels remember answers, and forget them when a run's name comes to mean another run.
        headers = {"Cache-Control": "no-store", "X-TB-Export-Runs": json.dumps(query.opened)}
        return Response(wire.encode(result), mimetype="application/octet-stream", headers=headers)
