"""Published programs for ONNX Runtime give the same results through nnport.standin, and their files survive damage."""

import os
import pickle

import numpy as np
import pytest
from command import in_own_folder  # noqa: F401
from onnx_damage import sweep

from bench import onnx_clients, onnx_files


def on_both_engines(client):
    ours, theirs = (onnx_clients.run(client, engine) for engine in ("nnport", "ONNX Runtime"))
    assert (ours["engines"], theirs["engines"]) == (["nnport"], ["ONNX Runtime"])
    return ours["results"], theirs["results"]


def cosines(a, b):
    return np.sum(a * b, -1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)


def test_magika():
    (labels, scores), (wanted_labels, wanted_scores) = (zip(*found, strict=True) for found in on_both_engines("magika"))
    assert labels == wanted_labels and {"python", "json"} <= set(labels)
    np.testing.assert_allclose(scores, wanted_scores, atol=1e-3)


def test_rapidocr():
    for ours, theirs in zip(*on_both_engines("RapidOCR"), strict=True):
        assert ours[0] == theirs[0] and len(ours[0]) > 1
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-3)
        np.testing.assert_allclose(ours[2], theirs[2], atol=1)


def test_silero():
    ours, theirs = on_both_engines("Silero VAD")
    assert np.ptp(theirs) > 0.5
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_piper():
    for ours, theirs in zip(*on_both_engines("Piper"), strict=True):
        assert len(ours) == len(theirs) > 10000
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_minilm():
    np.testing.assert_allclose(*on_both_engines("MiniLM"), atol=1e-5)


@pytest.mark.parametrize("client", ["MiniLM int8", "MiniLM 4 bits", "MobileNet v2 QDQ"])
def test_quantised(client):
    """One rounding that falls the other way changes many in the next layer, so no two engines are equal."""
    alike = cosines(*on_both_engines(client))
    print(client, alike.min(), alike.mean())
    assert alike.min() > 0.99


@pytest.mark.parametrize("name", onnx_files.FILES)
def test_damage_gives_an_answer_or_a_refusal(name):
    arguments = []
    for index, value in enumerate(pickle.loads(onnx_clients.feeds_of(name).read_bytes())[0].values()):
        np.save(f"{index}.npy", value[..., :96, :96] if name == "ocr_detect" else value)
        arguments += ["-i", f"{index}.npy"]
    outcomes = sweep(
        name, onnx_files.FILES[name]().read_bytes(), int(os.environ.get("NNPORT_DAMAGE_ROUNDS", "200")), arguments
    )
    print(name, dict(outcomes))
    assert "a refusal" in outcomes and "over 8 s" not in outcomes
