"""What a new member takes over from a live one beside its fields: all but what CCE only reports, or what cannot fit."""

from __future__ import annotations

from ..._core.inputs import Json
from .member import EXTENDED, KEY_ID, SCRIPTS, Member, volume

_IMAGE = "alpha.cce/NodeImageID"
_OLD_LAYOUT = "DockerLVMConfigOverride"
_BOUND_TO_THE_FLAVOR = ("dedicatedHostId", "nicMultiqueue", "nicThreshold")
_NOT_COPIED = {
    # The fields decide these, or the code below does.
    *("initialNodeCount", "autoscaling", "customSecurityGroups", "extensionScaleGroups", "az", "taints"),
    *("storage", "publicIP", "nodeNicSpec", _IMAGE, _OLD_LAYOUT, *EXTENDED.values(), *SCRIPTS.values()),
    # CCE reports these.
    *("publicKey", "ecs:performancetype", "billingMode", "chargingMode", "orderID", "productID"),
    *("periodType", "periodNum", "isAutoRenew", "isAutoPay"),
}


class Inheritance:
    """`spec` is the new member's with what it takes over, and `left_behind` names the rest."""

    def __init__(self, old: Member, spec: Json) -> None:
        self._old = old
        self._new: Json = spec["nodeTemplate"]
        self._keeps_flavor = self._new["flavor"] == old.template["flavor"]
        self.left_behind: list[str] = ["its prepaid billing"] if old.template.get("billingMode") else []
        disks = self._data_volumes()
        parts = {
            "dataVolumes": disks,
            "storage": (layout := self._layout(disks)),
            "extendParam": self._extended(has_layout=bool(layout)),
            "nodeNicSpec": self._network_cards(),
            "publicIP": self._public_ip(),
        }
        template = self._copied(old.template) | self._new | {name: part for name, part in parts.items() if part}
        kind = old.spec.get("type") if self._keeps_flavor else None
        self.spec: Json = self._copied(old.spec) | spec | {"type": kind or spec["type"], "nodeTemplate": template}

    def _copied(self, settings: Json) -> Json:
        copied = {name: value for name, value in settings.items() if name not in _NOT_COPIED and _says(value)}
        lost = [name for name in _BOUND_TO_THE_FLAVOR if name in copied and not self._keeps_flavor]
        self.left_behind += lost
        return {name: value for name, value in copied.items() if name not in lost}

    def _extended(self, *, has_layout: bool) -> Json:
        old: Json = self._old.template.get("extendParam") or {}
        kept = [_OLD_LAYOUT] * (not has_layout)
        if self._new["os"] == self._old.template.get("os"):
            kept.append(_IMAGE)
        elif old.get(_IMAGE):
            self.left_behind.append("its image")
        return self._copied(old) | {name: old[name] for name in kept if old.get(name)} | Json(self._new["extendParam"])

    def _data_volumes(self) -> list[Json]:
        (first,), (old_first, *others) = self._new["dataVolumes"], self._old.data_volumes or [{}]
        key_id = _key_of(first)
        if key_id != next(iter(self._old.key_ids), None):
            others = [_plain(each) | volume(each["size"], each["volumetype"], key_id) for each in others]
        if any(each["volumetype"] == "SATA" for each in others):
            self.left_behind.append("its further SATA disks, of which no new ones are made")
        alike = _plain(old_first) if old_first.get("volumetype") == first["volumetype"] else {}
        return [alike | first, *(each for each in others if each["volumetype"] != "SATA")]

    def _layout(self, disks: list[Json]) -> Json:
        """How the disks are divided. It finds them by their size, type and key, so it must follow those."""
        layout: Json = self._old.template.get("storage") or {}
        if not layout.get("storageGroups"):
            return {}
        selectors: list[Json] = layout.get("storageSelectors") or []
        if self._keeps_flavor or all(each.get("storageType") != "local" for each in selectors):
            if list(map(_looks, disks)) == list(map(_looks, self._old.data_volumes)):
                return layout
            if len(self._old.data_volumes) == len(selectors) == 1:
                labels = {"size": str(disks[0]["size"]), "volumeType": disks[0]["volumetype"], "count": "1"}
                return layout | {"storageSelectors": [selectors[0] | {"matchLabels": labels}]}
        self.left_behind.append("the layout of its data disks")
        return {}

    def _network_cards(self) -> Json:
        old, new = (Json(each.get("nodeNicSpec") or {}) for each in (self._old.template, self._new))
        primary, further = old.get("primaryNic") or {}, old.get("extNics") or ()
        if any(card.get("fixedIps") for card in (primary, *further)):
            self.left_behind.append("its fixed private addresses")
        if block := primary.get("ipBlock"):
            if new.get("primaryNic") == {"subnetId": primary.get("subnetId")}:
                new["primaryNic"] = new["primaryNic"] | {"ipBlock": block}
            else:
                self.left_behind.append(f"its address range {block}")
        cards = [{name: value for name, value in card.items() if name != "fixedIps"} for card in further]
        return new | ({"extNics": cards} if cards else {})

    def _public_ip(self) -> Json:
        old, new = self._old.public_ip, Json(self._new.get("publicIP") or {})
        if new and old.get("ids"):
            self.left_behind.append("its fixed public addresses")
        elif new and old:
            bandwidth = (old["eip"].get("bandwidth") or {}) | {"size": new["eip"]["bandwidth"]["size"]}
            new["eip"] = old["eip"] | {"bandwidth": {"sharetype": "PER"} | bandwidth}
        return new


def _says(value: object) -> bool:
    """Whether it is more than the empty outline that CCE gives for what was never set."""
    return any(map(_says, value.values())) if isinstance(value, dict) else value not in (None, "", [])


def _key_of(disk: Json) -> str | None:
    return (disk.get("metadata") or {}).get(KEY_ID) or None


def _plain(disk: Json) -> Json:
    return {name: value for name, value in disk.items() if name != "metadata"}


def _looks(disk: Json) -> tuple[object, ...]:
    return disk["size"], disk["volumetype"], _key_of(disk)
