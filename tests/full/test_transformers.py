"""Real transformers. Most tests need the files that `make bench-transformers` makes, and skip without them."""

import json

import jinja2
import keras
import numpy as np
import pytest
import tensorflow as tf

import nnport
from bench.files import default_folder
from bench.transformers import race, tasks
from bench.transformers.__main__ import LINES
from bench.transformers.engines import CompiledModel, Nnport
from nnport.chat import Chat
from nnport.chat.tokenisers import JsonTokeniser
from nnport.runner import Runner

FOLDER = default_folder() / "transformers"
PROMPT = " ".join(LINES[:14]) + " What does the baker do after she shapes the loaves?"
END_OF_TURN, NEW_TOKENS = 2, 24


def made(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"{FOLDER / name} has not been made")
    return FOLDER / name


def opened(kind, name):
    engine = kind()
    engine.open(made(name), 2)
    return engine


def tokens_of(text, name="tokenizer.json", **options):
    return JsonTokeniser(made(name).read_bytes()).encode(text, **options)


def plain_loop(engine):
    """Whole chunks of the prompt, and then one token at a time."""
    template = jinja2.Template(json.loads(made("tokenizer_config.json").read_text())["chat_template"])
    tokens = tokens_of(template.render(messages=[{"role": "user", "content": PROMPT}], add_generation_prompt=True))
    given, places, at = len(tokens), engine.input_shapes("decode")["mask"][-1], 0
    assert given > 128 + 64
    while len(tokens) < given + NEW_TOKENS and (len(tokens) == given or tokens[-1] != END_OF_TURN):
        name, length = ("prefill_128", 128) if at + 128 < given else ("decode", 1)
        _, outputs = tasks.timed_step(engine, name, tokens[at : at + length], at, places)
        at += length
        if at == len(tokens):
            tokens.append(int(outputs[0].argmax()))
    return JsonTokeniser(made("tokenizer.json").read_bytes()).decode(tokens[given:])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("smollm2.litertlm", Nnport),
        ("smollm2_i8.tflite", Nnport),
        ("smollm2_i4.tflite", Nnport),
        ("smollm2_f32.tflite", CompiledModel),
    ],
)
def test_greedy_chat_is_a_plain_loop_over_the_signatures(name, kind):
    text = Chat(made(name), threads=1).reply(PROMPT, max_tokens=NEW_TOKENS).read()
    assert len(text.split()) > 5
    assert text == plain_loop(opened(kind, name))


@pytest.mark.parametrize("name", ["smollm2.litertlm", "smollm2_i4.tflite", "minilm_i8.tflite", "minilm_i8_open.tflite"])
def test_every_step_is_fused_and_on_the_cpu(name):
    for signature in nnport.load(made(name)).signatures:
        steps = Runner(made(name), signature=signature).profile()
        kernels = " ".join(step.kernel for step in steps)
        assert {step.device for step in steps} <= {"nnport-cpu", "runtime"}
        assert [word for word in ("attention", "norm", "softmax", "rsqrt") if word in kernels] == ["attention", "norm"]


# The error of 4-bit weights is so large that over the few steps of a chat either engine may come out ahead.
@pytest.mark.parametrize(("form", "task"), [("i8", tasks.chat), ("i8", tasks.read_text), ("i4", tasks.read_text)])
def test_scores_are_as_near_the_float_models_as_literts(form, task):
    tokens = tokens_of(" ".join(LINES))
    exact = task(opened(CompiledModel, "smollm2_f32.tflite"), tokens).results
    ours, theirs = (
        race.divergence(task(opened(kind, f"smollm2_{form}.tflite"), tokens).results, exact)
        for kind in (Nnport, CompiledModel)
    )
    assert ours <= theirs


def test_embeddings_are_as_near_the_float_models_as_literts():
    sentences = [tokens_of(line, "minilm_tokenizer.json", framed=True) for line in LINES]
    exact = tasks.embed(opened(CompiledModel, "minilm_f32.tflite"), sentences).results
    ours, theirs = (
        race.cosines(tasks.embed(opened(kind, "minilm_i8.tflite"), sentences).results, exact).mean()
        for kind in (Nnport, CompiledModel)
    )
    assert ours >= theirs


def test_keras_layers_are_fused():
    keras.utils.set_random_seed(0)
    x = keras.Input((12, 64), batch_size=1)
    y = keras.layers.LayerNormalization(gamma_initializer="uniform", beta_initializer="uniform")(x)
    y = keras.layers.RMSNormalization()(keras.layers.MultiHeadAttention(4, 16)(y, y))
    model = keras.Model(x, keras.layers.GroupQueryAttention(16, 4, 2)(y, y, use_causal_mask=True))
    runner = Runner(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    kernels = [step.kernel for step in runner.profile()]
    assert [kernels.count(name) for name in ("layer norm", "rms norm", "attention")] == [1, 1, 2]
    data = np.random.default_rng(0).normal(size=(1, 12, 64)).astype(np.float32)
    np.testing.assert_allclose(runner(data)[0], model(data), 0, 1e-5)
