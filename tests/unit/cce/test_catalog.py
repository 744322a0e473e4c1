"""Flavors as machine types."""

from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._model.machine import MachineType, Offer
from ansible_collections.gpuready.k8s.plugins.module_utils._model.pool import Gpu
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce.catalog import Catalog
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.cce.session import Session


def test_a_flavor_is_offered_only_where_it_is_on_sale(cce):
    catalog = Catalog(Session(cce.params(), Run(clock=cce.clock)))
    name = "p2s.2xlarge.8"
    assert catalog.machine_type(name) == MachineType(
        name=name, gpu=Gpu("V100", 1), vcpus=8, offers=(Offer("eu-de-02"),)
    )
    assert catalog.machine_type("pi2.2xlarge.4").zones == ("eu-de-01", "eu-de-02", "eu-de-03")
    assert catalog.machine_type("no.such.flavor") is None
