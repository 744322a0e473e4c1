"""Zones, flavors, key pairs and the list of disks."""

from __future__ import annotations

import re
from functools import partial

from tests.sandbox.cloudkit import HttpResponse
from tests.sandbox.otc.nodes import show_nodes
from tests.sandbox.otc.state import ZONES, CceCluster, NodePool, stable_id
from tests.sandbox.otc.wire import Call, Json, OtcError, Route, check_shape, reply


def _flavor(alias: str = "", stock: str = "", status: str = "normal") -> dict[str, str]:
    specs = {"ecs:performancetype": "normal", "cond:operation:status": status}
    if stock:
        specs["cond:operation:az"] = stock
    if alias:
        specs |= {"ecs:performancetype": "gpu", "pci_passthrough:enable_gpu": "true", "pci_passthrough:alias": alias}
    return specs


def default_flavors() -> dict[str, dict[str, str]]:
    return {
        "s3.xlarge.4": _flavor(),
        "pi2.2xlarge.4": _flavor("nvidia-t4:1"),
        "pi2.4xlarge.4": _flavor("nvidia-t4:2"),
        "p2s.2xlarge.8": _flavor("nvidia-v100:1", "eu-de-01(sellout), eu-de-02(normal)", "abandon"),
        "p3.4xlarge.8": _flavor("nvidia-a100:2"),
    }


def on_sale(specs: dict[str, str], zone: str) -> bool:
    by_zone = dict(re.findall(r"([\w-]+)\((\w+)\)", specs.get("cond:operation:az", "")))
    return by_zone.get(zone, specs["cond:operation:status"]) in ("normal", "obt", "promotion")


def list_zones(call: Call) -> HttpResponse:
    return reply({"availabilityZoneInfo": [{"zoneName": zone, "zoneState": {"available": True}} for zone in ZONES]})


def list_flavors(call: Call) -> HttpResponse:
    zone = call.query.get("availability_zone")
    listed = {name: specs for name, specs in call.otc.flavors.items() if name not in call.otc.unlisted_flavors}
    offered = {name: specs for name, specs in listed.items() if not zone or on_sale(specs, zone)}
    return reply(
        {
            "flavors": [
                {"id": name, "name": name, **_size_of(name), "os_extra_specs": specs} for name, specs in offered.items()
            ]
        }
    )


def _size_of(flavor: str) -> Json:
    """A flavor's name tells it: 2xlarge.4 has 8 vCPUs, with 4 GB each."""
    _, size, ratio = flavor.split(".")
    vcpus = 4 * int(size.removesuffix("xlarge") or 1)
    return {"vcpus": str(vcpus), "ram": vcpus * int(ratio) * 1024}


def show_limits(call: Call) -> HttpResponse:
    pools = (pool for cluster in call.otc.clusters.values() for pool in cluster.pools.values())
    sizes = [_size_of(pool.template["flavor"]) for pool in pools for _ in pool.servers]
    used = {
        "totalInstancesUsed": len(sizes),
        "totalCoresUsed": sum(int(size["vcpus"]) for size in sizes),
        "totalRAMUsed": sum(size["ram"] for size in sizes),
    }
    return reply({"absolute": call.otc.limits | used})


def reboot_servers(call: Call) -> HttpResponse:
    check_shape(call.body, {"reboot!": {"type!": str, "servers!": [{"id!": str}]}})
    for wanted in call.body["reboot"]["servers"]:
        found = [
            (cluster, pool, server)
            for cluster in call.otc.clusters.values()
            for pool in cluster.pools.values()
            for server in pool.servers
            if cluster.server_id(server) == wanted["id"]
        ]
        if not found:
            raise OtcError(400, "Ecs.0114", "The ECS cannot be found.")
        call.otc.schedule(partial(_boot, call, *found[0]))
    return reply({"job_id": stable_id("reboot", len(call.otc.requests))})


def _boot(call: Call, cluster: CceCluster, pool: NodePool, server: int) -> None:
    cluster.reboots[server] += 1
    show_nodes(call.otc, cluster, pool)


