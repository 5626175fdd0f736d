# A spiking driver that overtakes on track 3: sigmoid_racer_track3, converted.
extends: sigmoid_racer_track3
start_from: pretrained:sigmoid_racer_track3
generations: 1
population: 1
env: {ticks: 19500, starts: 1, stall_ticks: null, opponents: 6}
controller:
  name: spiking
  hidden: [64, 32]
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  neuron: alif
  constants: {jump: 0, tau_ms: 500, threshold: 0.28}
  tick_ms: 100
  full_spikes: 100
  synapse_ms: 5  # Without it, a large network's currents jump so much that its actions are biased.
  action_scale: {pedal: 2}
  gain: 70
algorithm: {name: ep}
validation: {episodes: 32}
stages: []
