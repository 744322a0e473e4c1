"""The gate's pods run their real scripts, as processes of this machine with the pod's own token."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from tests.sandbox.kube.api import Api, ApiError, Object
from tests.sandbox.kube.behaviours.base import Behaviour, Host, config_map_of
from tests.sandbox.kube.behaviours.workloads import Health, smi_report, vector_add
from tests.sandbox.kube.pods import PodState, Running
from tests.sandbox.processes import Daemon, scratch_folder


@dataclass
class GatePods(Behaviour):
    health: Mapping[str, Health] = field(default_factory=dict)  # by machine
    _hosts: dict[str, Host] = field(default_factory=dict)  # by the pod's uid, as last seen

    def pod_state(self, host: Host, pod: Object) -> PodState | None:
        if pod["metadata"].get("labels", {}).get("app.kubernetes.io/name") != "gpuready-gate":
            return None
        is_new = pod["metadata"]["uid"] not in self._hosts
        self._hosts[pod["metadata"]["uid"]] = host
        if is_new:
            threading.Thread(target=self._run, args=(pod,), daemon=True).start()
        return Running()

    def _run(self, pod: Object) -> None:
        uid, spec = pod["metadata"]["uid"], pod["spec"]
        with suppress(ApiError, OSError), scratch_folder("sandbox-gate-") as root:  # the pod or its cluster has gone
            for container in (*spec["initContainers"], *spec["containers"]):
                host = self._hosts[uid]
                _mount(root, host, pod, container)
                _programs(root / "bin", host, pod, self.health.get(host.machine.name, Health()))
                command = [re.sub(r"\$\$", "$", word) for word in container["command"]]
                command[0] = sys.executable if command[0] == "python3" else command[0]
                process = Daemon(command, root / "log", _environment(root, host, container))
                try:
                    while process.status is None and _is_there(host.api, pod):
                        time.sleep(0.3)
                    if process.status != 0:
                        return
                finally:
                    process.stop()


def _is_there(api: Api, pod: Object) -> bool:
    metadata = pod["metadata"]
    live = api.get(f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}")
    return bool(live["metadata"]["uid"] == metadata["uid"])


def pod_token(api: Api, pod: Object) -> str:
    """A token as the kubelet asks for it, which is bound to the pod and so names its node."""
    metadata = pod["metadata"]
    account = f"/api/v1/namespaces/{metadata['namespace']}/serviceaccounts/{pod['spec']['serviceAccountName']}"
    bound = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"]}
    return str(api.post(f"{account}/token", {"spec": {"boundObjectRef": bound}})["status"]["token"])


def _mount(root: Path, host: Host, pod: Object, container: Object) -> None:
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    for mount in container["volumeMounts"]:
        files = dict(config_map_of(host, pod, mount["name"]))
        if "projected" in volumes[mount["name"]]:
            files = {"token": pod_token(host.api, pod), "ca.crt": host.api.ca_pem}
        folder = root / mount["mountPath"].lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)


def _environment(root: Path, host: Host, container: Object) -> dict[str, str]:
    """Its variables, with each path moved under `root`."""
    stated = {each["name"]: each.get("value", host.machine.name) for each in container["env"]}
    address = urlsplit(host.api.endpoint)
    return {
        **{name: f"{root}{value}" if value.startswith("/") else value for name, value in stated.items()},
        "PATH": f"{root}/bin:{os.defpath}",
        "KUBERNETES_SERVICE_HOST": str(address.hostname),
        "KUBERNETES_SERVICE_PORT": str(address.port),
    }


def _programs(folder: Path, host: Host, pod: Object, health: Health) -> None:
    folder.mkdir(exist_ok=True)
    report, added = smi_report(host, pod, health), vector_add(health.cuda_error)
    gpus = "".join(re.findall(r"(?m)^GPU \d.*\n", report.log))
    (folder / "report").write_text(report.log)
    scripts = {
        "nvidia-smi": f'case "$1" in -q) cat {folder}/report ;; -L) echo "{gpus}" ;; esac; exit {report.exit_code}',
        "vectorAdd": f"printf %s '{added.log}'; exit {added.exit_code}",
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
