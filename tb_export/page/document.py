"""The HTML file of a page.

The panels' scripts and style sheets are the plugin's. They are read here as data, and none of its Python is imported.
"""

import base64
import functools
import html
import posixpath
import re
import zlib
from pathlib import Path
from typing import Any

import msgspec

from tb_export.page.packing import Parts

PANELS = ("attention", "contextuality", "geometry")

_STATIC = Path(__file__).parents[2] / "tb_plugin" / "static"
_ENTRY = "page/index.js"
_IMPORT = re.compile(r'^(import\b[^;]*?\bfrom )"(\.[^"]+)";', re.MULTILINE)
# The browser itself then sees to it that a page sends and fetches nothing.
_POLICY = "default-src 'none'; script-src data: 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def document(title: str, facts: dict[str, Any], parts: Parts) -> str:
    """`facts` are what static/page.js exports. Users' text is only in those, in the title and in the packed parts."""
    recorded = (f'<script type="text/plain" data-part="{name}">{part}</script>' for name, part in parts.items())
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        '<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{html.escape(title)}</title>",
        '<link rel="icon" href="data:,">',
        _front_end(),
        "<body>",
        "<noscript>This page of tb-export needs JavaScript. Save it, and open it in a browser.</noscript>",
        f'<script type="application/json" id="page">{_json(facts)}</script>',
        *recorded,
        f"<script>\n{(_STATIC / 'page' / 'unpack.js').read_text('utf-8')}</script>",
        "</html>\n",
    ]
    return "\n".join(lines)


def _json(value: Any) -> str:
    """Without a "<", no text can end its script."""
    return msgspec.json.encode(value).decode().replace("<", "\\u003c")


@functools.cache
def _front_end() -> str:
    patterns = ["style.css", "components/*.css", *(f"panels/{name}/style.css" for name in PANELS), "page/style.css"]
    styles = "".join(file.read_text("utf-8") for pattern in patterns for file in sorted(_STATIC.glob(pattern)))
    modules = base64.b64encode(zlib.compress(msgspec.json.encode(_modules()))).decode()
    licences = [_STATIC / "page" / "LICENSE.txt", _STATIC / "vendor" / "LICENSES.txt"]
    notices = html.escape("\n".join(file.read_text("utf-8") for file in licences), quote=False)
    return (
        f"<style>\n{styles}</style>\n"
        f'<script type="text/plain" id="modules">{modules}</script>\n'
        f'<template id="licences">\n{notices}</template>'
    )


def _modules() -> dict[str, str]:
    """The page's entry, then those that it leads to. With no address of its own, each imports the others by name."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        def by_name(found: re.Match[str]) -> str:
            imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), found[2]))
            add(imported)
            return f'{found[1]}"{imported}";'

        if name not in modules:
            modules[name] = (_STATIC / name).read_text("utf-8")
            if not name.startswith("vendor/"):
                modules[name] = _IMPORT.sub(by_name, modules[name])

    add(_ENTRY)
    return modules
