"""What software does on a simulated node. A new behaviour is one file, and one line here if it is always on."""

from tests.sandbox.kube.behaviours.base import Behaviour, Host
from tests.sandbox.kube.behaviours.cdi import CdiHook
from tests.sandbox.kube.behaviours.efa import EFA, EfaDevicePlugin
from tests.sandbox.kube.behaviours.faults import BrokenGpus, GpuFault
from tests.sandbox.kube.behaviours.gate import GatePods
from tests.sandbox.kube.behaviours.gpu_operator.discovery import NodeFeatureDiscovery
from tests.sandbox.kube.behaviours.gpu_operator.operands import Operands
from tests.sandbox.kube.behaviours.gpu_operator.pod import GpuOperator
from tests.sandbox.kube.behaviours.kubectl import Kubectl
from tests.sandbox.kube.behaviours.mig import Mig
from tests.sandbox.kube.behaviours.nvidia import GPU, DcgmExporter, DriverLoss, NvidiaDevicePlugin
from tests.sandbox.kube.behaviours.sharing import Sharing
from tests.sandbox.kube.behaviours.workloads import GpuWorkloads

__all__ = ["EFA", "GPU", "Behaviour", "BrokenGpus", "GpuFault", "Host", "default_behaviours"]


def default_behaviours() -> list[Behaviour]:
    return [
        NvidiaDevicePlugin(),
        DcgmExporter(),
        EfaDevicePlugin(),
        Mig(),
        Sharing(),
        NodeFeatureDiscovery(),
        GpuOperator(),
        Operands(),
        GpuWorkloads(),
        CdiHook(),
        DriverLoss(),
        Kubectl(),
        GatePods(),
    ]
