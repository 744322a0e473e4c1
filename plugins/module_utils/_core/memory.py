"""Holding the records of thousands of objects cheaply."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

# One copy of each text, as from sys.intern. Ansible replaces that with a wrapper that takes five times as long.
intern: Callable[[str], str] = cache(str)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Turn the garbage collector off for a while.

    Parsed JSON has no cycles, yet each page of a list would make the collector walk all that was kept before it.
    So would the records that are made of them.
    """
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
