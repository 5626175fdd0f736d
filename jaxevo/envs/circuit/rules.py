"""The keys of the circuit, and what follows from them in the twin and real TORCS alike."""

import functools
import math
import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated

import jax

from jaxevo._internal.errors import require
from jaxevo._internal.ranges import Checked, Range, Share
from jaxevo.envs.circuit.cockpit import SECTOR_BORDERS_DEG, Cockpit
from jaxevo.envs.circuit.faults import Faults
from jaxevo.envs.circuit.race import COUNTDOWN_TICKS
from jaxevo.envs.circuit.scoring import MAX_DAMAGE, MAX_TICKS, Referee
from jaxevo.envs.circuit.scr import RANGE_M
from jaxevo.envs.circuit.tracks import Snapshot, file_contents, full_names, snapshot

MAX_OPPONENTS = 7

_Spread = Annotated[float, Range(0, 0.5)]


@dataclass(frozen=True)
class Rules(Checked):
    """The keys of a `Circuit`.

    Attributes:
        track: A track's name or XML file, or a list of them, in which generated:1..50 stands
            for 50. The episode of seed s races on track s modulo their number.
        ticks: The length of a race, in ticks of about 20 ms. The first 49 are the countdown.
        sensors: What the controller sees, in this order. Any of angle, track_position, speed,
            rays, lateral_speed, vertical_speed, rpm, gear, wheel_spin, height, damage, fuel,
            opponents, nearness, closing and place.
        rays_deg: The directions of up to 19 rangefinders. Negative angles look left.
        angle_range_rad: The angle to the road that fills a network's input, either way.
        ray_range_m: The distance that fills a network's input.
        gearbox: automatic (the sample client's early shifts), late (shifts near the limiter),
            shift_point (a third action picks between the two, from 0 to 1) or selector
            (automatic, but a third action holds reverse below -0.5 and first gear above 0.5).
        max_damage: A car with more damage than this is disqualified.
        stall_ticks: If set, a car that needs this many ticks to gain `stall_m` is retired.
        stall_m: See `stall_ticks`.
        grip_spread: In the twin, each episode scales grip by a random factor within 1 +- this.
        mass_spread: The same for the car's mass.
        sensor_noise: In the twin, the deviation of each reading, as a share of its usual range.
        faults: In the twin, each race meets one of these, of a size from 0 to 1, as in
            {grip: 0.3, sensor: 1, steering: 0.1}: lost grip, a failed sensor or offset steering.
        fault_tick: When it does.
        noisy: The championship's noise on rays and opponents, in the twin and in real TORCS.
        noise_spread: Unless noisy, each episode in the twin has from 0 to so many times that noise.
        clutch: Slips the clutch when the car pulls away.
        unstuck: A rule takes the wheel of a car that has stopped or spun, and may reverse it.
        opponents: How many other cars race, up to 7. In real TORCS they are its robots.
        grid_place: Where our car starts, from 1. 8 is always last. By default the seeds go
            through all places in turn.
        opponent_pace: In the twin, the scripted opponents' speeds are multiplied by this.
        opponent_spread: In the twin, how much each may be slower, weave and start late, 0 to 1.
        opponent_harshness: In the twin, how hard they brake and how late they give way, 0 to 1.
        opponent_whims: In the twin, how often they brake for no reason and leave the line, 0 to 1.
        opponent_experts: In the twin, the share of them that clip each apex and give no room.
        opponents_deg: The borders of the sectors of the sensors opponents, nearness and closing.
        nearness_range: The nearness or closing that fills a network's input.
        starts: In the twin, the grid stands at one of so many places round the lap.
    """

    _key_prefix = "env."

    track: str | tuple[str, ...] = "street-1"
    ticks: Annotated[int, Range(1, MAX_TICKS)] = 10_000
    sensors: tuple[str, ...] = ("angle", "track_position", "speed", "rays")
    rays_deg: tuple[Annotated[float, Range(-180, 180)], ...] = (-30.0, -10.0, 0.0, 10.0, 30.0)
    angle_range_rad: Annotated[float, Range(0, 4, above=True)] = math.pi
    ray_range_m: Annotated[float, Range(0, RANGE_M, above=True)] = 200.0
    gearbox: str = "automatic"
    max_damage: Annotated[float, Range(0, MAX_DAMAGE)] = 1000.0
    stall_ticks: Annotated[int, Range(1, MAX_TICKS)] | None = None
    stall_m: Annotated[float, Range(0, 10_000, above=True)] = 10.0
    grip_spread: _Spread = 0.0
    mass_spread: _Spread = 0.0
    sensor_noise: _Spread = 0.0
    _: KW_ONLY
    faults: dict[str, Share] = field(default_factory=dict, hash=False)
    fault_tick: Annotated[int, Range(0, MAX_TICKS)] = 1000
    noisy: bool = False
    noise_spread: Annotated[float, Range(0, 3)] = 0.0
    clutch: bool = False
    unstuck: bool = False
    opponents: Annotated[int, Range(0, MAX_OPPONENTS)] = 0
    grid_place: Annotated[int, Range(1, MAX_OPPONENTS + 1)] | None = None
    opponent_pace: Annotated[float, Range(0.1, 1.1)] = 1.0
    opponent_spread: Share = 0.0
    opponent_harshness: Share = 0.0
    opponent_whims: Share = 0.0
    opponent_experts: Share = 0.0
    opponents_deg: tuple[int, ...] = SECTOR_BORDERS_DEG
    nearness_range: Annotated[float, Range(0, 1, above=True)] = 1.0
    starts: Annotated[int, Range(1, 64)] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.stall_ticks is None or self.stall_ticks > COUNTDOWN_TICKS,
            f"env.stall_ticks must outlast the countdown of {COUNTDOWN_TICKS} ticks, in which no "
            f"car moves, got {self.stall_ticks}.",
        )
        names = full_names(self.tracks)
        is_one = isinstance(self.track, str | os.PathLike) and len(names) == 1
        object.__setattr__(self, "track", names[0] if is_one else names)
        _ = self.cockpit, self._faults  # they check their own fields

    @property
    def players(self) -> int:
        """How many cars race."""
        return 1 + self.opponents

    @property
    def tracks(self) -> tuple[str, ...]:
        """The tracks, as a tuple even if there is one."""
        given = (self.track,) if isinstance(self.track, str | os.PathLike) else self.track
        return tuple(map(os.fspath, given))

    @functools.cached_property
    def external_content(self) -> Mapping[str, bytes]:
        """What the tracks that come from files were when this was first asked."""
        return file_contents(self.tracks)

    @functools.cached_property
    def snapshots(self) -> tuple[Snapshot, ...]:
        """The tracks, read once, so that a file may be edited while a training runs."""
        return tuple(map(snapshot, self.tracks))

    def track_of(self, seed: int) -> str:
        """The track on which the episode of this seed is raced."""
        return self.tracks[seed % len(self.tracks)]

    def cars_ahead[Seed: (int, jax.Array)](self, seed: Seed) -> Seed | int:
        """How many cars start in front of ours in the episode of this seed."""
        if self.grid_place is None:
            return seed // len(self.tracks) % self.players
        return min(self.grid_place, self.players) - 1

    @property
    def cockpit(self) -> Cockpit:
        """What turns sensors into observations, and actions into controls."""
        return Cockpit(**{key: getattr(self, key) for key in Cockpit.__dataclass_fields__})

    @property
    def _faults(self) -> Faults:
        return Faults(self.faults, self.fault_tick)

    @property
    def referee(self) -> Referee:
        """What keeps the score and ends the race."""
        return Referee(self.ticks, self.max_damage, self.stall_ticks, self.stall_m, self.players)
