name: mujoco_cheetah
seed: 0
runs: 1
generations: 1050
population: 256
episodes:
engine: auto
simulator:
env:
  name: playground
  id: CheetahRun
  options: {}
  ticks: 400
  unbounded: 3.0
controller:
  name: sigmoid
  hidden:
  - 16
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: true
  root_inputs: []
  action_scale: {}
  init_scale: 0.1
  normalise: true
  activation: tanh
  output: linear
algorithm:
  name: open_es
  sigma: 0.2
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate: 0.005
  schedule_generations: 1300
  schedule: cosine
  optimizer: adam
  learning_rate: 0.04
  final_sigma: 0.08
fitness: {}
validation:
  episodes: 32
  every: 25
stages:
- generation: 1000
  env:
    ticks: 1000
  fitness: {}
  episodes:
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
