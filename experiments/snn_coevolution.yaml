# Yee and Teo's last open question: small spiking networks that learn to race against each other.
runs: 10
generations: 60
population: 32
episodes: 2
env:
  name: circuit
  track: a-speedway
  ticks: 1000
  sensors: [angle, track_position, speed, rays, nearness]
  opponents_deg: [-120, -20, 0, 20, 120]
  angle_range_rad: 0.8
  gearbox: late
  clutch: true
  stall_ticks: 150
  opponents: 2
  opponent_pace: 0.85
controller: {name: spiking}
algorithm: {name: ga}
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, damage: -0.1, place: -50}
coevolution: {every: 10}
