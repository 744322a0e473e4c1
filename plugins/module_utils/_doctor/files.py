"""The files that a run leaves on the controller: the JSON and HTML reports, and a snapshot."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from pathlib import Path

from .._core.errors import GpuReadyError
from .._core.files import file_stem, write_file
from .._core.inputs import Json
from .._core.run import Run
from .page import render

REPORT_OPTIONS: Json = {
    "report_dir": {"type": "path"},
    "report_name": {"type": "str", "default": "cluster"},
}


def write_reports(params: Json, kind: str, content: Json, run: Run) -> list[str]:
    """Write the JSON and HTML reports, and give their paths. A failure only warns, to spare the result."""
    if not params.get("report_dir") or run.check_mode:
        return []
    name = params.get("report_name") or "cluster"
    document = {"name": name, "report": kind, "time": datetime.now(UTC).isoformat(timespec="seconds"), **content}
    stem = Path(params["report_dir"], file_stem(name, kind))
    return write_texts({f"{stem}.json": json.dumps(document, indent=2) + "\n", f"{stem}.html": render(document)}, run)


def write_texts(texts: dict[str, str], run: Run) -> list[str]:
    """Write each text to its path, and give the paths. A failure only warns."""
    try:
        for path, text in texts.items():
            write_file(path, [text], run)
    except GpuReadyError as error:
        run.warn(str(error))
        return []
    return list(texts)
