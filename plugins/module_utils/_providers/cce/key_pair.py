"""The key pair that CCE demands of every pool, for users who name none. Its key is theirs, or one that nobody has."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from ..._core.errors import ConflictError, ForbiddenError, NotFoundError
from ..._core.operations import ALL_SENT, Operation
from ..._core.run import Run
from ..._model.pool import Pool
from ..._plan.model import Change
from ..._plan.writes import created, deleted
from ..._pools.provider import Leftover
from .cluster import CceCluster
from .member import Member, members_of


class KeyPairs:
    def __init__(self, cluster: CceCluster, run: Run) -> None:
        self._cluster = cluster
        self._session = cluster.session
        self._run = run
        self._public_keys: dict[str, str] = {}  # by the key pair's name

    @property
    def our_name(self) -> str:
        """The name of our key pair, which is its marker, as it has no tags.

        It belongs to a user, who may have several projects.
        """
        digest = hashlib.sha256(f"{self._session.project_id}/{self._cluster.name}".encode()).hexdigest()
        return f"gpuready-{self._cluster.name[:40]}-{digest[:8]}"

    def exists(self, name: str) -> bool:
        return self._session.find(f"{self._url}/{quote(name, safe='')}", f"read key pair '{name}'") is not None

    def name_for(self, public_key: str) -> str:
        """The name of our key pair with a key that the user supplies."""
        name = f"{self.our_name}-{hashlib.sha256(public_key.encode()).hexdigest()[:5]}"
        self._public_keys[name] = public_key
        return name

    def note_keys_of(self, members: Iterable[Member]) -> None:
        """Remember the public keys of our key pairs, which another user must import to launch such nodes."""
        for member in members:
            public_key = (member.template.get("extendParam") or {}).get("publicKey")
            if public_key and member.key_pair and self._is_ours(member.key_pair):
                self._public_keys.setdefault(member.key_pair, public_key)

    def can_import(self, name: str) -> bool:
        return name == self.our_name or name in self._public_keys

    def changes(self, name: str) -> list[Change]:
        """What `ensure` would write."""
        return [created("key pair", name, says="key pair")] if self.can_import(name) and not self.exists(name) else []

    def ensure(self, name: str) -> None:
        if not self.changes(name):
            return
        body = {"keypair": {"name": name, "public_key": self._public_keys.get(name) or _public_half_of_a_new_key()}}
        with self._run.writing(f"created key pair '{name}'"), suppress(ConflictError):
            self._session.call("POST", self._url, f"create key pair '{name}'", body)

    def leftovers(self, pools: list[Pool]) -> list[Leftover]:
        used = {member.key_pair for pool in pools for member in members_of(pool)}
        return [
            Leftover(None, f"key pair '{name}'", partial(self._delete, name), deleted("key pair", name))
            for name in self._ours()
            if name not in used
        ]

    def _ours(self) -> list[str]:
        try:
            listed = self._session.call("GET", self._url, "list the key pairs")["keypairs"]
        except ForbiddenError:
            self._run.warn("This user may not list key pairs, so unused ones of cce.public_key are not looked for.")
            return [self.our_name] if self.exists(self.our_name) else []
        return sorted(name for each in listed if self._is_ours(name := each["keypair"]["name"]))

    def _is_ours(self, name: str) -> bool:
        return bool(re.fullmatch(re.escape(self.our_name) + "(-[0-9a-f]{5})?", name))

    def _delete(self, name: str) -> Operation:
        with self._run.writing(f"deleted key pair '{name}'"), suppress(NotFoundError):
            self._session.call("DELETE", f"{self._url}/{name}", f"delete key pair '{name}'")
        yield ALL_SENT

    @property
    def _url(self) -> str:
        return f"{self._session.url_of('compute')}/os-keypairs"


def _public_half_of_a_new_key() -> str:
    """A new key's public half, as OpenSSH writes it.

    The private half is never serialised, so it can reach no log, reply or file.
    """
    # openstacksdk depends on this library.
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    # The only type that OTC documents.
    public_key = rsa.generate_private_key(public_exponent=65537, key_size=2048).public_key()
    return public_key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
