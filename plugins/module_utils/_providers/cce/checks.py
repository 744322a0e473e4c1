"""What CCE can tell of a plan's writes before the first. It has no way to ask for a right without using it."""

from __future__ import annotations

from ..._core.errors import InputError
from ..._core.inputs import refuse
from ..._core.preflight import Preflight
from ..._pools.provider import Write
from .key_pair import KeyPairs
from .member import POLICIES, growing_members, members_of


def check_update(write: Write, key_pairs: KeyPairs, preflight: Preflight) -> None:
    live = write.live
    if live is None:
        return
    if live.unsized:
        # Every update holds a size, which CCE may take as the first flavor's.
        cause = f"{live.unsized.cause}, so it cannot be changed"
        preflight.refuse(refuse(f"pool '{live.name}'", cause, live.unsized.next_step))
    for name, policy in POLICIES.items():
        if name in write.changed and any(each.nodes and each.spec.get(policy) == "ignore" for each in members_of(live)):
            preflight.doubt(
                f"Pool '{live.name}' is set not to synchronise its nodes, so its changed {name} reach only new nodes.",
                "To change that, edit the pool in the console.",
            )
    for name in sorted({member.key_pair for member in growing_members(live, write.target) if member.key_pair}):
        with preflight.checking(f"the key pair of pool '{live.name}'"):
            _check_key_pair(name, live.name, key_pairs, preflight)


def _check_key_pair(name: str, pool: str, key_pairs: KeyPairs, preflight: Preflight) -> None:
    """A key pair is private to its user. CCE accepts another's request to grow the pool, and launches nothing."""
    if key_pairs.exists(name):
        return
    problem = f"Pool '{pool}' needs the key pair '{name}' to grow, which is another user's or was deleted."
    if not key_pairs.can_import(name):
        raise InputError(problem, "Run as its owner, import it under that name, or state another cce.key_pair.")
    preflight.doubt(problem, "It will be imported for this user. If the pool still does not grow, run as its owner.")
