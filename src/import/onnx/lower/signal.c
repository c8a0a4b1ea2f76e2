/* Fourier transforms and their windows. A complex number is a last dimension of 2. */
#include "import/onnx/lower/layers.h"

enum { LONGEST_BY_MATRIX = 4096 };

/* [2 bins, parts length]: from a row of real or complex numbers to its complex bins. */
static value *fourier_matrix(net *n, const site *op, uint32_t length, uint32_t parts, uint32_t bins,
                             bool inverse) {
    if (length > LONGEST_BY_MATRIX)
        REFUSE(n->scope,
               "expected a length of at most %d, or a power of two and real numbers, found %u",
               LONGEST_BY_MATRIX, length);
    const uint32_t facts[] = {length, parts, bins, inverse};
    const uint64_t key = nnport_constant_key(facts, sizeof facts, 0);
    value *matrix = nnport_net_value(n, OF_TYPE(F32));
    matrix->shape = SHAPE(2 * bins, parts * length);
    matrix->data = nnport_kept_constant(constants_of(op), key);
    if (matrix->data) return matrix;

    float *numbers, *cosines = NEW(n->scope, float, length), *sines = NEW(n->scope, float, length);
    nnport_table(n, F32, matrix->shape, (void *)&numbers);
    for (uint32_t i = 0; i < length; i++) {
        const double angle = 2 * M_PI * i / length, factor = inverse ? 1.0 / length : 1;
        cosines[i] = (float)(cos(angle) * factor);
        sines[i] = 2 * i % length ? (float)(sin(inverse ? angle : -angle) * factor) : 0;
    }
    for (size_t bin = 0; bin < bins; bin++) {
        float *real = numbers + 2 * bin * parts * length,
              *imaginary = real + (size_t)parts * length;
        for (size_t i = 0; i < length; i++) {
            const size_t turn = bin * i % length;
            real[parts * i] = cosines[turn];
            imaginary[parts * i] = sines[turn];
            if (parts == 1) continue;
            real[2 * i + 1] = -sines[turn];
            imaginary[2 * i + 1] = cosines[turn];
        }
    }
    matrix->data =
        nnport_keep_constant(n->scope, constants_of(op), key, numbers, length_of(matrix));
    return matrix;
}

/* [..., length, 1 or 2] becomes [..., bins, 2]. */
static value *transformed(net *n, const site *op, value *x, bool one_sided, bool inverse) {
    const uint32_t rank = rank_of(x), parts = last_size(x), length = dim_from_end(&x->shape, 1);
    if (x->type != F32 || !length || !parts || parts > 2)
        REFUSE(n->scope, "expected floats with a last size of 1 or 2, found %s",
               SHAPE_TEXT(&x->shape));
    const uint32_t rows = span_of(n, x, 0, rank - 2), bins = one_sided ? length / 2 + 1 : length;
    nnport_shape shape = x->shape;
    shape.dim[rank - 2] = bins;
    shape.dim[rank - 1] = 2;
    if (parts == 1 && one_sided && !(length & (length - 1))) {
        value *halves[] = {nnport_net_value(n, x), nnport_net_value(n, x)};
        nnport_net_add(n, NNPORT_OP_RFFT2D, VALUES(nnport_reshaped(n, x, SHAPE(rows, 1, length))),
                       halves, 2);
        return nnport_reshaped(n, transposed(n, JOIN(n, 1, halves[0], halves[1])), shape);
    }
    value *matrix = fourier_matrix(n, op, length, parts, bins, inverse);
    return nnport_reshaped(
        n,
        nnport_dense_layer(n, op, nnport_reshaped(n, x, SHAPE(rows, parts * length)), matrix, NULL),
        shape);
}

