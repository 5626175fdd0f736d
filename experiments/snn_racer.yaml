# A spiking driver for any road, in traffic and through noise: sigmoid_racer, converted.
extends: sigmoid_racer
start_from: pretrained:sigmoid_racer
generations: 1
population: 1
episodes: 1
env: {ticks: 10000, starts: 1, max_damage: 10000, stall_ticks: null}
controller:
  name: spiking
  hidden: [24, 16]
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  neuron: alif
  constants: {jump: 0, tau_ms: 500, threshold: 0.28}
  tick_ms: 100
  full_spikes: 100
  synapse_ms: 5
  gain: 70
algorithm: {name: ep}
validation: {episodes: 128}
