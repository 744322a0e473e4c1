"""How busy the held GPUs are, from a Prometheus that has DCGM's metrics or else from the exporters themselves."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import urlencode, urlsplit

from .._core import inputs
from .._core.errors import ForbiddenError, GpuReadyError
from .._core.run import Run
from .._doctor.snapshot import PodKey
from .._kube.client import KubeClient
from .._kube.redact import quotable
from .._stack.monitoring.queries import BUSY, ENGINE_ACTIVE, IDLE_PERCENT, each, held, utilisation
from .records import Contents

MOST_EXPORTERS = 512
_MOST_PROMETHEUSES = 4
_EXPORTERS_AT_ONCE = 16
_EXPORTER_SECONDS, _QUERY_SECONDS = 5, 30
_DRIVER, _MODEL = "DCGM_FI_DRIVER_VERSION", "modelName"
_SERVICE = re.compile(r"([a-z0-9-]+)/((?:https:)?[a-z0-9-]+)(?::([a-z0-9-]+))?((?:/[\w-]+)*)/?")
_SAMPLE = re.compile(rf"^({BUSY}|{ENGINE_ACTIVE})\{{(.*)\}} +(\S+)", re.MULTILINE)
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')

Labels = Mapping[str, str]
Get = Callable[[Mapping[str, str]], bytes]  # sends a query's parameters


@dataclass
class Use:
    source: str | None = None  # prometheus or exporter. None: nothing was measured
    minutes: int = 0  # for how long an idle device has been so. 0: at one reading
    problems: list[str] = field(default_factory=list)
    # By pod, the peak in percent of each of its devices, which is told by its node, card and MIG instance.
    peaks: dict[PodKey, dict[tuple[str, str, str], float]] = field(default_factory=lambda: defaultdict(dict))
    drivers: dict[str, str] = field(default_factory=dict)  # by node, as is the next
    models: dict[str, str] = field(default_factory=dict)

    def add(self, node: str, labels: Labels, percent: float) -> None:
        if labels.get("pod") and math.isfinite(percent):
            device = (node, labels.get("gpu", ""), labels.get("GPU_I_ID", ""))
            self.peaks[labels.get("namespace", ""), labels["pod"]].setdefault(device, percent)

    def describe(self, node: str, labels: Labels) -> None:
        for known, label in ((self.drivers, _DRIVER), (self.models, _MODEL)):
            if labels.get(label):
                known[node] = labels[label]

    def of(self, pod: PodKey, node: str) -> list[tuple[float, bool]]:
        """The peak of each of a pod's devices, and whether that is a MIG slice."""
        # A Prometheus of several clusters can know a namesake. An exporter that is not told its node gives its pod.
        return [
            (peak, bool(instance))
            for (seen_on, _, instance), peak in self.peaks.get(pod, {}).items()
            if seen_on in (node, "") or "dcgm-exporter" in seen_on
        ]


@dataclass(frozen=True)
class Source:
    """Where the user says that Prometheus is."""

    url: str = ""
    path: str = ""  # on the API server

    @classmethod
    def parse(cls, stated: str | None, run: Run) -> Source | None:
        if not (written := (stated or "").strip()):
            return None
        if re.match(r"https?://[^/\s]\S*$", written):
            run.keep_secret(re.sub(r"^https?://(?:[^/@:]*:([^/]*)@)?.*", r"\1", written))
            return cls(url=written.rstrip("/"))
        if not (found := _SERVICE.fullmatch(written)):
            next_step = "Give NAMESPACE/SERVICE:PORT, such as monitoring/prometheus-operated:9090, or a URL."
            raise inputs.refuse("the option prometheus", "names no Service and is no URL", next_step)
        namespace, name, port, prefix = found.groups()
        return cls(path=f"/api/v1/namespaces/{namespace}/services/{name}:{port or 9090}/proxy{prefix}")


def idle_query(minutes: int) -> str:
    """The peak of each held device. A quiet one is left out unless its pod was seen there when the window began."""
    now = held(utilisation)
    watched = f"max_over_time(({now})[2m:30s] offset {minutes * 60 - 30}s)"
    return f"(max_over_time(({now})[{minutes}m:30s]) and {watched}) or ({now} >= {IDLE_PERCENT})"


def hardware_query() -> str:
    return each(utilisation(""), f"node, {_DRIVER}, {_MODEL}")


def measure(
    kube: KubeClient, contents: Contents, busy_nodes: Collection[str], stated: Source | None, minutes: int
) -> Use:
    """Read what can be read. Nothing here fails a run."""
    use = Use()
    for name, get in _prometheuses(kube, contents, stated):
        try:
            _ask_prometheus(get, minutes, use)
        except _Unreadable as error:
            use.problems.append(f"{name} {error}")
        if use.source and busy_nodes and {device[0] for own in use.peaks.values() for device in own} >= {*busy_nodes}:
            break
    if not use.source:
        _ask_exporters(kube, contents, busy_nodes, use)
    if not use.source and not use.problems:
        use.problems.append("no Prometheus and no DCGM exporter was found")
    return use


