# A CarRacing driver with two hidden layers. Limits warn it of the verge and of a skid.
generations: 5000
population: 256
episodes: 8
env:
  name: carracing
  lookahead: [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 22, 27]
  limits: {centre_distance: 7.2, speed_direction: 0.25}
controller:
  name: sigmoid
  hidden: [32, 16]
  activation: hard_tanh  # which a neuron's rate of firing can follow
  output: linear
  skip: true
  centred: true
  clip_inputs: false
  action_scale: {steer: 0.4}
  init_scale: 0.25
algorithm:
  name: open_es
  sigma: 0.03
  final_sigma: 0.012
  learning_rate: 0.012
  final_learning_rate: 0.0008
  schedule_generations: 5000
fitness: {beyond_limits: -12}
validation: {episodes: 2048, every: 100}
stages:  # The search sees only ranks, so a rare spin has its true weight only among many episodes.
  - {generation: 4400, episodes: 32}
