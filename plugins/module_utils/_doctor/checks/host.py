"""A GPU host, from what gpu_host_facts read on it. `context` is its node, or None when it is in no cluster."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import replace

from ..._core.nccl import INTERFACES, loopback_fault
from ..._host.nccl import CONF_FILE
from ..._kube.components import Component
from ..._kube.redact import quotable
from ..codes import Code
from ..findings import A_NODE, Cause, Fix, once_idle, playbook
from ..hosts import Host
from ..known.lookup import known_cause, row_named
from ..known.model import KnownCause, Setting, Where
from ..survey import NodeContext
from ..xid import Action, fatal_switch_errors, xids_in
from .pods import CONFIGURE_RUNTIME

_INSTALL = playbook("bare_metal", note="it installs and wires the host's stack")
_XID_ADVICE = {
    Action.REBOOT: ("Drain the node and reboot it.", once_idle("reboot it")),
    Action.RESET: (
        "Drain the node and reset the GPU, unless that was done since.",
        once_idle("run sudo nvidia-smi --gpu-reset there; a reboot also clears the log"),
    ),
    Action.INSPECT: (
        "Drain the node and have its hardware inspected.",
        once_idle("run sudo nvidia-bug-report.sh there, for the hardware's vendor"),
    ),
    Action.RESTART_APPLICATION: (
        "Restart the application. The node can stay in service.",
        Fix(("sudo", "journalctl", "--dmesg", "--grep=Xid"), "on the node; each line names the process"),
    ),
    Action.UNKNOWN: (
        "Look it up in NVIDIA's Xid catalogue.",
        Fix(("sudo", "journalctl", "--dmesg", "--grep=Xid"), "on the node"),
    ),
}


def _cause(row: KnownCause, values: str = "", quote: str = "") -> Cause:
    return Cause.of(row.code or Code.HOST_DRIVER_BROKEN, f"{row.cause} {values}".strip(), row.fix, quote)


def _known_fault(host: Host) -> Cause | None:
    """What nvidia-smi and the kernel log say of a driver that fails."""
    said = "\n".join([host.part("driver").get("smi_error") or "", *(host.facts.get("kernel_log") or ())])
    found = known_cause(said, Setting(Where.HOST))
    if found is None:
        return None
    cause = _cause(found.row, quote=quotable(found.line))
    is_unloaded = not found.row.code and not host.part("driver").get("loaded")
    return replace(cause, code=Code.HOST_DRIVER_NOT_LOADED) if is_unloaded else cause


def _comes_from_a_pod(context: NodeContext | None, component: Component) -> bool:
    """Whether a DaemonSet may bring the component, so that the cluster's side judges it."""
    return context is not None and bool(context.selecting(component) or not context.survey.knows("daemonsets"))


def runtime_config(host: Host, context: NodeContext | None) -> Cause | None:
    runtime = host.part("runtime")
    if not runtime.get("problem"):
        return None
    text = f"The container runtime cannot start with its config: {quotable(runtime['problem'])}."
    fix = Fix(("sudo", "containerd", "--config", str(runtime.get("config")), "config", "dump"), "on the node")
    # One that still runs fails only at its next start.
    is_running = context is not None and context.node.ready
    return Cause.of(Code.RUNTIME_CONFIG_BROKEN, text, fix, is_error=not is_running)


def no_gpus(host: Host, context: NodeContext | None) -> Cause | None:
    if host.facts.get("gpus"):
        return None
    fix = Fix(("lspci", "-nn", "-d", "10de:"), "on the node; check its seating, its power, or the VM's passthrough")
    return Cause.of(
        Code.HOST_HAS_NO_GPU, "The PCI bus shows no NVIDIA GPU.", fix, is_error=context is None or context.has_gpus
    )


def grave_xid(host: Host, context: NodeContext | None) -> Cause | None:
    return next((cause for cause in _xid_causes(host) if cause.is_error), None)


