"""Reads and edits TOML as text, so that comments and layout survive. Python 3.9 has no TOML library at all."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

Key = tuple[str, ...]

_ONE_LINE_STRING = r""""(?:\\.|[^"\\\n])*"|'[^'\n]*\'"""
_STRING = r'''"""(?:\\.|[^\\])*?"{3,5}|\'\'\'.*?\'{3,5}|''' + _ONE_LINE_STRING
_PART = rf"[A-Za-z0-9_-]+|{_ONE_LINE_STRING}"
_KEY = rf"[ \t]*(?:{_PART})(?:[ \t]*\.[ \t]*(?:{_PART}))*[ \t]*"
_BLANK = re.compile(r"(?:\s|#[^\n]*|\ufeff)*")
_HEADER = re.compile(rf"\[(\[)?({_KEY})](?(1)])", re.DOTALL)
_ASSIGNMENT = re.compile(rf"({_KEY})=[ \t]*", re.DOTALL)
_TOKEN = re.compile(rf"{_STRING}|#[^\n]*|[^\"']", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|U(000[0-9A-Fa-f]{5}|0010[0-9A-Fa-f]{4})|[ \t]*\n[ \t\n]*|(.))")
_ESCAPED = {"b": "\b", "t": "\t", "n": "\n", "f": "\f", "r": "\r", '"': '"', "\\": "\\"}


class TomlError(ValueError):
    pass


class _Entry(NamedTuple):
    table: Key
    key: Key  # from the top, so it starts with the table
    start: int  # of the value
    end: int


class TomlText:
    def __init__(self, text: str) -> None:
        self.text = text
        self._entries: list[_Entry] = []
        self._headers: dict[Key, int] = {}  # where each ends
        self._arrays: dict[Key, int] = {}  # of tables, each with the number of its last item
        self._scan()

    @property
    def values(self) -> dict[Key, str]:
        """Each value as it is written, by its key. The items of an array of tables have their number in the key."""
        return {entry.key: self.text[entry.start : entry.end] for entry in self._entries}

    def has_table(self, table: Key) -> bool:
        return any(key[: len(table)] == table for key in (*self._headers, *(entry.key for entry in self._entries)))

    def with_values(self, values: Mapping[Key, str]) -> TomlText:
        edited = self
        for key, written in values.items():
            edited = TomlText(edited._with_value(key, written))
        return edited

    def without(self, table: Key) -> TomlText:
        """The text without a table, its values and the tables below it."""
        for entry in self._entries:
            if len(entry.key) < len(table) and entry.key == table[: len(entry.key)]:
                raise TomlError(f"{dotted(entry.key)} is written inline, and not as a table with a header")
        spans = [(entry.start, entry.end) for entry in self._entries if entry.key[: len(table)] == table]
        spans += [(end, end) for key, end in self._headers.items() if key[: len(table)] == table]
        text = self.text
        for start, end in sorted(spans, reverse=True):
            _, newline, rest = text[end:].partition("\n")
            head = text[: text.rfind("\n", 0, start) + 1]
            text = head + rest if newline and rest else re.sub(r"(\r?\n)\s+$", r"\1", head)
        return TomlText(text)

    def _with_value(self, key: Key, written: str) -> str:
        text, table = self.text, key[:-1]
        for entry in self._entries:
            if entry.key == key:
                return text[: entry.start] + written + text[entry.end :]
            if entry.key == key[: len(entry.key)]:
                raise TomlError(f"{dotted(entry.key)} is written inline, and not as a table with a header")
        if self.has_table(key):
            raise TomlError(f"{dotted(key)} is a table, and not a value")
        for entry in self._entries:
            # A table that dotted keys have made cannot be given a header.
            if len(entry.table) < len(table) and entry.key[: len(table)] == table:
                return self._with_line(entry.end, f"{dotted(key[len(entry.table) :])} = {written}")
        line = f"{dotted(key[-1:])} = {written}"
        if table in self._headers:
            last = max((entry.end for entry in self._entries if entry.table == table), default=self._headers[table])
            return self._with_line(last, line)
        if array := next((each for each in self._arrays if table[: len(each)] == each), None):
            raise TomlError(f"{dotted(array)} is an array of tables, and not one table")
        if not table:
            return f"{line}{self._newline}{text}"
        gap = ["", ""] if text and not text.endswith("\n") else [""] if text else []
        return text + self._newline.join([*gap, f"[{dotted(table)}]", f"  {line}", ""])

    @property
    def _newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def _with_line(self, after: int, line: str) -> str:
        head, rest = self.text[:after], self.text[after:]
        last_line = head.rpartition("\n")[2]
        indent = last_line[: len(last_line) - len(last_line.lstrip(" \t"))]
        comment = re.split(r"\r?\n", rest, maxsplit=1)[0]
        return f"{head}{comment}{self._newline}{indent}{line}{rest[len(comment) :]}"

    def _scan(self) -> None:
        table: Key = ()
        items = self._arrays
        position = self._skip_blanks(0)
        while position < len(self.text):
            if header := _HEADER.match(self.text, position):
                table = ()
                parts = _parts(header[2])
                for depth, part in enumerate(parts, 1):
                    table += (part,)
                    if header[1] and depth == len(parts):
                        items[table] = items.get(table, -1) + 1
                    table += (str(items[table]),) if table in items else ()
                position = self._headers[table] = header.end()
            elif assignment := _ASSIGNMENT.match(self.text, position):
                position = self._end_of_value(assignment.end())
                self._entries.append(_Entry(table, table + _parts(assignment[1]), assignment.end(), position))
            else:
                raise self._error(position)
            position = self._skip_blanks(position)

    def _skip_blanks(self, position: int) -> int:
        blanks = _BLANK.match(self.text, position)
        return blanks.end() if blanks else position

    def _end_of_value(self, start: int) -> int:
        depth, position, end = 0, start, start
        while token := _TOKEN.match(self.text, position):
            if depth == 0 and token[0][0] in "\n#":
                break
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            position = token.end()
            end = end if token[0].isspace() else position
        if depth or end == start:
            raise self._error(start)
        return end

    def _error(self, position: int) -> TomlError:
        line = self.text.count("\n", 0, position) + 1
        return TomlError(f"line {line} is not valid TOML")


def text_of(written: str | None) -> str:
    """A string without its quotes, or any other value as it is."""
    if not written or written[0] not in "\"'":
        return written or ""
    inner = written[3:-3].replace("\r\n", "\n").removeprefix("\n") if written[:3] == written[0] * 3 else written[1:-1]
    return inner if written[0] == "'" else _ESCAPE.sub(_unescaped, inner)


def _unescaped(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2]:
        return chr(int(code, 16))
    return _ESCAPED.get(escape[3], escape[0]) if escape[3] else ""


def strings_in(written: str | None) -> list[str]:
    return [text_of(token) for token in _TOKEN.findall(written or "") if token[0] in "\"'"]


def dotted(key: Key) -> str:
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else _quoted(part) for part in key)


def _quoted(text: str) -> str:
    # TOML has no surrogate pairs, which is how JSON escapes a rare character.
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def _parts(key: str) -> Key:
    return tuple(text_of(part) for part in re.findall(_PART, key, re.DOTALL))
