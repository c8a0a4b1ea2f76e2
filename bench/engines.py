"""Each engine behind one interface. A library is imported only by the process that races it."""

import ctypes
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from nnport import native, runner
from nnport.runner import Array


class Engine(ABC):
    """The constructor loads the library; everything that depends on the model belongs in `open`."""

    title: ClassVar[str]
    package: ClassVar[str]
    suffix: ClassVar[str] = ".tflite"  # of the file that it reads

    @staticmethod
    def can_express(inputs: Sequence[Array], is_quantised: bool) -> bool:
        """Whether converting such a model for this engine is worth trying."""
        return True

    @abstractmethod
    def open(self, path: Path, threads: int, inputs: Sequence[Array]) -> None: ...

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def outputs(self) -> list[Array]: ...

    def profile(self) -> list[runner.Step]:
        return []


class Nnport(Engine):
    title, package = "nnport", ""

    def open(self, path: Path, threads: int, inputs: Sequence[Array]) -> None:
        self._runner = runner.Runner(path, threads=threads)
        for index, value in enumerate(inputs):
            self._runner.set_input(index, value)

    def run(self) -> None:
        self._runner.run()

    def outputs(self) -> list[Array]:
        return [output.array.copy() for output in self._runner.outputs]

    def profile(self) -> list[runner.Step]:
        return self._runner.profile()


class LiteRT(Engine):
    """As shipped, which applies the XNNPACK delegate."""

    title, package = "LiteRT", "ai-edge-litert"

    def __init__(self) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._create = Interpreter

    def open(self, path: Path, threads: int, inputs: Sequence[Array]) -> None:
        self._interpreter = self._create(model_path=str(path), num_threads=threads)
        self._interpreter.allocate_tensors()
        for details, value in zip(self._interpreter.get_input_details(), inputs, strict=True):
            self._interpreter.set_tensor(details["index"], value)

    def run(self) -> None:
        self._interpreter.invoke()

    def outputs(self) -> list[Array]:
        return [self._interpreter.get_tensor(details["index"]) for details in self._interpreter.get_output_details()]


class OpenVINO(Engine):
    """Tuned for latency, and held to float32: left alone it computes in bfloat16 where the CPU has it."""

    title, package = "OpenVINO", "openvino"

    def __init__(self) -> None:
        import openvino

        self._core = openvino.Core()
        self._core.get_property("CPU", "FULL_DEVICE_NAME")  # loads the CPU plug-in

    def open(self, path: Path, threads: int, inputs: Sequence[Array]) -> None:
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
        model = self._core.read_model(path)
        if model.is_dynamic():
            model.reshape({index: value.shape for index, value in enumerate(inputs)})
        self._request = self._core.compile_model(model, "CPU", settings).create_infer_request()
        for tensor, value in zip(self._request.input_tensors, inputs, strict=True):
            tensor.data[...] = value
        # The native method, without the slow conversions of the Python class around it.
        self._infer = super(type(self._request), self._request).infer  # type: ignore[misc]

    def run(self) -> None:
        self._infer({}, True, False)  # no new inputs; share the outputs; decode no strings

    def outputs(self) -> list[Array]:
        return [tensor.data.copy() for tensor in self._request.output_tensors]


class OnnxRuntime(Engine):
    title, package, suffix = "ONNX Runtime", "onnxruntime", ".onnx"

    def __init__(self) -> None:
        import onnxruntime

        self._library = onnxruntime

    def open(self, path: Path, threads: int, inputs: Sequence[Array]) -> None:
        options = self._library.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = self._library.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._binding = self._session.io_binding()
        for argument, value in zip(self._session.get_inputs(), inputs, strict=True):
            self._binding.bind_cpu_input(argument.name, value)
        for argument in self._session.get_outputs():
            self._binding.bind_output(argument.name)

    def run(self) -> None:
        self._session.run_with_iobinding(self._binding)

    def outputs(self) -> list[Array]:
        return list(self._binding.copy_outputs_to_cpu())


class Ncnn(Engine):
    """Held to float32. It has no batch dimension, and gets its one picture already in channel-first order."""

    title, package, suffix = "ncnn", "ncnn", ".ncnn.param"

    def __init__(self) -> None:
        import ncnn

        self._library = ncnn

    @staticmethod
    def can_express(inputs: Sequence[Array], is_quantised: bool) -> bool:
        """Its int8 takes a calibration of its own, which would make it another model."""
        return not is_quantised and [(value.ndim, len(value)) for value in inputs] == [(4, 1)]

    def open(self, path: Path, threads: int, inputs: Sequence[Array]) -> None:
        self._net = self._library.Net()
        options = self._net.opt
        options.num_threads = threads
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False
        options.use_bf16_storage = False
        if self._net.load_param(str(path)) or self._net.load_model(str(path.with_suffix(".bin"))):
            raise RuntimeError(f"cannot load {path.name}")
        planes = np.ascontiguousarray(inputs[0][0].transpose(2, 0, 1))
        self._input = self._library.Mat(planes).clone()
        self._output_names = self._net.output_names()

    def run(self) -> None:
        extractor = self._net.create_extractor()
        extractor.input("in0", self._input)
        self._results = [extractor.extract(name)[1] for name in self._output_names]

    def outputs(self) -> list[Array]:
        return [np.array(result) for result in self._results]


ENGINES: dict[str, type[Engine]] = {
    "nnport": Nnport,
    "litert": LiteRT,
    "openvino": OpenVINO,
    "onnxruntime": OnnxRuntime,
    "ncnn": Ncnn,
}
RIVALS = ("litert", "openvino")  # they read the same file as nnport, so the lead is measured against them

# oneDNN's name for each cap of NNPORT_ISA.
ISA_CAPS = {"avx2": "AVX2", "avxvnni": "AVX2_VNNI", "avx512": "AVX512_CORE_VNNI"}
_CAP_VARIABLE = "NNPORT_BENCH_ISA"


def cap_later_processes(isa: str) -> None:
    os.environ.update({"NNPORT_ISA": isa, "ONEDNN_MAX_CPU_ISA": ISA_CAPS[isa], _CAP_VARIABLE: isa})


def obey_cap(kind: type[Engine]) -> None:
    """Call before the engine loads. One that has no cap of its own is not shown the higher instruction sets."""
    isa = os.environ.get(_CAP_VARIABLE)
    if not isa or kind in (Nnport, OpenVINO):
        return
    library = ctypes.CDLL(str(native.prefix() / "bench" / "hide_isa.so"), use_errno=True)
    if library.hide_sets_above(isa.encode()):
        raise OSError(f"cannot be capped, as CPUID cannot be made to fault: {os.strerror(ctypes.get_errno())}")
