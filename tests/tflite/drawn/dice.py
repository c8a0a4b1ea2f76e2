"""Drawing a small model, with the answer that NumPy gives."""

import zlib
from dataclasses import dataclass, field

import numpy as np

from tests.tflite.writer import File, Tensor, byte, packed, tensor

# A form is a type; with "q" before it, it has a scale.
FLOATS = ["float32"] * 5 + ["float16", "float16", "float64"]
WIDE, NARROW, QUANTISED = ["int32", "int64"], ["int8", "uint8", "int16", "uint16"], ["qint8", "quint8", "qint16"]
UNSIGNED, COMPLEX = ["uint32", "uint64"], ["complex64", "complex64", "complex128"]
INTEGERS = WIDE + UNSIGNED + NARROW
REALS = FLOATS + 2 * QUANTISED
NUMBERS = REALS + 2 * WIDE + UNSIGNED
ANY = [*NUMBERS, *NARROW, *COMPLEX[1:], "bool"]
NOT_FINITE = [np.nan, np.inf, -np.inf]
EXTREMES = [*NOT_FINITE, 0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -2.5, 88, -100, 2**23 + 1, 2**31, 1e-30, 1e30, -3e38]
ACTIVATIONS = {1: (0, None), 2: (-1, 1), 3: (0, 6)}

# Types that LiteRT's Python interface lacks, and what stands for each until a model is finished.
DISGUISES = {"BFLOAT16": "float32", "INT4": "int8", "UINT4": "uint8"}
UNDISGUISED = "BITCAST", "LSH_", "NON_MAX_", "TFLite_", "STABLEHLO_CASE", "UNSORTED_"

recipes = {}


def draws(*names):
    def register(recipe):
        recipes.update(dict.fromkeys(names, recipe))
        return recipe

    return register


@dataclass
class Answer:
    """What an output must be. The elements of `values` count in stored numbers."""

    declared: Tensor
    values: np.ndarray
    room: float = 0  # an error that is allowed, besides a float's rounding
    free: object = False  # the elements that may be anything
    precision: float = 0  # its relative error, if that is more than its array's type has


@dataclass
class Draw:
    file: File = field(default_factory=File)
    runs: list = field(default_factory=list)  # the inputs of each
    answers: list | None = None  # of all the runs; None if only LiteRT knows them
    unwritten: object = None  # where only LiteRT knows them: from nnport's outputs, the places that it leaves out
    subject: tuple | None = None  # the name, inputs, outputs and options of its operator, if that is not the last
    invalid: bool = False  # it must fail
    litert_room: float = 0  # how much further off LiteRT may be, as a share of an output's range

    @property
    def operator(self):
        return self.subject or self.file.main.operators[-1][:4]


