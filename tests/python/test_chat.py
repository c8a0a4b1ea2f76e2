"""nnport.chat and the examples for transformers, on a tiny model."""

import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import tiny_transformer as tiny
from expressions import argument
from tiny_transformer import VOCABULARY, Model, bundle, expected_logits, message, token_number, usual_sections
from writer import File, Graph

import nnport
from nnport.chat import Chat, ContextFullError, Decoder
from nnport.chat.bundle import read_bundle
from nnport.chat.language import read_folder
from nnport.chat.sampling import Sampler
from nnport.runner import Runner

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("NNPORT_BUILD", "build")
MODEL = Model().write()
PROMPT = "the ferry leaves the north pier at seven. it carries forty cars."  # longer than a chunk
START, END = 1, 2


def spelt(text):
    return [VOCABULARY.index(letter) for letter in text]


def conversation(prompt):
    return [START, *spelt(f"u:{prompt}"), END, *spelt("\na:")]


def greedy(tokens, count, stops=(END,)):
    new = []
    while len(new) < count and (token := int(expected_logits(tokens + new)[-1].argmax())) not in stops:
        new.append(token)
    return new


def text_of(tokens):
    names = [VOCABULARY[token] for token in tokens if token >= len(tiny.SPECIAL)]
    return b"".join(bytes.fromhex(n[3:5]) if len(n) > 1 else n.encode() for n in names).decode(errors="replace")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.tflite").write_bytes(MODEL)
    (tmp_path / "tokenizer.json").write_bytes(tiny.tokeniser_json())
    settings = {"chat_template": tiny.TEMPLATE, "bos_token": {"content": "<start>"}, "eos_token": "<end>"}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(settings))
    (tmp_path / "apart").mkdir()
    (tmp_path / "apart/model.litertlm").write_bytes(bundle(usual_sections(MODEL)))
    return tmp_path


def chat_with(folder, model=MODEL, metadata=tiny.METADATA):
    (folder / "other.litertlm").write_bytes(bundle(usual_sections(model, metadata)))
    return Chat(folder / "other.litertlm")


def python(*arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "timeout": 60} | options
    return subprocess.run([sys.executable, *map(str, arguments)], env=environment, **options)


# ---- The model. ----

FORMS = [
    Model(),
    Model(values_transposed=False, boolean_mask=True),
    Model(prefills=(8, 64)),
    Model(prefills=()),
    Model(prefills=(256,), context=256),
]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("form", FORMS, ids=str)
def test_scores_after_any_tokens(form, threads):
    """Going on, going back, changing the middle, and reaching the last place."""
    decoder = Decoder(nnport.load(form.write(), threads=threads))
    tokens = np.random.default_rng(0).integers(0, len(VOCABULARY), form.context).tolist()
    changed = tokens[:20] + tokens[:90]
    for given in tokens[:1], tokens[:40], tokens[:41], tokens[:41], tokens[:30], changed, tokens[:189], tokens:
        np.testing.assert_allclose(decoder.logits(given), expected_logits(given)[-1], 1e-3, 1e-3)
    with pytest.raises(ContextFullError, match=f"{form.context} tokens, found {form.context + 1}"):
        decoder.logits([*tokens, 0])


@pytest.mark.parametrize("signature", ["decode", "prefill_16"])
@pytest.mark.parametrize("form", FORMS[:2], ids=str)
def test_each_pattern_is_one_step_and_the_cache_stays_in_place(form, signature):
    steps = Runner(form.write(), signature=signature).profile()
    kernels = [step.kernel for step in steps]
    attending = tiny.LAYERS - (signature != "decode")  # a prefill ends at its last update
    assert {step.device for step in steps} == {"nnport-cpu", "runtime"}
    assert kernels.count("update in place") == 2 * tiny.LAYERS
    assert kernels.count("attention") == attending
    assert kernels.count("rope") == attending + tiny.LAYERS
    assert kernels.count("rms norm") == 2 * attending + 1
    assert not {"softmax", "matmul"} & set(kernels)


def test_the_reference_device_gives_the_same():
    decoder, tokens = Decoder(nnport.load(MODEL, device="nnapi-reference")), conversation(PROMPT)
    np.testing.assert_allclose(decoder.logits(tokens), expected_logits(tokens)[-1], 1e-3, 1e-3)


