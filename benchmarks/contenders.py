"""The libraries that are timed, and the conditions that each runs under.

A new peer is a class here, and a method on the cases that list it among their contenders.
"""

import importlib
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from benchmarks.case import (
    CHANNELS_LAST,
    INDUCTOR,
    NUMPY,
    ONNX_RUNTIME,
    OPENVINO,
    THNN,
    TORCH,
    Call,
    Case,
    Feed,
)

# Threads that resume together could otherwise wake on one core. NumPy alone would get huge pages.
COMMON_ENVIRONMENT = {"OMP_PROC_BIND": "spread", "NUMPY_MADVISE_HUGEPAGE": "0"}
ISA_ENVIRONMENT = {
    "native": {},
    "avx2": {
        "THNN_ISA": "avx2",
        "ATEN_CPU_CAPABILITY": "avx2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        "OPENBLAS_CORETYPE": "Haswell",
    },
}


class Thnn:
    """thnn on arrays as NumPy allocates them, with no promise of alignment."""

    # malloc_trim cannot empty the arena that a second thread would get.
    environment: ClassVar = {"MALLOC_ARENA_MAX": "1"}

    def __init__(self) -> None:
        self.library = importlib.import_module("thnn")

    def describe(self) -> str:
        return "thnn {version} ({isa})".format_map(self.library.build_info())

    def prepare(self, case: Case, step: str, threads: int) -> Call:
        self.library.set_num_threads(threads)
        return case.thnn(step, self.library)

    def run_cold(self, call: Call) -> list[Any]:
        """Run on a new thread, which has no work space left from earlier calls."""
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(call.all_results).result()


class Torch:
    """PyTorch on its own aligned tensors, with a heap that never gives pages back."""

    environment: ClassVar = {
        "MALLOC_MMAP_THRESHOLD_": str(1 << 34),
        "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
    }

    def __init__(self) -> None:
        self.library = importlib.import_module("torch")
        # Stays on for good. A case that needs autograd leaves it for the length of its call.
        self.inference = self.library.inference_mode()
        self.inference.__enter__()

    def describe(self) -> str:
        isa = self.library.backends.cpu.get_cpu_capability().lower()
        return f"PyTorch {self.library.__version__.partition('+')[0]} ({isa})"

    def layout(self, rank: int) -> Any:
        return self.library.preserve_format

    def tensor(self, array: np.ndarray) -> Any:
        return self.library.from_numpy(array).clone(memory_format=self.layout(array.ndim))

    def prepare(self, case: Case, step: str, threads: int) -> Call:
        self.library.set_num_threads(threads)
        call = case.torch(step, self.library, self.tensor)
        call.function = getattr(call.function, "_op", call.function)  # skips a Python wrapper
        return call

    def run_cold(self, call: Call) -> list[Any]:
        return call.all_results()


class TorchChannelsLast(Torch):
    """PyTorch with images and kernels converted to channels-last beforehand, at no charge."""

    def layout(self, rank: int) -> Any:
        layouts = {4: self.library.channels_last, 5: self.library.channels_last_3d}
        return layouts.get(rank, super().layout(rank))


class NumPy:
    """The OpenBLAS that comes with NumPy."""

    environment: ClassVar = Torch.environment

    def describe(self) -> str:
        return f"NumPy {np.__version__}"

    def prepare(self, case: Case, step: str, threads: int) -> Call:
        importlib.import_module("threadpoolctl").threadpool_limits(threads, "blas")
        cores = sorted(os.sched_getaffinity(os.getppid()))
        tasks = sorted(int(task.name) for task in Path("/proc/self/task").iterdir())
        for place, thread in enumerate(tasks):
            os.sched_setaffinity(thread, [cores[place % len(cores)]])
        return case.numpy(step)

    def run_cold(self, call: Call) -> list[Any]:
        return call.all_results()


class Runtime:
    """A peer that runs an exported model, and is told the input's shape beforehand."""

    # The OpenMP that thnn's exporter loads would bind this process to one core.
    environment: ClassVar = Torch.environment | {"OMP_PROC_BIND": "false"}

    def load(self, path: Path, feed: Feed, threads: int) -> Callable[[Feed], Any]:
        raise NotImplementedError

    def prepare(self, case: Case, step: str, threads: int) -> Call:
        with tempfile.TemporaryDirectory() as folder:
            path, feed = case.onnx(Path(folder))
            return Call(self.load(path, feed, threads), feed)

    def run_cold(self, call: Call) -> list[Any]:
        return call.all_results()


class OnnxRuntime(Runtime):
    """With all its optimisations, and its threads pinned like OpenMP's."""

    def __init__(self) -> None:
        self.library = importlib.import_module("onnxruntime")
        self.cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, self.cores[:1])

    def describe(self) -> str:
        return f"ONNX Runtime {self.library.__version__}"

    def load(self, path: Path, feed: Feed, threads: int) -> Callable[[Feed], Any]:
        options = self.library.SessionOptions()
        options.intra_op_num_threads = threads
        for port in (
            importlib.import_module("onnx").load(path, load_external_data=False).graph.input
        ):
            shape = feed[port.name].shape if port.name in feed else ()
            for axis, length in zip(port.type.tensor_type.shape.dim, shape, strict=False):
                if axis.dim_param:
                    options.add_free_dimension_override_by_name(axis.dim_param, length)
        if others := [self.cores[i % len(self.cores)] for i in range(1, threads)]:
            places = ";".join(str(core + 1) for core in others)
            options.add_session_config_entry("session.intra_op_thread_affinities", places)
        session = self.library.InferenceSession(path, options, ["CPUExecutionProvider"])
        return lambda feed: session.run(None, feed)[0]


class OpenVino(Runtime):
    """Tuned for latency, in float32, on pinned threads, and without copying input or output."""

    def __init__(self) -> None:
        self.library = importlib.import_module("openvino")

    def describe(self) -> str:
        return f"OpenVINO {self.library.__version__.partition('-')[0]}"

    def load(self, path: Path, feed: Feed, threads: int) -> Callable[[Feed], Any]:
        core = self.library.Core()
        model = core.read_model(path)
        model.reshape({name: list(x.shape) for name, x in feed.items()})
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": True,
        }
        request = core.compile_model(model, "CPU", settings).create_infer_request()
        return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True)[0]


CONTENDERS = {
    THNN: Thnn,
    TORCH: Torch,
    CHANNELS_LAST: TorchChannelsLast,
    INDUCTOR: TorchChannelsLast,
    NUMPY: NumPy,
    ONNX_RUNTIME: OnnxRuntime,
    OPENVINO: OpenVino,
}