def fallen_off_the_bus(host: Host, context: NodeContext | None) -> Cause | None:
    """A GPU that is gone before the driver starts it has no Xid."""
    line = next((each for each in host.facts.get("kernel_log") or () if "fallen off the bus" in each), None)
    return _cause(row_named("gpu_lost"), quote=quotable(line)) if line else None


def switch_fault(host: Host, context: NodeContext | None) -> Cause | None:
    errors = fatal_switch_errors(host.facts.get("kernel_log") or ())
    if not errors:
        return None
    codes = ", ".join(map(str, sorted({each.code for each in errors})))
    text = f"The kernel log has the fatal SXid {codes}, so NVLink traffic through an NVSwitch fails."
    fix = once_idle("reboot it; if it recurs, send the output of sudo nvidia-bug-report.sh to the hardware's vendor")
    switches = tuple(dict.fromkeys(f"NVSwitch {each.address} of {host.name}" for each in errors))
    return Cause.of(Code.NVSWITCH_FAULT, text, fix, quotable(errors[0].line), switches)


def _xid_causes(host: Host) -> Iterator[Cause]:
    xids = xids_in(host.facts.get("kernel_log") or ())
    for action in Action:
        if own := sorted((xid for xid in xids if xid.action is action), key=lambda xid: xid.code):
            advice, fix = _XID_ADVICE[action]
            text = f"The kernel log has Xid {', '.join(dict.fromkeys(map(str, own)))}. {advice}"
            gpus = tuple(dict.fromkeys(f"GPU {xid.address} of {host.name}" for xid in own))
            yield Cause.of(action.value, text, fix, quotable(own[0].line), gpus)


def other_driver(host: Host, context: NodeContext | None) -> Cause | None:
    bound = [gpu.get("bound_driver") for gpu in host.facts.get("gpus") or ()]
    if {"nouveau", "nova_core", "NovaCore"} & set(bound) or (host.facts.get("nouveau") and "nvidia" not in bound):
        return _cause(row_named("nouveau"))
    if set(bound) == {"vfio-pci"}:
        fix = Fix(("grep", "-r", "vfio", "/etc/modprobe.d", "/proc/cmdline"), "on the node; shows what claims them")
        return Cause.of(Code.GPUS_PASSED_THROUGH, "Every GPU is bound to vfio-pci, for virtual machines.", fix)
    return None


def driver_flavour(host: Host, context: NodeContext | None) -> Cause | None:
    driver = host.part("driver")
    flavour = driver.get("loaded_flavour") or driver.get("installed_flavour")
    for gpu in host.facts.get("gpus") or ():
        if flavour and flavour not in (gpu.get("flavours") or (flavour,)):
            row = row_named("gpu_too_old" if flavour == "open" else "open_modules_required")
            return _cause(row, f"It is 10de:{gpu.get('device_id')}, and the modules are {flavour}.")
    return None


def driver_versions(host: Host, context: NodeContext | None) -> Cause | None:
    driver = host.part("driver")
    if not driver.get("mismatch"):
        return None
    versions = ", ".join(f"{key} {driver[key]}" for key in ("loaded", "installed", "libraries") if driver.get(key))
    # With only the module on disk ahead, programs still work until the libraries follow.
    still_works = driver.get("libraries") == driver.get("loaded") and not driver.get("smi_error")
    cause = _cause(row_named("version_mismatch"), f"Versions: {versions}.")
    return cause.as_warning() if still_works else cause


def driver_files(host: Host, context: NodeContext | None) -> Cause | None:
    driver = host.part("driver")
    if not driver.get("files_missing") or (context and context.selecting(Component.DRIVER)):
        return None
    text = f"Driver {driver['loaded']} is loaded, but its files are gone, so no new container can use a GPU."
    return Cause.of(Code.HOST_DRIVER_MISSING, text, _INSTALL)


