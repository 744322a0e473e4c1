"""What makes the plain Debian image a kubeadm-style node with no way out but to the sandbox."""

from __future__ import annotations

import json
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.sandbox.hosts.container_images import PAUSE
from tests.sandbox.hosts.files import STAND_IN, Tree

REPOSITORIES = "http://127.0.0.1:8080"
API_SERVER = "https://127.0.0.1:6443"
_NODE_ADDRESS = "10.200.0.1"

_CONTAINERD = f"""version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{PAUSE}"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "/etc/cni/net.d"
"""
_KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "makeIPTablesUtilChains": False,
    "featureGates": {"KubeletInUserNamespace": True},
    "resolvConf": "",
    # The disk is the machine's own, and how full it is says nothing about this host.
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
    "nodeStatusUpdateFrequency": "3s",
}
_NETWORK = {
    "cniVersion": "1.0.0",
    "name": "pods",
    "plugins": [{"type": "bridge", "isGateway": True, "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}],
}
# The kubelet insists on these values. Plain files are bound over them, so the machine's own stay untouched.
_BOOT = f"""#!/bin/sh -e
ln -sf /dev/null /dev/kmsg
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    file=$(mktemp -p /run)
    echo "${{setting#*=}}" > "$file"
    mount --bind "$file" "/proc/sys/${{setting%=*}}"
done
for controller in /sys/fs/cgroup/*/; do
    if mountpoint -q "$controller"; then mount -o remount,bind,rw "$controller"; fi
done
mount -t tmpfs tmpfs /var/lib/containerd
ip link add eth0 type bridge
ip address add {_NODE_ADDRESS}/24 dev eth0
ip link set eth0 up
/usr/sbin/sandbox-boot
"""


@dataclass(frozen=True)
class Hardware:
    gpus: int = 2  # H100
    nvswitches: int = 0
    nouveau: bool = False


def _service(command: str, after: str = "", settings: str = "Restart=always\nRestartSec=1") -> str:
    return f"[Unit]\nAfter={after}\n[Service]\nExecStart={command}\n{settings}\n"


def _units(name: str) -> dict[str, str]:
    kubelet = (
        "/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf "
        f"--hostname-override={name} --node-ip={_NODE_ADDRESS}"
    )
    once = "Type=oneshot\nRemainAfterExit=yes"
    return {
        "sandbox-boot.service": _service("/usr/lib/sandbox/boot", settings=once)
        + "[Unit]\nDefaultDependencies=no\nBefore=sysinit.target\n",
        "sandbox-repositories.service": _service("/usr/bin/busybox httpd -f -p 127.0.0.1:8080 -h /sandbox/shared"),
        "sandbox-images.service": _service(
            "/usr/bin/ctr -n k8s.io images import /sandbox/shared/images.tar", "containerd.service", once
        ),
        "kubelet.service": _service(kubelet, "sandbox-images.service"),
        "sandbox-api.socket": "[Socket]\nListenStream=127.0.0.1:6443\n",
        "sandbox-api.service": _service("/usr/lib/systemd/systemd-socket-proxyd /sandbox/sockets/api"),
        "sandbox-ssh.socket": f"[Socket]\nListenStream=/sandbox/sockets/{name}\n",
        "sandbox-ssh.service": _service("/usr/lib/systemd/systemd-socket-proxyd 127.0.0.1:22", "ssh.service"),
    }


def system_files(name: str, hardware: Hardware, kubeconfig: object, ssh_key: str) -> Tree:
    units = _units(name)
    started = [unit for unit in units if unit.endswith(".socket") or unit.replace(".service", ".socket") not in units]
    programs = {
        f"usr/lib/sandbox/{path.name}": path.read_text() for path in Path(__file__).with_name("programs").glob("*.py")
    }
    source = f"Types: deb\nURIs: {REPOSITORIES}/debian\nSuites: /\nSigned-By: /sandbox/shared/key.asc\n"
    return {
        **programs,
        **{f"etc/systemd/system/{unit}": text for unit, text in units.items()},
        **{f"etc/systemd/system/multi-user.target.wants/{unit}": Path(f"../{unit}") for unit in started},
        **{f"usr/sbin/{program}": STAND_IN for program in ("sandbox-boot", "modprobe", "modinfo", "update-initramfs")},
        "usr/lib/sandbox/smi.py": (Path(__file__).parent.parent / "smi.py").read_text(),
        "usr/lib/sandbox/boot": _BOOT,
        "etc/hostname": f"{name}\n",
        "etc/hosts": f"127.0.0.1 localhost {name}\n",
        "etc/machine-id": f"{uuid.uuid4().hex}\n",
        "etc/modprobe.d/.keep": "",
        "etc/sandbox-hardware.json": json.dumps(asdict(hardware)),
        "etc/apt/sources.list.d/debian.sources": source,
        "etc/containerd/config.toml": _CONTAINERD,
        "etc/cni/net.d/10-pods.conflist": json.dumps(_NETWORK),
        "etc/kubernetes/kubelet.conf": json.dumps(kubeconfig),
        "var/lib/kubelet/config.yaml": json.dumps(_KUBELET),
        "var/lib/containerd/.keep": "",
        "root/.ssh/authorized_keys": ssh_key,
    }
