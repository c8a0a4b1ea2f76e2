"""A model's file as a function of NumPy arrays."""

import difflib
import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from nnport.arrays import Array
from nnport.runner import Runner
from nnport.session import Source
from nnport.spec import Spec, specs_of

_MOST_LISTED = 8  # names in a message


class Model:
    """A compiled model. Calls from several threads take turns; `new_session` gives one that runs beside it."""

    def __init__(
        self,
        source: Source,
        *,
        device: str | None = None,
        threads: int = 0,
        signature: str | None = None,
        seed: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        options: dict[str, Any] = {"device": device, "threads": threads, "signature": signature}
        options |= {name: value for name, value in (("seed", seed), ("time_limit", time_limit)) if value is not None}
        self._start(Runner(source, **options), options)

    def __call__(self, /, *values: ArrayLike, **named: ArrayLike) -> Any:
        """Takes inputs in the model's order or by name. Returns the one output, or a tuple if there are several."""
        if named or len(values) != len(self.inputs):
            values = self._in_order(values, named)
        results = self._runner.try_call(values, self._no_targets)
        if results is None:
            results = self._runner.compute(values, self._no_targets, self._convert)
        return results[0] if len(results) == 1 else tuple(results)

    def run(self, inputs: Mapping[str, ArrayLike], out: Mapping[str, Array] | None = None) -> dict[str, Array]:
        """Takes the inputs by name, and returns all the outputs by name.

        Those named in `out` are written into its arrays, which may be among the inputs. The others are new arrays.
        """
        targets = self._no_targets
        if out:
            if not out.keys() <= self._output_names.keys():
                raise TypeError(_unknown("output", out, self._output_names))
            targets = tuple(map(out.get, self._output_names))
        results = self._runner.compute(self._in_order((), inputs), targets, self._convert)
        return dict(zip(self._output_names, results, strict=True))

    def signature(self, name: str) -> "Model":
        """One of `signatures`, on the same weights and variables."""
        known = self._others.get(name)
        if not known or known._runner.closed:
            known = self._others[name] = self._relative(self._runner.signature(name), signature=name)
        return known

    def new_session(self) -> "Model":
        """The same signature on the same weights, with variables of its own, as they are in a model just loaded."""
        return self._relative(self._runner.new_session())

    def reset(self) -> None:
        """Forgets the state that a recurrent model keeps between runs, for all of its signatures."""
        self._runner.reset()

    def close(self) -> None:
        """Frees the model now, and not when the last reference goes. Signatures and sessions taken from it go on."""
        self._runner.close()
        self._others.clear()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __copy__(self) -> "Model":
        return self.new_session()

    def __deepcopy__(self, _: object) -> "Model":
        return self.new_session()

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the file and the options, so it loads on another machine. It holds no state."""
        return functools.partial(type(self), **self._options), (self._runner.file_bytes(),)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{spec.name!r}: {spec.dtype}{list(spec.shape)}" for spec in specs)
            for specs in (self.inputs, self.outputs)
        )
        return f"<nnport.Model ({inputs}) -> ({outputs})>"

    def _start(self, runner: Runner, options: dict[str, Any]) -> None:
        self._runner = runner
        self._options = options
        self._others: dict[str, Model] = {}
        self.inputs = specs_of(runner.inputs)
        self.outputs = specs_of(runner.outputs)
        self.signatures = tuple(runner.signatures)
        self._input_names = dict.fromkeys(spec.name for spec in self.inputs)
        self._output_names = dict.fromkeys(spec.name for spec in self.outputs)
        self._no_targets: tuple[Array | None, ...] = (None,) * len(self.outputs)
        self._convert: Callable[[int, ArrayLike], Array] = functools.partial(_accept, self.inputs)

    def _relative(self, runner: Runner, **changes: object) -> "Model":
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._start(runner, self._options | changes)
        return other

    def _in_order(self, values: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> tuple[ArrayLike, ...]:
        rest = dict.fromkeys(list(self._input_names)[len(values) :]) if values else self._input_names
        if len(values) > len(self.inputs) or named.keys() != rest.keys():
            raise TypeError(_mismatch(list(self._input_names), len(values), list(named)))
        return (*values, *map(named.__getitem__, rest))


def _accept(specs: Sequence[Spec], index: int, value: ArrayLike) -> Array:
    return specs[index]._accept(value)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more


def _unknown(what: str, given: Collection[str], known: Collection[str]) -> str:
    """Names the first that is not known; "" if all are."""
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(str(name), known, 1)
            return f"no {what} is named {name!r}" + (f" (the nearest is {near[0]!r})" if near else "")
    return ""


def _mismatch(names: list[str], by_position: int, by_name: list[str]) -> str:
    missing = [name for name in names[by_position:] if name not in by_name]
    repeated = [name for name in names[:by_position] if name in by_name]
    faults = [
        f"expected {len(names)} inputs, found {by_position}" if by_position > len(names) else "",
        _unknown("input", by_name, names),
        f"missing the input{'s' * (len(missing) > 1)} {_listed(missing)}" if missing else "",
        f"{_listed(repeated)} given both by position and by name" if repeated else "",
    ]
    if max(len(names), len(by_name)) <= _MOST_LISTED:
        faults.append(f"expected the inputs {names}, found {by_position} by position and {by_name} by name")
    return "; ".join(filter(None, faults))


def load(
    source: Source,
    *,
    device: str | None = None,
    threads: int = 0,
    signature: str | None = None,
    seed: int | None = None,
    time_limit: float | None = None,
) -> Model:
    """Imports and compiles a model's file, given as a path or as its bytes.

    `device` names the only device to use; without it each operation goes to the fastest. `threads` is the most that a
    run uses; 0 means NNPORT_THREADS, or one per fast core. `signature` chooses a graph other than the main one.
    `seed` fixes the random operators that have none in the file. A run fails after `time_limit` seconds.
    """
    return Model(source, device=device, threads=threads, signature=signature, seed=seed, time_limit=time_limit)
