# A spiking CarRacing driver: Izhikevich neurons on the paper's features, evolved by CMA-ES.
generations: 300
population: 64
episodes: 4
env: {name: carracing}
controller:
  name: spiking
  neuron: FS
  keep_state: true
  bias: true
  centred: true
  clip_inputs: false
  gain: 30
  full_spikes: 10
  init_scale: 0.5
algorithm: {name: cma_es, sigma: 0.3}
validation: {episodes: 256, every: 20}
