"""PyTorch's NNAPI back end, unchanged, computes on nnport what PyTorch computes by itself."""

import importlib
import os
import re
import subprocess
import sys

import pytest
import torch
from torch.ao.nn import quantized

from bench import torch_networks
from bench.torch_networks import relative_error
from nnport import native
from nnport.pytorch import convert
from tests.python.c_library import library

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
EXAMPLE, PICTURE = torch_networks.photographs(2, seed=1).split(1)
OFF, DEBUG = 0, 3


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture
def on_nnport(capfd):
    """Converts a module and runs it, and checks in the log that nnport-cpu alone computed."""

    def run(module, example, value):
        converted = convert(module, example)
        converted(example)
        library().nnport_set_log_level(DEBUG)
        result = converted(value)
        library().nnport_set_log_level(OFF)
        assert re.findall(r"computing \d+ operations on (.*)", capfd.readouterr().err) == ["nnport-cpu"]
        return result

    return run


def marked_channels_last(value):
    value = value.contiguous(memory_format=torch.channels_last)
    value.nnapi_nhwc = True
    return value


layouts = pytest.mark.parametrize("layout", [torch.clone, marked_channels_last])


@layouts
@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet18", "mnasnet0_5", "squeezenet1_1"])
def test_float(name, layout, on_nnport):
    network = torch_networks.floating(name)
    expected = network(PICTURE)
    assert relative_error(network(EXAMPLE), expected) > 0.5, "the network ignores its input"
    assert relative_error(on_nnport(network, layout(EXAMPLE), PICTURE), expected) < 1e-4


@layouts
@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet18"])
def test_quantised(name, layout, on_nnport):
    """Two engines round some values differently, and later layers spread that, but far less than quantising does."""
    network, quantise = torch_networks.quantised(name, "qnnpack")
    expected = network(quantise(PICTURE))
    cost_of_quantising = relative_error(torch_networks.floating(f"quantized_{name}")(PICTURE), expected)
    assert relative_error(network(quantise(EXAMPLE)), expected) > 2 * cost_of_quantising
    found = on_nnport(network, layout(quantise(EXAMPLE)), quantise(PICTURE))
    assert relative_error(found, expected) < cost_of_quantising / 3


@pytest.mark.parametrize("name", ["mobilenet_v2", "resnet18"])
def test_each_quantised_layer_is_within_one_step(name, on_nnport):
    network, quantise = torch_networks.quantised(name, "qnnpack")
    layers, seen = [layer for layer in network.modules() if isinstance(layer, quantized.Conv2d | quantized.Linear)], []
    hooks = [each.register_forward_hook(lambda layer, x, y: seen.append((layer, x[0], y.clone()))) for each in layers]
    network(quantise(PICTURE))
    for hook in hooks:
        hook.remove()
    assert len(seen) > 20
    for layer, value, expected in seen:
        found = on_nnport(torch.nn.Sequential(layer).eval(), value, value)
        assert (found.int_repr().int() - expected.int_repr().int()).abs().max() <= 1, layer


def test_a_saved_module_needs_only_the_library_path(tmp_path):
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(inplace=True), torch.nn.Dropout()).eval()
    convert(network, EXAMPLE).save(tmp_path / "network.pt")
    torch.save(PICTURE, tmp_path / "in.pt")
    script = "import torch; torch.save(torch.jit.load('network.pt')(torch.load('in.pt')), 'out.pt')"
    environment = os.environ | {"LD_LIBRARY_PATH": str(native.prefix() / "lib")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    torch.testing.assert_close(torch.load(tmp_path / "out.pt"), network(PICTURE))


def test_rank_five_needs_an_extended_model(monkeypatch):
    flatten, value = torch.nn.Flatten().eval(), torch.rand(2, 3, 4, 5, 6)
    with pytest.raises(RuntimeError):
        convert(flatten, value)(value)
    assert b"RESHAPE" in library().nnport_last_error()
    monkeypatch.setenv("NNPORT_EXTENDED", "1")
    assert torch.equal(convert(flatten, value)(value), flatten(value))


def test_refusals(monkeypatch):
    with pytest.raises(ValueError, match="eval"):
        convert(torch.nn.ReLU(), EXAMPLE)
    monkeypatch.delitem(sys.modules, "nnport.pytorch")
    monkeypatch.setitem(sys.modules, "torch.backends._nnapi", None)
    with pytest.raises(ImportError, match="has no NNAPI back end"):
        importlib.import_module("nnport.pytorch")
