import pytest
from perf_data.tools import CLOCK, build, record


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("perf_data")


@pytest.fixture(scope="session")
def busy(folder):
    return build("busy.c", folder / "busy")


@pytest.fixture(scope="session")
def shapes(folder):
    return build("shapes.cpp", folder / "shapes")


@pytest.fixture(scope="session")
def recording(folder, busy, shapes):
    """With frame pointers: threads, a fork and an exec."""
    return record(folder / "perf.data", *CLOCK, "-g", busy, shapes)
