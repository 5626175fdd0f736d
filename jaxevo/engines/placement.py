"""Whether a training's kernels run on the CPU or on JAX's accelerator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax

from jaxevo._internal import devices

# A GPU's tick takes as long for one episode as for thousands, so it gains only on large batches.
# The limits are fixed, and never timed, so that the same command always rounds alike.
KERNEL_ON_GPU_FROM = 2**10
XLA_ON_GPU_FROM = 2**14


@dataclass
class Placement:
    """The chip of the fused engine. All engines of a stage share one, and so round alike.

    Attributes:
        batch: The episodes in a generation.
        on_cpu: Whether the kernel runs on the CPU.
        reason: Why it leaves an accelerator idle, until the user has been told.
    """

    batch: int
    on_cpu: bool
    reason: str = ""

    @classmethod
    def choose(cls, engine: str, batch: int) -> "Placement":
        """`auto` plays small batches on the CPU. Other engines keep to JAX's default device."""
        if not _has_choice(engine):
            return cls(batch, devices.on_cpu())
        if batch >= KERNEL_ON_GPU_FROM:
            return cls(batch, on_cpu=False)
        few = f"a batch has {batch:,} episodes, and a GPU gains from {KERNEL_ON_GPU_FROM:,} on"
        return cls(batch, True, f"{few}. engine=fused takes the GPU")

    def keep(self, engine: str, summary: Mapping[str, Any]) -> None:
        """Takes the chip that a saved run played on, if this machine has its kind."""
        if _has_choice(engine) and summary["engine"] == "fused":
            self.move(summary["device"] == "cpu", "this run began there")

    def move(self, to_cpu: bool, reason: str) -> None:
        """Changes the chip of the engines that are compiled from now on."""
        self.on_cpu, self.reason = to_cpu, reason if to_cpu else ""

    def prefers_cpu_to_xla(self) -> bool:
        """For a GPU that cannot take the kernel."""
        return _has_choice("auto") and self.batch < XLA_ON_GPU_FROM

    def device_kind(self, engine: str) -> str:
        """The name of the chip that an engine of this name plays on."""
        return "cpu" if engine == "fused" and self.on_cpu else devices.first().device_kind


def _has_choice(engine: str) -> bool:
    """Processes that span machines were started for their accelerators."""
    return engine == "auto" and not devices.on_cpu() and jax.process_count() == 1
