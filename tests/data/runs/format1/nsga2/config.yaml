name: snn_pareto
seed: 0
runs: 1
generations: 2
population: 8
episodes:
engine: auto
simulator:
env:
  name: circuit
  track: g-track-1
  ticks: 300
  sensors:
  - angle
  - track_position
  - speed
  - rays
  rays_deg:
  - -30.0
  - -10.0
  - 0.0
  - 10.0
  - 30.0
  angle_range_rad: 3.141592653589793
  ray_range_m: 200.0
  gearbox: automatic
  max_damage: 1000.0
  stall_ticks: 250
  stall_m: 10.0
  grip_spread: 0.0
  mass_spread: 0.0
  sensor_noise: 0.0
controller:
  name: spiking
  hidden: []
  recurrent: false
  skip: false
  bias: false
  centred: false
  clip_inputs: true
  root_inputs: []
  action_scale: {}
  init_scale: 1.0
  neuron: RS
  evolve_neurons: false
  coding: current
  gain:
  tick_ms: 20
  full_spikes: 5.0
  keep_state: false
  synapse_ms: 5.0
  smoothing: 0.0
algorithm:
  name: nsga2
  crossover: 0.5
  rate: 0.3
  sigma: 0.5
fitness:
  mean_speed_kmh: 0.0
  ticks_on_road: 0.0
  ticks_off_road: -1.0
  spikes: -0.01
validation:
stages: []
start_from:
versions:
  format: 1
  python: 3.11.7
  jaxevo: 0.1.0
  jax: 0.10.2
  llvmlite: 0.50.0
  orbax-checkpoint: 0.12.13
  gymnasium: 1.4.0
  evosax: 0.3.2
