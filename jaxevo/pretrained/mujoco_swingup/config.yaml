name: mujoco_swingup
seed: 0
runs: 1
generations: 1000
population: 64
episodes: 4
engine: auto
simulator:
env:
  name: playground
  id: CartpoleSwingup
  options: {}
  ticks: 1000
  unbounded: 3.0
controller:
  name: sigmoid
  hidden:
  - 8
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
  activation: tanh
  output: linear
algorithm:
  name: cma_es
  sigma: 1.0
  min_sigma: 0.001
  max_sigma: 10.0
fitness: {}
validation:
  episodes: 128
  every: 25
stages: []
start_from:
versions:
  format: 2
  python: 3.15.1
  jaxevo: 0.2.0
  jax: 0.12.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.13
  gymnasium: 1.4.0
  evosax: 0.3.2
