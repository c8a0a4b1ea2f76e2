"""LiteRT's Interpreter and SignatureRunner."""

import os
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nnport.arrays import Array
from nnport.errors import NnportError
from nnport.litert.graph import Graph, as_index
from nnport.litert.options import Delegate, OpResolverType
from nnport.litert.tensors import Details
from nnport.session import Module, Session, Source

_MOST_THREADS = 64  # that the library takes


class _Definition(NamedTuple):
    """A signature: its graph, and the tensor that each name stands for, in the order of the names."""

    graph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def _source(path: Any, content: Any) -> Source:
    if path and content:
        raise ValueError("Can't both provide `model_path` and `model_content`")
    if not path and not content:
        raise ValueError("`model_path` or `model_content` must be specified.")
    if path:
        return os.fsdecode(path)
    return content if isinstance(content, bytes) else bytes(memoryview(content))


def _threads(count: object) -> int:
    if count is None:
        return 0
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"num_threads: expected an int of at least 1, found {count!r}")
    return min(count, _MOST_THREADS)


class Interpreter:
    """Runs a .tflite model, given as a path or as the file's bytes.

    Without `num_threads` it uses NNPORT_THREADS, or one for each fast core. The options that steer LiteRT's delegates
    have no effect.
    """

    def __init__(
        self,
        model_path: str | bytes | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Delegate] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        # By name, so that TensorFlow's own enumeration will do.
        if getattr(experimental_op_resolver_type, "name", None) not in OpResolverType.__members__:
            raise ValueError(f"expected an OpResolverType, found {experimental_op_resolver_type!r}")
        if experimental_delegates:
            raise ValueError("nnport runs no LiteRT delegates; leave out experimental_delegates")
        self._keeps_all = experimental_preserve_all_tensors
        self._compresses_zero_points = experimental_compress_quantization_zero_points
        try:
            module = Module(_source(model_path, model_content), None, _threads(num_threads))
            self._graph_count, signatures = module.native.outline()
            self._session = Session(module)
        except NnportError as error:
            raise ValueError(str(error)) from None
        self._definitions = {
            key: _Definition(graph, dict(sorted(inputs)), dict(sorted(outputs)))
            for key, graph, inputs, outputs in signatures
        }
        self._graphs: dict[int, Graph] = {}
        self._main = self._graph(0)
        self._views: list[weakref.ref[Array]] = []  # those that are alive

    @property
    def experimental_compress_quantization_zero_points(self) -> bool:
        return self._compresses_zero_points

    def num_subgraphs(self) -> int:
        return self._graph_count

    def get_input_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.inputs]

    def get_output_details(self) -> list[Details]:
        return [self._main.details(index) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """Leaves out the tensors that cannot be described."""
        graph, found = self._graph(subgraph_index), []
        for index in range(graph.tensor_count):
            try:
                found.append(graph.details(index))
            except ValueError:
                continue
        return found

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {key: {"inputs": list(d.inputs), "outputs": list(d.outputs)} for key, d in self._definitions.items()}

    def get_signature_runner(self, signature_key: str | None = None) -> "SignatureRunner":
        """The key may be left out if the model has just one."""
        if signature_key is None:
            if len(self._definitions) != 1:
                raise ValueError(f"without a key, expected one signature; the model has {list(self._definitions)}")
            (signature_key,) = self._definitions
        return SignatureRunner(self, signature_key)

    def resize_tensor_input(self, input_index: int, tensor_size: ArrayLike, strict: bool = False) -> None:
        """`input_index` is a tensor's number. With `strict`, only the sizes that the model leaves open may change."""
        self._check_no_views()
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise ValueError(f"expected a list of sizes, found {tensor_size!r}")
        self._main.resize(as_index(input_index), tuple(sizes.tolist()), strict)

    def allocate_tensors(self) -> None:
        self._check_no_views()
        self._main.allocate()

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies `value`, which must have the tensor's type and shape."""
        self._main.set(tensor_index, value)

    def invoke(self) -> None:
        if self._views:
            self._check_no_views()
        self._main.run()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy; for rank 0, a NumPy scalar."""
        return (self._graph(subgraph_index) if subgraph_index else self._main).get(tensor_index)

    def tensor(self, tensor_index: int) -> Callable[[], Any]:
        """A function that gives a view of the tensor. No view may be alive at a run, a resize or an allocation."""

        def view() -> Any:
            index = as_index(tensor_index)
            array = self._main.view(index)
            if index in self._main.inputs:
                self._main.repeatable = False
            root = array.base if isinstance(array.base, np.ndarray) else array  # which its slices refer to
            self._views.append(weakref.ref(root, self._views.remove))
            return array if array.ndim else array[()]

        return view

    def reset_all_variables(self) -> None:
        """Zeroes the variable tensors, such as an LSTM's state. As in LiteRT, resource variables keep their values."""
        self._main.reset_variables()

    # ---- Private in LiteRT, but called by its tools and by many programs. ----

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        return self._graph(subgraph_index).details(int(tensor_index))

    def _get_op_details(self, op_index: int) -> Details:
        operators = self._main.operators()
        if not 0 <= op_index < len(operators):
            raise ValueError(f"Invalid node index {op_index}")
        return self._describe_operator(int(op_index), *operators[op_index])

    def _get_ops_details(self) -> list[Details]:
        return [self._describe_operator(index, *each) for index, each in enumerate(self._main.operators())]

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {key: {"inputs": dict(d.inputs), "outputs": dict(d.outputs)} for key, d in self._definitions.items()}

    # ---- Our own. ----

    def _graph(self, subgraph_index: int) -> Graph:
        number = as_index(subgraph_index)
        if number not in self._graphs:
            if not 0 <= number < self._graph_count:
                raise ValueError(f"Invalid subgraph index {number}: the model has {self._graph_count} subgraphs")
            try:
                self._graphs[number] = Graph(self._session, number, self._keeps_all, self._compresses_zero_points)
            except NnportError as error:
                raise ValueError(str(error)) from None
        return self._graphs[number]

    def _describe_operator(self, index: int, name: str, inputs: list[int], outputs: list[int]) -> Details:
        return {
            "index": index,
            "op_name": name,
            "inputs": np.array(inputs, np.int32),
            "outputs": np.array(outputs, np.int32),
            "operand_types": [self._main.details(tensor)["dtype"] for tensor in inputs if tensor != -1],
            "result_types": [self._main.details(tensor)["dtype"] for tensor in outputs if tensor != -1],
        }

    def _check_no_views(self) -> None:
        if self._views:
            advice = "keep the function that tensor() returns, and not its array"
            raise RuntimeError(f"There is at least 1 reference to internal data in the interpreter: {advice}")


class InterpreterWithCustomOps(Interpreter):
    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any) -> None:
        if custom_op_registerers:
            raise ValueError("nnport runs no custom kernels of LiteRT's; leave out custom_op_registerers")
        super().__init__(**kwargs)


