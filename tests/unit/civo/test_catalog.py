"""Node sizes as machine types."""

from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._model.machine import MachineType, Offer
from ansible_collections.gpuready.k8s.plugins.module_utils._model.pool import Gpu
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.civo.catalog import Catalog
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.civo.session import Civo


def test_a_size_is_offered_in_the_region_while_it_can_be_selected(civo):
    catalog = Catalog(Civo(civo.params(), Run(clock=civo.clock)))
    name = "an.g1.l40s.kube.x2"
    assert catalog.machine_type(name) == MachineType(name=name, gpu=Gpu("L40S", 2), vcpus=24, offers=(Offer(None),))
    assert catalog.machine_type("g3.k3s.medium").offers == ()
