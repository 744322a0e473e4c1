"""The measured jobs. A row has the figures of the collection, of stock modules and of the floor."""

from __future__ import annotations

import itertools
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import yaml

from tests.benchmarks.fleet import DAEMONSETS, GPUS_PER_NODE, NAMESPACE, Fleet, empty_fleet
from tests.benchmarks.measure import LOCAL, Figures, Meter, once
from tests.sandbox.aws import Aws
from tests.sandbox.clouds import Clusters
from tests.sandbox.kube import Request
from tests.sandbox.kube.audit import AuditLog
from tests.sandbox.kube.users import ADMIN_USER
from tests.sandbox.paths import ROOT

# The stock playbooks are not part of the project. Without them, that column stays empty.
BASELINE = ROOT.parent / "shared/baseline"


class Row(NamedTuple):
    job: str
    ours: Figures
    stock: Figures | None = None
    floor: Figures | None = None  # or whatever else the job's name says that it is held against


def _stock(meter: Meter, name: str, *arguments: str, **options: Any) -> Figures | None:
    return meter.playbook(BASELINE / name, *LOCAL, *arguments, **options) if meter.with_stock else None


def _floor(meter: Meter, access: dict[str, str], requests: Iterable[Request], aws: Aws | None = None) -> Figures:
    """An empty playbook, plus the calls of the run that has just ended."""
    logged = [request for request in requests if "continue=" not in request.uri and request.verb != "watch"]
    recording = {
        **access,
        "reads": [request.uri for request in logged if request.verb in ("get", "list")],
        "writes": [request.uri for request in logged if request.verb == "patch"],
        "aws": [(call.service, call.operation, call.params) for call in aws.requests] if aws else [],
        "mark": uuid.uuid4().hex,
    }
    script = [sys.executable, Path(__file__).with_name("floor.py"), meter.write("recording", recording)]
    empty = meter.write("empty", [{"hosts": "localhost", "gather_facts": False}])
    return once(script, "replayed", aws.env if aws else {}) + meter.playbook(empty, *LOCAL, expect="RECAP", runs=1)


def _access(endpoint: str, ca: str, token: str) -> dict[str, str]:
    return {"address": urlsplit(endpoint).netloc, "ca": ca, "token": token}


def _env(fleet: Fleet) -> dict[str, str]:
    return {"K8S_AUTH_KUBECONFIG": str(fleet.plane.kubeconfigs[ADMIN_USER])}


def _ours(
    meter: Meter, fleet: Fleet, *arguments: str | Path, expect: str, before: Callable[[], object] = lambda: None
) -> list[Figures]:
    """The collection's figures, and their floor."""
    plane, log = fleet.plane, AuditLog(fleet.plane.audit_log)
    access = _access(plane.endpoint, plane.pki.ca_pem, plane.tokens[ADMIN_USER])
    return meter.in_turns(
        lambda: meter.playbook(
            *arguments, expect=expect, env=_env(fleet), before=lambda: (before(), log.clear()), runs=1
        ),
        lambda: _floor(meter, access, log.requests()),
    )


def readiness(meter: Meter, sizes: Iterable[int] = (1000, 5000)) -> Iterator[Row]:
    with empty_fleet() as fleet:
        for size in sizes:
            fleet.grow(size)
            gpus = size * GPUS_PER_NODE
            task = {"gpuready.k8s.gpu_readiness_info": {}, "register": "found", "failed_when": f"found.gpus != {gpus}"}
            ours, floor = _ours(meter, fleet, meter.tasks(task), *LOCAL, expect="ok=1")
            stock = _stock(meter, "count.yml", expect=f"GPUS={gpus}", env=_env(fleet)) if size == 1000 else None
            yield Row(f"Readiness and GPU count, {size:,} nodes", ours, stock, floor)


def tolerations(meter: Meter) -> Iterator[Row]:
    with empty_fleet() as fleet:
        names = [f"{NAMESPACE}/{name}" for name in DAEMONSETS]
        playbook = meter.tasks({"gpuready.k8s.gpu_daemonset_tolerations": {"discover": True, "daemonsets": names}})
        common: dict[str, Any] = {"expect": "changed=1", "before": lambda: fleet.set_daemonsets(tolerant=False)}
        for size in (1000, 5000):
            fleet.grow(size)
            ours, floor = _ours(meter, fleet, playbook, *LOCAL, **common)
            stock = _stock(meter, "tolerations.yml", env=_env(fleet), **common) if size == 1000 else None
            yield Row(f"Tolerations from {size:,} nodes to 6 DaemonSets", ours, stock, floor)


