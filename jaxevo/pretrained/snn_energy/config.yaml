name: snn_energy
seed: 0
runs: 1
generations: 300
population: 128
episodes:
engine: auto
simulator:
env:
  name: circuit
  track: g-track-1
  ticks: 4600
  sensors:
  - angle
  - track_position
  - speed
  - lateral_speed
  - rays
  rays_deg:
  - -45.0
  - -12.0
  - -5.0
  - 0.0
  - 5.0
  - 12.0
  - 45.0
  angle_range_rad: 0.5
  ray_range_m: 200.0
  gearbox: late
  max_damage: 100.0
  stall_ticks: 150
  stall_m: 10.0
  grip_spread: 0.02
  mass_spread: 0.0
  sensor_noise: 0.0
  faults: {}
  fault_tick: 1000
  noisy: false
  noise_spread: 0.0
  clutch: false
  unstuck: false
  opponents: 0
  grid_place:
  opponent_pace: 1.0
  opponents_deg:
  - -180
  - -170
  - -160
  - -150
  - -140
  - -130
  - -120
  - -110
  - -100
  - -90
  - -80
  - -70
  - -60
  - -50
  - -40
  - -30
  - -20
  - -10
  - 0
  - 10
  - 20
  - 30
  - 40
  - 50
  - 60
  - 70
  - 80
  - 90
  - 100
  - 110
  - 120
  - 130
  - 140
  - 150
  - 160
  - 170
  - 180
  nearness_range: 1.0
  starts: 1
controller:
  name: spiking
  hidden:
  - 2
  recurrent: false
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs:
  - ray
  action_scale:
    steer: 0.6
    pedal: 3.0
  init_scale: 0.6
  normalise: false
  prune: 0.3
  plasticity:
  modulated: false
  learning_rate: 0.0005
  forget_ticks: 250.0
  evolve_topology: false
  neuron: FS
  evolve_neurons: false
  coding: current
  gain: 30.0
  tick_ms: 20
  full_spikes: 10.0
  keep_state: true
  synapse_ms: 5.0
  smoothing: 0.5
  constants: {}
  fields: 3
  readout: count
  stdp_ms: 10.0
algorithm:
  name: nsga2
  crossover: 0.5
  rate: 0.08
  sigma: 0.25
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  damage: 0.0
  synops: -1.0
validation:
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
