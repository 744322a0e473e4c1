import zlib
from contextlib import closing

import pytest

from tests.contract.harness import CLOUDS, harness_of

_CLOUDS_IN_SHORT_RUN = 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Outside the whole suite a promise is tried on some clouds only. Its name decides on which, so all get a share."""
    for item in items:
        if cloud := getattr(item, "callspec", None) and item.callspec.params.get("new_cloud"):
            place = (CLOUDS.index(cloud) + zlib.crc32(item.originalname.encode())) % len(CLOUDS)
            if place >= _CLOUDS_IN_SHORT_RUN and not item.get_closest_marker("abridged"):
                item.add_marker(pytest.mark.slow)


@pytest.fixture(params=CLOUDS)
def declared(request):
    """What one cloud's file states, with no stand-in started."""
    return harness_of(request.param)


@pytest.fixture(params=CLOUDS)
def new_cloud(request, monkeypatch):
    """Starts a fresh account of one cloud. Close each before starting the next."""
    return lambda: harness_of(request.param)(monkeypatch)


@pytest.fixture
def cloud(new_cloud):
    harness = new_cloud()
    with closing(harness.cleanup):
        yield harness
