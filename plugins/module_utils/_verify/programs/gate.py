"""The gate's pod on one node. It tells the node's state in an annotation, and lifts the taint once the node has passed.

`wait` runs first, and ends when the GPUs are offered. The probe then leaves its output in the shared folder, and `keep`
judges that and stays. The probe is a container of its own, as it needs the GPUs and must not have the token.
"""

from __future__ import annotations

import json
import os
import signal
import ssl
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any

from .health import REBOOT, examine

Json = dict[str, Any]
_WATCH_SECONDS = 600
_MOST_FAULTS = 3
_TYPE_LABEL = "node.kubernetes.io/instance-type"
_EVENTS = {"open": ("Normal", "GpuGateOpened"), "failed": ("Warning", "GpuGateFailed")}


class Keeper:
    def __init__(self) -> None:
        self._name = os.environ["NODE_NAME"]
        self._taint, self._annotation = os.environ["GATE_TAINT"], os.environ["GATE_ANNOTATION"]
        self._folder = Path(os.environ["GATE_FOLDER"])
        self._access = Path(os.environ["GATE_ACCESS"])

    def wait(self) -> None:
        for old in self._folder.iterdir():  # from before a reboot
            old.unlink()

        def is_ready(node: Json) -> bool:
            obstacle = _obstacle(node)
            state = {"state": "waiting", "reason": obstacle}
            is_closed = self._tend(node, state if obstacle else {"state": "checking", "reason": "Its checks run."})
            if is_closed and not obstacle:
                (self._folder / "closed").write_text(node["metadata"].get("labels", {}).get(_TYPE_LABEL, ""))
            return not obstacle

        self._follow(is_ready)

    def keep(self) -> None:
        """Stay, since a cloud may bring a pool's taint back to its nodes."""
        verdict = self._verdict()

        def tend(node: Json) -> bool:
            self._tend(node, verdict)
            return False

        self._follow(tend)

    def _verdict(self) -> Json:
        if not (self._folder / "closed").exists():
            return {"state": "open", "reason": "It was in service when the gate came."}
        gpus, found = examine(self._output("health"), self._expected_gpus())
        if faults := [fault for fault in found if fault.is_certain]:
            reason = " ".join(fault.text for fault in faults[:_MOST_FAULTS])
            return {"state": "failed", "reason": reason, "action": faults[0].action}
        for index in range(len(gpus)):
            if "Test PASSED" not in (log := self._output(f"cuda-{index}")):
                said = log.strip().rpartition("\n")[2][:200] or "nothing"
                return {"state": "failed", "reason": f"CUDA failed on GPU {index}, and says: {said}", "action": REBOOT}
        return {"state": "open", "reason": f"Health and CUDA passed on {len(gpus)} GPUs."}

    def _expected_gpus(self) -> int:
        """While a pool is replaced, or after it fell back, its nodes can be of another type than the one counted."""
        counted, own = os.environ.get("GATE_MACHINE_TYPE"), self._output("closed")
        return 0 if counted and own and own != counted else int(os.environ["GATE_GPUS"])

    def _output(self, name: str) -> str:
        path = self._folder / name
        return path.read_text(errors="replace") if path.exists() else ""

    def _tend(self, node: Json, of_a_closed_one: Json) -> bool:
        """Bring the node's record and taint up to date, and say whether it stays closed."""
        taints = node["spec"].get("taints") or []
        others = [taint for taint in taints if taint["key"] != self._taint]
        machine = node["status"].get("nodeInfo", {}).get("systemUUID", "")
        record = self._record(node)
        if record.get("state") == "open" and record.get("machine") == machine:
            wanted = record
        elif others == taints:
            wanted = {"state": "open", "reason": "It has no taint of the gate's.", "machine": machine}
        else:
            wanted = {**of_a_closed_one, "machine": machine}
        lifts = wanted["state"] == "open" and others != taints
        if lifts or wanted != record:
            # The version guards the other taints, as the list is written whole.
            metadata = {"resourceVersion": node["metadata"]["resourceVersion"]}
            patch = {"metadata": {**metadata, "annotations": {self._annotation: json.dumps(wanted)}}}
            self._send("PATCH", f"nodes/{self._name}", patch | ({"spec": {"taints": others}} if lifts else {}))
            print(f"{wanted['state']}: {wanted.get('reason')}", flush=True)
            if others != taints and wanted != record and wanted["state"] in _EVENTS:
                self._announce(node, wanted)
        return bool(wanted["state"] != "open")

    def _record(self, node: Json) -> Json:
        try:
            return dict(json.loads(node["metadata"]["annotations"][self._annotation]))
        except (KeyError, TypeError, ValueError):
            return {}

    def _announce(self, node: Json, record: Json) -> None:
        kind, reason = _EVENTS[record["state"]]
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        event = {
            "metadata": {"generateName": f"{self._name[:200]}-"},
            "involvedObject": {"apiVersion": "v1", "kind": "Node", "name": self._name, "uid": node["metadata"]["uid"]},
            "source": {"component": "gpuready-gate", "host": self._name},
            "type": kind,
            "reason": reason,
            "message": record["reason"],
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._send("POST", "namespaces/default/events", event)

    def _follow(self, is_done: Callable[[Json], bool]) -> None:
        """Show each state of the node to `is_done`. After any failure it starts again from the present one."""
        pause = 1
        while True:
            try:
                if any(map(is_done, self._states())):
                    return
                pause = 1
            except (OSError, HTTPException, ValueError) as error:
                if isinstance(error, urllib.error.HTTPError) and error.code == 409:
                    pause = 1
                else:
                    print(f"The Kubernetes API failed: {error}", file=sys.stderr, flush=True)
                    pause = min(2 * pause, 15)
            time.sleep(pause)

    def _states(self) -> Iterator[Json]:
        """A list comes first: a watch alone can time out at its start while no node changes."""
        own = f"nodes?fieldSelector=metadata.name%3D{self._name}"
        with self._open("GET", own, None, 30) as reply:
            listed = json.load(reply)
        yield from listed["items"]
        query = f"watch=1&timeoutSeconds={_WATCH_SECONDS}&resourceVersion={listed['metadata']['resourceVersion']}"
        with self._open("GET", f"{own}&{query}", None, _WATCH_SECONDS + 30) as lines:
            for event in map(json.loads, lines):
                if event["type"] in ("ADDED", "MODIFIED"):
                    yield event["object"]

    def _send(self, method: str, path: str, body: Json) -> None:
        self._open(method, path, json.dumps(body).encode(), 30).close()

    def _open(self, method: str, path: str, body: bytes | None, seconds: int) -> Any:
        host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
        headers = {
            "Authorization": f"Bearer {(self._access / 'token').read_text()}",  # the kubelet renews it
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
            "User-Agent": "gpuready-gate",
        }
        tls = ssl.create_default_context(cafile=self._access / "ca.crt")
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the authorities of older clusters lack a key identifier
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
        url = f"https://{f'[{host}]' if ':' in host else host}:{port}/api/v1/{path}"
        return opener.open(urllib.request.Request(url, body, headers, method=method), timeout=seconds)


def _obstacle(node: Json) -> str:
    """Why the GPUs cannot be tested yet. A plugin that counts them shows that the driver and the runtime are there."""
    if node["metadata"].get("labels", {}).get("nvidia.com/mig.config.state") in ("pending", "rebooting"):
        return "Its GPUs are being partitioned."
    offered = node["status"].get("allocatable", {})
    if not any(name.startswith(("nvidia.com/gpu", "nvidia.com/mig-")) and offered[name] != "0" for name in offered):
        return "No device plugin offers its GPUs yet."
    return ""


if __name__ == "__main__":
    # As a container's first process it has no default action for this.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    {"wait": Keeper.wait, "keep": Keeper.keep}[sys.argv[1]](Keeper())
