"""The faults of the fault run. Each strikes one participant of a federation on loopback, and then passes."""

import shutil
import tempfile
import threading
import time
from pathlib import Path

import forking
from deployment import EVENHAND
from network.federation import Federation

_HOLDERS = ("site", "community")
_EVERYONE = ("coordinator", "planner", "trustee", *_HOLDERS)
ROLES_BY_KIND = {
    "kill": _EVERYONE,
    "cut": _EVERYONE,
    "stall": _EVERYONE,
    "slow_link": _EVERYONE,
    "full_disk": _EVERYONE,
    "damaged_database": _EVERYONE,
    "old_backup": ("coordinator", "planner", "trustee", "site"),  # An old ledger is refused, by design.
    "half_copied_file": _HOLDERS,
    "second_process": ("trustee", *_HOLDERS),
}


class Faults:
    """Each kind is a method, which takes the victim's name and a number from 0 to 1 for its length."""

    def __init__(self, federation: Federation) -> None:
        self._federation, self._calm_at = federation, 0.0

    def await_calm(self) -> None:
        """Wait until every link that was struck has been dialled again."""
        time.sleep(max(0, self._calm_at - time.monotonic()))

    def kill(self, victim: str, length: float) -> None:
        self._federation.kill(victim)
        self._federation.start(victim)
        self._unsettled_for(15)

    def cut(self, victim: str, length: float) -> None:
        for proxy in self._proxies_of(victim):
            proxy.cut(length)
        self._unsettled_for(6)

    def stall(self, victim: str, length: float) -> None:
        for proxy in self._proxies_of(victim):
            proxy.stall()
        self._unsettled_for(75)

    def slow_link(self, victim: str, length: float) -> None:
        for proxy in self._proxies_of(victim):
            proxy.rate = 125_000
            threading.Timer(5 + 10 * length, setattr, [proxy, "rate", None]).start()

    def full_disk(self, victim: str, length: float) -> None:
        self._federation.fill_disk(victim)
        time.sleep(1 + 2 * length)
        self._federation.free_disk(victim)

    def damaged_database(self, victim: str, length: float) -> None:
        """Put an empty file in the place of each database, and then the database back."""
        aside = {it: it.with_suffix(".aside") for it in self._federation.state(victim).glob("*.sqlite")}
        for path, place in aside.items():
            place.hardlink_to(path)
            (empty := path.with_suffix(".empty")).touch()
            empty.replace(path)
        time.sleep(1 + 2 * length)
        for path, place in aside.items():
            place.replace(path)
        if self._federation.processes[victim].poll() is not None:  # It was starting, and so refused to.
            self.kill(victim, length)

    def old_backup(self, victim: str, length: float) -> None:
        """Back the databases up, let the job go on for some seconds, and restore them."""
        federation, state = self._federation, self._federation.state(victim)
        federation.kill(victim)
        backup = {path: path.read_bytes() for path in state.glob("*.sqlite*")}
        federation.start(victim)
        time.sleep(4 + 3 * length)
        federation.kill(victim)
        for path in state.glob("*.sqlite*"):
            path.unlink()
        for path, content in backup.items():
            path.write_bytes(content)
        federation.start(victim)
        self._unsettled_for(15)

    def half_copied_file(self, victim: str, length: float) -> None:
        """Copy the victim's data over itself, slowly."""
        path = self._federation.data(victim)
        content = path.read_bytes()
        with path.open("wb", buffering=0) as file:
            for start in range(0, len(content), piece := len(content) // 20):
                file.write(content[start : start + piece])
                time.sleep(0.05 + 0.1 * length)

    def second_process(self, victim: str, length: float) -> None:
        """Start the victim again, on a copy of its kit and with half of its rows. It must be refused."""
        federation = self._federation
        with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
            kit = shutil.copytree(federation.kit(victim), Path(folder, "kit"))
            words = [federation.role(victim), "--kit", kit, "--state", Path(folder, "state")]
            if (rows := (federation.sites | federation.communities).get(victim)) is not None:
                rows[::2].to_csv(data := Path(folder, "other.csv"), index=False)
                words += ["--data", data]
            second = forking.popen([*EVENHAND, *map(str, words)], stderr=log)
            try:
                assert second.wait(60) == 5, f"a second {victim} was not refused"
            finally:
                second.kill()

    def _proxies_of(self, victim: str) -> list:
        federation = self._federation
        return [it for name, it in federation.proxies.items() if victim in (name, federation.hub_of(name))]

    def _unsettled_for(self, seconds: float) -> None:
        self._calm_at = max(self._calm_at, time.monotonic() + seconds)
