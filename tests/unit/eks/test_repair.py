"""Replacing one machine of a node group, under the manual's policy."""

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import InputError, NotFoundError
from ansible_collections.gpuready.k8s.plugins.module_utils._pools.machines import NodeMachine

from tests.contract.test_machines import tend


def test_a_lost_reply_takes_no_second_machine(eks):
    eks.apply(eks.pool())
    first, second = eks.machines("gpua")
    tend(eks, "reboot", first[0])
    eks.cloud.faults.inject("lost_reply", "TerminateInstanceInAutoScalingGroup")
    tend(eks, "replace", first[0], 2)
    assert [machine.name for machine, _ in eks.machines("gpua")] == [second[0].name, f"i-{3:017x}"]


def test_a_machine_that_the_autoscaler_took_is_made_up_for(eks):
    eks.apply(eks.pool(autoscaling={"min": 1, "max": 4}))
    eks.autoscale("gpua", 2)
    _, (gone, _) = eks.machines("gpua")
    eks.autoscale("gpua", 1)
    with pytest.raises(NotFoundError):
        tend(eks, "reboot", gone)
    tend(eks, "replace", gone, 2)
    assert (len(eks.machines("gpua")), eks.sent("TerminateInstanceInAutoScalingGroup")) == (2, [])

    with pytest.raises(InputError, match="no EC2 instance"):
        tend(eks, "replace", NodeMachine(name="hybrid", provider_id="eks-hybrid:///us-east-2/prod/mi-1", labels={}), 2)
