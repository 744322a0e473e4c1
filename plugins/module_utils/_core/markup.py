"""A report as one HTML page. It has no script and loads nothing, and every value passes through `tag`."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --good: #1a7f37; --warn: #9a6700; --bad: #cf222e; --none: #656d76 }
body { font: 14px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 1.5rem auto; padding: 0 1rem;
  overflow-wrap: anywhere }
h1 { font-size: 1.4rem; margin: 0 } h2 { font-size: 1.1rem; margin: 1.4rem 0 .4rem }
h3 { font-size: 1rem; margin: .7rem 0 .3rem } p { margin: .3rem 0 } small { opacity: .7; font-weight: 400 }
.good { --tone: var(--good) } .warn { --tone: var(--warn) } .bad { --tone: var(--bad) } .none { --tone: var(--none) }
.verdict, article { border-left: 4px solid var(--tone); padding: .2rem .7rem; margin: .6rem 0 }
.verdict { font-weight: 600 } .grid { display: flex; flex-wrap: wrap; gap: 4px }
.cell { background: var(--tone); color: #fff; border-radius: 4px; padding: .2rem .5rem }
.dense .cell { width: 1.2rem; padding: 0; text-align: center; font-size: 11px }
pre { background: #8882; padding: .4rem .6rem; margin: .3rem 0; white-space: pre-wrap; user-select: all }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .2rem .6rem .2rem 0; border-bottom: 1px solid var(--line) }
td:not(:last-child) { overflow-wrap: normal } .bar { background: var(--tone); height: .8rem; min-width: 2px }
"""


class Html(str):
    """Markup that this file made, as opposed to text."""


def tag(name: str, *children: object, css: str = "", **attributes: str) -> Html:
    stated = "".join(f' {key}="{escape(value)}"' for key, value in {"class": css, **attributes}.items() if value)
    inner = "".join(child if isinstance(child, Html) else escape(str(child)) for child in children)
    return Html(f"<{name}{stated}>{inner}</{name}>")


def table(headings: Sequence[str], rows: Sequence[Html]) -> Html:
    return tag("table", tag("tr", *(tag("th", heading) for heading in headings)), *rows)


def document(title: str, body: Html, own_style: str = "") -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}<style>{_STYLE}{own_style}</style></head>{body}</html>\n"
    )
