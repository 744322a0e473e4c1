"""A cluster's network and firewall."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ..._core.errors import BusyError, NotFoundError
from ..._core.inputs import Json, near_miss, refuse
from ..._core.operations import ALL_SENT, Operation, when_free
from ..._core.run import Run
from .cluster import CivoCluster

EVERYONE = ("0.0.0.0/0",)
_API_PORT = "6443"
_USERS = ("cluster_count", "instance_count", "loadbalancer_count")


def is_in_use(firewall: Json) -> bool:
    return any(firewall.get(count) for count in _USERS)


@dataclass(frozen=True)
class Networking:
    cluster: CivoCluster
    run: Run

    @property
    def own_firewall_name(self) -> str:
        """The name of our firewall, which is its marker and a stored format, as firewalls have no tags."""
        return f"gpuready-{self.cluster.name}"

    def network_id(self, stated: str | None, where: str) -> str:
        networks = self.cluster.civo.call("GET", "/networks", "list the networks")
        for network in networks:
            names = (network["id"], network.get("label"))
            if (stated and stated in names) or (not stated and network.get("default")):
                return str(network["id"])
        labels = [network.get("label", "") for network in networks]
        cause = f"is '{stated}', which {self.cluster.civo.region} lacks" if stated else "has no default"
        raise refuse(where, cause, f"{near_miss(stated or '', labels)}Use one of: {', '.join(labels)}.")

    def firewall(self, name_or_id: str) -> Json | None:
        firewalls = self.cluster.civo.call("GET", "/firewalls", "list the firewalls")
        return next((each for each in firewalls if name_or_id in (each["id"], each.get("name"))), None)

    def api_cidrs(self, firewall_id: str) -> tuple[str, ...]:
        rules = self.cluster.civo.call("GET", f"/firewalls/{firewall_id}/rules", "read the firewall's rules")
        to_api = (rule for rule in rules if (rule["direction"], rule.get("start_port")) == ("ingress", _API_PORT))
        return tuple(sorted({cidr for rule in to_api if rule.get("action") != "deny" for cidr in rule["cidr"]}))

    def create_firewall(self, network_id: str, api_cidrs: tuple[str, ...]) -> Operation:
        """Creates a firewall that lets in only the API. Civo's own default rules would open every port of the nodes."""
        name = self.own_firewall_name
        rules = [
            _rule("ingress", "tcp", _API_PORT, _API_PORT, api_cidrs),
            *(_rule("egress", protocol, "1", "65535", EVERYONE) for protocol in ("tcp", "udp")),
        ]
        body = {"name": name, "network_id": network_id, "create_rules": False, "rules": rules}
        with self.run.writing(f"created the firewall '{name}'"):
            self.cluster.civo.create("/firewalls", f"create the firewall '{name}'", body, lambda: self.firewall(name))
        yield ALL_SENT

    def delete_firewall(self) -> Operation:
        """Deletes our firewall. One that still has other users stays, which the plan after the removal reports."""
        name = self.own_firewall_name

        def delete() -> None:
            if (firewall := self.firewall(name)) and not is_in_use(firewall):
                action = f"delete the firewall '{name}'"
                with self.run.writing(f"deleted the firewall '{name}'"), suppress(NotFoundError):
                    reply = self.cluster.civo.call("DELETE", f"/firewalls/{firewall['id']}", action)
                    # Civo answers so for a while after the cluster has gone.
                    if (reply or {}).get("result") == "failed":
                        raise BusyError(f"Cannot {action}: Civo answered that it failed.", "Run again.")

        yield from when_free(delete)
        yield ALL_SENT


def _rule(direction: str, protocol: str, first: str, last: str, cidrs: tuple[str, ...]) -> Json:
    ports = {"start_port": first, "end_port": last}
    return {"direction": direction, "protocol": protocol, **ports, "cidr": list(cidrs), "action": "allow"}
