# Li's genetic MLP: a GA evolves a network that reads CarRacing's features and presses one of four keys.
generations: 300
population: 128
episodes: 4
env: {name: carracing, actions: keys}
controller:
  name: sigmoid
  hidden: [8]
  activation: tanh
  output: linear
  centred: true
  clip_inputs: false
algorithm: {name: ga}
validation: {episodes: 256, every: 10}