def driver_works(host: Host, context: NodeContext | None) -> Cause | None:
    driver, kernel = host.part("driver"), host.part("kernel")
    if not host.facts.get("gpus") or (driver.get("loaded") and not driver.get("smi_error")):
        return None
    if known := _known_fault(host):
        return known
    if driver.get("loaded"):
        fix = Fix(("sudo", "journalctl", "--dmesg", "--grep=NVRM"), "on the node; says why the driver has no GPU")
        text = f"Driver {driver['loaded']} is loaded, but nvidia-smi fails."
        return Cause.of(Code.HOST_DRIVER_BROKEN, text, fix, quotable(driver["smi_error"]))
    from_pod = context is not None and bool(context.selecting(Component.DRIVER))
    # A signed module passes, so under Secure Boot only a module that fails to load is suspect.
    is_tried = driver.get("installed") or (context and any(_crashes(context, Component.DRIVER)))
    if is_tried and (host.facts.get("secure_boot") or kernel.get("demands_signatures")):
        return _cause(row_named("unsigned_module"), "The driver is not loaded, most likely for that reason.")
    if from_pod:
        return None
    if driver.get("installed"):
        fix = Fix(("sudo", "modprobe", "nvidia"), "on the node; if it fails, the kernel log says why")
        return Cause.of(Code.HOST_DRIVER_NOT_LOADED, f"Driver {driver['installed']} is installed, but not loaded.", fix)
    if driver.get("libraries") and kernel.get("headers") is False:
        return _cause(row_named("no_headers"), f"The kernel is {kernel.get('release')}.")
    return Cause.of(Code.HOST_DRIVER_MISSING, "No NVIDIA driver is installed for the running kernel.", _INSTALL)


def gpu_left_out(host: Host, context: NodeContext | None) -> Cause | None:
    """A card of another model may be there for the console, and unbound on purpose."""
    gpus = host.facts.get("gpus") or ()
    driven = {gpu.get("device_id") for gpu in gpus if gpu.get("bound_driver") == "nvidia"}
    left_out = [gpu for gpu in gpus if not gpu.get("bound_driver") and gpu.get("device_id") in driven]
    if not left_out:
        return None
    text = f"No driver holds {len(left_out)} of the {len(gpus)} GPUs on the PCI bus."
    objects = tuple(f"GPU {gpu.get('address')} of {host.name}" for gpu in left_out)
    if known := _known_fault(host):
        return Cause.of(Code.GPU_WITHOUT_DRIVER, f"{text} {known.text}", known.fix, known.quote, objects)
    fix = once_idle("power it off and on, and have the GPU inspected if it stays unbound")
    return Cause.of(Code.GPU_WITHOUT_DRIVER, text, fix, objects=objects)


def _crashes(context: NodeContext, component: Component) -> Iterator[bool]:
    return (bool(pod.stall and pod.stall.crashed) for _, pod in context.pods(component))


def fabric_manager(host: Host, context: NodeContext | None) -> Cause | None:
    driver, manager = host.part("driver"), host.part("fabric_manager")
    # The GPU Operator's driver container runs its own.
    if not host.part("nvswitch").get("present") or not driver.get("installed") or not driver.get("loaded"):
        return None
    if manager.get("version") and manager["version"] != driver["loaded"]:
        cause = _cause(
            row_named("fabric_manager_mismatch"), f"It is {manager['version']}, the driver {driver['loaded']}."
        )
        return cause.as_warning() if manager.get("active") else cause
    if manager.get("active"):
        return None
    if not manager.get("version"):
        text = f"{row_named('fabric_manager_down').cause} It is not installed."
        return Cause.of(Code.FABRIC_MANAGER_NOT_RUNNING, text, _INSTALL)
    return _cause(row_named("fabric_manager_down"))


