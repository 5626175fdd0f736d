# Our fastest spiking driver on track 3: sigmoid_best_track3, converted. It has no map.
extends: sigmoid_best_track3
start_from: pretrained:sigmoid_best_track3
generations: 1
population: 1
episodes: 1
env: {ticks: 10000, starts: 1, unstuck: true, stall_ticks: null}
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
  synapse_ms: 0
  gain: 70
algorithm: {name: ep}
validation: {episodes: 32}
stages: []