class _Unreadable(Exception):
    """Its text ends a sentence about the source."""


def _prometheuses(kube: KubeClient, contents: Contents, stated: Source | None) -> Iterator[tuple[str, Get]]:
    if stated and stated.url:
        yield f"Prometheus at {urlsplit(stated.url).netloc.rpartition('@')[2]}", partial(_from_url, stated.url)
        return
    paths = [stated.path] if stated else [path for _, path in sorted(contents.prometheuses.items())]
    for path in paths[:_MOST_PROMETHEUSES]:
        _, _, _, _, namespace, _, name, *_ = path.split("/")
        yield f"Prometheus {namespace}/{name}", partial(_through_api, kube, f"{path}/api/v1/query", _QUERY_SECONDS)


def _through_api(kube: KubeClient, path: str, seconds: float, query: Mapping[str, str]) -> bytes:
    try:
        return kube.once("GET", path, query=query, seconds=seconds)
    except ForbiddenError:
        _, _, _, _, namespace, plural, *_ = path.split("/")
        raise _Unreadable(f"needs the right to get {plural}/proxy in {namespace}") from None
    except GpuReadyError as error:
        raise _Unreadable(f"cannot be read ({quotable(error.provider_message or error.problem)})") from None


def _from_url(url: str, query: Mapping[str, str]) -> bytes:
    from http.client import HTTPException

    from ansible.module_utils.urls import ConnectionError as UrlError
    from ansible.module_utils.urls import open_url

    try:
        options = {"timeout": _QUERY_SECONDS, "force_basic_auth": True, "unredirected_headers": ["Authorization"]}
        with open_url(f"{url}/api/v1/query?{urlencode(query)}", **options) as reply:
            return bytes(reply.read())
    except (OSError, ValueError, HTTPException, UrlError) as error:
        raise _Unreadable(f"cannot be read ({quotable(error)})") from None


def _ask_prometheus(get: Get, minutes: int, use: Use) -> None:
    if not (hardware := _series(get, hardware_query())):
        raise _Unreadable("has none of DCGM's metrics")
    for labels, _ in hardware:
        use.describe(labels.get("node", ""), labels)
    for labels, percent in _series(get, idle_query(minutes)):
        use.add(labels.get("node", ""), labels, percent)
    use.source, use.minutes = "prometheus", minutes


def _series(get: Get, query: str) -> list[tuple[Labels, float]]:
    reply = get({"query": query})
    try:
        return [(dict(one["metric"]), float(one["value"][1])) for one in json.loads(reply)["data"]["result"]]
    except (ValueError, LookupError, TypeError):
        raise _Unreadable("does not answer as a Prometheus does") from None


def _ask_exporters(kube: KubeClient, contents: Contents, busy_nodes: Collection[str], use: Use) -> None:
    from concurrent.futures import ThreadPoolExecutor

    def scrape(node: str) -> list[tuple[Labels, float]] | _Unreadable:
        try:
            return list(_samples(_through_api(kube, f"{contents.exporters[node]}/metrics", _EXPORTER_SECONDS, {})))
        except _Unreadable as error:
            return error

    # The others only tell their driver.
    nodes = sorted(contents.exporters, key=lambda node: (node not in busy_nodes, node))
    if len(contents.exporters.keys() & busy_nodes) > MOST_EXPORTERS:
        use.problems.append(f"only {MOST_EXPORTERS} exporters are read, so name a Prometheus")
    failures: list[str] = []
    with ThreadPoolExecutor(_EXPORTERS_AT_ONCE) as threads:
        for start in range(0, min(len(nodes), MOST_EXPORTERS), _EXPORTERS_AT_ONCE):
            batch = nodes[start : start + _EXPORTERS_AT_ONCE]
            for node, samples in zip(batch, threads.map(scrape, batch), strict=True):
                if isinstance(samples, _Unreadable) or not samples:
                    failures.append(f"the exporter on {node} {samples or 'has no reading of use'}")
                    continue
                use.source = "exporter"
                for labels, percent in samples:
                    use.describe(node, labels)
                    use.add(node, labels, percent)
            # A firewall or a missing right stops them all, and each would take its time to say so.
            if not use.source:
                break
    use.problems += failures[:1]


def _samples(page: bytes) -> Iterable[tuple[Labels, float]]:
    """The readings in percent. The plain one of a device comes first, and so counts where it has both."""
    for name, labels, value in sorted(_SAMPLE.findall(page.decode(errors="replace")), key=lambda one: one[0] != BUSY):
        try:
            yield dict(_LABEL.findall(labels)), float(value) * (1 if name == BUSY else 100)
        except ValueError:
            continue
