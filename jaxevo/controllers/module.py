"""A user's flax or equinox network as a controller."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxevo._internal.errors import InputError, require
from jaxevo._internal.trees import PyTree
from jaxevo.controllers.base import Controller
from jaxevo.controllers.normalisation import Statistics
from jaxevo.spaces import Spaces, bounds


@dataclass(frozen=True, init=False, eq=False)
class Module(Controller[PyTree, tuple[()]]):
    """A flax or equinox network that takes one observation to one action.

    It has an output for each action channel. Continuous actions are clipped to their ranges, and
    a discrete action is the largest output. A run saves the weights and not the code, so give the
    network again to `load` and `resume`, as `controller=jaxevo.Module(net)`.

    Args:
        net: A `flax.linen.Module`, whose `init` draws each individual of the first generation. Or
            a callable pytree, such as an `equinox.Module`: its floating-point arrays are the
            weights, and all individuals start from them.
        normalise: The network sees each observation as standard deviations from its mean.

    Example:
        >>> import flax.linen as nn
        >>> from jaxevo import Channel
        >>> spaces = Spaces((Channel("light", 0, 1),), (Channel("steer", -1, 1),))
        >>> controller = Module(nn.Sequential([nn.Dense(4), nn.tanh, nn.Dense(1)]))
        >>> weights = controller.init(spaces, jax.random.key(0))
        >>> controller.act(spaces, weights, (), jnp.ones(1))[1].shape
        (1,)
    """

    holds_code: ClassVar[bool] = True

    architecture: str  # by which `load` and `resume` know the network again
    normalise: bool

    def __init__(self, net: Any, normalise: bool = False) -> None:
        require(
            _is_linen(net) or (callable(net) and any(map(_is_weight, jax.tree.leaves(net)))),
            f"Module takes an instance of a flax or equinox network, not {net!r:.80}.",
        )
        vars(self).update(_net=net, architecture=_describe(net), normalise=normalise)

    def __post_init__(self) -> None:
        # Only building it from a run's saved keys comes here.
        raise InputError(
            "This run's controller is a network that only your program has. "
            "Give it in Python, as controller=jaxevo.Module(net)."
        )

    @property
    def net(self) -> Any:
        """The network as it was given."""
        return vars(self)["_net"]

    @property
    def normalises_observations(self) -> bool:
        return self.normalise

    def with_weights(self, weights: PyTree) -> Callable[[jax.Array], jax.Array]:
        """The network with other weights, such as a champion's `agent.weights`."""
        if _is_linen(self.net):
            return self.net.bind({"params": weights})
        (leaves, structure), evolved = jax.tree.flatten(self.net), iter(weights)
        return jax.tree.unflatten(
            structure, [next(evolved) if _is_weight(x) else x for x in leaves]
        )

    def init(self, spaces: Spaces, key: jax.Array) -> PyTree:
        if not _is_linen(self.net):
            return [jnp.asarray(x, jnp.float32) for x in jax.tree.leaves(self.net) if _is_weight(x)]
        variables = self.net.init(key, jnp.zeros(spaces.image or len(spaces.observations)))
        require(
            variables.keys() == {"params"},
            f"Module evolves a network's params, and this one has {sorted(variables)}.",
        )
        return variables["params"]

    def act(
        self, spaces: Spaces, weights: PyTree, memory: tuple[()], observation: jax.Array
    ) -> tuple[tuple[()], jax.Array]:
        seen = jnp.asarray(observation, jnp.float32)
        if self.normalise:
            neutral = Statistics.neutral(spaces)
            seen = (seen - neutral.mean) / neutral.std
        with jax.default_matmul_precision("highest"):  # a GPU's TF32 would differ from the CPU
            outputs = self.with_weights(weights)(seen)
        count = len(spaces.actions)
        require(
            getattr(outputs, "size", None) == count,
            f"The network must return one array of {count} number(s), one for each action, "
            f"not {jax.tree.map(jnp.shape, outputs)}.",
        )
        outputs = outputs.reshape(count).astype(jnp.float32)
        if spaces.discrete:
            return memory, jnp.argmax(outputs).astype(jnp.int32)
        return memory, jnp.clip(outputs, *bounds(spaces.actions))


def _is_linen(net: Any) -> bool:
    return not isinstance(net, type) and all(hasattr(net, name) for name in ("init", "bind"))


def _is_weight(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray) and jnp.issubdtype(leaf.dtype, jnp.floating)


def _describe(net: Any) -> str:
    """The network's `repr` in one line, without the numbers that differ between processes."""
    shapes = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, np.float32) if _is_weight(x) else x, net
    )
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", repr(shapes)).split())
