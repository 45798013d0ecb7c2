import os

import pytest
from hypothesis import settings

import forking
from deployment import Deployment
from evenhand.threads import ONE_THREAD

os.environ.update(ONE_THREAD, GRPC_VERBOSITY="NONE", ORT_DISABLE_TELEMETRY="1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start with the longest files and those that wait, so that all workers end together on short ones."""
    first = [
        "containers/",
        "test_docs.py",
        "network/",
        "test_install.py",
        "released/",
        "evenhand/",
        "server/",
    ]

    def rank(item):
        place = item.nodeid.removeprefix("tests/")
        return next((number for number, start in enumerate(first) if place.startswith(start)), len(first))

    items.sort(key=rank)


@pytest.fixture(autouse=True, scope="session")
def private_state_home(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state-home"))


@pytest.fixture(autouse=True, scope="session")
def fork_server():
    with forking.server():
        yield


@pytest.fixture
def deploy(tmp_path):
    """Makes deployments, and ends their processes afterwards."""
    made = []

    def make(*arguments, **options):
        made.append(Deployment(tmp_path / f"deployment-{len(made)}", *arguments, **options))
        return made[-1]

    yield make
    for deployment in made:
        deployment.stop()
