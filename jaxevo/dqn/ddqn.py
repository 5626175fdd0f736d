"""The keys of Double DQN."""

from dataclasses import dataclass
from typing import Annotated

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Checked, NonNegative, Range, Share


@dataclass(frozen=True)
class DDQN(Checked):
    """Double DQN with prioritised replay, for a `cnn` controller.

    `population` environments play side by side, and a generation is a round of their steps.
    Costs and bonuses shape what is learnt, in points of the game; scores never include them.

    Attributes:
        steps: Of each environment in a round. A round starts with fresh episodes.
        replay: How many steps the buffer holds.
        warmup: How many it must hold before learning starts.
        batch: Transitions in an update.
        updates: Updates after each step of the environments.
        learning_rate: Adam's, at first.
        anneal: Over so many rounds the learning rate falls to a twentieth, along a cosine.
        target_rate: The share of the way to the online network that the target goes each update.
        discount: For each step.
        n_step: How many steps' rewards a target sums before it bootstraps.
        epsilon: The chance of a random action in the first and in the last environment.
        priority_exponent: Priorities are errors to this power; 0 samples uniformly.
        importance_exponent: 1 corrects fully for the bias of priorities, and 0 not at all.
        reward_scale: Brings values to a few units.
        off_road_cost: For a step that ends with all wheels off the road; less for fewer wheels.
        finish_bonus: For an episode that terminates on a positive reward.
        patience: So many steps in a row with no gain end a training episode, as a failure.
        teacher: A run, with the same actions, whose champion drives and advises at first.
        guided: Over so many rounds the teacher's share of the actions falls from all to none.
        margin: By how much the teacher's action should lead in value.
        imitation: The weight of that demand at first. It fades with the teacher's share.

    Example:
        >>> DDQN(steps=128, teacher="pretrained:carracing_teacher").discount
        0.96

    References:
        van Hasselt, Guez and Silver, "Deep Reinforcement Learning with Double Q-learning",
        https://arxiv.org/abs/1509.06461

        Schaul et al., "Prioritized Experience Replay", https://arxiv.org/abs/1511.05952

        Hester et al., "Deep Q-learning from Demonstrations", https://arxiv.org/abs/1704.03732
    """

    steps: Annotated[int, Range(2, 100_000)] = 256
    replay: Annotated[int, Range(1, 2**30)] = 131_072
    warmup: Annotated[int, Range(1, 2**30)] = 2048
    batch: Annotated[int, Range(1, 2**14)] = 128
    updates: Annotated[int, Range(1, 1000)] = 1
    learning_rate: Share = 1e-3
    anneal: Annotated[int, Range(1, 10_000_000)] = 150
    target_rate: Share = 0.02
    discount: Share = 0.96
    n_step: Annotated[int, Range(1, 100)] = 3
    epsilon: tuple[Annotated[float, Range(0, 1, above=True)], ...] = (0.2, 0.005)
    priority_exponent: Share = 0.5
    importance_exponent: Share = 0.5
    reward_scale: NonNegative = 0.03
    off_road_cost: NonNegative = 12.0
    finish_bonus: NonNegative = 100.0
    patience: Annotated[int, Range(1, 1_000_000)] = 15
    teacher: str | None = None
    guided: Annotated[int, Range(1, 10_000_000)] = 20
    margin: NonNegative = 0.1
    imitation: NonNegative = 0.5

    _key_prefix = "algorithm."

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.epsilon) == 2, "algorithm.epsilon must be two chances.")
