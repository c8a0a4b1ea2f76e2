"""Sound files, and how they become an input."""

import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from command import nnport, output_of, refusal, report, warnings_of, written
from echo import End, echo

TONE = 0.8 * np.sin(np.arange(400) / 5)
WAVEFORM, ANY_LENGTH = End("float32", (1, 400)), End("float32", (None,))
GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")


def wav(samples, coding=3, bits=32, rate=16000, extensible=False, stated_length=None, padding=(0, 0)):
    """`padding` is how many bytes lie below and above each sample of PCM."""
    channels = samples.shape[1] if samples.ndim > 1 else 1
    if coding == 3:
        data = samples.astype(f"<f{bits // 8}").tobytes()
    else:
        levels = np.round(samples * 2.0 ** (bits - 1)).astype("<i8") + (128 if bits == 8 else 0)
        data = (levels << 8 * padding[0]).reshape(-1, 1).view(np.uint8)[:, : bits // 8 + sum(padding)].tobytes()
    block = channels * (bits // 8 + sum(padding))
    form = struct.pack("<HHIIHH", 0xFFFE if extensible else coding, channels, rate, rate * block, block, bits)
    form += struct.pack("<HHIH", 22, bits, 0, coding) + GUID_TAIL if extensible else b""
    body = b"WAVEfmt " + struct.pack("<I", len(form)) + form + b"LIST\3\0\0\0odd\0"
    body += b"data" + struct.pack("<I", stated_length or len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


@pytest.mark.parametrize(
    "form",
    [
        *({"coding": 1, "bits": bits} for bits in (8, 16, 24, 32)),
        {"bits": 32},
        {"bits": 64},
        {"coding": 1, "bits": 24, "extensible": True},
        {"coding": 1, "bits": 24, "padding": (1, 0)},
        {"coding": 1, "bits": 24, "padding": (0, 1)},
        {"coding": 1, "bits": 24, "padding": (1, 0), "extensible": True},
        {"coding": 1, "bits": 16, "padding": (2, 0)},
        {"coding": 1, "bits": 16, "stated_length": 0x7FFFFFFF},
        {"bits": 32, "stated_length": 0xFFFFFFFF},
    ],
    ids=str,
)
def test_codings_of_two_channels(form):
    stereo = np.stack([TONE + 0.1, TONE - 0.1], axis=1)
    result = output_of(echo(WAVEFORM), "-i", written("in.wav", wav(stereo, **form)))
    np.testing.assert_allclose(result, [TONE], atol=max(2.0 ** -form["bits"], 1e-7))


def test_an_int16_input_gets_the_stored_samples():
    result = output_of(echo(End("int16", (400,))), "-i", written("in.wav", wav(TONE, 1, 16)))
    np.testing.assert_array_equal(result, np.round(TONE * 32768))


LONG_TONE = 0.5 * np.sin(np.arange(48000) / 20)
FORMATS = [
    ("in.wav", "WAV", "PCM_16", 1e-4),
    ("IN.WAV", "WAV", "ULAW", 0.02),
    ("in.wav", "WAV", "ALAW", 0.02),
    ("in.wav", "WAV", "MS_ADPCM", 0.02),
    ("in.wav", "WAV", "IMA_ADPCM", 0.02),
    ("in.wav", "RF64", "PCM_24", 1e-6),
    ("in.w64", "W64", "PCM_16", 1e-4),
    ("in.aiff", "AIFF", "PCM_16", 1e-4),
    ("in.caf", "CAF", "PCM_16", 1e-4),
    ("in.flac", "FLAC", "PCM_24", 1e-6),
    ("in.ogg", "OGG", "VORBIS", 0.05),
    ("in.opus", "OGG", "OPUS", 0.05),
    ("in.mp3", "MP3", "MPEG_LAYER_III", 0.05),
]


@pytest.mark.parametrize(("name", "container", "coding", "error"), FORMATS)
def test_formats_whole_and_truncated(name, container, coding, error):
    soundfile.write(name, np.stack([LONG_TONE * 1.5, LONG_TONE * 0.5], axis=1), 16000, coding, format=container)
    result = output_of(echo(ANY_LENGTH), "-i", name)
    assert len(result) == (soundfile.info(name).frames if "ADPCM" in coding else len(LONG_TONE))
    np.testing.assert_allclose(result[500:47500], LONG_TONE[500:47500], atol=error)
    whole = Path(name).read_bytes()
    np.testing.assert_array_equal(output_of("echo.tflite", "-i", written("nameless", whole)), result)
    for share in 0.6, 0.95:
        assert "truncated" in refusal("run", "echo.tflite", "-i", written(name, whole[: int(len(whole) * share)]))


def test_an_mp3_that_does_not_state_its_length_is_read_to_its_end():
    noise_then_silence = np.pad(np.random.default_rng(0).uniform(-0.5, 0.5, 8000), (0, 72000))
    soundfile.write("in.mp3", noise_then_silence, 16000)
    content = Path("in.mp3").read_bytes().replace(b"Xing", bytes(4))
    assert len(output_of(echo(ANY_LENGTH), "-i", written("in.mp3", content))) >= 80000


@pytest.mark.parametrize("name", ["in.flac", "in.mp3"])
def test_an_id3_tag_changes_nothing(name):
    soundfile.write(name, LONG_TONE, 16000)
    tagged = written("tagged", b"ID3\3\0\0\0\0\1\0" + bytes(128) + Path(name).read_bytes())
    np.testing.assert_array_equal(output_of(echo(ANY_LENGTH), "-i", tagged), output_of("echo.tflite", "-i", name))


def test_chunks_after_the_samples_of_rf64_are_no_sound():
    soundfile.write("in.wav", TONE, 16000, "FLOAT", format="RF64")
    content = Path("in.wav").read_bytes() + b"LIST" + struct.pack("<I", 12) + b"INFOISFT" + bytes(4)
    np.testing.assert_allclose(output_of(echo(ANY_LENGTH), "-i", written("in.wav", content)), TONE, atol=1e-7)


def test_a_chain_of_ogg_streams_is_not_cut_short():
    soundfile.write("in.ogg", TONE, 16000)
    assert "found several" in refusal("run", echo(ANY_LENGTH), "-i", written("in.ogg", Path("in.ogg").read_bytes() * 2))


def test_a_guessed_rate_and_averaged_channels_are_named():
    file = written("in.wav", wav(TONE, rate=44100))
    assert "a waveform at the file's 44100 Hz; --sample-rate" in warnings_of(echo(WAVEFORM), "-i", file)
    assert not warnings_of(echo(WAVEFORM), "-i", file, "--sample-rate", 44100)
    assert "spectrogram" in warnings_of(echo(End("int8", (400,), 0.1, -128)), "-i", file)
    model = echo(End("float32", (400,), sample_rate=16000))
    assert not warnings_of(model, "-i", file)
    assert "2 channels are averaged" in warnings_of(model, "-i", written("in.wav", wav(TONE.reshape(-1, 2))))


def test_a_short_sound_is_padded_and_each_window_of_a_long_one_is_kept():
    file = written("in.wav", wav(TONE))
    np.testing.assert_allclose(output_of(echo(End("float32", (500,))), "-i", file), np.pad(TONE, (0, 100)), atol=1e-7)
    windows = np.pad(TONE, (0, 120)).reshape(4, 1, 130)
    np.testing.assert_allclose(output_of(echo(End("float32", (1, 130))), "-i", file), windows, atol=1e-7)
    assert output_of(echo(End("float32", (None, None))), "-i", file).shape == (1, 400)


def test_each_window_is_printed():
    run = ["run", echo(End("int16", (2,))), "-i", written("in.wav", wav(np.arange(1, 4) / 32768, rate=4))]
    assert nnport(*run).stdout.splitlines() == [
        "window 0, from 0.000 s:",
        "output 0 (x), int16 [2]: 1 2",
        "window 1, from 0.500 s:",
        "output 0 (x), int16 [2]: 3 0",
    ]
    found = report(*run)
    assert found["outputs"][0]["shape"] == [2, 2]
    assert [(w["start"], w["outputs"][0]["values"]) for w in found["windows"]] == [(0, [1, 2]), (0.5, [3, 0])]


def test_classes_are_averaged_by_the_length_of_each_window_unless_each_is_asked_for():
    model = echo(End("float32", (2,), sample_rate=16000, labels="a\nb"))
    run = [model, "-i", written("in.wav", wav(np.array([0, 0.75, 0.375])))]
    assert [(c["label"], c["score"]) for c in report("run", *run)["classes"]] == [("b", 0.5), ("a", 0.125)]
    assert "averaged over its windows; --each" in warnings_of(*run)
    assert [window["classes"][0]["label"] for window in report("run", *run, "--each")["windows"]] == ["b", "a"]
    assert not warnings_of(*run, "--each")


@pytest.mark.parametrize(("stated", "flags"), [(16000, []), (8000, ["--sample-rate", 16000])])
def test_resampling_keeps_low_tones_and_drops_those_that_would_alias(stated, flags):
    seconds = np.arange(4410) / 44100
    file = written(
        "in.wav", wav(0.5 * np.sin(2 * np.pi * 1000 * seconds) + 0.4 * np.sin(2 * np.pi * 13000 * seconds), rate=44100)
    )
    spectrum = (
        np.abs(np.fft.rfft(output_of(echo(End("float32", (None,), sample_rate=stated)), "-i", file, *flags))) / 800
    )
    assert len(spectrum) == 801
    assert spectrum[100] == pytest.approx(0.5, abs=0.005)
    assert np.delete(spectrum, 100).max() < 0.005


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (wav(TONE)[:-10], "truncated: expected 1600 bytes of samples, found 1590"),
        (wav(TONE)[:30], "truncated, damaged or unusual"),
        (wav(TONE, 0x1234, 8), "truncated, damaged or unusual"),
        (wav(TONE, rate=0), "truncated, damaged or unusual"),
        (wav(TONE[:0]), "expected samples, found none"),
        (wav(TONE, 1, 32).replace(b"\4\0\x20\0", b"\4\0\x18\0"), "block_align"),
        (b"ID3 an MP3 file", "found no frame"),
        (b"<html>", "expected a WAV file"),
    ],
    ids=range(8),
)
def test_bad_sounds(content, words):
    line = refusal("run", echo(WAVEFORM), "-i", written("in.wav", content), "-o", "out")
    assert "in.wav: " in line and words in line


def test_a_model_that_takes_no_waveform_says_so():
    line = refusal("run", echo(End("float32", (1, 49, 10, 1))), "-i", written("in.wav", wav(TONE)))
    assert "expected float32 [1,49,10,1]" in line and "found a sound" in line
