"""The logic of gpu_readiness_info."""

from __future__ import annotations

from collections.abc import Sequence

from .._core import inputs
from .._core.errors import AccessError, TransientError
from .._core.files import write_file
from .._core.inputs import Json
from .._core.run import Run
from .._kube.access import resolve_access
from .._kube.client import KubeClient
from .._model.view import PoolView, parse_pool_views
from .allowance import Allowance
from .codes import Code
from .diagnosis import Diagnosis, diagnose, diagnose_hosts
from .files import REPORT_OPTIONS, write_reports
from .hosts import HOSTS_OPTION, Host, parse_hosts
from .live import LiveCluster
from .report import node_states, report, summary
from .snapshot import Snapshot
from .unready import RunSoFar, tolerating
from .wait import Terms, wait_until_ready

OPTIONS: Json = {
    "pools": {"type": "raw"},
    "drivers": {"type": "dict"},
    "wait": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 1500},
    "max_unready": {"type": "raw", "default": 0},
    "run_began": {"type": "float"},
    "run_changed": {
        "type": "list",
        "elements": "str",
        "choices": ["cluster", "hosts"],
        "default": ["cluster", "hosts"],
    },
    "deep": {"type": "bool", "default": False},
    "snapshot": {"type": "path"},
    "save_snapshot": {"type": "path"},
    "hosts": HOSTS_OPTION,
    "hosts_only": {"type": "bool", "default": False},
    "excuse_other_nodes": {"type": "bool", "default": False},
    **REPORT_OPTIONS,
}

# Each pair cannot be set together, for this reason.
_CONFLICTS = {
    ("wait", "snapshot"): "a file never changes",
    ("wait", "hosts"): "their facts were read once",
    ("wait", "deep"): "a wait does not look at users' pods",
    ("wait", "save_snapshot"): "a wait follows a cluster that changes",
    ("save_snapshot", "snapshot"): "no cluster is read",
    ("snapshot", "hosts_only"): "no cluster is judged",
    ("save_snapshot", "hosts_only"): "no cluster is read",
}
_WORTH_A_WARNING = (
    Code.POOL_OUT_OF_SERVICE,
    Code.NODE_CORDONED,
    Code.NODE_HELD,
    Code.WRONG_GPU_MODEL,
    Code.REPLACEMENT_UNFINISHED,
)


def check_readiness(params: Json, run: Run) -> Json:
    pools = parse_pool_views(params.get("pools"))
    hosts = parse_hosts(params.get("hosts"))
    drivers = inputs.text_mapping(params.get("drivers") or {}, "drivers")
    allowance = Allowance.parse(params.get("max_unready"), "max_unready")
    about_cluster: Json = {}
    for (first, second), reason in _CONFLICTS.items():
        if params.get(first) and params.get(second):
            raise inputs.refuse(first, f"cannot be used with {second}, since {reason}", "Drop one of them.")
    if params.get("hosts_only"):
        if not hosts:
            raise inputs.refuse("hosts_only", "is set, but there are no hosts", "Give their facts in hosts.")
        diagnosis = diagnose_hosts(hosts)
    elif params.get("snapshot"):
        from .saved import load_snapshot  # late, as most runs have no file

        saved = load_snapshot(params["snapshot"], bool(params.get("deep")))
        diagnosis = tolerating(diagnose(saved, pools, hosts), allowance)
    else:
        terms = Terms(allowance=allowance, run_so_far=_run_so_far(params), drivers=drivers)
        diagnosis, about_cluster = _diagnose_live(params, pools, hosts, terms, run)
    if params.get("excuse_other_nodes"):
        if not hosts:
            raise inputs.refuse("excuse_other_nodes", "is set, but there are no hosts", "Give their facts in hosts.")
        diagnosis = diagnosis.excusing({each.node.name for each in diagnosis.survey.contexts if each.host is None})
    result = {
        **report(diagnosis, drivers),
        "msg": f"{'Ready' if diagnosis.ready else 'Not ready'}: {summary(diagnosis)}.",
    }
    reports = write_reports(params, "doctor", {**result, "nodes": node_states(diagnosis)}, run)
    return {**result, **about_cluster, "reports": reports}


def _run_so_far(params: Json) -> RunSoFar | None:
    if not params.get("run_began"):
        return None
    changed = params["run_changed"]
    return RunSoFar(began=params["run_began"], changed_cluster="cluster" in changed, changed_hosts="hosts" in changed)


def _diagnose_live(
    params: Json, pools: Sequence[PoolView], hosts: Sequence[Host], terms: Terms, run: Run
) -> tuple[Diagnosis, Json]:
    """The diagnosis, and the keys of the result that say which cluster it is about."""
    seconds = inputs.whole_number(params["wait_timeout"], "wait_timeout")
    try:
        kube = KubeClient(resolve_access(params), run.clock)
        if params["wait"] and not run.check_mode:
            diagnosis = wait_until_ready(kube, pools, run, seconds, terms)
            _warn_of_lost_gpus(diagnosis, run)
            return diagnosis, {"cluster_identity": kube.identity()}
        snapshot = LiveCluster(kube, workloads=not params["wait"], deep=bool(params.get("deep"))).snapshot()
        about_cluster = {"cluster_identity": kube.identity()}
    except (AccessError, TransientError) as error:
        if not hosts:
            raise
        # What is wrong on the hosts may be why the cluster is away.
        return diagnose(Snapshot(unread={("cluster", ""): error.problem}), (), hosts), {}
    if params.get("save_snapshot") and not run.check_mode:
        from .export import snapshot_text

        write_file(params["save_snapshot"], snapshot_text(kube, snapshot), run)
    return tolerating(diagnose(snapshot, pools, hosts), terms.allowance), about_cluster


def _warn_of_lost_gpus(diagnosis: Diagnosis, run: Run) -> None:
    """Warn of the GPUs that a wait went on without, since a green task shows no findings."""
    faulty = {each.context.node.name for each in diagnosis.verdicts if each.fault and each.is_meant_for_jobs}
    for finding in diagnosis.findings:
        if finding.pools and (finding.cause.code in _WORTH_A_WARNING or not faulty.isdisjoint(finding.nodes)):
            run.warn(f"{finding.message} Next: {finding.fix}")
