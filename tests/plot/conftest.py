import pytest

from xstrain.phantom import simulate


@pytest.fixture(scope="session")
def apical():
    return simulate("cine", "a4c", "ischemic", frames=8, spacing=1.5)


@pytest.fixture(scope="session")
def ring():
    return simulate("cine", "sax", "ischemic", frames=8, spacing=1.5)


@pytest.fixture(scope="session")
def solid():
    return simulate("cine", "3d", "ischemic", frames=8, spacing=3)
