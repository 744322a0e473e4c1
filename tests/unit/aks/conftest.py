from contextlib import closing
from copy import deepcopy

import pytest

from tests.contract.clouds.aks import Cloud
from tests.unit.clusters_support import run_gpu_cluster

_NEW = {"resource_group": "fresh", "region": "East US 2"}


class Aks(Cloud):
    """The contract's harness, with ways to look at what Azure holds."""

    def held(self, name="gpua"):
        return self.cluster.pools[name].properties

    def sent(self):
        return [write.params["properties"] for write in self.cloud.writes if write.params]

    def build(self, name="new", **options):
        """gpu_cluster, for a cluster and a resource group that the subscription starts without."""
        return run_gpu_cluster(self, name, **_NEW | {"create": True} | options)

    def fill(self, *pools, **options):
        return self.apply(*pools, cluster="new", **_NEW | options)

    @property
    def made(self):
        return self.cloud.clusters["new"]

    def contents(self):
        return deepcopy(self.cloud.manager.groups), sorted(self.cloud.clusters)


@pytest.fixture
def aks(monkeypatch):
    harness = Aks(monkeypatch)
    with closing(harness.cleanup):
        yield harness
