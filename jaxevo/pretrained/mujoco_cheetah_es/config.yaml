name: mujoco_cheetah_es
seed: 0
runs: 1
generations: 2900
population: 512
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
  - 32
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: true
  root_inputs: []
  action_scale: {}
  init_scale: 0.1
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
  name: open_es
  sigma: 0.2
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate: 0.005
  schedule_generations: 3000
  schedule: cosine
  optimizer: adam
  learning_rate: 0.05
  final_sigma: 0.06
fitness: {}
validation:
  episodes: 128
  every: 25
stages:
- generation: 2650
  env:
    ticks: 1000
  fitness: {}
  episodes: 6
start_from:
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
