"""The built-in components, by the names that experiment files use."""

REGISTRY = {
    "env": {
        "circuit": "jaxevo.envs.circuit.env:Circuit",
        "carracing": "jaxevo.envs.carracing.env:CarRacing",
        "gymnax": "jaxevo.envs.gymnax:Gymnax",
        "gymnasium": "jaxevo.envs.gymnasium:Gymnasium",
        "playground": "jaxevo.envs.playground.env:Playground",
        "xor": "jaxevo.envs.classic.xor:Xor",
        "double_pole": "jaxevo.envs.classic.double_pole:DoublePole",
    },
    "controller": {
        "spiking": "jaxevo.controllers.spiking:Spiking",
        "sigmoid": "jaxevo.controllers.sigmoid:Sigmoid",
        "sample_driver": "jaxevo.controllers.sample_driver:SampleDriver",
        "cnn": "jaxevo.controllers.cnn:CNN",
    },
    "algorithm": {
        "ep": "jaxevo.evolution.ep:EP",
        "ga": "jaxevo.evolution.ga:GA",
        "cem": "jaxevo.evolution.cem:CEM",
        "cma_es": "jaxevo.evolution.strategies:CMAES",
        "ipop_cma_es": "jaxevo.evolution.ipop:IPOP",
        "sep_cma_es": "jaxevo.evolution.strategies:SepCMAES",
        "snes": "jaxevo.evolution.strategies:SNES",
        "open_es": "jaxevo.evolution.strategies:OpenES",
        "pgpe": "jaxevo.evolution.strategies:PGPE",
        "ars": "jaxevo.evolution.ars:ARS",
        "de": "jaxevo.evolution.de:DE",
        "nsga2": "jaxevo.evolution.nsga2:NSGA2",
        "neat": "jaxevo.evolution.neat:NEAT",
        "map_elites": "jaxevo.evolution.map_elites:MAPElites",
        "ddqn": "jaxevo.dqn.ddqn:DDQN",
        "ppo": "jaxevo.ppo.ppo:PPO",
    },
}
