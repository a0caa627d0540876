"""The built-in columns, and what each may be used for."""

from collections.abc import Iterable
from enum import Flag, auto

ROW_COLUMNS = ("sentence_id", "lang", "text", "text_pair")
PREDICTION, CONFIDENCE, CORRECT = PREDICTION_COLUMNS = ("prediction", "confidence", "correct")
SURPRISAL, NEXT_TOKEN, PERPLEXITY = SURPRISAL_COLUMNS = ("surprisal", "next_token", "perplexity")
ANSWER_START = "prediction_start"  # where a question-answering model's answer starts in the context
ROLE = "role"  # of a token of a conversation
MESSAGES = "__messages__"  # a conversation as JSON, until a chat template has made the row's text of it


class Role(Flag):
    RESERVED = auto()  # a corpus's column of this name is kept as corpus_NAME
    GROUPING = auto()  # offered to group, colour and filter by
    PROJECTOR = auto()  # written to the projector's metadata
    PURITY = auto()  # its neighbour purity is measured by default
    PROBE = auto()  # offered as a probe's target
    GOLD = auto()  # may hold a classifier's gold labels
    IDENTIFIER = auto()  # coloured by category even if its values are numbers


_SHOWN = Role.GROUPING | Role.PROJECTOR
_CORPUS_COLUMN = _SHOWN | Role.PURITY | Role.PROBE | Role.GOLD
_TABLE = {
    ("lang",): Role.RESERVED | _CORPUS_COLUMN,
    ("row", "token"): Role.RESERVED | _SHOWN | Role.PURITY | Role.IDENTIFIER,
    ("sentence_id", "word"): Role.RESERVED | _SHOWN | Role.IDENTIFIER,
    ("segment", "boundaries_seen"): Role.RESERVED | _SHOWN | Role.PURITY,
    ("part", "position", "special", "massive"): Role.RESERVED | _SHOWN,
    ("unknown",): Role.RESERVED | Role.GROUPING,
    ("text", "text_pair", "token_id", "word_index", "start", "end", "typed", "kind"): Role.RESERVED,
    ("layer", "context", "index", "__next__", "__seq_next__"): Role.RESERVED,  # of results, and of the projector
    (ANSWER_START,): Role.RESERVED,
    PREDICTION_COLUMNS: _SHOWN | Role.PURITY | Role.PROBE,
    SURPRISAL_COLUMNS: _SHOWN | Role.PROBE,
    ("word_id", "head"): _SHOWN | Role.GOLD,  # CoNLL-U's word numbers
    ("phrase",): _CORPUS_COLUMN | Role.IDENTIFIER,
}
_ROLES = {name: roles for names, roles in _TABLE.items() for name in names}


def has_role(name: str, role: Role) -> bool:
    return role in _ROLES.get(name, _CORPUS_COLUMN)


def with_role(names: Iterable[str], role: Role) -> list[str]:
    return [name for name in names if has_role(name, role)]
