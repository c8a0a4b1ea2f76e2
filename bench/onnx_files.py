"""The ONNX files that are raced: from their packages, from Hugging Face, or made here by ONNX Runtime's quantiser."""

import hashlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import files, inputs

_MINILM, _VOICES = "Xenova/all-MiniLM-L6-v2", "rhasspy/piper-voices"
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_DIGESTS = {  # the first digits of each SHA-256
    (_MINILM, "onnx/model.onnx"): "759c3cd2b7fe7e93",
    (_MINILM, "onnx/model_quantized.onnx"): "afdb6f1a0e45b715",
    (_MINILM, "tokenizer.json"): "da0e79933b9ed517",
    (_VOICES, _VOICE): "6f52a751e2349abe",
    (_VOICES, _VOICE + ".json"): "141d612cc0a95ed7",
}


def _downloaded(repository: str, name: str) -> Path:
    path = files.default_folder() / "onnx" / repository / name
    if not path.exists():
        from huggingface_hub import hf_hub_download

        content = Path(hf_hub_download(repository, name)).read_bytes()
        if not hashlib.sha256(content).hexdigest().startswith(_DIGESTS[repository, name]):
            raise RuntimeError(f"{name} of {repository} is no longer the file that was pinned")
        with files.write_whole(path) as partial:
            partial.write_bytes(content)
    return path


def _packaged(package: str, name: str) -> Path:
    """Without importing the package, which may want an engine."""
    found = importlib.util.find_spec(package)
    if not found or not found.origin:
        raise RuntimeError(f"{package} is not installed; see bench/requirements-no-deps.txt")
    return Path(found.origin).parent / name


def _made(name: str, make: Callable[[Path], None]) -> Path:
    path = files.default_folder() / "onnx" / name
    if not path.exists():
        with files.write_whole(path) as partial:
            make(partial)
    return path


def photographs(count: int, seed: int) -> list[Any]:
    """Each is one input of MobileNet."""
    return list(inputs.pictures(count, 224, 224, np.random.default_rng(seed)).transpose(0, 3, 1, 2)[:, None].copy())


def _mobilenet_v2(path: Path) -> None:
    """As PyTorch exports it, with seeded weights. Positive biases keep rounding errors from growing."""
    import onnx
    from onnx import helper

    random = np.random.default_rng(0)
    nodes: list[Any] = []
    constants: list[Any] = []

    def add(operator: str, *operands: Any, **attributes: Any) -> str:
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                constants.append(onnx.numpy_helper.from_array(np.asarray(operand, np.float32), f"c{len(constants)}"))
            names.append(operand if isinstance(operand, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, names, [f"t{len(nodes)}"], f"n{len(nodes)}", **attributes))
        return str(nodes[-1].output[0])

    def conv(x: str, depth: int, out: int, size: int = 1, stride: int = 1, clips: bool = True) -> str:
        """A depth of 1 is depthwise."""
        weights = random.normal(size=(out, depth, size, size))
        weights = (weights - weights.mean(axis=(1, 2, 3), keepdims=True)) / np.sqrt(weights[0].size)
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        y = add("Conv", x, weights, random.normal(1.5 * clips, 0.1, out), group=out if depth == 1 else 1, **window)
        return add("Clip", y, 0, 6) if clips else y

    x, depth = conv("picture", 3, 32, 3, 2), 32
    stages = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)
    for growth, out, blocks, stride in stages:
        for block in range(blocks):
            y = conv(x, depth, depth * growth) if growth > 1 else x
            y = conv(conv(y, 1, depth * growth, 3, 1 if block else stride), depth * growth, out, clips=False)
            x, depth = add("Add", x, y) if block else y, out
    features = add("Flatten", add("GlobalAveragePool", conv(x, depth, 1280)))
    weights = random.normal(size=(1000, 1280))
    scores = add("Gemm", features, weights - weights.mean(axis=1, keepdims=True), np.zeros(1000), transB=1)
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)]
        for name, shape in (("picture", [1, 3, 224, 224]), (scores, [1, 1000]))
    ]
    graph = helper.make_graph(nodes, "mobilenet_v2", *ends, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def _mobilenet_v2_qdq(path: Path) -> None:
    from onnxruntime import quantization

    class Calibration:
        def __init__(self) -> None:
            self._feeds = iter([{"picture": picture} for picture in photographs(6, 0)])

        def get_next(self) -> Any:
            return next(self._feeds, None)

    source = _made("mobilenet_v2.onnx", _mobilenet_v2)
    # Unsigned activations are what it runs fastest on x86.
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(source, path, Calibration(), per_channel=True, activation_type=unsigned)


def _minilm_4_bits(path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source = onnx.load(_downloaded(_MINILM, "onnx/model.onnx"))
    quantiser = MatMulNBitsQuantizer(source, block_size=32, is_symmetric=True, accuracy_level=4)
    quantiser.process()
    onnx.save(quantiser.model.model, path)


def _voice() -> Path:
    _downloaded(_VOICES, _VOICE + ".json")
    return _downloaded(_VOICES, _VOICE)


def minilm_tokeniser() -> Path:
    return _downloaded(_MINILM, "tokenizer.json")


FILES: dict[str, Callable[[], Path]] = {
    "magika": lambda: _packaged("magika", "models/standard_v3_3/model.onnx"),
    "ocr_detect": lambda: _packaged("rapidocr", "models/PP-OCRv6_det_small.onnx"),
    "ocr_turn": lambda: _packaged("rapidocr", "models/ch_ppocr_mobile_v2.0_cls_mobile.onnx"),
    "ocr_read": lambda: _packaged("rapidocr", "models/PP-OCRv6_rec_small.onnx"),
    "silero_vad": lambda: _packaged("silero_vad", "data/silero_vad.onnx"),
    "piper": _voice,
    "minilm": lambda: _downloaded(_MINILM, "onnx/model.onnx"),
    "minilm_int8": lambda: _downloaded(_MINILM, "onnx/model_quantized.onnx"),
    "minilm_4_bits": lambda: _made("minilm_4_bits.onnx", _minilm_4_bits),
    "mobilenet_v2_qdq": lambda: _made("mobilenet_v2_qdq.onnx", _mobilenet_v2_qdq),
}
