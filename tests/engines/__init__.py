"""Real servers on loopback, each started once. `load` gives one some Arrow tables, and returns their URL."""

import os

import pytest

from .databricks import Databricks
from .postgres import Postgres
from .s3 import S3
from .spark import Spark
from .sqlite import Sqlite
from .trino import Trino

ON_JAVA = ["spark", "databricks", "trino"]
DATABASES = ["postgres", *ON_JAVA]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    return Sqlite(tmp_path_factory.mktemp("sqlite"))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with Spark(tmp_path_factory.mktemp("spark")) as server:
        yield server


@pytest.fixture(scope="session")
def databricks(spark):
    with Databricks(spark) as server:
        yield server


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    with Trino(tmp_path_factory.mktemp("trino")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def engine(request, hallmark):
    """The one that the test is parametrised with. Its credentials are in the binary's environment."""
    if request.param in ON_JAVA and "TRINO_PREFIX" not in os.environ:
        pytest.skip("Spark and Trino are started only by `scripts/test --all`")
    server = request.getfixturevalue(request.param)
    hallmark.environment |= server.environment
    return server


def on(*names):
    return pytest.mark.parametrize("engine", names, indirect=True)
