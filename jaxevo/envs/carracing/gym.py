"""Registers CarRacing with features in gymnasium, which imports this module when an id names it.

gymnasium.make("jaxevo.envs.carracing.gym:CarRacingFeatures-v0")
gymnasium.make_vec("jaxevo.envs.carracing.gym:CarRacingTwin-v0", num_envs=256)
"""

import gymnasium

_STOCK = gymnasium.spec("CarRacing-v3")

gymnasium.register(
    "CarRacingFeatures-v0",
    entry_point="jaxevo.envs.carracing.real:FeatureGame",
    max_episode_steps=_STOCK.max_episode_steps,
    reward_threshold=_STOCK.reward_threshold,
)
gymnasium.register(
    "CarRacingPixels-v0",
    entry_point="jaxevo.envs.carracing.pixels_real:PixelGame",
    max_episode_steps=_STOCK.max_episode_steps,
    reward_threshold=_STOCK.reward_threshold,
)
gymnasium.register(
    "CarRacingTwin-v0",
    vector_entry_point="jaxevo.envs.carracing.vector:TwinVectorEnv",
    reward_threshold=_STOCK.reward_threshold,
)
