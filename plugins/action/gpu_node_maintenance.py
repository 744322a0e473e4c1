"""Tells gpu_node_maintenance and gpu_node_repair which run of ansible-playbook calls them."""

from __future__ import annotations

from ansible import constants

from ..module_utils._core.inputs import Json
from ..plugin_utils._action import ModuleAction
from ..plugin_utils._caller import this_run


class ActionModule(ModuleAction):
    def perform(self, options: Json, task_vars: Json) -> Json:
        if options.get("heartbeat"):  # nobody asks for its result, which would otherwise stay in the user's home
            self._connection._shell.set_option("async_dir", constants.DEFAULT_LOCAL_TMP)
        return super().perform({**options, "caller": this_run(task_vars)}, task_vars)
