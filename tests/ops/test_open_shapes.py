"""A model that leaves its shapes open is compiled by nnport-cpu for each that it meets."""

from contextlib import ExitStack

from checks import assert_close, each, random
from nnapi import F16, F32, I32, REFERENCE, S8, Model


def layer(kind, shape, channels):
    if kind.is_float:
        return random(kind, shape, -0.05, 0.05), random(kind, [channels], -1, 1)
    return random(S8(2**-11), shape), random(I32(kind.scale * 2**-11), [channels])


@each("kind", [F32, F16, S8(2**-5, -9)])
def test_one_compilation_runs_any_batch_and_size_on_nnport_cpu(kind):
    """Plans share packed weights where their layouts agree, and outlive the plans that they took them from."""
    model = Model()
    x = model.input(random(kind, (1, 1, 1, 32)), declared_shape=(0, 0, 0, 32))
    y = model.add("CONV_2D", x, *layer(kind, (32, 3, 3, 32), 32), 1, 1, 1, 0)
    z = model.add("DEPTHWISE_CONV_2D", x, *layer(kind, (1, 3, 3, 32), 32), 1, 1, 1, 1, 0)
    outputs = [y, z, model.add("FULLY_CONNECTED", x, *layer(kind, (5, 32), 5), 0)]
    sizes = [(1 + i % 3, 1 + i % 4 * 3, 1 + i % 5 * 2) for i in range(20)]
    with ExitStack() as stack:
        compilation = model.compile(stack, outputs)
        for size in sizes + sizes[:3]:
            x.value, kernels = random(kind, (*size, 32), -1, 1).data, []
            results = model.execute(compilation, outputs, kernels)
            assert {"depthwise", "gemm"} <= set(kernels)
            for actual, expected in zip(results, model.run(outputs, REFERENCE), strict=True):
                assert_close(actual, expected)
