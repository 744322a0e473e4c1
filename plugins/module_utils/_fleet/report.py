"""The fleet as a whole result, and its three files."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from .._core.inputs import Json
from .._core.run import Run
from .._doctor.files import write_texts
from .page import render
from .result import fleet_of
from .sheet import sheet
from .words import summary, terminal_lines


def fleet_report(results: Sequence[Json], folder: str | None, run: Run) -> Json:
    fleet = fleet_of(results)
    fleet["msg"] = summary(fleet)
    written = []
    if folder and not run.check_mode:
        # Masked first, since each format would spell a secret in its own way.
        stored = run.masked({"report": "fleet", "time": datetime.now(UTC).isoformat(timespec="seconds"), **fleet})
        texts = {"json": json.dumps(stored, indent=2) + "\n", "csv": sheet(stored), "html": render(stored)}
        written = write_texts({str(Path(folder, f"fleet.{ending}")): text for ending, text in texts.items()}, run)
    return {**fleet, "table": terminal_lines(fleet), "reports": written}