def test_a_recurrent_state_is_neither_padded_nor_rewound():
    """The score is the sum of the tokens so far."""
    file = File()
    for name, length in ("decode", 1), ("prefill", 4):
        file.signatures[name] = graph = Graph(file) if file.signatures else file.main
        shapes = (1, length), length
        tokens, _ = (argument(graph, np.zeros(shape, np.int32)) for shape in shapes)
        argument(graph, np.zeros((1, 1, length, 20)))
        state = argument(graph, np.zeros((1, 1))) + (tokens.unary("CAST", lambda x: x.astype(float)) + 1.0).sum()
        graph.outputs = [state.tensor, (state * 1.0).tensor]

    def name_ends(model):
        for signature in model[7]:
            names = "tokens", "input_pos", "mask", "state", "state", "logits"
            for end, name in zip(signature[0] + signature[1], names, strict=True):
                end[0] = name

    decoder = Decoder(nnport.load(file.write(edit=name_ends)))
    for tokens in [1, 2, 3, 4, 5, 6, 7, 8], [1, 2, 3, 4, 5, 6, 7, 8, 9], [1, 2, 3], [1, 2, 3]:
        assert decoder.logits(tokens) == sum(tokens) + len(tokens)


@pytest.mark.parametrize(
    ("renamed", "reason"),
    [(("tokens", "embeddings"), "the input 'tokens'"), (("mask", "bias"), "input 'bias'"), (("logits", "y"), "logits")],
)
def test_signatures_of_another_kind(renamed, reason):
    with pytest.raises(ValueError, match=reason):
        Decoder(nnport.load(Model(renamed=[renamed]).write()))


# ---- Conversations. ----


@pytest.mark.parametrize("name", ["model.tflite", "apart/model.litertlm"])
def test_greedy_chat_is_a_plain_loop(folder, name):
    chat = Chat(folder / name)
    reply, expected = chat.reply(PROMPT, max_tokens=20), greedy(conversation(PROMPT), 20)
    pieces = list(reply)
    assert (reply.prompt_tokens, reply.tokens, reply.stop) == (conversation(PROMPT), expected, "max_tokens")
    assert len(set(pieces)) > 3
    assert "".join(pieces) == reply.text == text_of(expected)
    assert reply.tokens_per_second > 0 < reply.seconds_to_first_token


def test_a_second_turn_follows_the_first(folder):
    chat = Chat(folder / "model.tflite", system="be brief")
    first = chat.reply("hello")
    piece = next(first)
    second = chat.reply("and", max_tokens=5)
    tokens = [START, *spelt("s:be brief"), END, *spelt("\nu:hello"), END, *spelt(f"\na:{piece}"), END]
    tokens += [*spelt("\nu:and"), END, *spelt("\na:")]
    assert (second.prompt_tokens, second.read()) == (tokens, text_of(greedy(tokens, 5)))
    assert [each["role"] for each in chat.messages] == ["system", "user", "assistant", "user", "assistant"]


def test_stop_tokens_and_suppressed_ones(folder):
    usual = greedy(conversation(PROMPT), 20)
    stop = next(token for token in usual if token != usual[0])
    reply = chat_with(folder, metadata=tiny.METADATA + message((2, token_number(stop)))).reply(PROMPT)
    reply.read()
    assert (reply.tokens, reply.stop) == (usual[: usual.index(stop)], "end")
    suppressing = tiny.METADATA + message((9, message((1, bytes([usual[0], 127])))))
    reply = chat_with(folder, metadata=suppressing).reply(PROMPT, max_tokens=9)
    assert reply.read()
    assert usual[0] not in reply.tokens


def test_the_end_of_the_context(folder):
    context = len(conversation(PROMPT)) + 3
    chat = chat_with(folder, Model(context).write())
    reply = chat.reply(PROMPT)
    assert (reply.read(), reply.stop) == (text_of(greedy(conversation(PROMPT), 4)), "context")
    with pytest.raises(ContextFullError, match=f"context holds {context}"):
        chat.reply("more")
    assert len(chat.messages) == 2


def test_sampling_is_seeded(folder):
    texts = [Chat(folder / "model.tflite").reply("a", max_tokens=30, temperature=9, seed=s).read() for s in (1, 1, 2)]
    assert texts[0] == texts[1] != texts[2]


