"""Start any role from its kit. The service commands and the local launcher both come through here."""

import secrets
import threading
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from evenhand_core.errors import InputError
from evenhand_core.service.certificates import Role, expiry_warning
from evenhand_core.service.heartbeat import beat
from evenhand_core.service.hub import Listening
from evenhand_core.service.kit import Kit
from evenhand_core.service.logs import log
from evenhand_core.service.seats import attend
from evenhand_core.service.state import exclusive


@dataclass(frozen=True)
class Service:
    role: Role
    kit: Path
    state: Path
    data: Path | None = None
    local: bool = False
    """Whether it serves a local command, whose user holds every file and so need not consent."""

    def run(self, listening: Listening, address: str | None = None) -> None:
        """Serve until the process ends. A hub uses `listening`; the others dial `address` or their kit's."""
        kit = Kit.open(self.kit, self.role, address=address)
        if self.data and not self.data.is_file():
            raise InputError(f"There is no file at {self.data}.")
        if self.role in ("coordinator", "trustee") and not find_spec("torch"):
            raise InputError(f"A {self.role} needs torch, which the image for sites lacks. Use the full one.")
        with exclusive(self.state):
            if not self.local:
                kit = self._show_life(kit)
            if self.role == "coordinator":
                from evenhand_server.coordinator import run_coordinator

                run_coordinator(kit, self.state, listening, local=self.local)
            elif self.role == "trustee":
                from evenhand_server.trustee import run_trustee

                run_trustee(kit, self.state)
            elif self.role == "client" and self.data:
                from evenhand.reports.site import render_site
                from evenhand_client.site.service import run_site

                run_site(kit, self.state, self.data, render_site, needs_consent=not self.local)
            elif self.role == "planner":
                from evenhand_planner.service import run_planner

                run_planner(kit, self.state, listening)
            elif self.role == "community" and self.data:
                from evenhand.reports.community import community_page
                from evenhand_client.community.service import run_community

                run_community(kit, self.state, self.data, community_page, local=self.local)

    def _show_life(self, kit: Kit) -> Kit:
        """Start the threads that show probes and the hub that this process lives. Return its own kit."""
        if expiring := expiry_warning(kit.name, kit.identity.expires):
            log("certificate expiring", advice=expiring)
        threading.Thread(target=beat, args=[self.state], daemon=True).start()
        if self.role not in kit.hubs:
            kit = replace(kit, process=secrets.token_hex(16))
            threading.Thread(target=attend, args=[kit], daemon=True).start()
        return kit
