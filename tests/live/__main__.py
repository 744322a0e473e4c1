"""Runs a cloud's first example on your own account, and takes it down again. It costs money."""

from __future__ import annotations

import argparse
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.live.trial import PROVIDERS, Trial


def main() -> int:
    parser = argparse.ArgumentParser(prog="make live", description=__doc__)
    parser.add_argument("provider", choices=PROVIDERS)
    parser.add_argument("--confirm", default="", help="the cluster's name, in place of the question")
    parser.add_argument("--reports", type=Path, default=Path("gpu-reports"))
    parser.add_argument("-e", "--extra-vars", action="append", default=[], help="as for ansible-playbook")
    options = parser.parse_args()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that the teardown still runs
    folder = options.reports.resolve() / f"live-{options.provider}-{datetime.now(UTC):%Y%m%d-%H%M%S}"
    return Trial(options.provider, folder, options.extra_vars).run(options.confirm)


if __name__ == "__main__":
    sys.exit(main())
