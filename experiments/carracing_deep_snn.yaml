# The sigmoid driver carracing_deep, converted to 52 spiking neurons.
extends: carracing_deep
start_from: pretrained:carracing_deep
generations: 1
population: 1
controller:
  name: spiking
  hidden: [32, 16]
  skip: true
  bias: true
  centred: true
  clip_inputs: false
  action_scale: {steer: 0.4}
  neuron: alif
  constants: {jump: 0}
  tick_ms: 100
  full_spikes: 100
  synapse_ms: 0
  gain: 70
algorithm: {name: ep}
validation: {episodes: 1024, every: 100}
stages: []
