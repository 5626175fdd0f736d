# A feature driver with the Q-network's actions and pace of decisions: carracing_hybrid's teacher.
generations: 150
population: 64
episodes: 8
env: {name: carracing, actions: combined, repeat: 4}
controller: {name: sigmoid, hidden: [], centred: true, clip_inputs: false, output: linear}
algorithm: {name: cma_es}
validation: {episodes: 64, every: 10}