static value *fourier(net *n, site *op) {
    enum { DATA, LENGTH, AXIS };
    value *x = input(n, op, DATA);
    const bool one_sided = flag_attribute(op, "onesided"), inverse = flag_attribute(op, "inverse");
    if (one_sided && inverse)
        REFUSE(n->scope, "the inverse of a one-sided transform is not supported");
    const int_list given = nnport_int_parameter(n, op, AXIS, "axis");
    const uint32_t axis = nnport_axis(n,
                                      given.count              ? given.at[0]
                                      : op->source->opset < 20 ? 1
                                                               : -2,
                                      rank_of(x));
    if (axis == rank_of(x) - 1)
        REFUSE(n->scope, "the last axis is that of real and imaginary parts");
    if (optional_input(op, LENGTH))
        x = nnport_padded_along(
            n, x, axis, 0, (int64_t)int_at(n, op->in[LENGTH], 0, "the length") - x->shape.dim[axis],
            NULL);
    const uint32_t last = rank_of(x) - 2;
    return nnport_with_axis_moved(
        n, transformed(n, op, nnport_with_axis_moved(n, x, axis, last), one_sided, inverse), last,
        axis);
}

static value *short_time_fourier(net *n, site *op) {
    enum { SIGNAL, STEP, WINDOW, LENGTH };
    value *x = input(n, op, SIGNAL), *window = optional_input(op, WINDOW);
    if (rank_of(x) == 2) x = nnport_with_axis_added(n, x, 2);
    expect_rank(n, x, 3, "the signal");
    const int64_t size = x->shape.dim[1], step = int_at(n, input(n, op, STEP), 0, "the step");
    const int64_t length = optional_input(op, LENGTH) ? int_at(n, op->in[LENGTH], 0, "the length")
                           : window                   ? last_size(window)
                                                      : size;
    if (step < 1 || length < 1 || length > size)
        REFUSE(n->scope, "expected a step of at least 1, and frames no longer than the signal");
    value *starts =
        times(n, nnport_positions(n, (uint32_t)((size - length) / step + 1), 0, 2), (double)step);
    value *frames = gather(n, x, 1, add(n, starts, nnport_positions(n, (uint32_t)length, 1, 2)));
    if (window)
        frames = multiply(n, frames, nnport_reshaped(n, window, SHAPE((uint32_t)length, 1)));
    return transformed(n, op, frames, nnport_int_attribute(op, "onesided", 1), false);
}

enum { HANN, HAMMING, BLACKMAN };

static value *window_function(net *n, site *op) {
    const float hamming = op->source->opset < 29 ? 25.0f / 46 : 0.54f;
    const double terms[][3] = {
        [HANN] = {0.5, 0.5},
        [HAMMING] = {nnport_float_attribute(op, "alpha", hamming),
                     nnport_float_attribute(op, "beta", 1 - hamming)},
        [BLACKMAN] = {0.42, 0.5, 0.08},
    };
    const double *a = terms[op->code];
    const uint32_t size = nnport_size(n, int_at(n, input(n, op, 0), 0, "the size"));
    const double period = size - (double)!nnport_int_attribute(op, "periodic", 1);
    float *numbers;
    value *y = nnport_table(n, F32, SHAPE(size), (void *)&numbers);
    for (uint32_t i = 0; i < size; i++)
        numbers[i] =
            (float)(a[0] - a[1] * cos(2 * M_PI * i / period) + a[2] * cos(4 * M_PI * i / period));
    return nnport_as_type(
        n, y, nnport_operand_type(n, nnport_int_attribute(op, "output_datatype", ONNX_FLOAT)));
}

const operator_row nnport_onnx_signal[] = {
    {"DFT", fourier, 3, WIDENS, "axis inverse onesided"},
    {"STFT", short_time_fourier, 4, WIDENS, "onesided"},
    {"HannWindow", window_function, 1, 0, "periodic output_datatype", HANN},
    {"HammingWindow", window_function, 1, 0, "periodic output_datatype alpha beta", HAMMING},
    {"BlackmanWindow", window_function, 1, 0, "periodic output_datatype", BLACKMAN},
    {0},
};
