# Li's Double DQN, which learns CarRacing from pixels alone.
generations: 150
population: 32
env: {name: carracing, observation: pixels, actions: combined, repeat: 4}
controller: {name: cnn}
algorithm: {name: ddqn}
validation: {episodes: 100, every: 10}
