"""Exports the models from Hugging Face: python -m bench.transformers.make_files FOLDER [chat|embed|vit]..."""
# ruff: noqa: E402

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

# litert-torch cannot be imported beside the package with which transformers fetches kernels.
os.environ |= {"USE_HUB_KERNELS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
sys.modules["kernels"] = None  # type: ignore[assignment]

import ai_edge_quantizer
import gguf
import litert_torch
import tensorflow as tf
import torch
import transformers
from ai_edge_quantizer import recipe
from huggingface_hub import hf_hub_download
from litert_torch.generative.export_hf.export import export

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM, MINILM_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
VIT = "google/vit-base-patch16-224"


class Wrapped(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inner: Any, function: Callable[..., Any]) -> None:
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, *inputs: Any, **named: Any) -> Any:
        return self.function(self.inner, *inputs, **named)


def quantise(folder: Path, stem: str, **recipes: Any) -> None:
    for form, rules in recipes.items():
        result = ai_edge_quantizer.Quantizer(str(folder / f"{stem}_f32.tflite"), rules).quantize()
        result.export_model(str(folder / f"{stem}_{form}.tflite"), overwrite=True)


def write_gguf(target: Path) -> None:
    """With no tokeniser, which llama-bench does not use."""
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(target, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if "q_proj" in name or "k_proj" in name:  # llama.cpp turns neighbours, and not halves
            weights = weights.reshape(-1, 2, config.head_dim // 2, config.hidden_size).swapaxes(1, 2)
        writer.add_tensor(names.get_name(name, [".weight"]), weights.reshape(parameter.shape))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def chat(folder: Path, work: Path) -> None:
    for name in "tokenizer.json", "tokenizer_config.json", "generation_config.json":
        shutil.copyfile(hf_hub_download(SMOLLM2, name), folder / name)
    export(SMOLLM2, str(work / "bundle"))
    (work / "bundle/model.litertlm").replace(folder / "smollm2.litertlm")
    plain = {"quantization_recipe": "none", "bundle_litert_lm": False, "keep_temporary_files": True}
    export(SMOLLM2, str(work), cache_length=1024, prefill_lengths=[128], **plain)
    (work / "model.tflite").replace(folder / "smollm2_f32.tflite")
    quantise(folder, "smollm2", i8=recipe.dynamic_wi8_afp32(), i4=recipe.dynamic_wi4b32_afp32())
    if shutil.which("llama-quantize"):
        write_gguf(work / "float.gguf")
        for form in "Q8_0", "Q4_0":
            subprocess.run(["llama-quantize", work / "float.gguf", folder / f"smollm2_{form}.gguf", form], check=True)


def pooled(encoder: Any, ids: Any, mask: Any) -> Any:
    total = (encoder(ids, mask)[0] * mask.unsqueeze(-1).float()).sum(1)
    return torch.nn.functional.normalize(total)


def in_tensorflow(encoder: Any, ids: Any) -> Any:
    """Only TensorFlow's converter leaves a length open."""

    def constant(parameter: Any) -> Any:
        return tf.constant(parameter.detach().numpy())

    def linear(layer: Any, x: Any) -> Any:
        return tf.linalg.matmul(x, constant(layer.weight), transpose_b=True) + constant(layer.bias)

    def normalised(layer: Any, x: Any) -> Any:
        centred = x - tf.reduce_mean(x, -1, True)
        scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, True) + layer.eps)
        return centred * scale * constant(layer.weight) + constant(layer.bias)

    def joined(block: Any, residual: Any, x: Any) -> Any:
        return normalised(block.LayerNorm, linear(block.dense, x) + residual)

    tables, width = encoder.embeddings, encoder.config.hidden_size
    heads = encoder.config.num_attention_heads
    places = constant(tables.position_embeddings.weight + tables.token_type_embeddings.weight[0])
    x = normalised(
        tables.LayerNorm, tf.gather(constant(tables.word_embeddings.weight), ids) + places[: tf.shape(ids)[0]]
    )
    for layer in encoder.encoder.layer:
        own = layer.attention.self
        split = [tf.reshape(linear(each, x), [-1, heads, width // heads]) for each in (own.query, own.key, own.value)]
        queries, keys, values = (tf.transpose(each, [1, 0, 2]) for each in split)
        weights = tf.nn.softmax(tf.linalg.matmul(queries, keys, transpose_b=True) * (width // heads) ** -0.5)
        x = joined(layer.attention.output, x, tf.reshape(tf.transpose(weights @ values, [1, 0, 2]), [-1, width]))
        x = joined(layer.output, x, tf.nn.gelu(linear(layer.intermediate.dense, x)))
    return tf.math.l2_normalize(tf.reduce_sum(x, 0, True), -1)


def embed(folder: Path, _: Path) -> None:
    shutil.copyfile(hf_hub_download(MINILM, "tokenizer.json"), folder / "minilm_tokenizer.json")
    for form, name in ("f32", "model"), ("i8", "model_quantized"):
        shutil.copyfile(hf_hub_download(MINILM_ONNX, f"onnx/{name}.onnx"), folder / f"minilm_{form}.onnx")
    encoder = transformers.AutoModel.from_pretrained(MINILM).eval()
    converter, module = litert_torch, Wrapped(encoder, pooled).eval()
    for length in 16, 32, 64, 128:
        ones = {name: torch.ones((1, length), dtype=torch.int32) for name in ("ids", "mask")}
        converter = converter.signature(f"embed_{length}", module, sample_kwargs=ones)
    converter.convert().export(str(folder / "minilm_f32.tflite"))
    quantise(folder, "minilm", i8=recipe.dynamic_wi8_afp32())
    function = tf.function(lambda ids: in_tensorflow(encoder, ids), autograph=False)
    traced = function.get_concrete_function(tf.TensorSpec([None], tf.int32, "ids"))
    for form in "f32", "i8":
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if form == "i8" else []
        (folder / f"minilm_{form}_open.tflite").write_bytes(converter.convert())


def vit(folder: Path, _: Path) -> None:
    model = Wrapped(transformers.AutoModelForImageClassification.from_pretrained(VIT), lambda net, x: net(x).logits)
    litert_torch.convert(model.eval(), (torch.zeros(1, 3, 224, 224),)).export(str(folder / "vit_f32.tflite"))
    quantise(folder, "vit", i8=recipe.dynamic_wi8_afp32())


if __name__ == "__main__":
    MAKERS = {"chat": chat, "embed": embed, "vit": vit}
    if len(sys.argv) < 2 or set(sys.argv[2:]) - MAKERS.keys():
        sys.exit(__doc__)
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    for task in sys.argv[2:] or MAKERS:
        with tempfile.TemporaryDirectory(dir=target) as scratch:
            MAKERS[task](target, Path(scratch))
