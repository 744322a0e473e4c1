"""gpu_cluster, run in process on a cloud of the contract's harness."""

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._services.clusters import ensure_cluster
from ansible_collections.gpuready.k8s.plugins.modules.gpu_cluster import ARGUMENT_SPEC

from tests.contract.harness import CLUSTER


def run_gpu_cluster(cloud, name=CLUSTER, check=False, **options):
    checked = ArgumentSpecValidator(ARGUMENT_SPEC).validate(
        {"provider": cloud.provider, "name": name, **cloud.access(), **options}
    )
    assert not checked.error_messages
    plan_only = checked.validated_parameters["plan_only"]
    cloud.run = Run(check_mode=check or plan_only, plan_only=plan_only, clock=cloud.clock, show=cloud.progress.append)
    return ensure_cluster(checked.validated_parameters | ({} if "create" in options else {"create": None}), cloud.run)
