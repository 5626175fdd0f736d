"""Step sizes and learning rates that change as the generations pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Checked, Positive, Range, require_among

SCHEDULES = ("cosine", "linear", "exponential")


@dataclass(frozen=True, kw_only=True)
class Scheduled(Checked):
    """The keys of a search whose settings can move from a first value to a final one.

    A schedule has a length of its own, so a run that is resumed for more generations is the run
    that would have had them from the start.

    Attributes:
        final_learning_rate: Where `learning_rate` ends; by default it stays as it is.
        schedule_generations: How many generations it takes to reach the final values.
        schedule: The path to them: cosine, linear or exponential.

    Example:
        >>> keys = {"final_learning_rate": 2.0, "schedule_generations": 2}
        >>> halving = Scheduled(schedule="exponential", **keys)
        >>> [float(halving.between(8.0, 2.0)(generation)) for generation in range(4)]
        [8.0, 4.0, 2.0, 2.0]
    """

    final_learning_rate: Positive | None = None
    schedule_generations: Annotated[int, Range(1, 2**31 - 1)] | None = None
    schedule: str = "cosine"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_among("schedule", self.schedule, SCHEDULES)
        finals = [x for name, x in vars(self).items() if name.startswith("final_")]
        require(
            any(finals) == bool(self.schedule_generations),
            "A schedule needs both algorithm.schedule_generations and a final value, such as "
            "algorithm.final_learning_rate.",
        )

    def between(self, first: float, final: float | None) -> Callable[[Any], Any]:
        """An optax schedule: it takes the number of updates so far to a setting's value."""
        if final is None:
            return lambda _: first
        import optax

        length = self.schedule_generations
        if self.schedule == "cosine":
            return optax.cosine_decay_schedule(first, length, alpha=final / first)
        if self.schedule == "linear":
            return optax.linear_schedule(first, final, length)
        return optax.exponential_decay(first, length, final / first, end_value=final)
