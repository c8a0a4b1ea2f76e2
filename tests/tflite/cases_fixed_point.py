"""Integer LSTMs and SVDF, which must give the very bytes of their arithmetic on every run."""

from dataclasses import dataclass

import numpy as np

from tests.tflite import fixed_point as fixed
from tests.tflite.cases import NONE, RELU, TANH, add, f32, like
from tests.tflite.writer import File, Tensor, byte, const, tensor

RUNS = 12
rng = np.random.default_rng(1)


def stored(dtype, shape, scale, zero_point=0, reach=None):
    limits = np.iinfo(dtype)
    low, high = (limits.min, limits.max) if reach is None else (-reach, reach)
    return Tensor(rng.integers(low, high + 1, shape).astype(dtype), float(np.float32(scale)), zero_point)


def matrix(rows, columns, spread=3):
    return const(stored(np.int8, (rows, columns), rng.uniform(0.5, 1) * spread / 127 / columns**0.5, reach=127))


def state(dtype, shape, scale, zero_point=0):
    return Tensor(np.full(shape, zero_point, dtype), float(np.float32(scale)), zero_point, variable=True)


def steps_of(t):
    return t.array.astype(np.int64) - t.zero_point


def product(x, x_scale, weights, scale, bias=None):
    sums = x @ steps_of(weights).T + (steps_of(bias) if bias else 0)
    return fixed.rescale(sums, fixed.ratio(weights.scale, x_scale, scale))


