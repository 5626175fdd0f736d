name: mujoco_walker
seed: 0
runs: 1
generations: 11000
population: 512
episodes:
engine: auto
simulator:
env:
  name: playground
  id: WalkerRun
  options:
    sim_dt: 0.0125
  ticks: 400
  unbounded: 3.0
controller:
  name: sigmoid
  hidden:
  - 128
  - 64
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: []
  action_scale: {}
  init_scale: 0.25
  normalise: true
  prune: 0.0
  plasticity:
  modulated: false
  learning_rate: 0.0005
  forget_ticks: 250.0
  evolve_topology: false
  activation: hard_tanh
  output: linear
algorithm:
  name: ppo
  final_learning_rate: 5e-05
  schedule_generations: 11000
  schedule: cosine
  steps: 32
  hold: 1
  sigma: 1.0
  final_sigma: 0.2
  learning_rate: 0.003
  batch: 2048
  epochs: 1
  discount: 0.99
  trace: 0.9
  endless: true
  clip: 0.2
  critic:
  - 128
  - 64
  warmup: 5
  seeds: 1024
fitness: {}
validation:
  episodes: 64
  every: 500
stages:
- generation: 1200
  env:
    options: {}
  fitness: {}
  episodes:
- generation: 8500
  env:
    ticks: 1000
  fitness: {}
  episodes:
start_from:
coevolution:
versions:
  format: 2
  python: 3.15.1
  jaxevo: 0.2.0
  jax: 0.12.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.14
  gymnasium: 1.4.0
  evosax: 0.3.2
