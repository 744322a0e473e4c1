"""Add-on templates, and their instances, which only the cluster's own host name serves."""

from __future__ import annotations

import copy
import re

from tests.sandbox.cloudkit import HttpResponse
from tests.sandbox.otc.nodes import GPU_ADDON, show_gpu_addon
from tests.sandbox.otc.state import PROJECT_ID, CceCluster, cluster_of, stable_id
from tests.sandbox.otc.wire import Call, Json, OtcError, Route, check_shape, invalid, reply

# Stands for the cluster's host name where that cannot be resolved.
ADDON_HOST_PATH = "/addon-host"

_BODY = {
    "kind!": str,
    "apiVersion!": str,
    "metadata!": {"name": str, "annotations!": {"*": str}},
    "spec!": {
        "clusterID!": str,
        "version!": str,
        "addonTemplateName!": str,
        "values!": {"basic!": dict, "custom!": dict, "flavor": dict},
    },
}


def _version(number: str, clusters: str, cluster_type: str = "VirtualMachine") -> Json:
    basic = {"device_version": number, "driver_version": number, "obs_url": "obs.invalid"}
    custom = {"component_schedulername": "default-scheduler", "enable_xgpu": False, "nvidia_driver_download_url": ""}
    return {
        "version": number,
        "stable": True,
        "input": {
            "basic": {**basic, "swr_addr": "swr.invalid", "swr_user": "cce-addons"},
            "parameters": {"custom": custom},
        },
        "supportVersions": [{"clusterType": cluster_type, "clusterVersion": [clusters]}],
    }


def default_versions() -> list[Json]:
    """In the order of their release, which is not that of their numbers."""
    return [
        _version("2.7.84", "v1.(28|29|30|31).*"),
        _version("2.11.1", "v1.(28|29|30|31|32|33|34).*"),
        _version("2.8.4", "v1.(28|29|30|31|32|33|34).*"),
        _version("2.2.4", "v1.(25|27).*"),
        _version("3.0.0", "v1.34.*", "ARM64"),
    ]


def _versions(call: Call) -> dict[str, list[Json]]:
    def flavor(replicas: int) -> Json:
        return {"replicas": replicas, "resources": [{"name": "autoscaler", "requestsCpu": "1000m"}]}

    custom = {"cluster_id": "", "tenant_id": "", "scaleDownEnabled": False, "scaleUpUnscheduledPodEnabled": True}
    parameters = {"custom": custom, "flavor1": flavor(2), "flavor2": flavor(1)}
    autoscaler = _version("1.34.1", "v1.34.*") | {
        "input": {"basic": {"swr_addr": "swr.invalid"}, "parameters": parameters}
    }
    return {GPU_ADDON: call.otc.addon_versions, "autoscaler": [autoscaler]}


def list_templates(call: Call) -> HttpResponse:
    items = [
        {"metadata": {"name": name}, "spec": {"type": "helm", "versions": versions}}
        for name, versions in _versions(call).items()
        if call.query.get("addon_template_name") in (None, name)
    ]
    return reply({"items": items})


def list_addons(call: Call) -> HttpResponse:
    return reply({"kind": "Addon", "items": list(_cluster(call, call.query.get("cluster_id")).addons.values()) or None})


def install_addon(call: Call) -> HttpResponse:
    cluster = _checked(call, "install")
    if call.body["spec"]["addonTemplateName"] in cluster.addons:
        raise OtcError(409, "CCE.03409001", "The add-on instance has been installed.")
    return reply(_roll_out(call, cluster, "installing"), 201)


def update_addon(call: Call) -> HttpResponse:
    cluster = _checked(call, "upgrade")
    if _instance(call, cluster)["status"]["status"] in ("installing", "upgrading", "deleting"):
        raise OtcError(429, "CCE.01429002", "The resource is locked by another request.")
    return reply(_roll_out(call, cluster, "upgrading"))


