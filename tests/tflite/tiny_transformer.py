"""A tiny language model with seeded weights, as litert-torch exports one: its signatures, tokeniser and bundle."""

import json
import struct
import zlib
from dataclasses import dataclass

import numpy as np
from expressions import argument, constant, join
from writer import File, Graph, const, flatbuffer

LAYERS, HEADS, KEYS, DEPTH, WIDTH = 2, 4, 2, 8, 32
SPECIAL = ["<pad>", "<start>", "<end>"]
LETTERS = [*"abcdefghijklmnopqrstuvwxyz .:\n\x1b", "<0xC3>", "<0xA9>"]  # the last two make an é
VOCABULARY = SPECIAL + LETTERS
TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}{{ m.role[0] }}:{{ m.content }}{{ eos_token }}\n{% endfor %}"
    "{% if add_generation_prompt %}a:{% endif %}"
)
FREQUENCIES = np.tile(100.0 ** -np.linspace(0, 1, DEPTH // 2), 2)


def _weights():
    rng = np.random.default_rng(1)
    sizes = {"q": HEADS * DEPTH, "k": KEYS * DEPTH, "v": KEYS * DEPTH, "out": WIDTH, "gate": WIDTH, "up": WIDTH}
    layers = [
        {name: rng.normal(0, 0.4, (rows, WIDTH)) for name, rows in (sizes | {"down": WIDTH}).items()}
        for _ in range(LAYERS)
    ]
    return *rng.normal(size=(2, len(VOCABULARY), WIDTH)), rng.normal(1, 0.2, WIDTH), layers


TABLE, HEAD, GAIN, WEIGHTS = _weights()
HEAD[: len(SPECIAL)] = 0  # so that it goes on until it is stopped


def expected_logits(tokens):
    """For each of the tokens, with no cache and in float64."""
    count, x = len(tokens), TABLE[tokens]
    angles = np.arange(count)[:, None, None] * FREQUENCIES

    def norm(x):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * GAIN

    def turn(x):
        return x * np.cos(angles) + np.concatenate([-x[..., DEPTH // 2 :], x[..., : DEPTH // 2]], -1) * np.sin(angles)

    for w in WEIGHTS:
        q, k, v = ((norm(x) @ w[name].T).reshape(count, -1, DEPTH) for name in "qkv")
        k, v = (np.repeat(each, HEADS // KEYS, 1) for each in (turn(k), v))
        weights = np.tril(np.exp(np.einsum("qhd,khd->hqk", turn(q), k) / DEPTH))
        x = x + np.einsum("hqk,khd->qhd", weights / weights.sum(-1, keepdims=True), v).reshape(count, -1) @ w["out"].T
        gate = norm(x) @ w["gate"].T
        x = x + (gate / (1 + np.exp(-gate)) * (norm(x) @ w["up"].T)) @ w["down"].T
    return norm(x) @ HEAD.T


def _rms_norm(x, gain):
    return x * ((x * x).mean() + 1e-5).rsqrt() * gain


@dataclass
class Model:
    context: int = 200
    prefills: tuple = (16,)
    values_transposed: bool = True
    boolean_mask: bool = False
    layers: int = LAYERS
    inline_norms: bool = False
    renamed: tuple = ()  # pairs of a usual name and another

    def write(self):
        file, names = File(), {}
        for name, length in [("decode", 1), *((f"prefill_{length}", length) for length in self.prefills)]:
            file.signatures[name] = graph = Graph(file) if file.signatures else file.main
            names[name] = self._signature(file, graph, length, name == "decode")

        def name_ends(model):
            for signature in model[7]:
                for side, listed in enumerate(names[signature[2]]):
                    for end, name in zip(signature[side], listed, strict=True):
                        end[0] = dict(self.renamed).get(name, name)

        return file.write(edit=name_ends)

    def file_of(self, length):
        """With one graph, and no signature."""
        file = File()
        self._signature(file, file.main, length, True)
        return file

    def _signature(self, file, graph, length, scores):
        tokens, positions = (
            argument(graph, np.zeros((1, length), np.int32)),
            argument(graph, np.zeros(length, np.int32)),
        )
        mask = argument(graph, np.zeros((1, 1, length, self.context), bool if self.boolean_mask else float))
        x = tokens.apply("EMBEDDING_LOOKUP", [tokens.reshape(length), TABLE], lambda i, table: table[i])
        x = x.reshape(1, length, WIDTH)
        angles = positions.unary("CAST", lambda p: p.astype(float)).reshape(1, length, 1) * FREQUENCIES
        cosines, sines = angles.unary("COS", np.cos), angles.unary("SIN", np.sin)

        def heads(x, weights):
            return x.dense(weights).reshape(1, length, -1, DEPTH).transpose(0, 2, 1, 3)

        def turn(x):
            return x * cosines + join([x.columns(DEPTH // 2, DEPTH) * -1.0, x.columns(0, DEPTH // 2)]) * sines

        def remember(update, axis):
            shape = [self.context if i == axis else size for i, size in enumerate(update.shape)]
            zero = constant(graph, np.int32([0]))
            start = join([positions.columns(0, 1) if i == axis else zero for i in range(4)])
            cache = x.apply("DYNAMIC_UPDATE_SLICE", [argument(graph, np.zeros(shape)), update, start], lambda c, *_: c)
            graph.outputs.append(cache.tensor)
            return cache

        for w in WEIGHTS[: self.layers]:
            y = self._norm(file, x)
            keys, values = remember(turn(heads(y, w["k"])), 2), heads(y, w["v"])
            values = remember(values.transpose(0, 1, 3, 2), 3) if self.values_transposed else remember(values, 2)
            queries = (turn(heads(y, w["q"])) * (1 / DEPTH)).reshape(1, KEYS, -1, DEPTH)
            products, masks = queries.matmul(keys, adjoint=True), join([mask] * (HEADS // KEYS), 2)
            weights = (masks.choose(products, -1e30) if self.boolean_mask else products + masks).softmax()
            mixed = weights.matmul(values, self.values_transposed).reshape(1, HEADS, length, DEPTH)
            x = x + mixed.transpose(0, 2, 1, 3).reshape(1, length, WIDTH).dense(w["out"])
            y = self._norm(file, x)
            gate = y.dense(w["gate"])
            x = x + (gate * gate.unary("LOGISTIC", lambda g: 1 / (1 + np.exp(-g))) * y.dense(w["up"])).dense(w["down"])
        graph.outputs += [self._norm(file, x).dense(HEAD).tensor] * scores
        cache = [f"kv_cache_{kind}_{layer}" for layer in range(self.layers) for kind in "kv"]
        return ["tokens", "input_pos", "mask", *cache], cache + ["logits"] * scores

    def _norm(self, file, x):
        if self.inline_norms:
            return _rms_norm(x, GAIN)
        body = Graph(file)
        y = _rms_norm(argument(body, x.value), argument(body, GAIN))
        body.outputs = [y.tensor]
        inputs = [x.tensor, const(np.float32(GAIN))]
        return type(x)(
            x.graph, x.graph.add("STABLEHLO_COMPOSITE", inputs, y.tensor, ["odml.rms_norm", body.index]), y.value
        )


def tokeniser_json():
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False) | {"special": True}
    vocabulary = {name: token for token, name in enumerate(VOCABULARY)}
    content = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
        "added_tokens": [{"id": token, "content": name, **flags} for token, name in enumerate(SPECIAL)],
        "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    return json.dumps(content).encode()


def message(*fields):
    """A protocol buffer of pairs of a number and bytes."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)

    return b"".join(varint(number << 3 | 2) + varint(len(data)) + data for number, data in fields)


def token_number(token):
    return message((1, message((1, bytes([token])))))


MODEL_SECTION, PIECES_SECTION, METADATA_SECTION, JSON_SECTION, WEIGHTS_SECTION = 3, 4, 5, 6, 7
METADATA = message((1, message((2, b"<start>"))), (2, token_number(2)), (7, TEMPLATE.encode()))


def usual_sections(model, metadata=METADATA):
    tokeniser = struct.pack("<Q", len(tokeniser_json())) + zlib.compress(tokeniser_json())
    return [(METADATA_SECTION, metadata), (JSON_SECTION, tokeniser), (MODEL_SECTION, model, "tf_lite_prefill_decode")]


def bundle(sections, version=1):
    """Each section is its kind, its bytes and perhaps its model type."""
    block, body, tables = 1024, b"", []
    for kind, data, *types in sections:
        begin = block + len(body)
        items = [{0: "model_type", 1: np.uint8(9), 2: {0: name}} for name in types]
        tables.append({0: items, 1: np.uint64(begin), 2: np.uint64(begin + len(data)), 3: np.uint8(kind)})
        body += data + bytes(-len(data) % block)
    header = flatbuffer({1: {0: tables}}, bytes(4))
    return (struct.pack("<8s4IQ", b"LITERTLM", version, 7, 0, 0, 32 + len(header)) + header).ljust(block, b"\0") + body
