# Yee and Teo's last open question: their ten champions of track 1 learn to race against each other.
extends: snn_track1
start_from: pretrained:snn_track1
generations: 40
population: 32
episodes: 2
env:
  ticks: 1200
  sensors: [angle, track_position, speed, rays, nearness]
  opponents_deg: [-120, -20, 0, 20, 120]
  clutch: true
  gearbox: late
  max_damage: 4000
  opponents: 2
algorithm: {name: open_es, sigma: 0.1, learning_rate: 0.03}
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, damage: -0.1, place: -50}
coevolution: {every: 5}