def _stock_labels(meter: Meter) -> Figures:
    """Extrapolated to 1,000 nodes."""
    samples = []
    with empty_fleet() as fleet:
        for size in (10, 50):
            fleet.grow(size)
            arguments = (BASELINE / "label_taint.yml", *LOCAL, f"--extra-vars=v=s{size}")
            samples.append(meter.playbook(*arguments, expect="changed=2", env=_env(fleet), runs=1))
    few, more = samples
    return more + (more - few) * ((1000 - 50) / (50 - 10))


def labels(meter: Meter) -> Iterator[Row]:
    stock = _stock_labels(meter) if meter.with_stock else None
    with empty_fleet() as fleet:
        fleet.grow(1000)
        pool = {"name": "all", "node_selector": {"nvidia.com/gpu.present": "true"}, "labels": {"bench": "{{ v }}"}}
        task = {"gpuready.k8s.gpu_node_pool": {"provider": "existing", **pool, "taints": ["bench={{ v }}:NoSchedule"]}}
        values = itertools.count()
        arguments = (meter.tasks(task), *LOCAL, f"--extra-vars=@{meter.write('value', {})}")
        ours, floor = _ours(
            meter, fleet, *arguments, expect="changed=1", before=lambda: meter.write("value", {"v": f"v{next(values)}"})
        )
        yield Row("Label and taint 1,000 nodes (stock: extrapolated from 10 and 50)", ours, stock, floor)


def doctor(meter: Meter) -> Iterator[Row]:
    with empty_fleet() as fleet:
        fleet.set_daemonsets(tolerant=True)
        host = {"gpu_provider": "existing", "gpu_kubeconfig": _env(fleet)["K8S_AUTH_KUBECONFIG"]}
        inventory = meter.write("inventory", {"gpu_clusters": {"hosts": {"fleet": host}}})
        for size in (500, 5000):
            fleet.grow(size, with_pods=True)
            ours, floor = _ours(
                meter,
                fleet,
                "playbooks/doctor.yml",
                f"--inventory={inventory}",
                _reports(meter),
                expect=f"{size} of {size} nodes",
            )
            yield Row(f"Doctor, {size:,} nodes with {size * len(DAEMONSETS):,} stack pods", ours, None, floor)


def fleet_report(meter: Meter, size: int = 5000) -> Iterator[Row]:
    with empty_fleet() as fleet:
        fleet.grow(size)
        fleet.add_jobs(on_each_node=4)
        host = {"gpu_kubeconfig": _env(fleet)["K8S_AUTH_KUBECONFIG"]}
        inventory = meter.write("inventory", {"gpu_clusters": {"hosts": {"fleet": host}}})
        arguments = ("playbooks/fleet.yml", f"--inventory={inventory}", _reports(meter))
        ours, floor = _ours(meter, fleet, *arguments, expect=f"{size * 4:,} requested, {size * 4:,} free")
        yield Row(f"Fleet, {size:,} nodes with {size * 4:,} GPU pods", ours, None, floor)


# As in the stock playbook.
_EKS_POOLS: list[dict[str, Any]] = [
    {"name": "plain", "instance_type": "m6i.large", "count": 1, "labels": {"team": "system"}},
    {"name": "gpu", "instance_type": "g5.xlarge", "count": 1, "labels": {"team": "ml"}},
    {
        "name": "burst",
        "instance_type": "g5.12xlarge",
        "autoscaling": {"min": 0, "max": 8},
        "taints": ["dedicated=training:NoSchedule", "tier=burst:NoExecute"],
    },
]


def _eks_inventory(meter: Meter, pools_by_cluster: dict[str, list[dict[str, Any]]]) -> str:
    hosts = {name: {"gpu_provider": "eks", "gpu_pools": pools} for name, pools in pools_by_cluster.items()}
    return f"--inventory={meter.write('inventory', {'gpu_clusters': {'hosts': hosts}})}"


def eks(meter: Meter) -> Iterator[Row]:
    with Clusters() as clusters, Aws(clusters.create) as aws:
        aws.page_size = 100
        stock = _stock_eks(meter, aws, clusters) if meter.with_stock else None
        aws.seed_cluster("ours")
        cluster = clusters["ours"]
        access = _access(cluster.endpoint, cluster.ca_pem, cluster.admin_token)
        for copies in (1, 10):
            pools = [pool | {"name": f"{pool['name']}{number}"} for number in range(copies) for pool in _EKS_POOLS]
            inventory = _eks_inventory(meter, {"ours": pools})
            meter.playbook("playbooks/cloud.yml", inventory, expect="RECAP", env=aws.env, runs=1)
            plan, ours, floor = meter.in_turns(
                partial(_unchanged, meter, aws, clusters, "playbooks/plan.yml", inventory, _reports(meter)),
                partial(_unchanged, meter, aws, clusters, "playbooks/cloud.yml", inventory),
                lambda: _floor(meter, access, cluster.requests(), aws),
            )
            yield Row(f"No-change cloud.yml on EKS, {len(pools)} pools", ours, stock if copies == 1 else None, floor)
            yield Row(f"plan.yml on EKS, {len(pools)} pools, against that no-change run", plan, None, ours)


