"""Runs a module's main() in the task's own process.

Packing a module, starting Python and compiling its sources anew costs more than most of our modules' work.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager, suppress
from functools import partial
from typing import Any, NoReturn

from ansible import constants
from ansible.module_utils.common.arg_spec import ModuleArgumentSpecValidator
from ansible.module_utils.common.json import Direction, get_module_encoder
from ansible.module_utils.errors import UnsupportedError
from ansible.utils.display import Display

from ..module_utils._core.inputs import Json
from ..module_utils._core.run import Run

# On macOS, system libraries can crash in a process that was forked.
CAN_RUN_IN_PROCESS = sys.platform == "linux"
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_RESULT_POLL_SECONDS = 0.01


class _Exit(BaseException):
    def __init__(self, result: Json) -> None:
        self.result = result


class _Module:
    """As much of AnsibleModule as run_module uses."""

    def __init__(
        self,
        name: str,
        options: Json,
        check: bool,
        diff: bool,
        argument_spec: Json,
        *,
        supports_check_mode: bool = False,
        **rules: object,
    ) -> None:
        # AnsibleModule's own validator. It shows deprecations, and raises on an argument that is not one of its rules.
        checked = ModuleArgumentSpecValidator(argument_spec, **rules).validate(options)
        self.params: Json = checked.validated_parameters
        self.check_mode = check
        self._diff = diff
        self.no_log_values = set(checked._no_log_values)
        if checked.error_messages:
            cause = Run(secrets=self.no_log_values).masked(checked.errors.msg)
            is_unsupported = isinstance(checked.errors[0], UnsupportedError)
            self.fail_json(msg=f"Unsupported parameters for {name}: {cause}" if is_unsupported else cause)
        if check and not supports_check_mode:
            self.exit_json(skipped=True, msg=f"remote module ({name}) does not support check mode")

    def warn(self, text: str) -> None:
        Display().warning(text)

    def fail_json(self, **result: Any) -> NoReturn:
        self.exit_json(**result, failed=True)

    def exit_json(self, **result: Any) -> NoReturn:
        raise _Exit(through_json(result))


def calm_main_process() -> None:
    """Spares Ansible's main process work that only grows with our code and our waits."""
    # It looks for results a thousand times a second, which takes a twentieth of a core for as long as a pool is built.
    if constants.config.get_config_value_and_origin("DEFAULT_INTERNAL_POLL_INTERVAL")[1] == "default":
        constants.DEFAULT_INTERNAL_POLL_INTERVAL = _RESULT_POLL_SECONDS
    # Or the collector, also that of each fork, would walk all that is loaded, and so copy its pages.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def preload(*names: str) -> None:
    """In Ansible's main process, imports once what each task forked from it would import for each cluster."""
    for name in names if CAN_RUN_IN_PROCESS else ():
        # The module that needs a missing or broken library says so.
        with suppress(Exception):
            importlib.import_module(name, __package__)
    gc.freeze()


def run_in_process(
    name: str, options: Json, environment: Mapping[str, object], cwd: str, check: bool, diff: bool
) -> Json:
    """Run a module with plain options, and give its result. It changes the process's environment for good."""
    module: Any = importlib.import_module(f"..modules.{name}", __package__)
    Display().vvv(f"Using module file {module.__file__}, in process")
    module.AnsibleModule = partial(_Module, name, options, check, diff)
    module._load_params = options.copy  # for a module that must tell a stated option from its default
    os.environ.update({variable: str(value) for variable, value in environment.items()})
    try:
        with chdir(cwd):
            module.main()
    except _Exit as ending:
        return ending.result
    raise AssertionError(f"{name} ended without a result")


@contextmanager
def scratch_folder() -> Iterator[None]:
    """Holds a task's temporary files. Libraries remove their copies of keys at exit, which a fork never reaches."""
    with tempfile.TemporaryDirectory(dir=constants.DEFAULT_LOCAL_TMP) as tempfile.tempdir:
        try:
            yield
        finally:
            tempfile.tempdir = None


def through_json(data: Json) -> Json:
    """Plain values, as between processes. Above all, none keeps Ansible's mark of being trusted as a template."""
    plain: Json = json.loads(json.dumps(data, cls=get_module_encoder("legacy", Direction.CONTROLLER_TO_MODULE)))
    return plain
