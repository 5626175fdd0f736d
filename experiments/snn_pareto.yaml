# NSGA-II trades pace against damage, time off the road and spikes, and saves its front.
generations: 200
population: 128
env: {name: circuit, track: g-track-1, ticks: 3000, stall_ticks: 250}
controller: {name: spiking}
algorithm: {name: nsga2}
fitness: {mean_speed_kmh: 0, ticks_on_road: 0, ticks_off_road: -1, spikes: -0.01}