def runtime_handler(host: Host, context: NodeContext | None) -> Cause | None:
    runtime = host.part("runtime")
    if runtime.get("nvidia_handler") is not False or _comes_from_a_pod(context, Component.TOOLKIT):
        return None
    # GPUs can reach containers without the handler, through CDI.
    is_error = not context.node.gpus if context else not (runtime.get("cdi") and host.facts.get("toolkit"))
    if ignored := runtime.get("ignored_drop_ins"):
        text = f"No import of {runtime.get('config')} covers {', '.join(ignored)}, so containerd has no NVIDIA runtime."
        fix = Fix(("sudoedit", str(runtime.get("config"))), "on the node; add the file to imports, restart containerd")
        return Cause.of(Code.RUNTIME_DROP_IN_IGNORED, text, fix, is_error=is_error)
    if not host.facts.get("toolkit"):
        return Cause.of(
            Code.HOST_TOOLKIT_MISSING, "The NVIDIA Container Toolkit is not installed.", _INSTALL, is_error=is_error
        )
    text = (
        "The effective config of containerd has no handler 'nvidia'. "
        "Before containerd 2.1, an imported file that sets anything of CRI's replaces all of it."
    )
    return Cause.of(Code.RUNTIME_HANDLER_MISSING, text, CONFIGURE_RUNTIME) if is_error else None


def remarks(host: Host) -> Iterator[Cause]:
    """A host's faults that leave its GPUs usable for now."""
    facts, runtime = host.facts, host.part("runtime")
    yield from (cause for cause in _xid_causes(host) if not cause.is_error)
    if facts.get("missing_device_links") and runtime.get("systemd_cgroup") and facts.get("toolkit"):
        text = (
            "NVIDIA's devices have no links in /dev/char, so a reload of systemd can take GPUs from running containers."
        )
        yield Cause.of(Code.DEVICE_LINKS_MISSING, text, row_named("device_access_lost").fix)
    if drift := runtime.get("handler_drift"):
        text = (
            f"The handler 'nvidia' differs from runc in {quotable(', '.join(drift))}, so its pods miss those settings."
        )
        note = "on the node; copy them to that handler and restart containerd, after a drain if SystemdCgroup changes"
        yield Cause.of(Code.RUNTIME_HANDLER_DRIFTED, text, Fix(("sudoedit", str(runtime.get("config"))), note))
    if facts.get("rdma_nics") and str(runtime.get("memlock")).isdecimal():
        text = f"Containers may lock only {runtime['memlock']} bytes of memory, with which NCCL over RDMA fails."
        note = "on the node; add LimitMEMLOCK=infinity under [Service], then restart it"
        yield Cause.of(
            Code.MEMLOCK_LIMITED,
            text,
            Fix(("sudo", "systemctl", "edit", str(runtime.get("service"))), note),
        )
    rule = facts.get("nccl_socket_ifname") or ""
    if fault := loopback_fault(rule):
        fix = Fix(("sudoedit", CONF_FILE), f"on the node; write {shlex.quote(f'{INTERFACES}={rule},lo')}")
        yield Cause.of(Code.NCCL_MAY_USE_LOOPBACK, f"In {CONF_FILE}, {quotable(fault)}.", fix)
    if facts.get("kernel_log") is None:
        fix = Fix(("sudo", "dmesg"), "on the node; or let the doctor become root there")
        yield Cause.of(Code.NOT_CHECKED, "The kernel log could not be read, so Xids were not checked.", fix)


def not_examined(host: Host, context: NodeContext | None) -> Cause:
    """The cause for a host without facts. Where the cluster vouches for the node, this is no error."""
    fix = Fix(("ansible", "--become", "--module-name=ping", A_NODE), "with your inventory, and the host's name there")
    text = "The host could not be examined, so its driver, runtime and kernel log were not checked."
    return Cause.of(Code.HOST_NOT_CHECKED, text, fix, host.error, is_error=context is None)


def not_joined(host: Host) -> Cause:
    fix = Fix(("kubectl", "get", "nodes"), "join the host, or give its Node's name in gpu_node_name")
    return Cause.of(Code.HOST_NOT_IN_CLUSTER, "The host is no node of the cluster.", fix)
