name: carracing_deep_snn
seed: 0
runs: 1
generations: 1
population: 1
episodes: 8
engine: auto
simulator:
env:
  name: carracing
  actions: continuous
  lookahead:
  - 1
  - 2
  - 3
  - 4
  - 5
  - 6
  - 8
  - 10
  - 12
  - 15
  - 18
  - 22
  - 27
  observation: features
  repeat: 1
  limits:
    centre_distance: 7.2
    speed_direction: 0.25
controller:
  name: spiking
  hidden:
  - 32
  - 16
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: []
  action_scale:
    steer: 0.4
  init_scale: 1.0
  normalise: false
  prune: 0.0
  plasticity:
  modulated: false
  learning_rate: 0.0005
  forget_ticks: 250.0
  evolve_topology: false
  neuron: alif
  evolve_neurons: false
  coding: current
  gain: 70.0
  tick_ms: 100
  full_spikes: 100.0
  keep_state: false
  synapse_ms: 0.0
  smoothing: 0.0
  constants:
    jump: 0.0
  fields: 3
  readout: count
  stdp_ms: 10.0
algorithm:
  name: ep
  rate: 0.7
  sigma: 1.0
  limit:
  selection: parent
  opponents: 3
  self_adaptive: false
  hall_of_fame: 0
  hall_rate: 0.25
  retests: 0
fitness:
  beyond_limits: -12.0
validation:
  episodes: 1024
  every: 100
stages: []
start_from: pretrained:carracing_deep
coevolution:
versions:
  format: 2
  python: 3.15.1
  jaxevo: 0.2.0
  jax: 0.12.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.13
  gymnasium: 1.4.0
  evosax: 0.3.2
