"""Reboots or replaces one machine of a node group, through EC2 and Auto Scaling."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..._core.errors import InputError, NotFoundError, RefusedError
from ..._core.operations import ALL_SENT, Operation, when_free
from ..._core.run import Run
from ..._model.pool import Pool
from ..._pools.machines import NodeMachine
from .cluster import EksCluster
from .scaling_group import find_scaling_group
from .writer import Writer

_PROVIDER_ID = re.compile(r"aws://[^/]*/[^/]*/(i-[0-9a-f]+)")


@dataclass(frozen=True)
class Machines:
    cluster: EksCluster
    writer: Writer
    run: Run

    def reboot(self, pool: Pool, machine: NodeMachine) -> Operation:
        instance = _instance_of(machine)
        if not self._serves(pool, instance):
            raise NotFoundError(f"The machine of node {machine.name} no longer exists.", "Check the pool's nodes.")
        with self.run.writing(f"rebooted the machine of node {machine.name}"):
            action = f"reboot {instance}, the machine of node {machine.name}"
            self.cluster.aws.call("ec2", "reboot_instances", action, InstanceIds=[instance])
        yield ALL_SENT

    def replace(self, pool: Pool, machine: NodeMachine, size: int) -> Operation:
        instance = _instance_of(machine)

        def terminate() -> None:
            if not self._serves(pool, instance):
                return
            try:
                with self.run.writing(f"started to terminate the machine of node {machine.name}"):
                    self.cluster.aws.call(
                        "autoscaling",
                        "terminate_instance_in_auto_scaling_group",
                        f"terminate {instance}, the machine of node {machine.name}",
                        InstanceId=instance,
                        ShouldDecrementDesiredCapacity=False,
                    )
            except RefusedError:
                # After a lost reply, the second request finds it going.
                if self._serves(pool, instance):
                    raise

        yield from when_free(terminate)
        # The autoscaler may have taken the drained node away.
        yield from self.writer.regrow(pool, size)

    def _serves(self, pool: Pool, instance: str) -> bool:
        """Whether the pool has it, or else it is going or gone. Any other machine is refused."""
        group = find_scaling_group(self.cluster, pool.provider_names[0]) or {}
        for member in group.get("Instances", ()):
            if member["InstanceId"] == instance:
                return not member["LifecycleState"].startswith("Terminat")
        filters = [
            {"Name": "instance-id", "Values": [instance]},
            {"Name": "instance-state-name", "Values": ["pending", "running", "stopping", "stopped"]},
        ]
        action = f"look up the machine {instance}"
        if any(self.cluster.aws.pages("ec2", "describe_instances", action, "Reservations", Filters=filters)):
            raise InputError(f"The machine {instance} is not in pool '{pool.name}'.", "Check its node's labels.")
        return False


def _instance_of(machine: NodeMachine) -> str:
    if not (found := _PROVIDER_ID.fullmatch(machine.provider_id)):
        raise InputError(
            f"Node {machine.name} has the providerID '{machine.provider_id}', which is no EC2 instance.",
            "Check the cluster that the kubeconfig leads to.",
        )
    return found[1]
