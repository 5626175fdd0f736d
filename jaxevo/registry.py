"""The built-in components, by the names that experiment files use."""

REGISTRY = {
    "env": {
        "circuit": "jaxevo.envs.circuit.env:Circuit",
        "carracing": "jaxevo.envs.carracing.env:CarRacing",
        "gymnax": "jaxevo.envs.gymnax:Gymnax",
        "gymnasium": "jaxevo.envs.gymnasium:Gymnasium",
    },
    "controller": {
        "spiking": "jaxevo.controllers.spiking:Spiking",
        "sigmoid": "jaxevo.controllers.sigmoid:Sigmoid",
        "sample_driver": "jaxevo.controllers.sample_driver:SampleDriver",
    },
    "algorithm": {
        "ep": "jaxevo.evolution.ep:EP",
    },
}
