# Four spiking neurons, with a fifth of the synaptic operations of snn_best_track2.
extends: snn_best_track2
generations: 400
population: 128
env: {ticks: 4200, grip_spread: 0.02, sensor_noise: 0.002}
controller: {hidden: [], skip: false}
algorithm: {sigma: 0.3}
fitness: {ticks_off_road: -0.1}
validation: {episodes: 64, every: 20}
stages: []
