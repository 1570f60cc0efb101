import pytest
from support.capturing import brisk  # noqa: F401
from support.fake_apiserver import FakeApiServer
from support.fake_yunikorn import FakeYuniKorn


@pytest.fixture
def api(brisk):  # noqa: F811
    with FakeApiServer() as server:
        yield server


@pytest.fixture
def kubeconfig(api, tmp_path):
    return api.kubeconfig(tmp_path)


@pytest.fixture
def yunikorn(brisk):  # noqa: F811
    with FakeYuniKorn() as server:
        yield server


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.db"
