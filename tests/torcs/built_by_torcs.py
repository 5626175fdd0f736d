"""Asks the installed TORCS's track module to build track files, and reads the pieces it made.

This runs in a process of its own, because the module exits on a bad file. The offsets are those
of Debian's x86-64 build, found by looking at the memory of tracks whose figures are known.
"""

import ctypes
import json
import os
import subprocess
import sys

import numpy as np

from jaxevo.envs.circuit.formats.install import require_binary

NEXT, SURFACE = 232, 200
STRIP, BARRIER = {"left": 256, "right": 248}, {"left": 216, "right": 208}


def built_by_torcs(files):
    """For each file, a dict of arrays with a row for each piece."""
    command = [sys.executable, __file__, *map(str, files)]
    output = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    tracks = json.loads(output.splitlines()[-1])
    return [{key: np.array([row[key] for row in rows]) for key in rows[0]} for rows in tracks]


def pointer(address):
    return ctypes.c_void_p.from_address(address).value


def integer(address):
    return ctypes.c_int.from_address(address).value


def floats(address, count):
    return list((ctypes.c_float * count).from_address(address))


def paving(strip):
    friction, _, rolling, bump_m, wave_number = floats(pointer(strip + SURFACE) + 16, 5)
    return [friction, rolling, bump_m, 2 * np.pi / wave_number]


def read_piece(piece):
    row = {"length": floats(piece + 24, 1)[0], "corners": floats(piece + 72, 12)}
    row["surface"] = paving(piece)
    for hand, outwards in STRIP.items():
        row[f"{hand} border"], row[f"{hand} verge"] = [0] * 7, [0] * 7
        strip = piece
        while strip := pointer(strip + outwards):
            if integer(strip + 16) in (4, 5):
                shape = [*floats(strip + 32, 1), *floats(strip + 176, 1), integer(strip + 20)]
                row[f"{hand} border"] = shape + paving(strip)
            else:
                left_z, right_z = floats(strip + 72, 6)[2::3]
                row[f"{hand} verge"] = [*floats(strip + 32, 2), left_z - right_z, *paving(strip)]
        friction, rebound, *_, damage = floats(pointer(pointer(piece + BARRIER[hand]) + 16) + 16, 6)
        row[f"{hand} barrier"] = [friction, rebound, damage]
    return row


def main(files):
    folder = require_binary().parent
    mode = os.RTLD_GLOBAL | os.RTLD_LAZY
    _, tgf, _, module = (
        ctypes.CDLL(str(folder / f"{name}.so"), mode)
        for name in ("lib/libtxml", "lib/libtgf", "lib/librobottools", "modules/track/track")
    )
    tgf._Z6GfInitv()
    build = module._Z12TrackBuildv1Pc
    build.restype = ctypes.c_void_p
    tracks = []
    for file in files:
        track = build(os.fsencode(file))
        piece = pointer(track + 144)  # the last one
        tracks.append(
            [read_piece(piece := pointer(piece + NEXT)) for _ in range(integer(track + 48))]
        )
    ctypes.CDLL(None).fflush(None)
    print("\n" + json.dumps(tracks))


if __name__ == "__main__":
    main(sys.argv[1:])
