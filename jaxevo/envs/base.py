"""The interface of environments."""

__lazy_modules__ = ["gymnasium"]

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.ranges import Checked
from jaxevo.envs.scene import Labels, Recording, Scene
from jaxevo.spaces import Spaces

Measures = dict[str, jax.Array]
"""Named scalars that describe a finished episode. NaN stands for "none", as in no lap."""


class Episode(NamedTuple):
    """Which episode an individual is about to play.

    Attributes:
        seed: An int32 scalar. It means the same as in the real simulator's `reset(seed=...)`.
        slot: An int32 scalar: where that seed stands among those given to `Environment.world`.

    Example:
        >>> tracks = np.array(["oval", "street"])  # a world, made for the seeds 7 and 8
        >>> print(tracks[Episode(seed=8, slot=1).slot])
        street
    """

    seed: jax.Array  # means the same as in the real simulator's `reset(seed=...)`
    slot: jax.Array  # where that seed stands among those given to `Environment.world`


def as_jax[Tree](tree: Tree) -> Tree:
    """The tree with JAX's arrays as leaves, since NumPy's cannot be indexed inside a JAX loop."""
    return jax.tree.map(jnp.asarray, tree)


class Environment[World, State](Checked):
    """A task, as a frozen dataclass whose fields are its `env.*` keys.

    `spaces`, `reset`, `observe`, `step`, `done` and `measures` are required. They are the twin:
    the fast simulator, as pure JAX functions for one individual. `make_real` adds the real
    simulator that it imitates, and `scene` adds videos. Check fields in `__post_init__`.

    Example:
        >>> from jaxevo import Channel
        >>> class Walk(Environment):  # the state is (place, ticks)
        ...     spaces = Spaces((Channel("x_m", -9, 9),), (Channel("stride_m", -1, 1),))
        ...
        ...     def reset(self, world, episode):
        ...         return jnp.zeros(1), jnp.int32(0)
        ...
        ...     def observe(self, world, state):
        ...         return state[0]
        ...
        ...     def step(self, world, state, action):
        ...         return state[0] + action, state[1] + 1
        ...
        ...     def done(self, state):
        ...         return state[1] >= 9
        ...
        ...     def measures(self, state):
        ...         return {"score": state[0][0]}
        >>> jaxevo.testing.check_environment(Walk())
    """

    _key_prefix = "env."

    simulators: ClassVar[tuple[str, ...]] = ("twin",)
    """Which of "twin" and "real" exist. The first is the default."""

    @property
    def spaces(self) -> Spaces:
        """The layout of observations and actions, the same in the twin and the real simulator."""
        raise NotImplementedError

    @property
    def fitness_weights(self) -> Mapping[str, float]:
        """Fitness is the sum of these measures, each times its weight. Higher is better."""
        return {"score": 1.0}

    @property
    def endings(self) -> Mapping[str, str]:
        """The measures that are 1 if an episode ended for some reason, with that reason in words.

        `train` and `evaluate` print how often each came about.
        """
        return {}

    @property
    def episodes(self) -> int:
        """How many episodes, with consecutive seeds, one evaluation has unless told otherwise."""
        return 1

    @property
    def max_real_episodes(self) -> int:
        """At most so many episodes prove a twin's champion in the real simulator, by default."""
        return 100

    @property
    def runs_in_subprocess(self) -> bool:
        """Whether another process can make the real simulator from this class and its keys."""
        return True

    @property
    def has_quick_worlds(self) -> bool:
        """Whether `world` takes next to no time or memory for a thousand seeds.

        A training then asks for so many at once, which makes quick generations quicker.
        """
        return type(self).world is Environment.world

    def world(self, seeds: np.ndarray) -> World:
        """Builds, on the host, the arrays that some episodes share: their tracks, say.

        This is called for every batch, so cache what is slow.

        Args:
            seeds: [episodes] integers. `Episode.slot` is an index into them.

        Returns:
            Any pytree of arrays, by default `()`. Their shapes may depend on how many seeds
            there are, but not on which.
        """
        return ()  # type: ignore[return-value]

    def reset(self, world: World, episode: Episode) -> State:
        """Starts an episode.

        Args:
            world: From `world`.
            episode: Its seed, from which anything random must follow, and its place in the world.

        Returns:
            The state: any pytree of arrays.
        """
        raise NotImplementedError

    def observe(self, world: World, state: State) -> jax.Array:
        """What the controller sees.

        Args:
            world: From `world`.
            state: From `reset` or the last `step`.

        Returns:
            [observations] float32, in the order and units of `spaces`; or a uint8 image.
        """
        raise NotImplementedError

    def step(self, world: World, state: State, action: jax.Array) -> State:
        """Simulates one tick.

        Args:
            world: From `world`.
            state: From `reset` or the last `step`.
            action: [actions] float32, or one int32 if the spaces are discrete.

        Returns:
            The next state, with the same tree, shapes and dtypes.
        """
        raise NotImplementedError

    def done(self, state: State) -> jax.Array:
        """Whether the episode is over. Every episode must end, so keep a time limit."""
        raise NotImplementedError

    def measures(self, state: State) -> Measures:
        """What the episode has achieved, as scalars by name. `fitness_weights` weighs them."""
        raise NotImplementedError

    def truncated(self, state: State, ticks: jax.Array) -> jax.Array:
        """Whether an episode that is `done` after so many steps has only run out of time.

        Evolution never asks; `TwinEnv` and `ppo` do. By default the time limit is the key `ticks`.
        """
        return ticks >= getattr(self, "ticks", math.inf)

    def sort_key(self, state: State) -> jax.Array | None:
        """A number that is close for states whose next steps take the same branches and loops.

        The fused engine then plays such episodes in one SIMD vector. That pays if episodes are
        long and `step` has costly branches. It changes the speed, never a result.
        """
        return None

    def measures_so_far(self, state: State) -> Measures:
        """What `TwinEnv` and `ppo` pay rewards on. Once it is done, they must be its `measures`."""
        return self.measures(state)

    def hints(self, world: World, state: State) -> jax.Array:
        """Numbers of about unit size that help to foretell rewards, which no controller sees.

        The critic of `ppo` gets them beside the observation. By default there are none.
        """
        return jnp.zeros(0)

    def make_real(self, render_mode: str | None = None) -> "gymnasium.Env":
        """The real simulator, with the twin's observations and actions.

        The last step of an episode puts the twin's measures, as floats, in `info["measures"]`.
        A simulator that fails raises `SimulatorError`, and works again after the next `reset`.
        """
        raise NotImplementedError

    def scene(self, seed: int, recording: Recording) -> Scene:
        """How a recorded episode looks, for videos and reports. It runs on the host."""
        return Scene()

    def snapshot(self, world: World, state: State) -> Any:
        """What `scene` needs of a tick besides its observation and action: any pytree of arrays."""
        return None

    def real_snapshot(self, simulator: Any, info: dict[str, Any]) -> Any:
        """The same from the real simulator, unwrapped, and the `info` of its latest step."""
        return info.get("snapshot")

    def report_labels(self) -> Labels:
        """What a report calls the real simulator and the tracks."""
        return Labels()
