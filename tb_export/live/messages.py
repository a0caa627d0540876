"""What the live model's process and its client send each other, each as one line of JSON."""

from typing import Any, Literal

import msgspec

Call = Literal["language", "mask_token", "run", "rerun", "tokens", "predict", "follow"]


class Permissions(msgspec.Struct, frozen=True):
    """What the user said on the command line. Nothing in a logdir can add to it."""

    models: list[str] = []  # folders that may hold a run's model
    tokenizer: str | None = None
    trust_remote_code: bool = False


class Request(msgspec.Struct, frozen=True):
    run: str  # the folder of the run whose model is wanted
    run_id: str
    download: bool
    call: Call
    arguments: dict[str, Any]


class Reply(msgspec.Struct, frozen=True):
    loaded: str | None  # the id of the run whose model is in memory now
    value: Any = None  # a table comes as its columns, and a temporary run as its folder
    error: str | None = None  # the name of a class in errors.py
    message: str = ""
