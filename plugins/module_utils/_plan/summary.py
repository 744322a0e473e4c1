"""A plan as the few lines that a person reviews, and as a diff of the changed fields."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .._core.errors import some
from .._core.inputs import Json
from .._harm.model import StoppedPod
from .fields import arrow, field_diff
from .model import ANY, Action, Change, Plan, Target

_WIDTH = 120
_NARROWEST_SUBJECT = 14
_WIDEST_SUBJECT = 32
_MOST_PHRASES = 8
_LONGEST_NOUN = 30  # longer words are a clause, which gets a line of its own
_MOST_JOBS = 5
_MOST_ALIKE = 3
_SIGNS = {Action.CREATE: "+", Action.UPDATE: "~", Action.REPLACE: "-/+", Action.DELETE: "-"}
_VERBS = {Action.CREATE: "add", Action.UPDATE: "change", Action.REPLACE: "replace", Action.DELETE: "remove"}
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


@dataclass(frozen=True)
class _Entry:
    sign: str
    subject: str
    texts: Sequence[str]


def summary(plan: Plan, *, applying: bool = False) -> list[str]:
    """The lines. A run that is `applying` the plan has its consent, and is not told how to give it."""
    groups: dict[str, list[Change]] = {}
    for change in plan.changes:
        groups.setdefault(change.line, []).append(change)
    actions = {subject: _action_of(subject, changes) for subject, changes in groups.items()}
    entries = [
        *(_Entry(_SIGNS[actions[line]], line, list(_texts(line, changes))) for line, changes in groups.items()),
        *(_Entry("!", f"pool {pool.name}", [_unlisted(pool.billed)]) for pool in plan.unlisted_pools),
        *(_Entry("!", notice.subject, [notice.text]) for notice in plan.notices),
    ]
    closing = _closing(Counter(actions.values()), {} if applying else plan.consent_needed)
    return [title(plan.target), *_aligned([*_folded(entries)]), *([plan.cost["line"]] if plan.cost else []), closing]


def title(target: Target) -> str:
    place = ", ".join(value for value in target.place.values() if value)
    return f"{target.name} ({place})" if place else target.name


def diff(changes: Iterable[Change]) -> list[Json]:
    """Ansible's `diff`, with one entry for each object."""
    entries = []
    for change in (each for each in changes if each.fields or each.action is Action.DELETE):
        before, after = field_diff(change.fields)
        if change.action is Action.DELETE and not before:
            before = {"name": change.name}
        entries.append(
            {"before_header": change.subject, "after_header": change.subject, "before": before, "after": after}
        )
    return entries


def _action_of(subject: str, changes: Sequence[Change]) -> Action:
    own = [each for each in changes if each.subject == subject] or [each for each in changes if ANY not in each.name]
    actions = {each.action for each in own}
    return actions.pop() if len(actions) == 1 else Action.UPDATE


def _texts(subject: str, changes: Sequence[Change]) -> Iterator[str]:
    lead_first = sorted(changes, key=lambda change: change.subject != subject)
    says = [*dict.fromkeys(change.says for change in lead_first if change.says)]
    if lead_first[0].subject == subject or all(len(each) <= _LONGEST_NOUN for each in says):
        yield some(says or [_plain_words(change, subject) for change in lead_first], _MOST_PHRASES)
    else:  # no object leads the others, as in the stack
        phrases = [*dict.fromkeys(phrase for each in says for phrase in each.split("; "))]
        yield from phrases[:_MOST_PHRASES]
        yield from [f"and {len(phrases) - _MOST_PHRASES} more in the plan's file"] * (len(phrases) > _MOST_PHRASES)
    yield from _stops(list({pod.name: pod for change in changes for pod in change.jobs}.values()))
    for cause in dict.fromkeys(change.jobs_unknown for change in changes if change.jobs_unknown):
        yield f"may stop GPU pods; not checked: {cause}"
    if others := sorted({name for change in changes for name in change.other_pods}):
        yield f"stops {len(others)} pod{'s' * (len(others) > 1)} without GPUs: {some(others, 2)}"
    yield from dict.fromkeys(f"! {flag.text}" for change in changes for flag in change.flags)


def _plain_words(change: Change, line: str) -> str:
    """For a change that has no words of its own."""
    fields = some(list(map(arrow, change.fields)), 3) if change.action in (Action.UPDATE, Action.REPLACE) else ""
    return fields if change.subject == line else f"{change.subject} {fields}".strip()


def _stops(jobs: list[StoppedPod]) -> Iterator[str]:
    jobs.sort(key=lambda pod: (-pod.gpus, pod.name))
    shown = jobs if len(jobs) <= _MOST_JOBS + 1 else jobs[:_MOST_JOBS]
    for pod in shown:
        facts = [*([_gpus(pod.gpus)] if pod.gpus else []), pod.owner.partition(" ")[0] or "nothing restarts it"]
        budgets = (f"; budget {budget.name} allows {budget.allows}" for budget in pod.budgets or ())
        yield f"stops {pod.name} ({', '.join(facts)}){''.join(budgets)}"
    if rest := jobs[len(shown) :]:
        yield f"stops {len(rest)} more GPU pods ({_gpus(sum(pod.gpus for pod in rest))})"


def _gpus(count: int) -> str:
    return f"{count} GPU{'s' * (count != 1)}"


def _unlisted(billed: str) -> str:
    return "made by this collection, not in the inventory" + (f": {billed} still billed" if billed else "")


def _folded(entries: Sequence[_Entry]) -> Iterator[_Entry]:
    """One entry for many that say the same, as the hosts of a rack do."""
    alike: dict[tuple[str, ...], list[_Entry]] = {}
    for entry in entries:
        alike.setdefault((entry.sign, entry.subject.partition(" ")[0], *entry.texts), []).append(entry)
    for (sign, kind, *texts), same in alike.items():
        if len(same) <= _MOST_ALIKE:
            yield from same
        else:
            yield _Entry(
                sign, f"{len(same)} {kind}s", [some([each.subject.partition(" ")[2] for each in same], 8), *texts]
            )


def _aligned(entries: Sequence[_Entry]) -> Iterator[str]:
    fitting = [len(entry.subject) for entry in entries if len(entry.subject) <= _WIDEST_SUBJECT]
    column = len("  + ") + max([_NARROWEST_SUBJECT, *(length + 1 for length in fitting)]) + 1
    for entry in entries:
        head = f"{entry.sign:>3} {_CONTROLS.sub(' ', entry.subject)}"
        lines = [line for text in entry.texts for line in _wrapped(text, _WIDTH - column)]
        if len(head) >= column or not lines:
            yield head
            head = ""
        for line in lines:
            yield head.ljust(column) + line
            head = ""


def _wrapped(text: str, width: int) -> list[str]:
    plain = _CONTROLS.sub(" ", text)
    return textwrap.wrap(plain, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


def _closing(counts: Counter[Action], consent: dict[str, str]) -> str:
    if not counts:
        return "No changes."
    totals = ", ".join(f"{counts[action]} to {verb}" for action, verb in _VERBS.items())
    options = " ".join(f"-e {variable}={value}" for variable, value in consent.items())
    return f"{totals}. To apply: {options}" if options else f"{totals}."
