"""What the twins' gymnasium vector environments share."""

from collections.abc import Sequence

import gymnasium
import numpy as np
from gymnasium.vector.utils import batch_space

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import require_within

MAX_ENVS = 16_384  # CarRacing's tracks then take 380 MB

Seeds = int | Sequence[int | None] | None


class SeededVectorEnv(gymnasium.vector.VectorEnv):
    """Seeds, resets and times its environments as a `SyncVectorEnv` of `TimeLimit`s does."""

    def __init__(
        self, num_envs: int, observations: gymnasium.Space, actions: gymnasium.Space, limit: int
    ) -> None:
        require_within("num_envs", num_envs, 1, MAX_ENVS)
        require(
            isinstance(limit, int | np.integer) and (limit > 0 or limit == -1),
            f"max_episode_steps must be a whole number above 0, or -1, not {limit!r}.",
        )
        self.num_envs, self.max_episode_steps = num_envs, limit
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, num_envs)
        self.action_space = batch_space(actions, num_envs)
        self._generators = [np.random.default_rng() for _ in range(num_envs)]
        self._ended = np.zeros(num_envs, bool)

    def _is_past_limit(self, steps: np.ndarray) -> np.ndarray:
        return (steps >= self.max_episode_steps) & (self.max_episode_steps > 0)

    def _reseed(
        self, seed: Seeds, options: dict | None, has_begun: bool
    ) -> tuple[np.ndarray, Sequence[int | None]]:
        """Takes the arguments of `reset`. Returns which environments to reset, and their seeds."""
        options = dict(options or {})
        mask = options.pop("reset_mask", np.ones(self.num_envs, bool))
        require(not options, f"The twin's one reset option is reset_mask, but got {options}.")
        if not isinstance(mask, np.ndarray) or mask.dtype != bool:
            raise TypeError(f"reset_mask must be a NumPy array of booleans, not {mask!r}.")
        require(
            mask.shape == (self.num_envs,) and mask.any(),
            f"reset_mask must have the shape ({self.num_envs},) and mark at least one car.",
        )
        if not has_begun and not mask.all():
            raise gymnasium.error.ResetNeeded("Reset all cars before only some of them.")
        if seed is None:
            seed = [None] * self.num_envs
        seeds = seed if isinstance(seed, Sequence) else range(seed, seed + self.num_envs)
        require(len(seeds) == self.num_envs, f"Give one seed or {self.num_envs} of them.")
        self._generators = [
            np.random.default_rng(new) if chosen and new is not None else old
            for old, new, chosen in zip(self._generators, seeds, mask, strict=True)
        ]
        self._ended = self._ended & ~mask
        return mask, seeds
