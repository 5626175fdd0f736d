# A sigmoid driver learns track 3 by heart, alone, with policy gradients.
generations: 2200
population: 512
env:
  name: circuit
  track: street-1
  ticks: 4000
  starts: 32
  sensors: [angle, track_position, speed, lateral_speed, rays]
  rays_deg: [-80, -50, -30, -19, -12, -7, -4, -2, -1, 0, 1, 2, 4, 7, 12, 19, 30, 50, 80]
  angle_range_rad: 0.5
  gearbox: late
  clutch: true
  unstuck: true
  stall_ticks: 400
  max_damage: 10000
  grip_spread: 0.02
controller:
  name: sigmoid
  hidden: [64, 32]
  skip: true
  activation: hard_tanh
  output: linear
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  action_scale: {steer: 0.5, pedal: 2}  # These scale the noise too. With less it never tries full lock.
  init_scale: 0.2
algorithm:
  name: ppo
  hold: 5
  sigma: 0.3
  final_sigma: 0.12
  learning_rate: 0.001
  final_learning_rate: 0.0002
  schedule_generations: 2200
  discount: 0.99
  trace: 0.92
  endless: true
  seeds: 262144
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, ticks_off_road: -0.3, damage: -0.08}
validation: {episodes: 64, every: 200}
