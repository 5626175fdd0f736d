"""The keys of proximal policy optimisation."""

import math
from dataclasses import dataclass
from typing import Annotated

from jaxevo._internal.ranges import Positive, Range, Share, require_within
from jaxevo.controllers.network import MAX_HIDDEN_LAYERS, MAX_LAYER_SIZE
from jaxevo.evolution.schedules import Scheduled


@dataclass(frozen=True, kw_only=True)
class PPO(Scheduled):
    """Proximal policy optimisation of a `sigmoid` controller, on any twin with vector inputs.

    `population` episodes play side by side, all with one network, whose outputs get noise. A
    generation plays some steps of each, and then makes the noise that paid more likely. A second
    network, the critic, says what paid. A step's reward is what it adds to the fitness.

    It takes the keys of `Scheduled` too.

    Attributes:
        steps: Of each episode in a generation.
        hold: The ticks of a step, through which one draw of the noise lasts.
        sigma: The standard deviation of the noise on each output, at first.
        final_sigma: Where `sigma` ends; by default it stays as it is.
        learning_rate: Of both networks, at first.
        batch: Steps in an update.
        epochs: How often a generation's steps are learnt from.
        discount: Of rewards, for each step. By default 0.99, or less if episodes are short.
        trace: From 0, where the critic alone judges what follows a step, to 1, where rewards do.
        endless: The time limit is no part of the task, so an episode's last step is taken to
            repeat for ever. It learns with less noise, but magnifies a reward paid at the limit.
        clip: An update gains nothing by making a step likelier by more than this share.
        critic: The size of each of its hidden layers.
        warmup: For so many generations only the critic learns.
        seeds: How many different episodes a run draws from.

    Example:
        >>> PPO(hold=4, final_sigma=0.1, schedule_generations=500).sigma
        0.3

    References:
        Schulman et al., "Proximal Policy Optimization Algorithms",
        https://arxiv.org/abs/1707.06347

        Schulman et al., "High-Dimensional Continuous Control Using Generalized Advantage
        Estimation", https://arxiv.org/abs/1506.02438
    """

    steps: Annotated[int, Range(2, 1024)] = 32
    hold: Annotated[int, Range(1, 1000)] = 1
    sigma: Positive = 0.3
    final_sigma: Positive | None = None
    learning_rate: Positive = 1e-3
    batch: Annotated[int, Range(1, 2**20)] = 2048
    epochs: Annotated[int, Range(1, 100)] = 1
    discount: Annotated[float, Range(0, 0.9999)] | None = None
    trace: Share = 0.9
    endless: bool = False
    clip: Share = 0.2
    critic: tuple[Annotated[int, Range(1, MAX_LAYER_SIZE)], ...] = (128, 64)
    warmup: Annotated[int, Range(0, 10_000_000)] = 5
    seeds: Annotated[int, Range(1, 2**20)] = 1024

    _key_prefix = "algorithm."

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("The length of algorithm.critic", len(self.critic), 0, MAX_HIDDEN_LAYERS)

    def discount_for(self, ticks: int | None) -> float:
        """The discount in episodes of at most so many ticks.

        A critic that looks much further than episodes last would have only its own guesses to
        learn from.
        """
        if self.discount is not None:
            return self.discount
        return 1 - 1 / min(max((ticks or math.inf) / self.hold / 4, 1), 100)
