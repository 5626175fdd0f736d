"""How like gymnasium's frames the twin's are, and how fast they are drawn."""

import dataclasses
import itertools
import sys
import time
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from PIL import Image

from jaxevo import cli
from jaxevo._internal.ranges import require_within
from jaxevo.envs.carracing.env import CarRacing
from jaxevo.envs.carracing.twin import State
from tests.envs.carracing.drivers import driver, stacked, twin_state

PIXELS = CarRacing(observation="pixels")

_GRIPS = 170, 400  # a clean driver, and one who slides over the grass
_TIMED_S = 2.0
_SHOWN, _MAGNIFICATION = 8, 2


@dataclasses.dataclass
class Options:
    """Compares the twin's frames with gymnasium's in the same states, and times the renderer.

    Attributes:
        episodes: Driven in gymnasium, from seed 0, cleanly and wildly in turn.
        every: One frame in so many is compared.
        batch: Frames drawn at once when timing. A GPU wants thousands.
        image: A file for some frames: gymnasium's above, the twin's, and the difference times 4.
    """

    episodes: int = 6
    every: int = 17
    batch: int = 32
    image: str | None = None


def real_frames(seed: int, every: int) -> Iterator[tuple[State, np.ndarray]]:
    """States and frames of an episode. A second game, in step, gives the driver its features."""
    felt, seen = CarRacing().make_real(), PIXELS.make_real()
    (features, _), (frame, _) = felt.reset(seed=seed), seen.reset(seed=seed)
    act = driver(101, _GRIPS[seed % len(_GRIPS)])
    for step in itertools.count():
        if step % every == 0:
            yield twin_state(felt.unwrapped, seed, step), frame
        seen.set_wrapper_attr("draws", (step + 1) % every == 0)
        frame = seen.step(act(features))[0]
        features, _, terminated, truncated, _ = felt.step(act(features))
        if terminated or truncated:
            return


def frame_pairs(episodes: int, every: int) -> tuple[State, np.ndarray, np.ndarray]:
    """States of real episodes, with gymnasium's frames of them and the twin's."""
    states, real = stacked([pair for seed in range(episodes) for pair in real_frames(seed, every)])
    return states, real, np.asarray(_draw(PIXELS.world(np.arange(episodes)), states))


def difference(real: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """The absolute difference of frames, from 0 to 255."""
    return np.abs(real.astype(np.int16) - ours)


_draw = jax.jit(jax.vmap(PIXELS.observe, (None, 0)))


def _frames_per_s(episodes: int, states: State, batch: int) -> tuple[float, float]:
    """By the clock, and by the CPU time of all cores."""
    states = jax.tree.map(lambda x: x[np.arange(batch) % len(x)], states)
    arguments = jax.device_put((PIXELS.world(np.arange(episodes)), states))
    _draw(*arguments).block_until_ready()
    frames, wall_s, cpu_s = 0, time.perf_counter(), time.process_time()
    while time.perf_counter() < wall_s + _TIMED_S:
        frames += len(_draw(*arguments).block_until_ready())
    return frames / (time.perf_counter() - wall_s), frames / (time.process_time() - cpu_s)


def _side_by_side(real: np.ndarray, ours: np.ndarray, worst: int) -> Image.Image:
    """The opening zoom, some frames at even intervals, and the worst of all."""
    shown = [0, 1, *np.linspace(0, len(real), _SHOWN - 1, dtype=int)[1:-1], worst]
    rows = real, ours, np.minimum(4 * difference(real, ours), 255).astype(np.uint8)
    sheet = np.vstack([np.hstack(row[shown]) for row in rows])
    return Image.fromarray(sheet.repeat(_MAGNIFICATION, 0).repeat(_MAGNIFICATION, 1))


@cli.command()
def main(words: Sequence[str]) -> None:
    """Measures and prints."""
    options = cli.parse(Options, words, "python -m benchmarks.pixels [key=value ...]")
    for key, most in ("episodes", 100), ("every", 100), ("batch", 2**16):
        require_within(key, getattr(options, key), 1, most)
    image_file = options.image and cli.output_file("image", options.image)

    states, real, ours = frame_pairs(options.episodes, options.every)
    gaps = difference(real, ours).mean((1, 2, 3))
    print(f"mean absolute difference over {len(gaps)} frames: {gaps.mean():.2f} of 255")
    print(f"in the worst frame: {gaps.max():.2f}")
    by_clock, by_cpu = _frames_per_s(options.episodes, states, options.batch)
    print(f"{jax.devices()[0].device_kind}: {by_clock:,.0f} frames/s, {by_cpu:,.0f} a CPU second")
    if image_file:
        image_file.parent.mkdir(parents=True, exist_ok=True)
        _side_by_side(real, ours, int(gaps.argmax())).save(image_file)


if __name__ == "__main__":
    main(sys.argv[1:])
