name: sigmoid_racer_track1
seed: 0
runs: 1
generations: 1000
population: 1024
episodes:
engine: auto
simulator:
env:
  name: circuit
  track: a-speedway
  ticks: 3000
  sensors:
  - angle
  - track_position
  - speed
  - lateral_speed
  - rays
  - nearness
  - closing
  rays_deg:
  - -80.0
  - -50.0
  - -30.0
  - -19.0
  - -12.0
  - -7.0
  - -4.0
  - -2.0
  - -1.0
  - 0.0
  - 1.0
  - 2.0
  - 4.0
  - 7.0
  - 12.0
  - 19.0
  - 30.0
  - 50.0
  - 80.0
  angle_range_rad: 0.5
  ray_range_m: 200.0
  gearbox: late
  max_damage: 10000.0
  stall_ticks: 400
  stall_m: 10.0
  grip_spread: 0.02
  mass_spread: 0.0
  sensor_noise: 0.0
  faults: {}
  fault_tick: 1000
  noisy: false
  noise_spread: 0.0
  clutch: true
  unstuck: true
  opponents: 4
  grid_place: 8
  opponent_pace: 0.8
  opponent_spread: 0.7
  opponent_harshness: 1.0
  opponent_whims: 1.0
  opponent_experts: 0.5
  opponents_deg:
  - -170
  - -140
  - -110
  - -80
  - -60
  - -40
  - -30
  - -20
  - -10
  - 0
  - 10
  - 20
  - 30
  - 40
  - 60
  - 80
  - 110
  - 140
  - 170
  nearness_range: 0.4
  starts: 32
controller:
  name: sigmoid
  hidden:
  - 64
  - 32
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs:
  - ray
  action_scale:
    steer: 0.5
    pedal: 2.0
  init_scale: 0.2
  normalise: false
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
  final_learning_rate: 2e-05
  schedule_generations: 1000
  schedule: cosine
  steps: 32
  hold: 5
  sigma: 0.2
  final_sigma: 0.08
  learning_rate: 0.0005
  batch: 2048
  epochs: 2
  discount: 0.99
  trace: 0.92
  endless: true
  clip: 0.2
  critic:
  - 128
  - 64
  warmup: 20
  seeds: 262144
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  ticks_off_road: -0.3
  damage: -0.4
  place: -60.0
validation:
  episodes: 384
  every: 200
stages:
- generation: 250
  env: {}
  fitness:
    damage: -1.0
  episodes:
start_from: pretrained:racer_pace_track1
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
