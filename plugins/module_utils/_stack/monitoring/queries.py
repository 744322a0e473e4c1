"""The PromQL that alerts and dashboard share. It gives the same labels whichever exporter it is and whoever scrapes it.

Every result has `node`. Those by workload also have the `namespace` and `pod` that hold the device.
"""

from __future__ import annotations

from collections.abc import Callable

GPU = "node, gpu"
DEVICE = "node, gpu, GPU_I_ID"  # a whole GPU, or one of its MIG instances
EXPORTER = ".*dcgm-exporter.*"
IDLE_PERCENT = 5  # a device that is less busy is idle
BUSY, ENGINE_ACTIVE = "DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_PROF_GR_ENGINE_ACTIVE"  # in percent, and from 0 to 1

# Series of one quantity, from further label matchers.
Quantity = Callable[[str], str]


def metric(name: str) -> Quantity:
    return lambda matchers: f"{name}{{{matchers}}}" if matchers else name


def utilisation(matchers: str) -> str:
    """A device's utilisation in percent. A MIG instance has only the profiling metric."""
    busy, engine = (metric(name)(matchers) for name in (BUSY, ENGINE_ACTIVE))
    return f"{busy} or 100 * {engine}"


def copied(series: str, target: str, source: str) -> str:
    return f'label_replace({series}, "{target}", "$1", "{source}", "(.+)")'


def with_node(series: str) -> str:
    """The series with the label `node`.

    Our ServiceMonitor sets it. Otherwise the exporter names the node, as `hostname` or up to 4.8.2 as `Hostname`.
    """
    joined = f'label_join({series}, "node", ";", "node", "hostname", "Hostname")'
    return f'label_replace({joined}, "node", "$1", "node", ";*([^;]*).*")'


def each(series: str, labels: str = GPU) -> str:
    """One series for each GPU: the exporter repeats a reading for each MIG instance, and may be scraped twice."""
    return f"max by ({labels}) ({with_node(series)})"


def held(quantity: Quantity, labels: str = DEVICE) -> str:
    """Only the devices that a pod holds.

    Prometheus renames the workload's labels to exported_*, unless the scrape honours them. Then a free GPU bears the
    exporter's own pod.
    """
    renamed = copied(copied(quantity('exported_pod!=""'), "pod", "exported_pod"), "namespace", "exported_namespace")
    honoured = quantity(f'exported_pod="", pod!="", pod!~"{EXPORTER}"')
    return each(f"{renamed} or ({honoured})", f"{labels}, namespace, pod")