class Dice:
    def __init__(self, name, seed):
        self.name, self.rng = name, np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.edgy, self.hollow, self.open = self.chance(0.4), self.chance(0.08), False
        self.disguise = self.pick([*DISGUISES, *[""] * 10])
        self.draw = Draw()
        self.main = self.draw.file.main

    def chance(self, share):
        return bool(self.rng.random() < share)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist() if count is not None else self.between(low, high, 1)[0]

    def size(self, most=5):
        """Now and then large enough for vector loops, or 0."""
        return 0 if self.hollow and self.chance(0.4) else self.between(1, most if self.chance(0.9) else 8 * most)

    def shape(self, least=0, most=5):
        shape = [self.size() for _ in range(self.between(least, most))]
        return shape if np.prod(shape) < 5000 else self.shape(least, most)

    def part_of(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.5):
            return shape
        return [1 if self.chance(0.4) else size for size in shape[self.between(0, len(shape)) :]]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def sprinkle(self, array, edges):
        if self.edgy and array.size and len(edges):
            for at in self.rng.integers(array.size, size=self.between(1, 1 + min(array.size // 4, 8))):
                array.flat[at] = self.pick(edges)
        return array

    def tensor(self, form, shape, low=-3, high=3, edges=EXTREMES, like=None):
        """Constant one time in four. Integers reach three times as far as reals."""
        dtype, steps = np.dtype(form.removeprefix("q")), (None, 0)
        if dtype.kind == "f":
            array = self.sprinkle(np.asarray(self.rng.uniform(low, high, shape), dtype), edges)
        elif dtype.kind == "c":
            array = np.empty(shape, dtype)
            array.real, array.imag = (
                self.sprinkle(self.rng.uniform(low, high, [*shape, 1]), edges)[..., 0] for _ in "ri"
            )
        elif dtype.kind == "b":
            array = np.asarray(self.rng.random(shape) < self.pick([0.1, 0.5, 0.9]))
        elif form[0] == "q":
            info = np.iinfo(dtype)
            steps = (like.scale, like.zero_point) if like else self.steps(dtype, low, high)
            array = np.asarray(self.rng.integers(info.min, info.max + 1, shape), dtype)
        else:
            info = np.iinfo(dtype)
            array = np.asarray(self.rng.integers(max(3 * low, info.min), 3 * high + 1, shape), dtype)
            extremes = [info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 2, info.max // 255, 0]
            self.sprinkle(array, extremes if edges is EXTREMES else [])
        if form[0] != "q" and dtype.name == DISGUISES.get(self.disguise):
            array = narrowed(array)
        return Tensor(array, *steps, constant=self.chance(0.25))

    def steps(self, dtype, low, high):
        """A scale and zero point for about this range."""
        info, stretch = np.iinfo(dtype), self.rng.uniform(0.7, 1.3)
        low, high = min(low, 0) * stretch, max(high, 0.01) * stretch
        if info.bits > 8 and self.chance(0.9):
            return float(np.float32(max(high, -low) / info.max)), 0
        scale = (high - low) / (info.max - info.min)
        return float(np.float32(scale)), info.min + round(-low / scale)

    def parameter(self, values, dtype=None, computed=0.2):
        """Integers that shapes depend on."""
        t = Tensor(
            np.asarray(values, dtype or self.pick(["int32", "int32", "int64"])), constant=not self.chance(computed)
        )
        self.open |= not t.constant
        return t

    def spoil(self, t, *bad):
        """Now and then makes one integer wrong: one of `bad`, or the same in its low 32 bits."""
        if self.edgy and t.array.size and self.chance(0.5):
            at = self.rng.integers(t.array.size)
            wraps = [int(t.array.flat[at]) + (1 << 32), int(t.array.flat[at]) - (1 << 32)] * (t.array.itemsize == 8)
            if choices := [*bad, *wraps]:
                t.array.flat[at] = self.pick(choices)
                self.draw.invalid = True
        return t

    def activation(self):
        code = self.pick([0, 0, 1, 2, 3])

        def activate(y):
            if not code or y.dtype.kind == "c":
                return y
            low, high = ACTIVATIONS[code]
            return y.clip(max(low, 0) if y.dtype.kind == "u" else low, high)

        return byte(code), activate

    def result(self, form, reals, room=1e-5, steps=None):
        """An output that is computed from real numbers."""
        dtype, reals = np.dtype(form.removeprefix("q")), np.asarray(reals)
        if form[0] != "q":
            values = reals.astype(dtype)
            return Answer(
                Tensor(values), values, 0 if dtype.kind not in "fc" else room * (300 if dtype == "float16" else 1)
            )
        finite, info = reals[np.isfinite(reals)], np.iinfo(dtype)
        scale, zero_point = steps or self.steps(
            dtype, max(finite.min(initial=0), -1e4), min(finite.max(initial=0), 1e4)
        )
        values = np.asarray((np.rint(np.nan_to_num(reals) / scale) + zero_point).clip(info.min, info.max), dtype)
        return Answer(Tensor(values, scale, zero_point), values, 1 + room / scale, np.isnan(reals))

    def moved(self, like, stored):
        """An output whose elements are those of an input."""
        values = np.asarray(stored, like.array.dtype)
        return Answer(tensor(like, array=values, constant=False, type=None, stored=None), values)

    def exact(self, values, dtype=None):
        return self.moved(Tensor(np.asarray(values, dtype)), values)

    def of_computed_size(self, t):
        """The same, as a slice whose size is an input."""
        size = self.main.input(np.int32(t.array.shape))
        self.open = True
        return self.main.add("SLICE", [t, [0] * t.array.ndim, size], tensor(t, open_dims=tuple(range(t.array.ndim))))

    def is_disguised(self, t):
        plain = t is not None and t.scale is None and not (t.type or t.blocks)
        return plain and t.array.dtype.name == DISGUISES.get(self.disguise)

    def fits_disguise(self, inputs, answers):
        """Only where NumPy knows the answer, and for integers only where they are moved."""
        tensors = [t for t in inputs if self.is_disguised(t)]
        results = [a.declared for a in answers if self.is_disguised(a.declared) and self.disguise != "BFLOAT16"]
        fit = all(np.array_equal(t.array, narrowed(t.array), True) for t in tensors + results)
        return (
            tensors
            and fit
            and not self.name.startswith(UNDISGUISED)
            and not any(t.variable or t.stored for t in tensors)
        )

    def add_in_disguise(self, inputs, declared, options, answers):
        """The operator sees the rare type, between casts from and to its stand-in."""

        def cast(t, **changes):
            through = self.main.add("CAST", [t], tensor(t, array=np.float32(t.array), type=None, constant=False))
            return self.main.add("CAST", [through], tensor(t, **changes))

        def given(t):
            if t.constant and self.disguise == "BFLOAT16":
                return tensor(t, type="BFLOAT16", stored=(t.array.view(np.uint32) >> 16).astype(np.uint16).tobytes())
            return packed(t, 4) if t.constant else cast(t, type=self.disguise)

        inputs = [given(t) if self.is_disguised(t) else t for t in inputs]
        rare = [tensor(t, type=self.disguise) if self.is_disguised(t) else t for t in declared]
        self.draw.subject = self.name, inputs, rare, options
        self.main.outputs = [
            cast(t, type=None) if t.type else t for t in self.main.add(self.name, inputs, rare, options)
        ]
        for answer in answers:
            answer.precision = 2**-7 * (self.disguise == "BFLOAT16" and answer.values.dtype == np.float32)

    def operator(self, inputs, answers, options=None):
        """Finishes a model of one operator."""
        answers = answers if isinstance(answers, list) else [answers]
        inputs = [None if t is None else tensor(t) for t in inputs]
        self.main.inputs = list(dict.fromkeys(t for t in inputs if t and not t.constant and not t.variable))
        first = inputs[0]
        if first in self.main.inputs and first.array.ndim and first.array.size and self.chance(0.08):
            inputs[0] = self.of_computed_size(first)
        declared = [tensor(a.declared, open_dims=tuple(range(a.values.ndim * self.open))) for a in answers]
        self.draw.subject = self.name, inputs, declared, options
        if self.fits_disguise(inputs, answers):
            self.add_in_disguise(inputs, declared, options, answers)
        else:
            self.main.outputs = self.main.add(self.name, inputs, declared, options)
        self.draw.runs, self.draw.answers = [[t.array for t in self.main.inputs]], answers


def narrowed(array):
    """Floats cut to bfloat16, and bytes wrapped to 4 bits."""
    if array.dtype.kind == "f":
        return np.asarray(array.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)
    return np.asarray(array << 4 >> 4)


def real(t):
    """Floats and quantised numbers in float64; integers as they are."""
    return t.array.astype(float) if t.array.dtype.kind == "f" else np.asarray(t.real)


def draw(name, seed):
    dice = Dice(name, seed)
    with np.errstate(all="ignore"):
        recipes[name](dice, name)
    return dice.draw
