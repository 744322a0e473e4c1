"""The fault sweep over gpu_cluster: creation where the collection creates clusters, and teardown on every cloud."""

from contextlib import closing, contextmanager
from functools import partial

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._kube.client import KubeClient
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.manager import EksManager
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.eks.session import Aws
from ansible_collections.gpuready.k8s.plugins.module_utils._services.clusters import ensure_cluster
from ansible_collections.gpuready.k8s.plugins.module_utils._services.pools import ensure_pools
from ansible_collections.gpuready.k8s.plugins.modules.gpu_cluster import ARGUMENT_SPEC

from tests.contract.harness import CLUSTER, harness_of
from tests.contract.sweep import FAULTS, Scene, Sweep
from tests.eks_account import NAME, contents, open_account
from tests.unit.clusters_support import run_gpu_cluster
from tests.unit.gke.project import Project

# These clusters have no Kubernetes API, and this access fails at once.
TEARDOWN = {
    "state": "absent",
    "keep_foreign": True,
    "allow_disruption": True,
    "kubeconfig": {"apiVersion": "v1", "kind": "Config"},
}
DRIVER = "https://us.download.nvidia.com/tesla/570.86.15/NVIDIA-Linux-x86_64-570.86.15.run"


def scene(stand_in, clock, end_state, **options):
    checked = ArgumentSpecValidator(ARGUMENT_SPEC).validate(options)
    assert not checked.error_messages
    stand_in.operation_seconds = 1
    return Scene(stand_in, clock, partial(ensure_cluster, checked.validated_parameters), end_state)


@contextmanager
def started(harness, monkeypatch):
    cloud = harness(monkeypatch)
    with closing(cloud.cleanup):
        cloud.cloud.operation_seconds, cloud.cloud.page_size = 0, 50
        yield cloud


def scene_on(cloud, name, end_state, **options):
    return scene(cloud.cloud, cloud.clock, end_state, provider=cloud.provider, name=name, **cloud.access(), **options)


class EmptyCluster(KubeClient):
    def __init__(self):
        pass

    def request(self, method, path, body=None, query=None, content_type=None):
        assert method == "GET"
        return {"items": [], "metadata": {}}

    def get(self, path, **query):
        return self.request("GET", path) if "limit" in query else None


@contextmanager
def eks(monkeypatch, removes):
    monkeypatch.setattr(EksManager, "_kube", EmptyCluster())
    pool = {"name": "train", "instance_type": "p5.48xlarge", "autoscaling": {"min": 0, "max": 1}, "eks": {"efa": True}}
    with open_account(monkeypatch) as account, monkeypatch.context() as patch:
        # Making a client costs more than a call, and each task would make its own.
        clients, make = {}, Aws._client
        patch.setattr(Aws, "_client", lambda aws, *key: clients.get(key) or clients.setdefault(key, make(aws, *key)))
        account.aws.operation_seconds, account.aws.page_size = 0, 50
        (account.create if removes else account.prepare)(pool)

        def end_state():
            found = contents(account.aws)
            policies = [account.iam.list_role_policies(RoleName=role)["PolicyNames"] for role in found["roles"]]
            identities = [
                len(account.eks.list_pod_identity_associations(clusterName=name)["associations"])
                for name in found["clusters"]
            ]
            return {kind: len(names) for kind, names in found.items()}, policies, identities

        # Unless the add-ons are asked for, a refusal of them is a warning, and they are not tried again.
        options = TEARDOWN if removes else {"pools": [pool], "eks": {"addons": True}}
        yield scene(account.aws, account.clock, end_state, provider="eks", name=NAME, **options)


@contextmanager
def gke(monkeypatch, removes):
    with started(Project, monkeypatch) as cloud:
        google = cloud.cloud
        options = {"pools": [cloud.pool("default-pool", compact_placement=True)]}
        if removes:
            cloud.build(**options)

        def end_state():
            clusters = {each.name: (each.body["status"], list(each.pools)) for each in google.clusters.running.values()}
            return (
                clusters,
                sorted(google.compute.resources),
                sorted(google.monitoring.dashboards),
                repr(google.iam.bindings),
            )

        yield scene_on(cloud, "new", end_state, **(TEARDOWN if removes else options | {"gke": {"network": "default"}}))


@contextmanager
def civo(monkeypatch, removes):
    with started(harness_of("civo"), monkeypatch) as cloud:
        options = {"pools": [cloud.pool(labels={"team": "ml"}, taints=["a:NoSchedule"])]}
        if removes:
            run_gpu_cluster(cloud, "new", **options)
        api = cloud.cloud.kubernetes

        def end_state():
            clusters = [
                (each.settings["name"], each.settings["tags"], [pool.spec for pool in each.pools.values()])
                for each in api.clusters.values()
            ]
            return clusters, sorted(firewall["name"] for firewall in api.firewalls.values())

        made = scene_on(cloud, "new", end_state, **(TEARDOWN if removes else options))
        if not removes:
            # A later run only marks the first pool. Its labels and taints are then for the pools' task, as in the role.
            create, pools = made.perform, cloud.params(cluster="new", **options)
            made.perform = lambda run: (create(run), ensure_pools(pools, run))
        yield made


def unfinished_if_it_keeps(remove, run):
    """A run that may not look into a resource group says that it stays, and leaves it to the next."""
    if said := remove(run)["kept"] + [warning for warning in run.warnings if "resource group" in warning]:
        raise GpuReadyError(str(said), "Run again.")


@contextmanager
def aks(monkeypatch, removes):
    with started(harness_of("aks"), monkeypatch) as cloud:
        azure, place = cloud.cloud, {"resource_group": "fresh", "region": "eastus2"}
        if removes:
            run_gpu_cluster(cloud, "new", create=True, **place)

        def end_state():
            return {name: (each.state, list(each.pools)) for name, each in azure.clusters.items()}, azure.manager.groups

        made = scene(
            azure, cloud.clock, end_state, provider="aks", name="new", **place, **(TEARDOWN if removes else {})
        )
        if removes:
            made.perform = partial(unfinished_if_it_keeps, made.perform)
        yield made


@contextmanager
def aks_pools(monkeypatch, removes):
    with started(harness_of("aks"), monkeypatch) as cloud:
        cloud.make_foreign_pool("legacy")
        cloud.apply(cloud.pool("one"), cloud.pool("two"))
        yield scene_on(cloud, CLUSTER, cloud.resources, **TEARDOWN)


@contextmanager
def cce(monkeypatch, removes):
    with started(harness_of("cce"), monkeypatch) as cloud:
        run_gpu_cluster(cloud, cce={"gpu_addon": True, "gpu_driver_url": DRIVER})
        cloud.apply(cloud.pool(zones=["eu-de-01", "eu-de-02"], disk={"encrypted": True}))
        yield scene_on(cloud, CLUSTER, lambda: (cloud.resources(), list(cloud.cluster.addons)), **TEARDOWN)


SCENES = {
    **{f"create-{each.__name__}": partial(each, removes=False) for each in (eks, gke, civo, aks)},
    **{f"teardown-{each.__name__}": partial(each, removes=True) for each in (eks, gke, civo, aks, aks_pools, cce)},
}


@pytest.fixture(params=SCENES)
def sweep(request, monkeypatch):
    return Sweep(partial(SCENES[request.param], monkeypatch))


def test_a_sample_of_faults_changes_no_end_state(sweep):
    sweep.sample(seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_no_fault_changes_the_end_state(sweep, fault):
    sweep.whole(fault)
