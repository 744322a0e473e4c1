"""What a host's plan tries first, so that no job is evicted for a change that cannot be made."""

import shutil
from types import SimpleNamespace

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._core.errors import ConflictError, GpuReadyError
from ansible_collections.gpuready.k8s.plugins.module_utils._core.run import Run
from ansible_collections.gpuready.k8s.plugins.module_utils._host import settings
from ansible_collections.gpuready.k8s.plugins.module_utils._host.machine import Outcome
from ansible_collections.gpuready.k8s.plugins.module_utils._host.plan import plan_host

from tests.unit.host.fakes import NEW, OLD, Clock, params

LOCKED = Outcome(100, errors="E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (apt-get)")


def plan_upgrade(host, answer=lambda arguments: None, **run):
    host.set_up(OLD).commands.clear()
    host._apt_get = lambda *arguments: answer(arguments)
    stated = params(settings.OPTIONS, driver_version=NEW, allow_disruption=True, download=True)
    return plan_host(host, stated, Run(**{"clock": Clock(), **run}))["plan"]


@pytest.mark.parametrize("word", ["update", "--download-only"])
def test_a_lock_is_waited_for(host, word):
    clock = Clock()
    plan = plan_upgrade(host, lambda words: LOCKED if word in words and clock.seconds < 90 else None, clock=clock)
    assert (clock.seconds, plan["driver"]["version"]) == (90, NEW)


def test_a_lock_that_stays_names_its_holder(host):
    with pytest.raises(ConflictError, match="held by process 7"):
        plan_upgrade(host, lambda words: LOCKED)


def test_check_mode_downloads_nothing(host):
    plan_upgrade(host, check_mode=True)
    assert not [line for line in host.commands if "--download-only" in line]


def test_a_disk_without_room_for_the_growth_is_refused(host, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    said = "After this operation, 612 MB of additional disk space will be used."
    with pytest.raises(GpuReadyError, match="/usr has 1000 MB free, and the installation needs 1112"):
        plan_upgrade(host, lambda words: said)
