"""A place for a log on each database, and a Kubernetes control plane."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.control_plane import ControlPlane

os.environ["COLUMNS"] = "200"  # output is wrapped to the terminal, and the tests read whole sentences


def no_postgres(reason):
    if os.environ.get("HINDCAST_REQUIRE_POSTGRES") == "1":
        pytest.fail(f"Postgres is required, but {reason}")
    pytest.skip(f"no Postgres: {reason}")


class Cluster:
    """A throwaway Postgres server on loopback."""

    def __init__(self, pg_ctl, home):
        self.pg_ctl, self.home = pg_ctl, home
        self.user = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root
        if self.user:
            shutil.chown(home, self.user)
        self.control("initdb", "-o", "--auth=trust --username=postgres --encoding=UTF8 --locale=C --no-sync")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def control(self, *arguments, check=True):
        command = [self.pg_ctl, "--silent", "--pgdata", f"{self.home}/data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.home, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        # Without fsync a commit still survives the death of any process, which is all a test does.
        options = f"-h 127.0.0.1 -p {self.port} -k {self.home} -c fsync=off"
        self.control("start", "--wait", "--log", f"{self.home}/log", "-o", options)

    @contextmanager
    def frozen(self):
        """Its kernel still takes connections and packets, but none of its processes runs."""
        postmaster = int(Path(self.home, "data/postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
        try:
            for child in children:
                os.kill(int(child), signal.SIGSTOP)
            yield
        finally:
            for pid in (*map(int, children), postmaster):
                os.kill(pid, signal.SIGCONT)

    def stop(self):
        self.control("stop", "--mode=immediate", check=False)


@contextmanager
def running_cluster():
    installed = Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")
    pg_ctl = shutil.which("pg_ctl") or max(installed, key=lambda p: float(p.parts[-3]), default=None)
    if not pg_ctl:
        no_postgres("pg_ctl is not installed and HINDCAST_POSTGRES is not set")
    with tempfile.TemporaryDirectory(prefix="hindcast-pg-") as home:
        cluster = Cluster(pg_ctl, home)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


@pytest.fixture(scope="session")
def psycopg():
    try:
        import psycopg
    except ImportError:
        no_postgres("psycopg is not installed")
    return psycopg


@pytest.fixture(scope="session")
def postgres_url(psycopg):
    """The server in HINDCAST_POSTGRES, or one for this test process."""
    if url := os.environ.get("HINDCAST_POSTGRES"):
        yield url
    else:
        with running_cluster() as cluster:
            yield cluster.url


@pytest.fixture
def postgres_cluster(psycopg):
    """A server of the test's own, which it may `stop()` and `start()`."""
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def new_postgres_location(psycopg, postgres_url):
    schemas = []

    def new():
        schemas.append(f"test_{uuid.uuid4().hex}")
        return f"{postgres_url}{'&' if '?' in postgres_url else '?'}schema={schemas[-1]}"

    yield new
    with psycopg.connect(postgres_url, autocommit=True) as connection:
        for schema in schemas:
            connection.execute(f"drop schema if exists {schema} cascade")


@pytest.fixture
def postgres_location(new_postgres_location):
    return new_postgres_location()


@pytest.fixture(params=["sqlite", "postgres"])
def new_location(request, tmp_path):
    """Makes locations that hold no log yet, on each database in turn."""
    if request.param == "postgres":
        return request.getfixturevalue("new_postgres_location")
    return lambda: str(tmp_path / f"{uuid.uuid4().hex[:8]}.db")


@pytest.fixture
def location(new_location):
    return new_location()


@pytest.fixture(scope="session")
def running_control_plane(tmp_path_factory):
    control_plane = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    try:
        control_plane.start()
        yield control_plane
    finally:
        control_plane.stop()


@pytest.fixture
def control_plane(running_control_plane):
    """A real API server with no nodes and no pods. One serves all the tests of this process."""
    running_control_plane.clear()
    return running_control_plane
