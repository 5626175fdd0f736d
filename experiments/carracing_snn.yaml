# A spiking CarRacing driver: Izhikevich neurons on the paper's features, evolved by CMA-ES.
generations: 600
population: 128
episodes: 8
env: {name: carracing}
controller:
  name: spiking
  hidden: [12]
  skip: true
  neuron: FS
  keep_state: true
  bias: true
  centred: true
  clip_inputs: false
  gain: 30
  full_spikes: 10
  action_scale: {steer: 0.5}
  init_scale: 0.2
algorithm: {name: cma_es, sigma: 0.1}
validation: {episodes: 512, every: 20}
