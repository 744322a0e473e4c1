from contextlib import closing

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._providers.gke.setup.manager import GkeManager

from tests.unit.gke.project import Project


@pytest.fixture
def cloud(monkeypatch):
    project = Project(monkeypatch)
    with closing(project.cleanup):
        yield project


@pytest.fixture
def no_kubernetes(monkeypatch):
    """These clusters have no control plane. The integration tests use a real one."""
    monkeypatch.setattr(GkeManager, "_plan_objects", lambda *_: [])
