"""What a participant supports, and who must upgrade when two of them differ."""

from collections.abc import Iterable

from evenhand_core.errors import RefusedError
from evenhand_proto.v1.documents_pb2 import Support

PROTOCOL = 2
"""Rises when a message or a setting's default changes its meaning. A new setting is only a new feature."""


def support_for(features: Iterable[str] = ()) -> Support:
    """Build the statement of a participant that runs this release and has these features."""
    return Support(protocol=PROTOCOL, features=sorted(features))


def require_protocol(protocol: int, peer: str, own: str) -> None:
    """Refuse a peer that speaks another protocol, and name whichever of the two is behind."""
    if protocol != PROTOCOL:
        older, newer = (peer, own) if protocol < PROTOCOL else (own, peer)
        raise RefusedError(f"Evenhand is older at {older} than at {newer}, so {older} must upgrade.")


def require_support(support: Support, needs: Iterable[str], peer: str, own: str) -> None:
    """Refuse a peer that would misread a job with these needs."""
    require_protocol(support.protocol, peer, own)
    if lacking := sorted(set(needs) - set(support.features)):
        raise RefusedError(
            f"The job uses {', '.join(lacking)}, which Evenhand at {peer} does not know, "
            f"so {peer} must upgrade."
        )
