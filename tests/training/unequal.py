"""`jaxevo.train` as on unequal hosts: process 1 has one core, and time runs out at once there."""

import sys

from jaxevo import train
from jaxevo._internal import devices
from jaxevo.training import evolution

if "process=1" in sys.argv:
    devices.cores, evolution.BLOCK_S = lambda: 1, 0
train.main(sys.argv[1:])
