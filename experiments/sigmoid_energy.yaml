# The same trade as in snn_energy, for a network whose neurons pass on numbers.
extends: snn_energy
controller:
  name: sigmoid
  hidden: [2]
  skip: true
  centred: true
  clip_inputs: false
  root_inputs: [ray]
  action_scale: {steer: 0.6, pedal: 3}
  init_scale: 0.6
  prune: 0.3
  activation: tanh
