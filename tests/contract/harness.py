"""What the contract suite needs from a cloud. Each file in clouds/ has one subclass, named `Cloud`."""

import importlib
from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import TransientError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor import wait
from ansible_collections.gpuready.k8s.plugins.module_utils._doctor.saved import snapshot_of
from ansible_collections.gpuready.k8s.plugins.module_utils._harm import hold
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.nodes import PoolNodes
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.reconcile import Reconciler
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.request import PoolRequest
from ansible_collections.gpuready.k8s.plugins.module_utils._services.pools import describe_pools
from ansible_collections.gpuready.k8s.plugins.module_utils._services.providers import PROVIDERS
from ansible_collections.gpuready.k8s.plugins.modules.gpu_node_pool import ARGUMENT_SPEC

from tests.contract.fake_api import FakeApi
from tests.unit.doctor.objects import daemonset

CLUSTER = "prod"
CLOUDS = sorted(path.stem for path in (Path(__file__).parent / "clouds").glob("*.py"))


def harness_of(cloud):
    return importlib.import_module(f"tests.contract.clouds.{cloud}").Cloud


class FakeClock:
    def __init__(self):
        self.time = 1_800_000_000.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


class NodesNeverJoin:
    """What the doctor's wait sees of a cluster in which a pool's machines do not arrive."""

    trouble, changes = None, 0

    def __init__(self, kube):
        pass

    def snapshot(self):
        return replace(snapshot_of([daemonset()]), unread={})

    def follow(self):
        pass

    stop = follow


class FakeNodes:
    """In place of the cluster's API. The integration tests use a real one."""

    def __init__(self, clock, monkeypatch):
        self.gpu_pods = []  # by name. They run on the first node of every pool
        self.api = FakeApi(self.check_access)
        self.reachable = self.is_route_proven = True
        self.successor_error = None
        self.events = []
        # Pools whose successor gets no node. For these the product's own wait runs, and takes as long as it takes.
        self.stuck = set()
        self._real = PoolNodes(dict, Run(clock=clock))
        self._monkeypatch = monkeypatch

    def check_access(self):
        if not self.reachable:
            raise TransientError("Cannot reach the Kubernetes API.", "Run again.")

    def gpu_pods_on(self, pool):
        self.check_access()
        return self.gpu_pods

    def connect(self):
        return self.api

    def shares_route_with(self, own_access):
        return self.is_route_proven

    def nodes_of(self, pool):
        return self.api.show(pool, self.gpu_pods_on(pool))

    listed = nodes_of

    def left_cordoned(self):
        return hold.left_cordoned(self.api) if self.reachable else []

    def wait_until_usable(self, pool, deadline, allowance=None):
        if pool.name in self.stuck:
            self._monkeypatch.setattr(PoolNodes, "_kube", None)
            self._monkeypatch.setattr(wait, "LiveCluster", NodesNeverJoin)
            return self._real.wait_until_usable(pool, deadline, allowance)
        return self._become_usable(pool)

    def _become_usable(self, pool):
        yield "waiting for GPUs"
        self.events.append(("usable", pool.generation, pool.fields.count))
        if self.successor_error:
            raise self.successor_error

    def prove(self, pools):
        self.events.append(("proven", *(pool.name for pool in pools)))

    def let_jobs_end(self, pool, patience):
        self.events.append(("jobs awaited", pool.generation))
        yield "waiting for jobs"

    def drain(self, pool):
        yield "draining"
        self.events.append(("drained", pool.generation))

    def uncordon(self, pool):
        self.events.append(("uncordoned", pool.generation))


