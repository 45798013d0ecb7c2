"""What the federation's inputs look like, and whether every site means the same by them."""

import numpy as np

from evenhand_core.errors import InputError
from evenhand_core.training import Floats, Ints
from evenhand_core.training.disclosure import MIN_COUNT
from evenhand_core.training.drift import Distribution
from evenhand_core.training.encoding import BLOCK, MISSING, MISSING_SLOT, OTHER, Encoding
from evenhand_core.training.questions.describing import Conformity
from evenhand_core.training.shift import InputProfile
from evenhand_server.training.averaging import first_round
from evenhand_server.training.census import Setup


def require_every_input(setup: Setup) -> None:
    """Stop if no site at all has one of the inputs, which is most likely a slip in its name."""
    for name, lacking in zip(setup.job.inputs, setup.population.sites_lacking, strict=True):
        if lacking == len(setup.job.sites):
            raise InputError(f"No site has a value of {name!r}. Correct its name, or pass it to --ignore.")


def require_conformity(setup: Setup) -> None:
    """Train one plain round, and stop if a site finds its units or its label unlike the others'."""
    copies = first_round(setup)
    usage = setup.population.usage.sum(0)[: len(setup.encoding.knots) * BLOCK]
    question = Conformity(setup.encoding, setup.finished(copies)[None], usage)
    if objecting := int(setup.federation.ask(question).sites):
        raise InputError(
            f"At {objecting} of the {len(setup.job.sites)} sites, a column seems to be in other units than "
            "elsewhere, or the label reversed. Such a site tells its own owner which. "
            "If the difference is real, pass that column to --keep."
        )


def input_profiles(
    encoding: Encoding, usage: Floats, sites_lacking: Ints, least: float = MIN_COUNT
) -> dict[str, InputProfile]:
    """Describe each input in round figures, against which later tables are checked.

    No share stands for fewer than `least` rows.
    """
    profiles = {}
    for column, lacking in zip(encoding.job.columns, sites_lacking, strict=True):
        slots, typical = usage[encoding.spans[column.name]], None
        unknown = slots[[OTHER, MISSING]].sum() if column.kind == "category" else slots[MISSING_SLOT]
        if column.kind == "number":
            sizes = np.abs(encoding.knots_by_name[column.name])
            if (weights := np.maximum(slots[: len(sizes)], 0) * (sizes > 0)).any():
                typical = float(np.quantile(sizes, 0.5, weights=weights, method="inverted_cdf"))
        profiles[column.name] = InputProfile(
            unknown=round(20 * unknown / max(slots.sum(), 1)) / 20,
            typical_size=typical,
            sites_lacking=lacking,
            distribution=Distribution.of(slots, len(encoding.knots_by_name.get(column.name, ())), least),
        )
    return profiles
