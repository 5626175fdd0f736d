name: mujoco_cheetah_snn
seed: 0
runs: 1
generations: 1
population: 4
episodes:
engine: auto
simulator:
env:
  name: playground
  id: CheetahRun
  options: {}
  ticks: 1000
  unbounded: 3.0
controller:
  name: spiking
  hidden:
  - 32
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: true
  root_inputs: []
  action_scale: {}
  init_scale: 1.0
  normalise: true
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
  name: open_es
  sigma: 0.05
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate:
  schedule_generations:
  schedule: cosine
  optimizer: adam
  learning_rate: 0.004
  final_sigma:
fitness: {}
validation:
  episodes: 32
  every: 10
stages: []
start_from: pretrained:mujoco_cheetah_es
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
