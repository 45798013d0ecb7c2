"""Starting a training federation's processes. This module imports nothing heavy, so it can come first."""

from evenhand.local.process import Launcher


def training_launcher() -> Launcher:
    return Launcher(
        "evenhand_server.coordinator",
        "evenhand_server.trustee",
        "evenhand_client.site.service",
        "evenhand.reports.site",
    )