def _reports(meter: Meter) -> str:
    return f"--extra-vars=gpu_report_dir={meter.folder}"


def _unchanged(meter: Meter, aws: Aws, clusters: Clusters, *arguments: str) -> Figures:
    """One run, which must write nothing."""
    aws.requests.clear()
    for cluster in clusters.values():
        cluster.clear_requests()
    figures = meter.playbook(*arguments, expect="RECAP", env=aws.env, runs=1)
    if aws.writes or any(cluster.writes() for cluster in clusters.values()):
        raise RuntimeError("A run that had nothing to change wrote something.")
    return figures


def _stock_eks(meter: Meter, aws: Aws, clusters: Clusters) -> Figures:
    seeded = aws.seed_cluster("ml")
    images = {"cpu_ami": "ami-0aaaaaaaaaaaaaaaa", "gpu_ami": "ami-0bbbbbbbbbbbbbbbb"}
    aws.custom_images |= {images["cpu_ami"]: "AL2023_x86_64_STANDARD", images["gpu_ami"]: "AL2023_x86_64_NVIDIA"}
    given = meter.write("given", {"subnets": sorted(seeded.subnets), "node_role": seeded.node_role_arn, **images})
    options: dict[str, Any] = {
        "expect": "RECAP",
        "env": {**aws.env, "K8S_AUTH_KUBECONFIG": str(clusters["ml"].kubeconfig)},
    }
    # Left to itself the stock module sends an empty set of tags, which EKS's API model does not allow.
    (play,) = yaml.safe_load((BASELINE / "eks.yml").read_text())
    play["module_defaults"] = {"community.aws.eks_nodegroup": {"tags": {"made-by": "stock"}}}
    # The stock module crashes on a reply without `labels`, a field that EKS's API model makes optional.
    for pool in play["vars"]["pools"]:
        pool["labels"] = pool["labels"] or {"team": "system"}
    arguments = (meter.write("stock", [play]), *LOCAL, f"--extra-vars=@{given}")
    meter.playbook(*arguments, runs=1, **options)
    return meter.playbook(*arguments, **options)


def twenty_clusters(meter: Meter) -> Iterator[Row]:
    """Each cluster's pool takes a minute to come."""
    with Clusters() as clusters, Aws(clusters.create) as aws:
        aws.operation_seconds = 60
        pools = {f"c{number:02}": _EKS_POOLS[1:2] for number in range(20)}
        for name in pools:
            aws.seed_cluster(name)
        inventory = _eks_inventory(meter, {"missing": _EKS_POOLS[1:2], **pools})
        first_run = meter.playbook("playbooks/cloud.yml", inventory, expect="RECAP", env=aws.env, runs=1, status=2)
        _require_gpus_side_by_side(aws, clusters)
        yield Row("First cloud.yml on 20 clusters, beside one that fails (one run)", first_run)

        def unchanged(count: int) -> Figures:
            inventory = _eks_inventory(meter, dict(itertools.islice(pools.items(), count)))
            return _unchanged(meter, aws, clusters, "playbooks/cloud.yml", inventory)

        one, twenty = meter.in_turns(partial(unchanged, 1), partial(unchanged, 20))
        yield Row(
            "Each further cluster of a no-change run on 20, against the first", (twenty - one) * (1 / 19), None, one
        )


def _require_gpus_side_by_side(aws: Aws, clusters: Clusters) -> None:
    for cluster in clusters.values():
        if [cluster.allocatable(node["metadata"]["name"]) for node in cluster.api.items("/api/v1/nodes")] != [1]:
            raise RuntimeError(f"Cluster {cluster.name} did not get its GPU.")
    starts = [write.time for write in aws.writes if write.operation == "CreateNodegroup"]
    if max(starts) - min(starts) >= aws.operation_seconds:
        raise RuntimeError("One pool was ready before the last was asked for, so they did not come side by side.")


JOBS = {job.__name__: job for job in (readiness, tolerations, labels, eks, doctor, fleet_report, twenty_clusters)}