@pytest.mark.parametrize(
    ("options", "shares"),
    [
        ((1, None, 1), [0.1, 0.4, 0.2, 0.3]),
        ((1, 2, 1), [0, 4, 0, 3]),
        ((1, 9, 0.8), [0, 4, 2, 3]),
        ((0.5, None, 1), [1, 16, 4, 9]),
        ((1e-320, None, 1), [0, 1, 0, 0]),
        ((1, 3, 0.01), [0, 1, 0, 0]),
    ],
)
def test_shares_of_samples(options, shares):
    sampler, logits = Sampler(*options, seed=0), np.log(np.float32([1, 4, 2, 3]))
    counts = np.bincount([sampler(logits) for _ in range(2000)], minlength=4)
    np.testing.assert_allclose(counts / 2000, np.divide(shares, sum(shares)), 0, 0.03)
    assert ((counts == 0) == np.equal(shares, 0)).all()


@pytest.mark.parametrize(
    "options",
    [{"temperature": -1}, {"temperature": np.nan}, {"top_k": 0}, {"top_p": 0}, {"max_tokens": 0}, {"seed": -1}],
)
def test_bad_options(folder, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}: expected"):
        Chat(folder / "model.tflite").reply("a", **options)


# ---- Tokenisers and templates. ----

HELLO = [{"role": "user", "content": "hi"}]


def test_a_character_of_two_tokens_is_one_piece(folder):
    halves = [VOCABULARY.index("<0xC3>"), VOCABULARY.index("<0xA9>")]
    tokens = [*spelt("c"), 0, *halves, 999, *spelt("s"), halves[0]]
    assert list(read_folder(folder).spell(tokens)) == ["c", "é", "s", "\N{REPLACEMENT CHARACTER}"]


def test_templates_in_a_folder(folder):
    settings = folder / "tokenizer_config.json"
    settings.write_text(json.dumps({"bos_token": "<start>", "add_bos_token": True}), "utf-8-sig")
    (folder / "generation_config.json").write_text('{"eos_token_id": [0, 2]}')
    assert (read_folder(folder).encode(HELLO), read_folder(folder).stops) == ([START, *spelt("hi")], {0, 2})
    settings.write_text(json.dumps({"chat_template": [{"name": n, "template": n} for n in ("tools", "default")]}))
    assert read_folder(folder / "tokenizer.json").encode(HELLO) == spelt("default")
    (folder / "chat_template.jinja").write_bytes(b"\xef\xbb\xbf{% generation %}\r\nown\r\n{%- endgeneration %}\r\n")
    assert read_folder(folder).encode(HELLO) == spelt("own")
    for template, reason in ("{{ raise_exception('no') }}", "conversation: no"), ("{{ ''.__class__.x }}", "unsafe"):
        (folder / "chat_template.jinja").write_text(template)
        with pytest.raises(ValueError, match=reason):
            read_folder(folder).encode(HELLO)


