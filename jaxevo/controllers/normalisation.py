"""Normalised observations: each channel is scaled by its mean and its standard deviation.

This is the filter of Mania et al., https://arxiv.org/abs/1803.07055. The statistics are the last
genes of a genome, which no algorithm sees. So whatever saves, loads or exports a genome takes them
along, and a champion keeps those that it won with.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxevo.spaces import Spaces, bounds

DEVIATIONS = 3.0
"""So many standard deviations from the mean are the ends of a channel's usual range."""

_SMALLEST_STD = 1e-3  # of the neutral one, so that a channel that never moves is not magnified


class Statistics(NamedTuple):
    """The mean and the standard deviation of each observation channel, as [..., channels]."""

    mean: Any
    std: Any

    @classmethod
    def neutral(cls, spaces: Spaces) -> "Statistics":
        """Those that leave an observation as it is."""
        low, high = bounds(spaces.observations)
        return cls((low + high) / 2, (high - low) / np.float32(2 * DEVIATIONS))

    @classmethod
    def of(cls, spaces: Spaces, genomes: Any) -> "Statistics":
        """Those at the end of genomes [..., genes]."""
        channels = len(spaces.observations)
        return cls(genomes[..., -2 * channels : -channels], genomes[..., -channels:])

    def scale(self, spaces: Spaces, observation: Any) -> Any:
        """The observation, moved and stretched so that it fills its channels' usual ranges."""
        neutral = Statistics.neutral(spaces)
        return neutral.mean + neutral.std * ((observation - self.mean) / self.std)

    def moments(self, observation: Any) -> Any:
        """Its distance from the mean, and the square of that: [2, channels], to be added up."""
        distance = observation - self.mean
        return (np if isinstance(distance, np.ndarray) else jnp).stack([distance, distance**2])

    def updated(self, spaces: Spaces, moments: np.ndarray, share: np.ndarray) -> "Statistics":
        """Takes in new observations.

        Args:
            spaces: The environment's.
            moments: [..., 2, channels] the mean of their `moments`.
            share: [..., 1] the part that they are of all observations so far.
        """
        shift = share * moments[..., 0, :]
        variance = (1 - share) * np.square(self.std, dtype=float) + share * moments[..., 1, :]
        smallest = _SMALLEST_STD * Statistics.neutral(spaces).std
        std = np.sqrt(np.maximum(variance - shift**2, smallest**2))
        return Statistics((self.mean + shift).astype(np.float32), std.astype(np.float32))