class Harness(ABC):
    """A cloud's stand-in, and what its provider must support. The tests go by this, and never ask the product."""

    provider: str
    libraries: tuple[str, ...]  # the top-level Python packages that it needs
    # Every field that a user can state, by what changing it costs. Names are separated by white space.
    in_place = disruptive = replace = not_compared = ""
    replace_when_adopted = ""
    market_access: dict = {}  # noqa: RUF012  # the options that name its region, where `access` leaves that to the cluster
    has_early_signs = False  # of a stock-out, long before a creation fails
    resizes_when_stuck = True  # otherwise a stuck pool can only be deleted
    side_by_side = True  # several pools can change at once

    cpu_type: str
    gpu_type: str  # with one GPU
    bigger_gpu_type: str  # with more
    # Fields that every pool needs on this cloud, and that keep it to one zone.
    base_fields: dict = {}  # noqa: RUF012
    # For each field that this cloud changes in place or with a roll, beyond the common ones: two values.
    changeable: dict = {}  # noqa: RUF012
    harmful_in_place = ""  # those of them whose change is made in place, and needs consent all the same
    # Two sets of fields, with which the nodes bring different parts of the GPU stack.
    other_suppliers: tuple = ()
    # The name by which `autoscale` finds the pool that replaces "gpua".
    first_successor = "gpua-r1"
    # The kinds of pool that `make_unsized_pool` makes: types or states in which the cloud's count tells nothing.
    unsized_kinds: tuple = ()
    # Words that the plan must hold when the pool of `make_tuned_pool` gets a successor of `bigger_gpu_type`.
    left_behind: tuple = ()

    def __init__(self, monkeypatch):
        self.monkeypatch = monkeypatch
        self.clock = FakeClock()
        self.nodes = FakeNodes(self.clock, monkeypatch)
        self.cleanup = ExitStack()
        self.progress = []
        self.cloud = self.start()
        self.cloud.operation_seconds = 20

    @abstractmethod
    def start(self):
        """Start the stand-in on `self.clock.now` within `self.cleanup`, with the cluster CLUSTER, and give it."""

    @abstractmethod
    def access(self):
        """The module options that reach the stand-in."""

    @abstractmethod
    def autoscale(self, name, size):
        """Resize a pool as its autoscaler would."""

    @abstractmethod
    def make_foreign_pool(self, name):
        """Make a GPU pool as Terraform would, with the label team=ml and the taint dedicated=ml:NoSchedule."""

    @abstractmethod
    def resources(self):
        """The sorted names of all that exists for pools, read from the stand-in and not through the product."""

    def make_unsized_pool(self, name, kind):
        """Make a GPU pool of one of the `unsized_kinds`, which reads as having no nodes if it is taken at its word."""
        raise NotImplementedError

    def make_tuned_pool(self, name):
        """Make a GPU pool as Terraform would, with settings that have no field and some that suit only its machines."""
        pytest.skip(f"{self.provider} has no such settings")

    def tuning(self, provider_name):
        """Those settings of such a pool that a successor must keep, read from the stand-in."""
        raise NotImplementedError

    def patch_pool(self, name):
        """Move a pool of `make_foreign_pool` to a newer patch and image, as the cloud does by itself."""
        pytest.skip(f"{self.provider} patches no pools")

    def make_stuck(self, name):
        """Leave a pool of 3 one node short and busy for good, in a state in which the cloud takes writes to it."""
        pytest.skip(f"the stand-in of {self.provider} has no pool that is stuck")

    def make_busy(self, name):
        """Have the cloud refuse writes to a pool as it does during another change. Gives the call that ends this."""
        pytest.skip(f"the stand-in of {self.provider} cannot be kept busy")

    def lock(self, name):
        """Have the cloud refuse a pool's deletion with a conflict that never clears by itself."""
        pytest.skip(f"{self.provider} has no lock on a pool")

    def machines(self, name):
        """A pool's machines in the stand-in, each as a NodeMachine and a value that changes with every boot."""
        raise NotImplementedError

    @classmethod
    def costs(cls):
        """The change class of each field."""
        classes = ("in_place", "disruptive", "replace", "not_compared")
        return {field: cost for cost in classes for field in getattr(cls, cost).split()}

    def pool(self, name="gpua", **fields):
        size = {} if "autoscaling" in fields else {"count": 2}
        return {"name": name, "instance_type": self.gpu_type, **size, **self.base_fields, **fields}

    def params(self, **options):
        checked = ArgumentSpecValidator(ARGUMENT_SPEC).validate(
            {"provider": self.provider, "cluster": CLUSTER, **self.access(), **options}
        )
        assert not checked.error_messages
        return checked.validated_parameters

    def apply(self, *pools, check=False, **options):
        """What gpu_node_pool does, on the fake clock."""
        params = self.params(pools=list(pools), **options)
        self.run = Run(
            check_mode=check or params["plan_only"],
            plan_only=params["plan_only"],
            clock=self.clock,
            show=self.progress.append,
        )
        entry = PROVIDERS[self.provider]
        request = PoolRequest.from_params(params, entry.rules)
        return Reconciler(request, entry.pools(params, self.run), self.nodes, self.run, self.nodes.prove).reconcile()

    def info(self, **options):
        return describe_pools(self.params(**options), Run(clock=self.clock))

    def live(self, name="gpua"):
        return next(pool for pool in self.info()["pools"] if pool["name"] == name)

    def spec(self, name="gpua"):
        return next(spec for spec in self.info()["specs"] if spec["name"] == name)

    def forget_requests(self):
        self.cloud.requests.clear()