def delete_addon(call: Call) -> HttpResponse:
    cluster = _cluster(call, call.query.get("cluster_id"))
    addon = _instance(call, cluster)
    status = addon["status"]

    def finish() -> None:
        del cluster.addons[addon["metadata"]["name"]]
        show_gpu_addon(call.otc, cluster)

    if status["status"] != "deleting":
        status["status"] = "deleting"
        call.otc.schedule(finish)
    return reply(None)


def _roll_out(call: Call, cluster: CceCluster, status: str) -> Json:
    """Values that the request leaves out fall back to the template's, not to the instance's."""
    spec = copy.deepcopy(call.body["spec"])
    spec["values"]["custom"] = _template(call, cluster)["input"]["parameters"]["custom"] | spec["values"]["custom"]
    name = spec["addonTemplateName"]
    addon: Json = {
        "kind": "Addon",
        "apiVersion": "v3",
        "metadata": {"uid": stable_id(cluster.uid, name), "name": name},
        "spec": spec,
        "status": {"status": status, "Reason": "", "message": ""},
    }
    cluster.addons[name] = addon
    failure = call.otc.take_failure()

    def finish() -> None:
        if failure:
            ended = "installFailed" if status == "installing" else "upgradeFailed"
            addon["status"] = {"status": ended, "Reason": "Release failed", "message": "timed out waiting for pods"}
            return
        has_nodes = any(pool.servers for pool in cluster.pools.values())
        addon["status"]["status"] = "running" if has_nodes else "abnormal"
        show_gpu_addon(call.otc, cluster)

    call.otc.schedule(finish)
    return addon


def _checked(call: Call, action: str) -> CceCluster:
    check_shape(call.body, _BODY)
    spec = call.body["spec"]
    cluster = _cluster(call, spec["clusterID"])
    if call.body["metadata"]["annotations"].get(f"addon.{action}/type") != action:
        raise invalid(f"the annotation addon.{action}/type must be {action}")
    if missing := _template(call, cluster)["input"]["basic"].keys() - spec["values"]["basic"].keys():
        raise invalid(f"values.basic lacks {', '.join(sorted(missing))}")
    if spec["addonTemplateName"] == "autoscaler":
        ids = [spec["values"]["custom"].get(name) for name in ("cluster_id", "tenant_id")]
        if ids != [cluster.uid, PROJECT_ID] or not {"replicas", "resources"} <= spec["values"].get("flavor", {}).keys():
            raise invalid("the autoscaler needs a flavor, cluster_id and tenant_id")
    return cluster


def _template(call: Call, cluster: CceCluster) -> Json:
    spec = call.body["spec"]
    for version in _versions(call).get(spec["addonTemplateName"], ()):
        (support,) = version["supportVersions"]
        suits = support["clusterType"] == "VirtualMachine" and re.fullmatch(
            support["clusterVersion"][0], cluster.version
        )
        if suits and spec["version"] == version["version"]:
            return version
    raise OtcError(400, "CCE.03400001", f"Version {spec['version']} does not suit the cluster.")


def _cluster(call: Call, uid: str | None) -> CceCluster:
    if not uid:
        raise invalid("cluster_id is required")
    if call.path["base"] != ADDON_HOST_PATH[1:] and not call.host.startswith(f"{uid}."):
        raise OtcError(404, "APIGW.0101", "The API does not exist or has not been published in the environment")
    return cluster_of(call, uid)


def _instance(call: Call, cluster: CceCluster) -> Json:
    addon = next((each for each in cluster.addons.values() if each["metadata"]["uid"] == call.path["addon"]), None)
    if addon is None:
        raise OtcError(404, "CCE.03404001", "The add-on instance does not exist.")
    return addon


ROUTES = [
    Route("cce", "GET", "/{base}/api/v3/addontemplates", list_templates),
    Route("cce", "GET", "/{base}/api/v3/addons", list_addons),
    Route("cce", "POST", "/{base}/api/v3/addons", install_addon),
    Route("cce", "PUT", "/{base}/api/v3/addons/{addon}", update_addon),
    Route("cce", "DELETE", "/{base}/api/v3/addons/{addon}", delete_addon),
]
