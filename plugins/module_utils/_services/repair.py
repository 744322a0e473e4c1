"""The entry point of gpu_node_repair. It finds the cluster, its cloud, and the fabrics that a check may need."""

from __future__ import annotations

from .._core.inputs import Json
from .._core.run import Run
from .._kube.access import other_route, resolve_access
from .._kube.client import KubeClient
from .._model.platforms import CLOUDS
from .._repair import request
from .._repair.means import Means
from .._repair.service import Repairs
from .._stack.extension import fabrics_of
from .._verify.service import Results, run_checks
from .pools import bound_provider
from .providers import PROVIDER_OPTIONS, PROVIDERS
from .stack import EXTENSIONS
from .verify import checked_options

OPTIONS: Json = {
    **PROVIDER_OPTIONS,
    "provider": {"type": "str", "default": "existing", "choices": list(PROVIDERS)},
    "cluster": {"type": "str"},
    **request.OPTIONS,
}


def repair_nodes(params: Json, run: Run) -> Json:
    asked = request.RepairRequest.parse(params)
    stated = checked_options(params["check_options"], asked.checks) if asked.checks else {}
    cloud = bound_provider(params, run) if params["provider"] in CLOUDS else None
    kube = KubeClient((other_route(params) or cloud.cluster_access()) if cloud else resolve_access(params), run.clock)

    def check(options: Json) -> Results:
        options = options | stated | {"pools": params["pools"]}
        return run_checks(kube, options, run, fabrics_of(EXTENSIONS), on_held_nodes=True)

    return Repairs(kube, asked, Means(cloud), check, run).carry_out()
