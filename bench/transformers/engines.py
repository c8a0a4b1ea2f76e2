"""Each engine as a way to call a file's signatures. Inputs that are also outputs are a cache, which it keeps."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

import nnport
from nnport.arrays import Array

Shapes = dict[str, tuple[int, ...]]


class Caller(ABC):
    """The constructor loads the library. A signature is "" in a file that has none."""

    signatures: list[str]

    @abstractmethod
    def open(self, path: Path, threads: int) -> None: ...

    @abstractmethod
    def call(self, signature: str, inputs: dict[str, Array]) -> list[Array]:
        """Returns the outputs that are not the cache."""

    @abstractmethod
    def input_shapes(self, signature: str) -> Shapes: ...


class Nnport(Caller):
    def open(self, path: Path, threads: int) -> None:
        first = nnport.load(path, threads=threads)
        self._models = {name: first.signature(name) for name in first.signatures} or {"": first}
        self.signatures = list(self._models)
        outputs = {spec.name for spec in self._models[self.signatures[0]].outputs}
        shapes = self.input_shapes(self.signatures[0])
        self._cache = {name: np.zeros(shapes[name], np.float32) for name in shapes if name in outputs}

    def call(self, signature: str, inputs: dict[str, Array]) -> list[Array]:
        outputs = self._models[signature].run(inputs | self._cache, out=self._cache)
        return [array for name, array in outputs.items() if name not in self._cache]

    def input_shapes(self, signature: str) -> Shapes:
        return {spec.name: tuple(size or 1 for size in spec.shape) for spec in self._models[signature].inputs}


class Interpreter(Caller):
    """LiteRT's older interface, which copies the cache."""

    def __init__(self) -> None:
        from ai_edge_litert import interpreter

        self._library = interpreter

    def open(self, path: Path, threads: int) -> None:
        interpreter = self._library.Interpreter(str(path), num_threads=threads)
        self._runners = {name: interpreter.get_signature_runner(name) for name in interpreter.get_signature_list()}
        self.signatures = list(self._runners)
        outputs = self._runners[self.signatures[0]].get_output_details()
        shapes = self.input_shapes(self.signatures[0])
        self._cache = {name: np.zeros(shapes[name], np.float32) for name in shapes if name in outputs}

    def call(self, signature: str, inputs: dict[str, Array]) -> list[Array]:
        outputs = self._runners[signature](**inputs, **self._cache)
        self._cache = {name: outputs.pop(name) for name in self._cache}
        return list(outputs.values())

    def input_shapes(self, signature: str) -> Shapes:
        return {name: tuple(each["shape"]) for name, each in self._runners[signature].get_input_details().items()}


class CompiledModel(Caller):
    """LiteRT's newer interface, with one buffer for each part of the cache."""

    def __init__(self) -> None:
        from ai_edge_litert import compiled_model, options

        self._library, self._options = compiled_model, options

    def open(self, path: Path, threads: int) -> None:
        options = self._options.Options(cpu_options=self._options.CpuOptions(num_threads=threads))
        self._model = model = self._library.CompiledModel.from_file(str(path), options=options)
        ends = model.get_signature_list()
        self.signatures = list(ends)
        first, cache = self.signatures[0], {}
        for name, shape in self.input_shapes(first).items():
            if name in ends[first]["outputs"]:
                cache[name] = model.create_input_buffer_by_name(first, name)
                cache[name].write(np.zeros(shape, np.float32))
        self._inputs: dict[str, dict[str, Any]] = {}
        self._outputs: dict[str, dict[str, Any]] = {}
        self._results: dict[str, Shapes] = {}
        for key, names in ends.items():
            details = model.get_output_tensor_details(key)
            self._results[key] = {name: tuple(details[name]["shape"]) for name in names["outputs"] if name not in cache}
            self._outputs[key] = cache | {n: model.create_output_buffer_by_name(key, n) for n in self._results[key]}
            own = [name for name in names["inputs"] if name not in cache]
            self._inputs[key] = cache | {name: model.create_input_buffer_by_name(key, name) for name in own}

    def call(self, signature: str, inputs: dict[str, Array]) -> list[Array]:
        for name, array in inputs.items():
            self._inputs[signature][name].write(array)
        self._model.run_by_name(signature, self._inputs[signature], self._outputs[signature])
        return [
            self._outputs[signature][name].read(int(np.prod(shape)), np.float32).reshape(shape)
            for name, shape in self._results[signature].items()
        ]

    def input_shapes(self, signature: str) -> Shapes:
        return {name: tuple(each["shape"]) for name, each in self._model.get_input_tensor_details(signature).items()}


class OnnxRuntime(Caller):
    def __init__(self) -> None:
        import onnxruntime

        self._library = onnxruntime

    def open(self, path: Path, threads: int) -> None:
        options = self._library.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = self._library.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self.signatures = [""]

    def call(self, signature: str, inputs: dict[str, Array]) -> list[Array]:
        return list(self._session.run(None, inputs))

    def input_shapes(self, signature: str) -> Shapes:
        return {each.name: (1, 1) for each in self._session.get_inputs()}
