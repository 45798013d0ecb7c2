"""One job on a federation that exists only for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.kits import write_private
from evenhand.local.process import Launcher
from evenhand.provision import provision_throwaway
from evenhand.remote import Progress, Remote
from evenhand_core.documents import Document
from evenhand_core.errors import UnreachableError
from evenhand_core.service.certificates import Role
from evenhand_core.service.kit import POLICY, HubRole, Kit
from evenhand_core.service.link import Link
from evenhand_proto.v1.operator_pb2 import Job


@dataclass(frozen=True)
class Participant:
    name: str
    role: Role
    data: Path | None = None
    policy: Document | None = None
    state: Path | None = None  # For state that must outlive the run, such as a privacy ledger.


def state_of(folder: Path, index: int) -> Path:
    """Where the participant at `index` keeps its state in a workspace, unless it names another place."""
    return folder / f"state-{index}"


def run_locally(
    launcher: Launcher,
    folder: Path,
    hub: HubRole,
    participants: Sequence[Participant],
    job: Job,
    progress: Progress | None = None,
) -> dict[str, bytes]:
    """Run or resume `job` in a workspace, and return the files of its result."""
    everyone = {
        folder / f"kit-{index}": it for index, it in enumerate([*participants, Participant(hub, hub)])
    }
    operator, ready = folder / "kit-operator", folder / "ready"
    if not ready.exists():
        holders = everyone | {operator: Participant("operator", "operator")}
        provision_throwaway({kit: (it.name, it.role) for kit, it in holders.items()}, hub)
        for kit, participant in everyone.items():
            if participant.policy:
                write_private(kit / POLICY, participant.policy)
        ready.touch()
    services = [
        [it.role, str(kit), str(it.state or state_of(folder, index)), *([str(it.data)] if it.data else [])]
        for index, (kit, it) in enumerate(everyone.items())
    ]
    address = launcher.start(services[::-1])
    try:
        with Link(Kit.open(operator, address=address), hub, patience=1) as link:
            remote = Remote(link)
            return remote.result(remote.submit(job, token="local").id, progress)
    except UnreachableError:
        raise launcher.failure() from None
    finally:
        launcher.stop()
