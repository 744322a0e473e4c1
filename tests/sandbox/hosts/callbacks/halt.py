"""A callback that sends ansible-playbook the signal SANDBOX_HALT_WITH as the task SANDBOX_HALT_BEFORE first starts."""

from __future__ import annotations

import os
import signal
from pathlib import Path
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "halt"

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        note = Path(os.environ["SANDBOX_HALT_NOTE"])
        if task.name == os.environ["SANDBOX_HALT_BEFORE"] and not note.exists():
            note.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.Signals[os.environ["SANDBOX_HALT_WITH"]])
