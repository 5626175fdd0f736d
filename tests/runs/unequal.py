"""`jaxevo.train` as on unequal hosts: process 1 has one core, and time runs out at once there."""

import sys

from jaxevo import train
from jaxevo.engines import sharding
from jaxevo.runs import search

if "process=1" in sys.argv:
    sharding.cores, search._BLOCK_S = lambda: 1, 0
train.main(sys.argv[1:])
