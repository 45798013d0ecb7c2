"""What a launcher loads before it forks the services of a plan."""

from evenhand.local.warming import warm
from evenhand_client.community.comparison import Comparison
from evenhand_client.community.policy import CommunityPolicy
from evenhand_client.community.privacy import laplace_mechanism
from evenhand_core.planning.question import Question

_SERVICES = ["evenhand_planner.service", "evenhand_client.community.service"]
_DOCUMENTS = (CommunityPolicy, Question, Comparison)
warm([*_SERVICES, "evenhand.reports.community", "pyarrow.parquet"], "community.html", _DOCUMENTS)
laplace_mechanism(1)  # OpenDP imports more on first use. This draws no noise.
