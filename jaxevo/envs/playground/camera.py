"""Pictures of a MuJoCo model, by OpenGL."""

import functools
import os
import sys
import warnings
import weakref
from typing import Any, NamedTuple

import mujoco
import numpy as np

from jaxevo._internal.errors import InputError

WIDTH, HEIGHT = 480, 360
_MAX_GEOMS = 1000


class Pose(NamedTuple):
    """Where a model's joints and its targets are."""

    qpos: Any
    mocap_pos: Any


def _opengl() -> Any:
    """The context that `MUJOCO_GL` chooses, or EGL's where MuJoCo's default lacks its display."""
    chosen = {"MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if sys.platform == "linux" and not chosen:
        from mujoco.egl import GLContext

        return GLContext(WIDTH, HEIGHT)
    return mujoco.GLContext(WIDTH, HEIGHT)


def _free(opengl: Any, renderer: mujoco.MjrContext) -> None:
    opengl.make_current()  # or it would free another camera's textures
    renderer.free()
    opengl.free()


class Camera:
    """The model's first camera. OpenGL is not needed until the first picture."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model

    @functools.cached_property
    def _contexts(self) -> tuple[Any, mujoco.MjrContext]:
        try:
            with warnings.catch_warnings(action="ignore"):
                opengl = _opengl()
                opengl.make_current()
            renderer = mujoco.MjrContext(self._model, mujoco.mjtFontScale.mjFONTSCALE_100)
        except Exception as error:  # each of the back ends fails in ways of its own
            raise InputError(
                f"MuJoCo draws with OpenGL, which is not available here ({error!r:.100}). "
                "Run `sudo apt install libegl1 libgl1-mesa-dri`, or set MUJOCO_GL."
            ) from error
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, renderer)
        weakref.finalize(self, _free, opengl, renderer).atexit = False  # EGL has ended by then
        return opengl, renderer

    def picture(self, pose: Pose) -> np.ndarray:
        """The model in this pose, as uint8 [height, width, 3]."""
        model, (opengl, renderer) = self._model, self._contexts
        data, scene = mujoco.MjData(model), mujoco.MjvScene(model, _MAX_GEOMS)
        data.qpos, data.mocap_pos = pose
        mujoco.mj_forward(model, data)
        view = mujoco.MjvCamera()
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, view, everything, scene)
        scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False  # most of the time, without a GPU
        pixels, area = np.empty((HEIGHT, WIDTH, 3), np.uint8), mujoco.MjrRect(0, 0, WIDTH, HEIGHT)
        opengl.make_current()
        mujoco.mjr_render(area, scene, renderer)
        mujoco.mjr_readPixels(pixels, None, area, renderer)
        return pixels[::-1].copy()
