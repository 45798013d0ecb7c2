import pytest

from evenhand_core.service.queue import OPEN
from evenhand_proto.v1.operator_pb2 import JobStatus
from lenders import three_sites
from network.federation import Federation


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    with Federation(tmp_path_factory.mktemp("federation"), three_sites(600)) as federation:
        assert federation.start().undisturbed
        yield federation


@pytest.fixture
def federation(shared):
    """Three sites, a coordinator and a trustee, running. What a test does to them is undone."""
    files = [*shared.folder.glob("kits/*/*"), *shared.folder.glob("data/*")]
    before = {path: path.read_bytes() for path in files}
    yield shared
    for path, content in before.items():
        if not path.exists() or path.read_bytes() != content:
            path.write_bytes(content)
    for path in set(shared.folder.glob("kits/*/consent-*")) - before.keys():
        path.unlink()
    for proxy in shared.proxies.values():
        proxy.idle_limit, proxy.upload_limits, proxy.rate = None, [], None
    for name in shared.everyone:
        if name not in shared.processes or shared.processes[name].poll() is not None:
            shared.start(name)
        shared.free_disk(name)
    for job in reversed(shared.remote.jobs()):
        if job.state in (*OPEN, JobStatus.STOPPED):
            shared.remote.cancel(job.id)
    shared.clear_faults()
