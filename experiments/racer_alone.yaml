# A sigmoid driver for any road, which learns alone and through noise. The racers begin as it.
generations: 2000
population: 128
episodes: 4
env:
  name: circuit
  track: [a-speedway, g-track-1, street-1, "generated:1..125"]
  ticks: 1500
  starts: 8
  sensors: [angle, track_position, speed, lateral_speed, rays]
  rays_deg: [-80, -50, -30, -19, -12, -7, -4, -2, -1, 0, 1, 2, 4, 7, 12, 19, 30, 50, 80]
  angle_range_rad: 0.5
  gearbox: late
  clutch: true
  stall_ticks: 150
  max_damage: 300
  grip_spread: 0.05
controller:
  name: sigmoid
  hidden: [24, 16]
  skip: true
  activation: hard_tanh
  output: linear
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  action_scale: {steer: 0.15}
  init_scale: 0.5
algorithm:
  name: open_es
  sigma: 0.1
  final_sigma: 0.04
  learning_rate: 0.025
  final_learning_rate: 0.004
  schedule_generations: 2000
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, ticks_off_road: -0.2, damage: -0.3}
validation: {episodes: 256, every: 50}
stages:  # Longer races reach higher speeds. Noise comes last, since it takes time to draw.
  - {generation: 600, env: {ticks: 2000}, fitness: {ticks_off_road: -0.5}}
  - {generation: 1500, env: {noise_spread: 1.3}}
