"""The run of ansible-playbook that a task belongs to, as the holder of a node."""

from __future__ import annotations

import hashlib
import os
import socket

from ansible import constants

from ..module_utils._core.inputs import Json


def this_run(task_vars: Json) -> Json:
    """A name that tells a person where to look for the run, and its main process, of which each task is a child."""
    process, job = os.getppid(), task_vars.get("awx_job_id")
    place = f"AWX job {job}" if job else f"process {process} on {socket.gethostname()}"
    # Containers repeat names and process ids, while each run has a scratch folder with a random name.
    digest = hashlib.sha256(os.fsencode(constants.DEFAULT_LOCAL_TMP)).hexdigest()[:8]
    return {"name": f"run {digest} ({place})", "process": process}