class SignatureRunner:
    """Runs one signature. It takes the inputs as keywords, adopts their shapes, and returns the outputs by name."""

    def __init__(self, interpreter: Interpreter | None = None, signature_key: str | None = None) -> None:
        if interpreter is None:
            raise ValueError("expected an interpreter, found None")
        if signature_key is None or signature_key not in interpreter._definitions:
            known = list(interpreter._definitions)
            raise ValueError(f"Invalid signature_key provided: {signature_key!r}; the model has {known}")
        self._subgraph_index, self._inputs, self._outputs = interpreter._definitions[signature_key]
        self._graph = interpreter._graph(self._subgraph_index)

    def __call__(self, /, **kwargs: Array) -> dict[str, Any]:
        graph = self._graph
        if kwargs.keys() != self._inputs.keys():
            unknown = sorted(kwargs.keys() - self._inputs.keys())
            missing = sorted(self._inputs.keys() - kwargs.keys())
            raise ValueError(f"Invalid inputs for the signature: unknown {unknown}, missing {missing}")
        with graph.turn(RuntimeError):
            for name, value in kwargs.items():
                graph.resize(self._inputs[name], tuple(value.shape), False)
            graph.allocate()
            for name, value in kwargs.items():
                graph.set(self._inputs[name], value)
            graph.run()
            return {name: graph.get(index) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._graph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._graph.details(index) for name, index in self._outputs.items()}
