"""The keys of Double DQN."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from jaxevo.config import Config, require_within
from jaxevo.errors import require

if TYPE_CHECKING:
    from jaxevo.runs.learner import Learner
    from jaxevo.runs.task import Task


@dataclass(frozen=True)
class DDQN:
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
    """

    steps: int = 256
    replay: int = 131_072
    warmup: int = 2048
    batch: int = 128
    updates: int = 1
    learning_rate: float = 1e-3
    anneal: int = 150
    target_rate: float = 0.02
    discount: float = 0.96
    n_step: int = 3
    epsilon: tuple[float, ...] = (0.2, 0.005)
    priority_exponent: float = 0.5
    importance_exponent: float = 0.5
    reward_scale: float = 0.03
    off_road_cost: float = 12.0
    finish_bonus: float = 100.0
    patience: int = 15
    teacher: str | None = None
    guided: int = 20
    margin: float = 0.1
    imitation: float = 0.5

    def __post_init__(self) -> None:
        for key, most in _COUNTS.items():
            require_within(f"algorithm.{key}", getattr(self, key), 1, most)
        for key in _SHARES:
            require(0 <= getattr(self, key) <= 1, f"algorithm.{key} must be from 0 to 1.")
        for key in _AMOUNTS:
            require(
                0 <= getattr(self, key) < math.inf, f"algorithm.{key} must be finite and 0 or more."
            )
        require(
            len(self.epsilon) == 2 and all(0 < chance <= 1 for chance in self.epsilon),
            "algorithm.epsilon must be two chances, above 0 and at most 1.",
        )
        require(self.steps > 1, "algorithm.steps must be 2 or more.")

    def learner(self, task: "Task", config: Config) -> "Learner":
        """Raises `InputError` if Q-learning does not suit the task or fit in memory."""
        from jaxevo.dqn.learner import QLearner

        return QLearner(self, task, config)


_COUNTS = {
    "steps": 100_000,
    "replay": 2**30,
    "warmup": 2**30,
    "batch": 2**14,
    "updates": 1000,
    "anneal": 10_000_000,
    "n_step": 100,
    "patience": 1_000_000,
    "guided": 10_000_000,
}
_SHARES = "learning_rate", "target_rate", "discount", "priority_exponent", "importance_exponent"
_AMOUNTS = "reward_scale", "off_road_cost", "finish_bonus", "margin", "imitation"
