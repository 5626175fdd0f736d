"""A sigmoid network as a policy with Gaussian noise."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo.controllers import coding
from jaxevo.controllers.layers import Layers
from jaxevo.controllers.sigmoid import Sigmoid
from jaxevo.spaces import Spaces

_SLACK = 1.2  # how far past the end of its range an action may ask for free


@dataclass(frozen=True)
class Actor:
    """An intent is the number that the network gives for one action, before any clipping."""

    network: Sigmoid
    spaces: Spaces

    @property
    def _signs(self) -> np.ndarray:
        """[actions, outputs] how each output counts in each intent."""
        pairs = [coding.is_signed(x) and not self.spaces.discrete for x in self.spaces.actions]
        owners = np.repeat(np.eye(len(pairs), dtype=np.float32), np.add(pairs, 1), axis=1)
        return owners * (3 - 2 * owners.cumsum(axis=1))

    def _outputs(self, weights: Layers, sensed: jax.Array) -> jax.Array:
        layers = self.network.effective_layers(weights)
        memory = self.network.reset(self.spaces, weights, jnp.int32(0))
        return self.network.activity(self.spaces, layers, memory, sensed, jnp.matmul)[-1]

    def act(self, weights: Layers, sensed: jax.Array, noise: jax.Array) -> jax.Array:
        """The action, with noise [actions] on the intents."""
        outputs = self._outputs(weights, sensed) + noise @ np.maximum(self._signs, 0)
        return self.network.decode(self.spaces, outputs)

    def intents(self, weights: Layers, sensed: jax.Array) -> jax.Array:
        """[steps, actions] for observations [steps, channels]."""
        return jax.vmap(self._outputs, (None, 0))(weights, sensed) @ self._signs.T

    def excess(self, intents: jax.Array) -> jax.Array:
        """How far intents lie beyond their actions' ranges, where noise would change nothing."""
        scales = np.float32(
            [[self.network.action_scale.get(x.name, 1) for x in self.spaces.actions]]
        )
        is_signed = self._signs.sum(axis=1)[None] == 0
        reach = jnp.where(is_signed, scales * intents, 2 * scales * intents - 1)
        return jnp.maximum(jnp.abs(reach) - _SLACK, 0.0)
