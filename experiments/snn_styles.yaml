# An archive of driving styles: the fastest driver for each line on the road and number of spikes.
extends: snn_best_track2
start_from: pretrained:snn_best_track2
generations: 300
env: {ticks: 3000}
algorithm:
  name: map_elites
  descriptors: [ticks_near_edge, spikes]
  bounds: [[0, 800], [50000, 250000]]
  cells: 8
  record: [best_lap_s, ticks_off_road, damage]
  sigma: 0.08
# Without a lap there is no best_lap_s and so no fitness: only drivers that lap enter the archive.
fitness: {ticks_off_road: -1, best_lap_s: -1}
stages: []
