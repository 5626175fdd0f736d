"""The interface of controllers."""

import jax

from jaxevo.spaces import Spaces


class Controller[Weights, Memory]:
    """A policy, as a frozen dataclass whose fields are its `controller.*` keys.

    Its methods are pure JAX functions for one individual, and drive twins and real simulators
    alike. Weights are any pytree of float32 arrays; algorithms see them as one flat genome.
    """

    def init(self, spaces: Spaces, key: jax.Array) -> Weights:
        """Random weights. Raises `InputError` if this controller cannot serve these spaces."""
        raise NotImplementedError

    def reset(self, spaces: Spaces, weights: Weights, seed: jax.Array) -> Memory:
        """What the controller remembers at the start of an episode; by default nothing."""
        return ()  # type: ignore[return-value]

    def act(
        self, spaces: Spaces, weights: Weights, memory: Memory, observation: jax.Array
    ) -> tuple[Memory, jax.Array]:
        """The new memory and the action for one tick."""
        raise NotImplementedError

    def measures(self, memory: Memory) -> dict[str, jax.Array]:
        """Scalars about the episode so far that fitness may weigh, such as the spikes used."""
        return {}
