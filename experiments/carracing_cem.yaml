# The comparison that Li left open: carracing_ga's network and budget, with the cross-entropy method.
extends: carracing_ga
algorithm: {name: cem}
