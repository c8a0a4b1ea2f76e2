"""InferenceSession."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnport.arrays import Array
from nnport.errors import NnportError
from nnport.onnxruntime import errors
from nnport.onnxruntime.options import PROVIDER, RunOptions, SessionOptions, chosen_seed
from nnport.onnxruntime.values import IOBinding, OrtValue, type_name
from nnport.session import Module, Session, Signature, Source

Names = Sequence[str] | None
Feed = Mapping[str, Any]
Providers = Sequence[str | tuple[str, Mapping[Any, Any]]] | None


@dataclass(frozen=True)
class NodeArg:
    """An input or output. A size is a number, a name or None; a shape of unknown rank is empty."""

    name: str
    type: str
    _sizes: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        return list(self._sizes)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _check_providers(providers: Providers) -> None:
    for provider in providers or ():
        name = provider if isinstance(provider, str) else provider[0]
        if name != PROVIDER:
            warnings.warn(f"Specified provider {name!r} is not available; using {PROVIDER!r}", stacklevel=3)


def _load_error(error: NnportError, model: Source) -> Exception:
    reason = str(error)
    if not isinstance(model, bytes) and not os.path.exists(model):
        return errors.NoSuchFile.because(reason)
    if "not supported" in reason:
        return errors.NotImplemented.because(reason)
    is_unreadable = any(sign in reason for sign in ("expected a .tflite or .onnx file", "damaged"))
    return (errors.InvalidProtobuf if is_unreadable else errors.Fail).because(reason)


class InferenceSession:
    """A model that is ready to run. Any number of threads may run it at once, on one copy of its weights."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: Sequence[Mapping[Any, Any]] | None = None,
        **kwargs: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        _check_providers(providers)
        self._sess_options = sess_options or SessionOptions()
        # Programs read these, the two lists of arguments and the options, though they are private.
        self._providers = [PROVIDER]
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._seed = chosen_seed()
        try:
            self._module = Module(path_or_bytes, None, max(self._sess_options.intra_op_num_threads, 0))
            self._describe()
        except NnportError as error:
            raise _load_error(error, path_or_bytes) from None

    def run(self, output_names: Names, input_feed: Feed, run_options: RunOptions | None = None) -> list[Array]:
        try:
            values = tuple([input_feed[name] for name in self._input_names])
        except KeyError:
            missing = [name for name in self._input_names if name not in input_feed]
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(input_feed)}).") from None
        if len(input_feed) != len(values):
            for name, value in input_feed.items():
                if value is not None and name not in self._input_names:
                    raise errors.InvalidArgument.because(f"Invalid input name: {name}")
        places = self._places_of(output_names) if output_names else None
        if run_options and run_options.terminate:
            raise errors.Fail.because("the run's options say to terminate")
        try:
            signature = self._idle.pop()
        except IndexError:
            signature = self._new_signature()
        try:
            results = signature.native.try_call(values, self._new_arrays)
            if results is None:
                results = signature.call(self._fitted(signature, values), self._new_arrays)
        except NnportError as error:
            raise errors.InvalidArgument.because(error) from None
        finally:
            if not signature.session.job:
                self._idle.append(signature)
        return [results[place] for place in places] if places else results

    def run_with_ort_values(
        self, output_names: Names, input_dict_ort_values: Feed, run_options: RunOptions | None = None
    ) -> list[OrtValue]:
        return [OrtValue(result) for result in self.run(output_names, input_dict_ort_values, run_options)]

    def run_async(
        self,
        output_names: Names,
        input_feed: Feed,
        callback: Callable[[list[Array], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(results, user_data, error)` on another thread. The error is empty if all went well."""

        def work() -> None:
            try:
                results, reason = self.run(output_names, input_feed, run_options), ""
            except Exception as error:
                results, reason = [], str(error)
            callback(results, user_data, reason)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding.targets:
            raise RuntimeError("expected at least one output to be bound")
        iobinding.deliver(self.run(list(iobinding.targets), iobinding.feed, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return list(self._inputs_meta)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._outputs_meta)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Every initialiser is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return self._metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: Providers = None, provider_options: object = None) -> None:
        _check_providers(providers)

    def disable_fallback(self) -> None:
        """There is one provider."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """No profile is written, so it has no name."""
        return ""

    def _new_signature(self) -> Signature:
        session = Session(self._module)
        if self._seed is not None:
            session.native.set_seed(self._seed)
        return Signature(session, session.native.graph_signature(0))

    def _overridden(self, sizes: Sequence[int | str | None]) -> tuple[int | str | None, ...]:
        named = getattr(self._sess_options, "_named_sizes", {})  # the options may be ONNX Runtime's own
        return tuple(named.get(size, size) if isinstance(size, str) else size for size in sizes)

    def _describe(self) -> None:
        description = self._module.native.description()
        if not description:
            raise errors.InvalidProtobuf.because("expected an .onnx file, found a .tflite file")
        self._metadata = ModelMetadata(*description[:-1], dict(description[-1]))
        signature = self._new_signature()
        ends = [signature.native.describe(end) for end in range(signature.input_count + signature.output_count)]
        arguments = [
            NodeArg(name, type_name(dtype), self._overridden(signature.native.declared_shape(end) or ()))
            for end, (name, dtype, *_) in enumerate(ends)
        ]
        count = signature.input_count
        self._inputs_meta, self._outputs_meta = arguments[:count], arguments[count:]
        self._input_names = [argument.name for argument in self._inputs_meta]
        self._dtypes = [dtype for _, dtype, *_ in ends[:count]]
        self._output_places = {argument.name: place for place, argument in enumerate(self._outputs_meta)}
        self._new_arrays = (None,) * signature.output_count
        self._idle = [signature]
        if not any(dynamic_dims for _, _, _, dynamic_dims, *_ in ends[:count]):
            signature.prepare()

    def _places_of(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError("expected a list of output names, found one name")
        try:
            return [self._output_places[name] for name in names]
        except KeyError as error:
            raise errors.InvalidArgument.because(f"Invalid output name:{error.args[0]}") from None

    def _as_array(self, index: int, value: Any) -> Array:
        """Lists take the input's type. Arrays must have it."""
        argument, dtype = self._inputs_meta[index], self._dtypes[index]
        if isinstance(value, list):
            value = np.array(value, dtype)
        elif isinstance(value, OrtValue):
            value = value.numpy()
        elif not isinstance(value, np.ndarray):
            raise RuntimeError(f"input {argument.name!r}: expected an array or a list, found {type(value)}")
        if value.dtype != dtype and value.dtype.newbyteorder() != dtype:
            found = f"Actual: ({type_name(value.dtype)}) , expected: ({argument.type})"
            raise errors.InvalidArgument.because(f"Unexpected input data type for {argument.name}. {found}")
        sizes = argument._sizes
        if sizes and len(sizes) != value.ndim:
            found = f"Got: {value.ndim} Expected: {len(sizes)}"
            raise errors.InvalidArgument.because(f"Invalid rank for input: {argument.name} {found}")
        for axis, size in enumerate(sizes):
            if isinstance(size, int) and size != value.shape[axis]:
                found = f"index: {axis} Got: {value.shape[axis]} Expected: {size}"
                raise errors.InvalidArgument.because(f"Got invalid dimensions for input: {argument.name} {found}")
        return np.asarray(value, dtype, order="C")

    def _fitted(self, signature: Signature, values: tuple[Any, ...]) -> tuple[Any, ...]:
        fitted = list(values)
        for index in signature.native.misfits(values):
            fitted[index] = self._as_array(index, values[index])
            signature.resize(index, fitted[index].shape)
        return tuple(fitted)
