"""Values as people write them, turned into clean ones. `where` names the field for the message."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from ipaddress import IPv4Network
from typing import Any

from .errors import InputError, MissingLibraryError

Json = dict[str, Any]

_TRUE = {"true", "yes", "on", "y", "t", "1"}
_FALSE = {"false", "no", "off", "n", "f", "0"}
_OPENS_A_STRUCTURE = re.compile(r"\s*(#.*\n\s*)*(\[(?![\da-fA-F]*:[\da-fA-F]*:)|\{|-\s|---\s)")  # IPv6 opens none
MOST_WRITTEN_CHARACTERS = 250_000


def is_blank(value: object) -> bool:
    """Whether a value is not stated, which null and the empty string both mean."""
    return value is None or (isinstance(value, str) and not value.strip())


def refuse(where: str, cause: str, next_step: str) -> InputError:
    return InputError(f"{where[:1].upper()}{where[1:]} {cause}.", next_step)


def near_miss(word: str, known: Iterable[str]) -> str:
    """A question that suggests the closest known word and ends in a space, or nothing."""
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=0.7)
    return f"Did you mean '{close[0]}'? " if close else ""


def text(value: object, where: str) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        raise refuse(
            where,
            f"was read as the number {value}, so its original text is lost (1.10 becomes 1.1)",
            """Put the value in quotes. A host's line in an INI inventory needs two pairs, as in '"1.10"'.""",
        )
    if isinstance(value, (str, int)):
        return str(value).strip()
    raise refuse(where, f"must be text, not {_kind_of(value)}", "Give a single value.")


def whole_number(value: object, where: str, minimum: int = 0) -> int:
    written = str(value).strip()
    if isinstance(value, bool) or not re.fullmatch(r"[+-]?[0-9]{1,15}(\.0*)?", written):
        raise refuse(where, f"must be a whole number, not {value!r}", "Correct the value.")
    number = int(written.partition(".")[0])
    if number < minimum:
        raise refuse(where, f"is {number}, but must be at least {minimum}", "Correct the value.")
    return number


def boolean(value: object, where: str) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE | _FALSE:
        raise refuse(where, f"must be true or false, not {value!r}", "Correct the value.")
    return word in _TRUE


def one_of(value: object, where: str, choices: Collection[str]) -> str:
    word = text(value, where).lower()
    if word not in choices:
        raise refuse(where, f"is {value!r}", f"{near_miss(word, choices)}Use one of: {', '.join(choices)}.")
    return word


def _structure(value: object, where: str) -> object:
    """The list or mapping that a text spells in JSON or YAML, or else the value as it is.

    An INI inventory, a survey and `-e name=value` can give nothing but text.
    """
    if not isinstance(value, str) or not _OPENS_A_STRUCTURE.match(value):
        return value
    otherwise = "or write it in a YAML file of variables"
    if len(value) > MOST_WRITTEN_CHARACTERS:
        cause = f"is a text of {len(value)} characters, and the limit is {MOST_WRITTEN_CHARACTERS}"
        raise refuse(where, cause, f"Shorten it, {otherwise}.")
    try:
        import yaml
    except ImportError as error:
        raise MissingLibraryError("PyYAML") from error

    def refuse_alias(_loader: object) -> None:
        raise refuse(where, "is a text with a YAML alias, which can grow without limit", f"Spell it out, {otherwise}.")

    loader = type("Loader", (yaml.SafeLoader,), {"fetch_alias": refuse_alias})
    try:
        return yaml.load(value.expandtabs(1), loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        cause = f"is a text that starts as JSON or YAML, and cannot be read{place}"
        raise refuse(where, cause, f"Check its brackets and quotes, {otherwise}.") from None


def as_list(value: object, where: str = "a list") -> list[Any]:
    """A list's items that are not blank. A single item stands for a list of one, and JSON or YAML text is read."""
    value = _structure(value, where)
    if is_blank(value):
        return []
    return [item for item in value if not is_blank(item)] if isinstance(value, (list, tuple)) else [value]


def text_list(value: object, where: str) -> tuple[str, ...]:
    """Distinct items in their order. One string may hold several, with commas between them."""
    items = (part.strip() for item in as_list(value, where) for part in text(item, where).split(","))
    return tuple(dict.fromkeys(item for item in items if item))


def ip_ranges(value: object, where: str) -> tuple[str, ...]:
    """Distinct IPv4 ranges, sorted. An address stands for its /32."""
    try:
        return tuple(sorted({str(IPv4Network(each)) for each in text_list(value, where)}))
    except ValueError as error:
        raise refuse(where, f"has a faulty range ({error})", "Write each as 203.0.113.0/24.") from error


def mapping(value: object, where: str) -> Mapping[Any, Any]:
    value = _structure(value, where)
    if not isinstance(value, Mapping):
        raise refuse(where, f"must be a mapping, not {_kind_of(value)}", "Write it as {key: value}.")
    return value


def text_mapping(value: object, where: str) -> dict[str, str]:
    result: dict[str, str] = {}
    for raw_key, item in mapping(value, where).items():
        key = text(raw_key, f"{where}: a key")
        if key in result:
            raise refuse(where, f"has the key '{key}' twice", "Remove one of them.")
        result[key] = "" if item is None else text(item, f"{where}: the value of '{key}'")
    return result


def stated_fields(value: object, where: str, known: Collection[str]) -> Json:
    """A mapping's fields that are not blank. An unknown one is refused."""
    fields = {str(key).strip(): item for key, item in mapping(value, where).items()}
    for key in fields:
        if key not in known:
            raise refuse(
                where, f"has the unknown field '{key}'", f"{near_miss(key, known)}Known fields: {', '.join(known)}."
            )
    return {key: item for key, item in fields.items() if not is_blank(item)}


def _kind_of(value: object) -> str:
    if isinstance(value, Mapping):
        return "a mapping"
    return "a list" if isinstance(value, (list, tuple)) else repr(value)
