"""The fused engine: packs a batch, runs the kernel on all devices, and unpacks the results."""

import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxevo.engines import sharding
from jaxevo.engines.base import Loop, PyTree
from jaxevo.engines.fused import cpu, cuda
from jaxevo.engines.fused.code import INT, UINT, Unsupported
from jaxevo.engines.fused.kernel import Program
from jaxevo.engines.fused.memory import GROUP


class FusedEngine:
    """A loop as one kernel. Raises `Unsupported` if it cannot be one."""

    name = "fused"

    def __init__(self, loop: Loop, shared: PyTree, items: PyTree) -> None:
        self._program = program = Program(loop, shared, items)
        self._kernel: cpu.CpuKernel | cuda.CudaKernel
        if sharding.on_cpu():
            chip = cpu.host()
            width = cpu.vector_lanes(chip)
            self._kernel = cpu.CpuKernel(cpu.module_text(program, chip, width), chip, width)
        else:
            _require_cuda()
            self._kernel = cuda.CudaKernel(cuda.module_text(program))
        self.lanes = lanes()
        self._packed: tuple[PyTree, np.ndarray] | None = None  # the last `shared`, and its table
        self._over_devices = None
        if jax.device_count() > 1 or not sharding.on_cpu():  # a lone CPU needs nothing of XLA
            table = jax.ShapeDtypeStruct((program.shared.words + GROUP,), UINT)
            rows = jax.ShapeDtypeStruct((sharding.count_items(items), program.item.words), UINT)
            try:  # an empty batch shows now, and not in mid-run, whether the driver takes it
                self._over_devices = sharding.OverDevices(self._on_one_device, table, rows)
                self._over_devices(np.zeros(table.shape, UINT), np.zeros((0, rows.shape[1]), UINT))
            except RuntimeError as error:
                raise Unsupported(f"could not be launched ({error})") from error

    def __call__(self, shared: PyTree, items: PyTree) -> PyTree:
        program, count = self._program, sharding.count_items(items)
        if self._packed is None or self._packed[0] is not shared:
            self._packed = shared, program.shared.pack(shared, padding=GROUP)
        table, rows = self._packed[1], program.item.pack(items, (count,))
        if self._over_devices is not None:
            return program.result.unpack(self._over_devices(table, rows))
        assert isinstance(self._kernel, cpu.CpuKernel)
        results = np.empty((count, program.result.words), UINT)
        self._kernel.run(table, rows, results, np.array([0, count], INT))
        return program.result.unpack(results)

    def _on_one_device(self, table: jax.Array, rows: jax.Array, count: jax.Array) -> jax.Array:
        queue = jnp.stack([jnp.zeros_like(count), count])
        results = jax.ShapeDtypeStruct((len(rows), self._program.result.words), UINT)
        outputs = results, jax.ShapeDtypeStruct(queue.shape, queue.dtype)
        launch = buffer_callback(self._kernel.launch, outputs, input_output_aliases={2: 1})
        return launch(table, rows, queue)[0]


def lanes() -> int:
    """How many items the kernel plays at once on all devices."""
    if sharding.on_cpu():
        return cpu.vector_lanes(cpu.host()) * sharding.cores() * jax.process_count()
    return 256 * sum(getattr(device, "core_count", 128) for device in jax.devices())


def _require_cuda() -> None:
    device = jax.local_devices()[0]
    if "cuda" not in device.client.platform_version.lower():
        raise Unsupported(f"runs on a {device.device_kind}, which is neither a CPU nor CUDA")
    if float(device.compute_capability) < 8:
        raise Unsupported(f"runs on a {device.device_kind}, which is older than Ampere")
    if not (importlib.util.find_spec("cuda") and importlib.util.find_spec("cuda.bindings")):
        raise Unsupported("runs on a GPU without the package cuda-bindings (jaxevo[cuda] has it)")
