name: racer_traffic
seed: 0
runs: 1
generations: 1300
population: 128
episodes: 3
engine: auto
simulator:
env:
  name: circuit
  track:
  - a-speedway
  - g-track-1
  - street-1
  ticks: 1500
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
  max_damage: 4000.0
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
  opponents: 3
  grid_place: 8
  opponent_pace: 1.03
  opponent_spread: 0.1
  opponent_harshness: 1.0
  opponents_deg:
  - -170
  - -120
  - -70
  - -40
  - -20
  - -10
  - 0
  - 10
  - 20
  - 40
  - 70
  - 120
  - 170
  nearness_range: 0.1
  starts: 32
controller:
  name: sigmoid
  hidden:
  - 24
  - 16
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs:
  - ray
  action_scale:
    steer: 0.15
  init_scale: 0.5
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
  name: open_es
  sigma: 0.035
  min_sigma: 0.001
  max_sigma: 10.0
  final_learning_rate: 0.0012
  schedule_generations: 2200
  schedule: cosine
  optimizer: adam
  learning_rate: 0.005
  final_sigma: 0.025
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  ticks_off_road: -0.2
  damage: -0.25
  place: -60.0
validation:
  episodes: 384
  every: 100
stages: []
start_from: pretrained:racer_pace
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
