name: snn_track3
seed: 0
runs: 2
generations: 3
population: 10
episodes:
engine: auto
simulator:
env:
  name: circuit
  track: street-1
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
  angle_range_rad: 0.8
  ray_range_m: 200.0
  gearbox: automatic
  max_damage: 1000.0
  stall_ticks: 250
  stall_m: 10.0
  grip_spread: 0.02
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
  name: ep
  rate: 0.7
  sigma: 1.0
  limit:
  selection: parent
  opponents: 3
  self_adaptive: false
  hall_of_fame: 0
  hall_rate: 0.25
  retests: 3
fitness: {}
validation:
  episodes: 1
  every: 10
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
