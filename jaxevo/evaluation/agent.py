"""One genome, ready to drive a gymnasium environment."""

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxevo._internal.devices import host_device
from jaxevo._internal.errors import InputError, require
from jaxevo._internal.precision import in_32_bits
from jaxevo._internal.ranges import require_seed
from jaxevo._internal.trees import PyTree
from jaxevo.rollout import Policy


@in_32_bits
class Agent:
    """A controller with its weights and memory. It runs on the CPU, one tick at a time.

    Attributes:
        policy: The controller, and the spaces that it was made for.
        genome: [genes] its weights as one vector.
        memory: What the controller remembers of the episode so far.
        finite: False once a NaN or an infinity has appeared. Actions are finite all the same.

    Example:
        >>> agent = jaxevo.load("pretrained:snn_track2").champion()
        >>> agent.reset(seed=0)
        >>> steer, pedal = agent.act([0, 0, 100, 15, 43, 200, 43, 15])  # a straight, at 100 km/h
        >>> agent.genome.shape
        (32,)
    """

    def __init__(self, policy: Policy, genome: ArrayLike) -> None:
        self.policy = policy
        self.genome = genome
        spaces = policy.spaces
        self._blank = np.zeros(
            spaces.image or len(spaces.observations), np.uint8 if spaces.image else np.float32
        )
        self._reset, self._act = jax.jit(policy.reset), jax.jit(policy.act)
        # Compile now, and not while a server waits. The first tick's memory has types of its own.
        self.reset()
        self.act(self._blank)
        self.act(self._blank)
        self.reset()

    @property
    def genome(self) -> np.ndarray:
        """The weights as one vector. Assigning another needs no new compilation."""
        return np.asarray(self._genome)

    @genome.setter
    def genome(self, genome: ArrayLike) -> None:
        genome = np.asarray(genome, np.float32)
        require(genome.shape == (self.policy.genes,), f"Expected {self.policy.genes} genes.")
        self._genome = jax.device_put(genome, host_device())

    @property
    def weights(self) -> PyTree:
        """The weights as the controller's own arrays."""
        return self.policy.weights(self.genome)

    def reset(self, seed: int | None = 0) -> None:
        """Starts an episode. The seed is that of the controller's own noise, if it has any."""
        require_seed(seed or 0)
        self.memory = self._reset(self._genome, np.int32(seed or 0))
        self.finite = bool(np.isfinite(self.genome).all())

    def act(self, observation: ArrayLike) -> np.ndarray:
        """Chooses the action for one tick, and updates `memory`.

        Args:
            observation: [observations] in the environment's own units, or an image.

        Returns:
            [actions] float32, or one integer if the actions are discrete.
        """
        seen = np.asarray(observation, self._blank.dtype)
        if seen.shape != self._blank.shape:
            raise InputError(f"Observations have the shape {self._blank.shape}, not {seen.shape}.")
        self.memory, action, finite = self._act(self._genome, self.memory, seen)
        self.finite = self.finite and bool(np.asarray(finite))
        return np.array(action)[()]

    def export(self, seed: int = 0) -> jax.export.Exported:
        """Freezes the agent into a function that runs with JAX alone, on a CPU or with CUDA.

        Args:
            seed: That of the controller's own noise, if it has any.

        Returns:
            A function `(memory, observation) -> (memory, action)`, which `serialize()` turns into
            bytes. Its memory is one flat array, and zeros stand for the start of an episode.
        """
        require_seed(seed)
        genome = jnp.asarray(self.genome)
        start, structure = jax.tree.flatten(self.policy.reset(genome, jnp.int32(seed)))
        start = [jnp.asarray(leaf) for leaf in start]
        ends = np.cumsum([leaf.nbytes for leaf in start], dtype=int)

        def pack(leaves: list[jax.Array]) -> jax.Array:
            parts = [leaf.ravel().view(jnp.uint8) for leaf in leaves]
            return jnp.concatenate([*parts, jnp.zeros(1, jnp.uint8)])  # never empty

        def act(memory: jax.Array, observation: jax.Array) -> tuple[jax.Array, jax.Array]:
            parts = jnp.split(memory ^ pack(start), ends)
            leaves = [p.view(x.dtype).reshape(x.shape) for p, x in zip(parts, start, strict=False)]
            before = jax.tree.unflatten(structure, leaves)
            after, action, _ = self.policy.act(genome, before, observation)
            return pack(jax.tree.leaves(after)) ^ pack(start), action

        export = jax.export.export(jax.jit(act), platforms=("cpu", "cuda"))
        return export(pack(start), self._blank)

    def measures(self) -> dict[str, float]:
        """The controller's own measures of the episode so far, such as the spikes used."""
        measures = self.policy.controller.measures(self.memory)
        return {name: float(value) for name, value in measures.items()}
