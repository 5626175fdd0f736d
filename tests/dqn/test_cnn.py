"""The Q-network, against JAX's own convolution and Pillow's shrinking."""

import jax
import numpy as np
import pytest
from PIL import Image

from jaxevo.controllers.cnn import CNN, Layer, convolve

IMAGES = np.random.default_rng(0).integers(256, size=(3, 12, 8, 3), dtype=np.uint8)


def test_a_layer_is_a_strided_convolution():
    random = np.random.default_rng(1)
    x, kernel = random.random((2, 1, 6, 9, 4), "f"), random.random((3, 3, 4, 5), "f")
    expected = jax.lax.conv_general_dilated(
        x[:, 0], kernel, (3, 3), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
    )
    found = convolve(Layer(kernel.reshape(-1, 5), np.zeros(5, "f")), x, 3)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


@pytest.mark.parametrize("shrink", [1, 2, 4])
def test_a_view_is_the_mean_of_each_square(shrink):
    view = jax.jit(CNN(shrink=shrink).view)(IMAGES[0])
    assert view.dtype == np.uint8
    np.testing.assert_allclose(view.astype(int), Image.fromarray(IMAGES[0]).reduce(shrink), atol=1)


def test_views_are_kept_newest_first_and_forgotten_with_the_episode():
    remember = jax.jit(CNN(shrink=1, frames=3).remember)
    views = remember(remember(IMAGES, IMAGES[1], True), IMAGES[2], False)
    np.testing.assert_array_equal(views, IMAGES[[2, 1, 1]])