def show_extra_specs(call: Call) -> HttpResponse:
    if call.path["flavor"] not in call.otc.flavors:
        raise OtcError(404, "", f"Flavor {call.path['flavor']} could not be found.")
    return reply({"extra_specs": call.otc.flavors[call.path["flavor"]]})


def create_key_pair(call: Call) -> HttpResponse:
    check_shape(call.body, {"keypair!": {"name!": str, "public_key": str}})
    pair: Json = call.body["keypair"]
    if not re.fullmatch(r"[\w-]{1,64}", pair["name"]):
        raise OtcError(400, "", "Keypair data is invalid: the name has unsafe characters or is too long")
    if pair["name"] in call.otc.key_pairs:
        raise OtcError(409, "", f"Key pair '{pair['name']}' already exists.")
    if "public_key" not in pair:
        call.otc.key_pairs[pair["name"]] = "ssh-rsa AAAA"
        return reply({"keypair": {**pair, "private_key": "-----BEGIN RSA PRIVATE KEY----- made by the server"}})
    if not re.fullmatch(r"(ssh-rsa|ecdsa-sha2-nistp\d+) [A-Za-z0-9+/=]+( .*)?", pair["public_key"]):
        raise OtcError(400, "", "Keypair data is invalid: failed to generate fingerprint")
    call.otc.key_pairs[pair["name"]] = pair["public_key"]
    return reply({"keypair": pair})


def list_key_pairs(call: Call) -> HttpResponse:
    return reply(
        {"keypairs": [{"keypair": {"name": name, "public_key": key}} for name, key in call.otc.key_pairs.items()]}
    )


def show_key_pair(call: Call) -> HttpResponse:
    name = call.path["name"]
    if name not in call.otc.key_pairs:
        raise OtcError(404, "", f"Keypair {name} not found for user")
    return reply({"keypair": {"name": name, "public_key": call.otc.key_pairs[name]}})


def delete_key_pair(call: Call) -> HttpResponse:
    """Like the real one, it does not ask whether a pool still names the key pair."""
    show_key_pair(call)
    del call.otc.key_pairs[call.path["name"]]
    return reply(None, 202)


def list_disks(call: Call) -> HttpResponse:
    disks = [
        {"id": stable_id(pool.uid, server, number), "name": f"{pool.name}-{server}-volume-{number}", **volume}
        for cluster in call.otc.clusters.values()
        for pool in cluster.pools.values()
        for server in pool.servers
        for number, volume in enumerate(pool.volumes)
    ] + call.otc.other_disks
    start = [disk["id"] for disk in disks].index(call.query["marker"]) + 1 if "marker" in call.query else 0
    page = disks[start : start + min(int(call.query.get("limit", 1000)), call.otc.page_size)]
    return reply({"count": len(disks), "volumes": [{"metadata": {}, **disk} for disk in page]})


ROUTES = [
    Route("ecs", "GET", "/ecs/v1/{project}/cloudservers/limits", show_limits),
    Route("ecs", "POST", "/ecs/v1/{project}/cloudservers/action", reboot_servers),
    Route("ecs", "GET", "/ecs/v1/{project}/cloudservers/flavors", list_flavors),
    Route("compute", "GET", "/ecs/v2.1/{project}/os-availability-zone", list_zones),
    Route("compute", "GET", "/ecs/v2.1/{project}/flavors/{flavor}/os-extra_specs", show_extra_specs),
    Route("compute", "GET", "/ecs/v2.1/{project}/os-keypairs", list_key_pairs),
    Route("compute", "POST", "/ecs/v2.1/{project}/os-keypairs", create_key_pair),
    Route("compute", "GET", "/ecs/v2.1/{project}/os-keypairs/{name}", show_key_pair),
    Route("compute", "DELETE", "/ecs/v2.1/{project}/os-keypairs/{name}", delete_key_pair),
    Route("evs", "GET", "/evs/v2/{project}/cloudvolumes/detail", list_disks),
]