def test_a_bundle_with_sentencepiece_and_affixes(tmp_path):
    model = io.BytesIO()
    options = {"vocab_size": 26, "user_defined_symbols": ["<turn>"], "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter([PROMPT]), model_writer=model, **options)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    affixes = message((1, message((1, b"the "), (2, b"</s>"))), (2, message((1, b"at"))))
    stops = [(2, message((2, text))) for text in (b"</s>", b"the pier")]
    metadata = message((1, token_number(pieces.bos_id())), (3, affixes), *stops)
    path = tmp_path / "model.litertlm"
    path.write_bytes(bundle([(tiny.PIECES_SECTION, model.getvalue()), (tiny.METADATA_SECTION, metadata)]))
    language = read_bundle(path)
    assert language.encode(HELLO) == [pieces.bos_id(), *pieces.encode("the hi"), pieces.eos_id(), *pieces.encode("at")]
    assert language.stops == {pieces.eos_id()}
    assert "".join(language.spell(pieces.encode(PROMPT))) == PROMPT


# ---- Bundles. ----


def test_the_model_of_a_bundle_is_chosen_by_its_type():
    other = Model(prefills=()).write()
    named = (tiny.MODEL_SECTION, MODEL, "TF_LITE_PREFILL_DECODE")
    for sections in [(tiny.MODEL_SECTION, other, "tf_lite_embedder"), named, (tiny.MODEL_SECTION, other)], [named[:2]]:
        assert nnport.load(bundle(sections)).signatures == ("decode", "prefill_16")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (bundle([]), "found 0 other models"),
        (bundle([(tiny.MODEL_SECTION, MODEL)] * 2), "found 2 other models"),
        (bundle([(tiny.MODEL_SECTION, b"no model")]), "TFL3"),
        (bundle([(tiny.MODEL_SECTION, MODEL), (tiny.WEIGHTS_SECTION, b"")]), "weights lie apart"),
        (bundle(usual_sections(MODEL), version=2), "version 1, found 2"),
        (bundle(usual_sections(MODEL))[:-2000], "truncated"),
        (bundle(usual_sections(MODEL)[2:]), "expected a tokeniser"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_bundle(tmp_path, content, reason):
    (tmp_path / "bad.litertlm").write_bytes(content)
    with pytest.raises((nnport.NnportError, ValueError), match=f"bad.litertlm.*{reason}"):
        Chat(tmp_path / "bad.litertlm")


def test_damage_before_the_model_gives_a_reason_or_does_no_harm(tmp_path):
    whole, rng, refused = bundle(usual_sections(Model(8, ()).write())), np.random.default_rng(0), 0
    for at in [*rng.integers(0, 500, 80), *rng.integers(1024, 1200, 40), *rng.integers(2048, 2400, 10)]:
        (tmp_path / "damaged.litertlm").write_bytes(whole[:at] + rng.bytes(1) + whole[at + 1 :])
        try:
            Chat(tmp_path / "damaged.litertlm").reply("a", max_tokens=1).read()
        except (nnport.NnportError, ValueError):
            refused += 1
    assert refused > 20


# ---- Programs. ----


def test_the_command(folder):
    expected = text_of(greedy(conversation(PROMPT), 20)) + "\n"
    done = python("-m", "nnport.chat", folder / "apart/model.litertlm", "--prompt", PROMPT, "--max-tokens", 20)
    assert (done.returncode, done.stdout) == (0, expected)
    assert "20 new tokens at" in done.stderr
    (folder / "apart/short.tflite").write_bytes(Model(len(conversation(PROMPT)) + 19).write())
    done = python("-m", "nnport.chat", folder / "apart/short.tflite", "--tokeniser", folder, input=f"{PROMPT}\r\n")
    assert (done.returncode, done.stdout) == (0, expected)
    assert "tokens is full" in done.stderr
    done = python("-m", "nnport.chat", folder / "apart/short.tflite", "--prompt", "a")
    assert done.returncode == 1
    assert done.stderr.endswith("expected the model's tokenizer.json or tokenizer.model in this folder\n")


def test_a_terminal_gets_no_control_characters(folder):
    others = bytes(token for token, name in enumerate(VOCABULARY) if name != "\x1b")
    chat_with(folder, metadata=tiny.METADATA + message((9, message((1, others)))))
    ours, theirs = pty.openpty()
    os.write(ours, b"a\nb\n\x04")
    done = python("-m", "nnport.chat", folder / "other.litertlm", "--max-tokens", 2, stdin=theirs, stdout=theirs)
    shown = os.read(ours, 1000)
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, shown.count(rb"\x1b\x1b"), shown.count(b"\x1b")) == (0, 2, 0)


def test_the_c_example(folder):
    tokens = conversation(PROMPT)
    command = [BUILD / "examples/generate", folder / "apart/model.litertlm", "12", *map(str, tokens)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.split()) == (0, [*map(str, greedy(tokens, 12, ()))])


def test_the_embedding_example(folder):
    file = File()
    for length in 8, 2:
        file.signatures[f"embed_{length}"] = graph = Graph(file) if file.signatures else file.main
        ids = argument(graph, np.zeros((1, length), np.int32))
        graph.outputs = [ids.apply("GATHER", [tiny.TABLE, ids], lambda table, i: table[i]).tensor]
    (folder / "encoder.tflite").write_bytes(file.write())
    (folder / "lines.txt").write_bytes(b"\xef\xbb\xbfab\r\nferry\r\nthe north pier")
    done = python(
        ROOT / "examples/embed.py", *(folder / n for n in ("encoder.tflite", "tokenizer.json", "lines.txt", "y"))
    )
    assert (done.returncode, done.stderr) == (0, "line 3: cut from 14 tokens to 8\n")
    sums = np.array([tiny.TABLE[spelt(text)].sum(0) for text in ("ab", "ferry", "the norr")])
    np.testing.assert_allclose(np.load(folder / "y.npy"), sums / np.linalg.norm(sums, axis=1, keepdims=True), 0, 1e-6)
