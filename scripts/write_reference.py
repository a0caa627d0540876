"""Write docs/python.md from the docstrings and the options' help texts: python -m scripts.write_reference"""

import dataclasses
import inspect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import docstring_parser

import tb_export
from tb_export.analysis.probing.probe import Probe
from tb_export.options.ablate import AblateOptions
from tb_export.options.export import CorpusOptions, ExportOptions, ModelOptions
from tb_export.options.probe import ProbeOptions

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
FUNCTIONS = [
    tb_export.export,
    tb_export.open_run,
    tb_export.compare,
    tb_export.ablate,
    tb_export.open_ablation,
    tb_export.load_model,
    tb_export.show,
]
# The members that are promised, or None for all that have no leading underscore.
CLASSES = {
    tb_export.ExportCallback: (),
    tb_export.Run: None,
    tb_export.Page: None,
    tb_export.LiveModel: None,
    tb_export.Comparison: ("layers", "cka", "words", "rows", "heads", "attention", "contextuality", "structure"),
    Probe: ("scores", "labels", "confusion", "errors", "segmented", "write_segmented"),
    tb_export.Ablation: ("information", "movement", "examples"),
}
OPTIONS = {
    "Options for reading a corpus": CorpusOptions,
    "Options of both `export` and `ablate`": ModelOptions,
    "Options of `export`": ExportOptions,
    "Options of `ablate`": AblateOptions,
    "Options of `Run.probe`": ProbeOptions,
}
INTRODUCTION = """# Python reference

`make docs` writes this page from the docstrings. Errors that you can fix derive from `tb_export.ExportError`, as
`CorpusError`, `ModelError` and `RunError` do.
"""


def public_items() -> Iterator[tuple[str, Any]]:
    """Each function, class, method and property, under the name that the page gives it."""
    yield from ((f"tb_export.{function.__name__}", function) for function in FUNCTIONS)
    for owner, members in CLASSES.items():
        yield owner.__name__, owner
        for name in [name for name in vars(owner) if not name.startswith("_")] if members is None else members:
            yield f"{owner.__name__}.{name}", vars(owner)[name]


def parameters(item: Any) -> list[inspect.Parameter]:
    """What a user passes. Only the callback, of the classes, is made by users."""
    if isinstance(item, property | cached_property) or (inspect.isclass(item) and item is not tb_export.ExportCallback):
        return []
    return [parameter for name, parameter in inspect.signature(item).parameters.items() if name != "self"]


def one_line(text: str | None) -> str:
    return " ".join((text or "").split())


def shown(default: Any) -> str:
    return default.__name__ if callable(default) else repr(str(default) if isinstance(default, Path) else default)


def signature(item: Any) -> str:
    """Without annotations, which the descriptions make needless."""
    parts: list[str] = []
    for parameter in parameters(item):
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parts:
            parts.append("*")
        name = f"**{parameter.name}" if parameter.kind is parameter.VAR_KEYWORD else parameter.name
        parts.append(name if parameter.default is parameter.empty else f"{name}={shown(parameter.default)}")
    return f"({', '.join(parts)})" if parts or inspect.isfunction(item) else ""


def section(name: str, item: Any) -> str:
    text = docstring_parser.parse(inspect.getdoc(item) or "", docstring_parser.DocstringStyle.GOOGLE)
    level = "###" if "." in name and not name.startswith("tb_export.") else "##"
    paragraphs = [f"{level} {name}", f"`{name}{signature(item)}`" if signature(item) else ""]
    paragraphs += map(one_line, (text.description or "").split("\n\n"))
    paragraphs.append("\n".join(f"- `{one.arg_name}`: {one_line(one.description)}" for one in text.params))
    if text.returns:  # the parser takes what stands before a colon for a type
        returned = inspect.getdoc(item).partition("Returns:")[2].partition("Raises:")[0]
        paragraphs.append(f"**Returns.** {one_line(returned)}")
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def options_table(title: str, options: Any) -> str:
    helps = {one.arg_name: one.description for one in docstring_parser.parse_from_object(options).params}
    own = [field for field in dataclasses.fields(options) if field.name in options.__annotations__]
    lines = [f"| `{field.name}` | `{shown(field.default)}` | {one_line(helps[field.name])} |" for field in own]
    return "\n".join([f"## {title}\n", "| Option | Default | Meaning |", "|---|---|---|", *lines]) + "\n"


def page() -> str:
    sections = [section(name, item) for name, item in public_items()]
    return "\n".join([INTRODUCTION, *sections, *(options_table(*entry) for entry in OPTIONS.items())])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
