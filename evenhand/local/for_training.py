"""What a launcher loads before it forks the services of a training job or an audit."""

from evenhand.local.warming import warm
from evenhand_client.site.policy import SitePolicy
from evenhand_core.training.job import TrainJob
from evenhand_core.training.result import RunResult, SiteFigures

_SERVICES = ["evenhand_server.coordinator", "evenhand_server.trustee", "evenhand_client.site.service"]
warm([*_SERVICES, "evenhand.reports.site"], "site.html", [SitePolicy, TrainJob, RunResult, SiteFigures])
