"""Compute Engine's machine types."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._model.machine import Offer
from ansible_collections.gpuready.k8s.plugins.module_utils._model.pool import Gpu
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.gke.api import Google
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.gke.catalog import Catalog

from tests.unit.gke.project import A, B, C


@pytest.fixture
def catalog(cloud):
    return Catalog(Google(cloud.params(), Run(clock=cloud.clock)))


def test_a_type_is_offered_in_the_zones_that_list_it(catalog):
    machine = catalog.machine_type("a3-megagpu-8g")
    assert (machine.gpu, machine.local_ssds) == (Gpu("nvidia-h100-mega-80gb", 8), 16)
    assert machine.offers == (Offer(A), Offer(C))
    assert catalog.machine_type("a3-megagpu-8g", (B, C)).zones == (C,)
    assert catalog.machine_type("no-such-type").offers == ()


def test_a_tpu_is_no_gpu(catalog):
    machine = catalog.machine_type("ct5lp-hightpu-4t")
    assert (machine.gpu, machine.other_accelerator) == (None, "ct5lp")
