"""Child processes that cannot outlive the sandbox, and ports and folders for them."""

from __future__ import annotations

import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

# A watcher reads a pipe that only the sandbox holds open, and kills the child's own process group when it closes.
# That covers SIGKILL too. Linux's parent-death signal would not do: it fires when the starting *thread* ends.
_TIED_TO_STDIN = 'exec 3<&0; (read -r _ <&3; kill -s KILL -- "-$$") & exec "$@" </dev/null 3<&-'


class Daemon:
    """A program that runs until it is stopped or this process ends."""

    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str]) -> None:
        self._name = Path(command[0]).name
        self._log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TIED_TO_STDIN, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def status(self) -> int | None:
        """Its exit status, or None while it runs."""
        return self._process.poll()

    def check_alive(self) -> None:
        if (status := self._process.poll()) is not None:
            log_end = self._log.read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{self._name} ended with status {status}:\n{log_end}")

    def stop(self) -> None:
        # Its data is thrown away, so a graceful shutdown would only cost time.
        self._process.kill()
        self._process.communicate()


@contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    """Give a temporary folder that is removed even when this process is killed."""
    folder = tempfile.mkdtemp(prefix=prefix)
    # The second try is for a daemon that was still writing during the first.
    janitor = 'read -r _; rm -rf "$1" 2>/dev/null || { sleep 1; rm -rf "$1"; }'
    with subprocess.Popen(["/bin/sh", "-c", janitor, "sh", folder], stdin=subprocess.PIPE, start_new_session=True):
        yield Path(folder)


def free_port() -> int:
    """Find a loopback port, and keep the kernel from giving it to anyone else for a minute."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        # Closing first leaves the port in TIME_WAIT, where only a bind by number can take it.
        server.accept()[0].close()
        return int(server.getsockname()[1])
