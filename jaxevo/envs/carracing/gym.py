"""Registers CarRacing with features in gymnasium, which imports this module when an id names it.

gymnasium.make("jaxevo.envs.carracing.gym:CarRacingFeatures-v0")
gymnasium.make_vec("jaxevo.envs.carracing.gym:CarRacingTwin-v0", num_envs=256)
"""

import gymnasium

_PACKAGE = "jaxevo.envs.carracing"
_STOCK = gymnasium.spec("CarRacing-v3")
_AS_STOCK = {key: getattr(_STOCK, key) for key in ("max_episode_steps", "reward_threshold")}

gymnasium.register("CarRacingFeatures-v0", f"{_PACKAGE}.real:FeatureGame", **_AS_STOCK)
gymnasium.register("CarRacingPixels-v0", f"{_PACKAGE}.pixels_real:PixelGame", **_AS_STOCK)
gymnasium.register(
    "CarRacingTwin-v0",
    vector_entry_point=f"{_PACKAGE}.vector:TwinVectorEnv",
    reward_threshold=_STOCK.reward_threshold,
)