@dataclass
class Lstm:
    """`options` names some of: coupled, peephole, norm, projection and clips."""

    options: str = ""
    batches: int = 2
    inputs: int = 7
    units: int = 5
    width: int = 0  # of the output, if it is not `units`
    cell_bits: int = 12  # fraction bits

    def __post_init__(self):
        units, width, has = self.units, self.width or self.units, self.options.split().__contains__
        gates = "fco" if has("coupled") else "ifco"
        self.x = stored(np.int8, 0, 0.0123, -17)
        self.hidden = stored(np.int8, 0, 0.0061, 9)
        self.h = state(np.int8, (self.batches, width), *((0.011, -6) if has("projection") else (0.0061, 9)))
        self.c = state(np.int16, (self.batches, units), 2.0**-self.cell_bits)
        self.w = {g: matrix(units, self.inputs) for g in gates}
        self.r = {g: matrix(units, width) for g in gates}
        self.peepholes = {g: const(stored(np.int16, units, 2.1e-5)) for g in gates if g != "c" and has("peephole")}
        self.norms = {g: const(stored(np.int16, units, rng.uniform(3e-5, 7e-5))) for g in gates if has("norm")}
        self.scales = {g: np.float32(rng.uniform(2e-4, 4e-4) if has("norm") else 2**-12) for g in "ifco"}
        bias_scales = {g: self.norms[g].scale / 1024 if has("norm") else self.w[g].scale * self.x.scale for g in gates}
        self.biases = {g: const(stored(np.int32, units, s, reach=int(1 / s))) for g, s in bias_scales.items()}
        self.projection = matrix(width, units, 5) if has("projection") else None
        self.projection_bias = self.projection and const(stored(np.int32, width, 1e-4, reach=2000))
        self.clips = (0.9, 0.7) if has("clips") else (0.0, 0.0)
        self.now = {"h": steps_of(self.h), "c": steps_of(self.c)}

    def gate(self, g, x):
        scale, norm, peephole = self.scales[g], self.norms.get(g), self.peepholes.get(g)
        a = fixed.saturate(product(x, self.x.scale, self.w[g], scale, None if norm else self.biases[g]))
        a = fixed.saturate(a + product(self.now["h"], self.h.scale, self.r[g], scale))
        if peephole:
            seen = steps_of(peephole) * self.now["c"]
            halves_up = np.arange(self.units) < self.units // 16 * 16
            a = fixed.saturate(a + fixed.rescale(seen, fixed.ratio(peephole.scale, self.c.scale, scale), halves_up))
        if norm:
            a = np.stack([fixed.normalise(row, steps_of(norm), steps_of(self.biases[g]), norm.scale) for row in a])
        return fixed.tanh(a) if g == "c" else fixed.sigmoid(a)

    def clip(self, v, which, like, most):
        limit = min(int(np.float32(self.clips[which]) / np.float32(like.scale)), most)
        return v.clip(-limit, limit) if limit else v

    def step(self, x):
        """From the steps of an input to the stored output."""
        forget = self.gate("f", x)
        admit = self.gate("i", x) if "i" in self.w else 2**15 - 1 - forget
        c = fixed.shift(forget * self.now["c"], 15) + fixed.shift(admit * self.gate("c", x), 30 - self.cell_bits)
        self.now["c"] = c = self.clip(fixed.saturate(c), 0, self.c, 2**15 - 1)
        m = fixed.rescale(self.gate("o", x) * fixed.tanh(c, self.cell_bits), fixed.ratio(2**-30, 1, self.hidden.scale))
        if self.projection:
            m = fixed.saturate(m - self.hidden.zero_point, 8) + self.hidden.zero_point
            h = product(m, self.hidden.scale, self.projection, self.h.scale, self.projection_bias)
            h = self.clip(fixed.saturate(h + self.h.zero_point, 8), 1, self.h, 127)
        else:
            h = fixed.saturate(m + self.hidden.zero_point, 8)
        self.now["h"] = h - self.h.zero_point
        return h

    def model(self, steps=None, time_major=True, count=RUNS):
        """The file and its runs: of LSTM, or given `steps`, of UNIDIRECTIONAL_SEQUENCE_LSTM."""

        def arranged(form, sequence):
            return like(form, sequence[0] if steps is None else sequence if time_major else sequence.swapaxes(0, 1))

        file, runs = File(), []
        for xs in rng.integers(-128, 128, (count, steps or 1, self.batches, self.inputs)):
            ys = np.stack([self.step(x - self.x.zero_point) for x in xs])
            runs.append(([arranged(self.x, xs)], [arranged(tensor(self.h, variable=False), ys)]))
        inputs = [file.main.input(runs[0][0][0]), *map(self.w.get, "ifco"), *map(self.r.get, "ifco")]
        inputs += [*map(self.peepholes.get, "ifo"), *map(self.biases.get, "ifco")]
        inputs += [self.projection, self.projection_bias, self.h, self.c, *map(self.norms.get, "ifco")]
        gates = [Tensor(np.int16([]), self.scales[g]) if self.norms else tensor(f32([])) for g in "ifco"]
        name, last = ("LSTM", byte(0)) if steps is None else ("UNIDIRECTIONAL_SEQUENCE_LSTM", time_major)
        file.main.outputs = file.main.add(name, inputs, runs[0][1], [TANH, *self.clips, last], [*gates, self.hidden])
        return file, runs


def basic_lstm(batches, inputs, units, scale, count=RUNS):
    """Its states are inputs and outputs, and its gates come as i, c, f, o."""
    file, runs, unit = File(), [], (2**-7, 128)
    w = stored(np.int8, (4 * units, inputs + units), scale, reach=min(int(0.5 / scale), 119))
    w = const(w, array=np.uint8(steps_of(w) + 119), zero_point=119)
    bias = const(stored(np.int32, 4 * units, w.scale / 128, reach=5000))
    h, c = stored(np.uint8, (batches, units), *unit), stored(np.int16, (batches, units), 2**-11)
    for _ in range(count):
        x = stored(np.uint8, (batches, inputs), *unit)
        data = like(x, np.hstack([x.array, h.array]))
        sums = fixed.saturate(fixed.rescale(steps_of(data) @ steps_of(w).T + steps_of(bias), bias.scale * 2**12))
        i, g, f, o = np.split(sums, 4, 1)
        added = fixed.shift(fixed.times(fixed.sigmoid(i), fixed.tanh(g)), 4)
        new_c = fixed.saturate(added + fixed.times(fixed.sigmoid(f), steps_of(c)))
        new_h = fixed.shift(fixed.times(fixed.sigmoid(o), fixed.tanh(fixed.saturate(2 * new_c))), 8)
        runs.append(([x, h, c], [like(h, 128 + fixed.saturate(new_h, 8)), like(c, new_c)]))
        h, c = runs[-1][1]
    x, h, c = map(file.main.input, runs[0][0])
    outputs = [*runs[0][1], data, Tensor(np.int16(sums), 2**-12)]
    file.main.outputs = file.main.add("LSTM", [x, h, w, bias, c], outputs, [TANH, 0.0, 0.0, byte(1)])[:2]
    return file, runs


