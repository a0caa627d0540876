"""The names of runs, and the folders that may receive them."""

import os
import re
from pathlib import Path

from tb_export.errors import RunError

# The projector puts run names into URLs without encoding them.
_UNSAFE = re.compile(r"[^\w.=@,-]+")
_NAME_BYTES = 200
# A Path has lost the second slash. One letter before the colon is a Windows drive.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.:-]+:([/\\]|$)")


def default_name(model: str, corpus: str) -> str:
    name = _UNSAFE.sub("-", f"{model.rsplit('/', 1)[-1]}-{corpus}").strip(".-")
    return name.encode()[:_NAME_BYTES].decode(errors="ignore")


def numbered(name: str, number: int) -> str:
    return name if number == 1 else f"{name}-{number}"


def names_in_use(logdir: Path, name: str) -> list[str]:
    """The name and its numbered forms, in order, as far as a run, a group or unfinished work has them."""
    form = rf"{re.escape(name)}(?:-([1-9][0-9]*))?"
    matches = (re.fullmatch(rf"{form}|\.{form}\.partial", entry.name) for entry in logdir.glob("*"))
    numbers = {int(match[1] or match[2] or 1) for match in matches if match}
    return [numbered(name, number) for number in sorted(numbers)]


def is_url(logdir: str | os.PathLike[str]) -> bool:
    return _URL.match(os.fspath(logdir)) is not None


def check_local(logdir: str | os.PathLike[str]) -> None:
    if is_url(logdir):
        scheme = os.fspath(logdir).partition(":")[0]
        raise RunError(
            f"--logdir is a URL ({scheme}://), but runs are written to and read from a local or mounted folder. "
            "Name such a folder, and copy the finished run from there."
        )


def check_name(name: str) -> None:
    if _UNSAFE.search(name) or name.startswith(".") or not 0 < len(name.encode()) <= _NAME_BYTES:
        raise RunError(
            f"--name {name!r} would not open in the projector. Use letters, digits and . _ - = @ , "
            f"with no dot first, such as {default_name('', name) or 'first-try'}."
        )


def taken(logdir: Path, name: str) -> RunError:
    return RunError(
        f"{logdir / name} exists or is being written, and a run is never overwritten. Choose another --name."
    )
