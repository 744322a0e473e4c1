"""As much of the Kubernetes API as the judge of harm and the cordon use, in memory."""

from copy import deepcopy

from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ForbiddenError

GPU_CONTAINER = {"name": "main", "resources": {"limits": {"nvidia.com/gpu": "1"}}}


def pod(name, node, container=GPU_CONTAINER, **metadata):
    namespace, _, name = name.partition("/")
    spec = {"nodeName": node, "containers": [container]}
    return {"metadata": {"namespace": namespace, "name": name, **metadata}, "spec": spec}


class FakeApi:
    def __init__(self, check_access):
        self._check_access = check_access
        self._jobs = {}
        self.nodes = {}
        self.pods = []
        self.daemonsets = []
        self.budgets = []
        self.forbidden = set()  # "patch", or the last parts of paths
        self.cordons = []  # each node's name with True or False, in the order of the writes
        self.after_cordon = lambda: None

    def show(self, pool, jobs):
        """Give a pool its nodes, and the first of them these jobs."""
        names = [f"{pool.provider_names[0]}-{number}" for number in range(max(pool.fields.count, bool(jobs)))]
        for name in names:
            node = self.nodes.setdefault(name, {"metadata": {"name": name, "annotations": {}}, "spec": {}})
            node["metadata"]["labels"] = {**pool.node_labels, **pool.provider_selector}
        self._jobs[pool.provider_names] = [pod(job, names[0]) for job in jobs]
        return [deepcopy(self.nodes[name]) for name in names]

    def items(self, path, fieldSelector=""):
        kind = self._allow(path.rpartition("/")[2])
        if kind == "nodes":
            nodes = deepcopy(list(self.nodes.values()))
            return [node for node in nodes if not fieldSelector or node["spec"].get("unschedulable")]
        if kind == "pods":
            field, _, node = fieldSelector.partition(",")[0].partition("=")
            pods = [*self.pods, *(job for jobs in self._jobs.values() for job in jobs)]
            return [each for each in pods if field != "spec.nodeName" or each["spec"]["nodeName"] == node]
        return {"daemonsets": self.daemonsets, "poddisruptionbudgets": self.budgets}[kind]

    def collect(self, path, keep, **query):
        return [kept for item in self.items(path, **query) if (kept := keep(item)) is not None], "1"

    def patch(self, path, body, dryRun):
        self._allow("patch")

    def edit(self, path, live, make_patch):
        self._allow("patch")
        node = self.nodes[path.rpartition("/")[2]]
        if patch := make_patch(node):
            node["metadata"]["annotations"] |= patch["metadata"]["annotations"]
            node["spec"] |= patch.get("spec", {})
        if patch and "unschedulable" in patch.get("spec", {}):
            self.cordons.append((node["metadata"]["name"], bool(node["spec"]["unschedulable"])))
            self.after_cordon()

    def _allow(self, what):
        self._check_access()
        if what in self.forbidden:
            raise ForbiddenError(f"No right to {what}.", "Grant it.")
        return what