def svdf(batches, inputs, units, rank, slots, has_bias=True, activation=RELU, count=RUNS):
    """The state is narrow enough for some features to saturate."""
    file, runs, filters = File(), [], units * rank
    features, in_time = matrix(filters, inputs), const(stored(np.int16, (filters, slots), 0.003 / slots, reach=500))
    memory, y = state(np.int16, (batches, filters * slots), 7e-5), stored(np.int8, 0, 0.021, -40)
    bias = const(stored(np.int32, units, memory.scale * in_time.scale, reach=10**6)) if has_bias else None
    kept = np.zeros((batches, filters, slots), np.int64)
    for _ in range(count):
        x = stored(np.int8, (batches, inputs), 0.0123, -17)
        kept = np.dstack([kept[..., 1:], fixed.saturate(product(steps_of(x), x.scale, features, memory.scale))])
        sums = (kept * steps_of(in_time)).reshape(batches, units, -1).sum(2) + (steps_of(bias) if bias else 0)
        steps = fixed.rescale(sums, fixed.ratio(memory.scale, in_time.scale, y.scale))
        runs.append(([x], [like(y, fixed.saturate(steps + y.zero_point, 8))]))
    inputs = [file.main.input(runs[0][0][0]), features, in_time, bias, memory]
    file.main.outputs = file.main.add("SVDF", inputs, runs[0][1], [rank, activation])
    return file, runs


SEQUENCE = "UNIDIRECTIONAL_SEQUENCE_LSTM"
for options in "", "coupled clips", "peephole", "norm", "coupled peephole norm projection clips":
    add("LSTM", *Lstm(options, units=37).model(), steps=0)
    for time_major in False, True:
        add(SEQUENCE, *Lstm(options).model(3, time_major), steps=0)
for cell_bits in range(9, 16):
    add(SEQUENCE, *Lstm("projection", 1, 33, 70, 35, cell_bits).model(4), steps=0)
add(
    SEQUENCE,
    *Lstm("peephole projection", width=3).model(3),
    steps=0,
    unlike_litert="it gives peepholes to only as many units as there are outputs",
)
coarse = Lstm("peephole", batches=4, units=47, cell_bits=10)  # Many of its peepholes' terms are halves.
coarse.peepholes = {g: const(stored(np.int16, 47, 2**-5, reach=20)) for g in "ifo"}
add(SEQUENCE, *coarse.model(5), steps=0)
add("LSTM", *basic_lstm(2, 7, 5, 0.004), steps=0, unlike_litert="on x86 its right shift rounds negative halves up")
add("LSTM", *basic_lstm(1, 50, 40, 0.021), steps=0)  # At this scale there is no right shift.
add("SVDF", *svdf(2, 7, 5, 2, 4), steps=0)
add("SVDF", *svdf(1, 40, 37, 3, 7, has_bias=False), steps=0)
add("SVDF", *svdf(3, 4, 2, 1, 1, activation=NONE), steps=0, unlike_litert="it insists on RELU")
