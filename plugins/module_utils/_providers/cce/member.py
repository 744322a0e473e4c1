"""A member is one CCE node pool: the part of a pool that lies in one zone."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._core.errors import CapacityError, ProviderFaultError, QuotaError
from ..._core.inputs import Json
from ..._core.labels import in_domain
from ..._core.markers import CREATED_FOR_TAG
from ..._core.taints import Taint
from ..._model.node_labels import sharing_labels, sharing_of, users_labels
from ..._model.pool import Bounds, Fields, HealthIssue, Pool
from .rules import RESERVED_TAG_PREFIXES, RULES

KEY_ID = "__system__cmkid"
SCRIPTS = {"pre_install": "alpha.cce/preInstall", "post_install": "alpha.cce/postInstall"}
EXTENDED = {"cce.max_pods": "maxPods", "cce.container_size_gb": "dockerBaseSize", "cce.agency": "agency_name"}

# Whether a change to a field reaches the nodes that exist.
POLICIES = {
    "labels": "labelPolicyOnExistingNodes",
    "taints": "taintPolicyOnExistingNodes",
    "tags": "userTagsPolicyOnExistingNodes",
}

# By a phase, or by the type of a condition.
_FAULTS = {
    "SoldOut": CapacityError,
    "ResourceInsufficient": CapacityError,
    "QuotaInsufficient": QuotaError,
    "UnexpectedError": ProviderFaultError,
    "Error": ProviderFaultError,
}
_SCALING = ("Synchronizing", "Synchronized")
_PHASES = ("", "Deleting", "MaxNodeCountReached", *_SCALING, *_FAULTS)


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str
    uid: str | None = None  # None: yet to be created
    spec: Json
    size: int
    phase: str = ""  # empty means healthy, but is also what a change starts with
    nodes: int = 0  # that are finished
    troubles: tuple[tuple[str, str], ...] = ()  # the type and the text of each condition that tells one
    is_scaling: bool = False

    @classmethod
    def from_api(cls, item: Json) -> Member:
        spec, status = item["spec"], item.get("status") or {}
        # currentNode holds the nodes that are being created, and not those that are being deleted.
        current, coming, going = (status.get(name) or 0 for name in ("currentNode", "creatingNode", "deletingNode"))
        desired = spec.get("initialNodeCount") or 0
        size = desired if going else max(desired, current)
        if (spec.get("autoscaling") or {}).get("enable"):
            size = current  # initialNodeCount may not follow the autoscaler
        phase, conditions = status.get("phase") or "", status.get("conditions") or ()
        holding = {each.get("type"): each.get("status") == "True" for each in conditions}
        if phase in _SCALING and not (coming or going) and holding.get("Scalable") is False:
            phase = "SoldOut"  # CCE's older word for a pool that cannot grow, whatever the cause
        return cls(
            name=item["metadata"]["name"],
            uid=item["metadata"]["uid"],
            spec=spec,
            size=size,
            phase=phase,
            nodes=max(current - coming, 0),
            troubles=tuple(
                (each["type"], each.get("message") or each.get("reason") or "")
                for each in conditions
                if each.get("type") in _FAULTS and holding[each["type"]]
            ),
            is_scaling=bool(coming or going) or phase in _SCALING,
        )

    @property
    def template(self) -> Json:
        template: Json = self.spec["nodeTemplate"]
        return template

    @property
    def zone(self) -> str:
        return str(self.template.get("az") or "random")

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.template.get("k8sTags") or {})

    @property
    def hidden_labels(self) -> dict[str, str]:
        """CCE's labels and ours. A user can neither state nor remove them, and every write repeats them."""
        domains = RULES.reserved_label_domains
        return {key: value for key, value in self.labels.items() if any(in_domain(key, each) for each in domains)}

    @property
    def tags(self) -> dict[str, str]:
        """Its tags without CCE's own, which CCE would refuse in a request."""
        tags = {tag["key"]: tag.get("value") or "" for tag in self.template.get("userTags") or ()}
        return {key: value for key, value in tags.items() if not key.startswith(RESERVED_TAG_PREFIXES)}

    @property
    def bounds(self) -> Bounds | None:
        scaling = self.spec.get("autoscaling") or {}
        return Bounds(scaling.get("minNodeCount", 0), scaling.get("maxNodeCount", 0)) if scaling.get("enable") else None

    @property
    def key_pair(self) -> str | None:
        return (self.template.get("login") or {}).get("sshKey") or None

    @property
    def data_volumes(self) -> list[Json]:
        return list(self.template.get("dataVolumes") or ())

    @property
    def key_ids(self) -> list[str]:
        """The keys that encrypt its disks. The data disk's comes first."""
        volumes = (*self.data_volumes, self.template["rootVolume"])
        return [key_id for volume in volumes if (key_id := (volume.get("metadata") or {}).get(KEY_ID))]

    @property
    def is_short(self) -> bool:
        """Whether it has fewer nodes than were asked for. Above the minimum, that is for the autoscaler to say."""
        desired: int = self.spec.get("initialNodeCount") or 0
        return self.nodes < (min(desired, self.bounds.min) if self.bounds else desired)

    @property
    def health_issue(self) -> HealthIssue | None:
        if self.phase not in _FAULTS and not (self.has_unknown_phase and self.is_short):
            return None
        text = f"CCE node pool '{self.name}' in {self.zone} is {self.phase}, with {self.nodes} nodes"
        text += "".join(f"; {kind}: {words}".removesuffix(": ") for kind, words in self.troubles)
        cause = self.troubles[0][0] if self.troubles else self.phase
        return HealthIssue(_FAULTS.get(cause, ProviderFaultError), text)

    @property
    def has_unknown_phase(self) -> bool:
        return self.phase not in _PHASES

    @property
    def other_flavors(self) -> list[str]:
        """Those of its further scaling groups, which the console can add. Its counts are the totals of all."""
        return [(group.get("spec") or {}).get("flavor", "") for group in self.spec.get("extensionScaleGroups") or ()]

    @property
    def public_ip(self) -> Json:
        """How its nodes get public addresses. Empty if they get none, for which CCE gives an empty outline."""
        stated: Json = self.template.get("publicIP") or {}
        return stated if stated.get("ids") or (stated.get("eip") or {}).get("iptype") else {}

    @property
    def has_stalled(self) -> bool:
        return self.phase == "Error" or bool(self.health_issue and self.is_short)

    def script(self, name: str) -> bytes:
        encoded = (self.template.get("extendParam") or {}).get(SCRIPTS[name]) or ""
        try:
            return base64.b64decode(encoded)
        except ValueError:
            return encoded.encode()

    def changeable_fields(self) -> Fields:
        scaling, labels = self.spec.get("autoscaling") or {}, self.labels
        return Fields(
            autoscaling=self.bounds,
            labels=users_labels(labels, self.hidden_labels),
            taints=tuple(sorted(map(Taint.from_api, self.template.get("taints") or ()))),
            tags={key: value for key, value in self.tags.items() if key != CREATED_FOR_TAG},
            sharing=sharing_of(labels),
        ) | {
            "cce.scale_down_cooldown_minutes": scaling.get("scaleDownCooldownTime") or 0,
            "cce.priority": scaling.get("priority") or 0,
        }

    def fixed_fields(self) -> Fields:
        template, extended = self.template, self.template.get("extendParam") or {}
        data_volume, key_id = next(iter(self.data_volumes), {}), next(iter(self.key_ids), None)
        runtime = (template.get("runtime") or {}).get("name")
        return Fields(
            instance_types=(template["flavor"],),
            disk_size_gb=data_volume.get("size"),
            disk_type=data_volume.get("volumetype"),
            disk_encrypted=bool(key_id),
            disk_key=key_id,
        ) | {
            "disk_key_id": key_id,
            "cce.os": template.get("os"),
            "cce.runtime": None if runtime == "null" else runtime,
            "cce.root_disk_size_gb": template["rootVolume"]["size"],
            "cce.root_disk_type": template["rootVolume"]["volumetype"],
            "cce.key_pair": self.key_pair,
            "cce.subnet_id": ((template.get("nodeNicSpec") or {}).get("primaryNic") or {}).get("subnetId") or None,
            "cce.security_groups": tuple(sorted(self.spec.get("customSecurityGroups") or ())),
            "cce.public_ip": bool(self.public_ip),
            "cce.public_ip_mbps": ((self.public_ip.get("eip") or {}).get("bandwidth") or {}).get("size"),
            **{field: extended.get(name) for field, name in EXTENDED.items()},
            **{f"{name}_digest": script_digest(self.script(name)) for name in SCRIPTS},
        }

    def with_settings(self, fields: Fields) -> Member:
        """This member with new changeable fields, which are its own and not the totals of its pool."""
        bounds = fields.autoscaling
        scaling = {
            **(self.spec.get("autoscaling") or {}),
            "enable": bool(bounds),
            **({"minNodeCount": bounds.min, "maxNodeCount": bounds.max} if bounds else {}),
            "scaleDownCooldownTime": fields["cce.scale_down_cooldown_minutes"],
            "priority": fields["cce.priority"],
        }
        marker = {key: value for key, value in self.tags.items() if key == CREATED_FOR_TAG}
        changed = self.with_template(
            k8sTags={**fields.labels, **sharing_labels(fields.sharing), **self.hidden_labels},
            taints=[taint.to_api() for taint in fields.taints],
            userTags=wire_tags({**fields.tags, **marker}),
        )
        return replace(changed, spec={**changed.spec, "autoscaling": scaling})

    def with_template(self, **parts: Any) -> Member:
        return replace(self, spec={**self.spec, "nodeTemplate": {**self.template, **parts}})


def members_of(pool: Pool) -> tuple[Member, ...]:
    members: tuple[Member, ...] = pool.raw
    return members


def growing_members(live: Pool | None, target: Pool) -> list[Member]:
    """The members for which a write launches machines, as for one that has stalled and is tried again."""
    before = {member.name: member for member in members_of(live)} if live else {}
    return [
        member
        for member in members_of(target)
        if (old := before.get(member.name)) is None
        or member.size > (old.nodes if old.phase != member.phase else old.size)
    ]


def volume(size: int | None, kind: str | None, key_id: str | None) -> Json:
    encryption = {"metadata": {"__system__encrypted": "1", KEY_ID: key_id}} if key_id else {}
    return {"size": size, "volumetype": kind and kind.upper(), **encryption}


def wire_tags(tags: Mapping[str, str]) -> list[Json]:
    return [{"key": key, "value": value} for key, value in tags.items()]


def script_digest(script: bytes) -> str | None:
    """A digest of a script without the blank space at its ends.

    That depends on how it was pasted, and is no reason to replace a pool.
    """
    content = script.replace(b"\r\n", b"\n").strip()
    return hashlib.sha256(content).hexdigest()[:12] if content else None
