"""Registers the circuit's twin in gymnasium, which imports this module when an id names it.

gymnasium.make("jaxevo.envs.circuit.gym:CircuitTwin-v0", track="g-track-1")
gymnasium.make_vec("jaxevo.envs.circuit.gym:CircuitTwin-v0", num_envs=256, opponents=3)
"""

from typing import Any

import gymnasium

from jaxevo.envs.circuit.env import Circuit
from jaxevo.envs.circuit.vector import require_no_rendering
from jaxevo.envs.gymnasium import TwinEnv


def _one_race(render_mode: None = None, **keys: Any) -> TwinEnv:
    require_no_rendering(render_mode)
    return TwinEnv(Circuit(**keys))


gymnasium.register(
    "CircuitTwin-v0",
    entry_point=f"{__name__}:_one_race",
    vector_entry_point="jaxevo.envs.circuit.vector:CircuitVectorEnv",
)
