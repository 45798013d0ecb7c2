"""The kinds of value that a plan's settings take, and their limits."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

MAX_DOLLARS = 1e13  # Whole cents stay exact in a float64.
MAX_POPULATION = 1e12

one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str | int | float) else value)

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Texts = Annotated[tuple[Text, ...], one_or_more]
Dollars = Annotated[float, Field(ge=0, le=MAX_DOLLARS)]
Budget = Annotated[float, Field(ge=0.01, le=MAX_DOLLARS)]
Population = Annotated[float, Field(gt=0, le=MAX_POPULATION)]
Epsilon = Annotated[float, Field(ge=1e-3, le=100)]
