/* Fourier transforms and their windows. A complex number is a last dimension of 2. */
#include "import/onnx/lower/layers.h"

enum { LONGEST_BY_MATRIX = 1024 };

/* [2 bins, parts length]: from a row of real or complex numbers to its complex bins. */
static value *fourier_matrix(net *n, const site *op, uint32_t length, uint32_t parts, uint32_t bins,
                             bool inverse) {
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

/* ---- Long transforms, made of shorter ones. All take [rows, length, 1 or 2]. ---- */

static value *transform_rows(net *n, const site *op, value *x, uint32_t bins, bool inverse);

/* Complex factors, laid out so that a product with them takes two real ones. */
typedef struct {
    value *real, *imaginary; /* [count, 2]: each is (re, re) and (-im, im) */
    float *reals, *imaginaries;
} factors;

static factors new_factors(net *n, uint32_t count) {
    factors f;
    f.real = nnport_table(n, F32, SHAPE(count, 2), (void *)&f.reals);
    f.imaginary = nnport_table(n, F32, SHAPE(count, 2), (void *)&f.imaginaries);
    return f;
}

static void set_rotation(const factors *f, size_t i, double angle) {
    f->reals[2 * i] = f->reals[2 * i + 1] = (float)cos(angle);
    f->imaginaries[2 * i + 1] = (float)sin(angle);
    f->imaginaries[2 * i] = -f->imaginaries[2 * i + 1];
}

static value *times_factors(net *n, value *x, factors f) {
    return add(n, multiply(n, x, f.real), multiply(n, reverse(n, x, 2), f.imaginary));
}

/* Reads the numbers of x as `count` matrices of `height` by `width`, and returns their columns. */
static value *columns_of(net *n, value *x, uint32_t count, uint32_t height, uint32_t width) {
    const uint32_t parts = last_size(x);
    x = PERMUTED(n, nnport_reshaped(n, x, SHAPE(count, height, width, parts)), 0, 2, 1, 3);
    return nnport_reshaped(n, x, SHAPE(count * width, height, parts));
}

/* Cooley and Tukey's method, for a length that `height` divides. */
static value *by_splitting(net *n, const site *op, value *x, uint32_t height, bool inverse) {
    const uint32_t rows = x->shape.dim[0], length = x->shape.dim[1], width = length / height;
    const nnport_shape shape = SHAPE(rows, length, 2);
    const factors twiddles = new_factors(n, length);
    const double step = (inverse ? 2 : -2) * M_PI / length;
    for (uint32_t column = 0; column < width; column++)
        for (uint32_t bin = 0; bin < height; bin++)
            set_rotation(&twiddles, column * height + bin, step * column * bin);
    x = transform_rows(n, op, columns_of(n, x, rows, height, width), height, inverse);
    x = times_factors(n, nnport_reshaped(n, x, shape), twiddles);
    x = transform_rows(n, op, columns_of(n, x, rows, width, height), width, inverse);
    return nnport_reshaped(n, columns_of(n, x, rows, height, width), shape);
}

/* Bluestein's method, for a prime length: a circular convolution with a chirp, whose length is
 * free to be a power of two. */
static value *by_chirp(net *n, const site *op, value *x, bool inverse) {
    const uint32_t length = x->shape.dim[1];
    const factors chirp = new_factors(n, length);
    uint32_t period = 1;
    while (period < 2 * length) period *= 2;
    float *taps;
    value *filter = nnport_table(n, F32, SHAPE(1, period, 2), (void *)&taps);
    for (size_t i = 0; i < length; i++) {
        const uint64_t phase = (uint64_t)i * i % (2ULL * length);
        set_rotation(&chirp, i, (inverse ? M_PI : -M_PI) * (double)phase / length);
        const size_t mirror = (period - i) % period;
        taps[2 * i] = taps[2 * mirror] = chirp.reals[2 * i];
        taps[2 * i + 1] = taps[2 * mirror + 1] = chirp.imaginaries[2 * i];
    }
    filter = transform_rows(n, op, inverse ? over(n, filter, length) : filter, period, false);
    value *real = sliced(n, filter, 2, 0, 1), *imaginary = sliced(n, filter, 2, 1, 1);
    const factors gains = {JOIN(n, 2, real, real), JOIN(n, 2, times(n, imaginary, -1), imaginary)};

    x = times_factors(n, nnport_padded_along(n, x, 2, 0, 2 - last_size(x), NULL), chirp);
    x = transform_rows(n, op, nnport_padded_along(n, x, 1, 0, period - length, NULL), period,
                       false);
    x = transform_rows(n, op, times_factors(n, x, gains), period, true);
    return times_factors(n, sliced(n, x, 1, 0, length), chirp);
}

/* The first bins of each row, as [rows, bins, 2]. */
static value *transform_rows(net *n, const site *op, value *x, uint32_t bins, bool inverse) {
    const uint32_t rows = x->shape.dim[0], length = x->shape.dim[1], parts = last_size(x);
    if (length <= LONGEST_BY_MATRIX) {
        value *matrix = fourier_matrix(n, op, length, parts, bins, inverse);
        x = nnport_dense_layer(n, op, nnport_reshaped(n, x, SHAPE(rows, parts * length)), matrix,
                               NULL);
        return nnport_reshaped(n, x, SHAPE(rows, bins, 2));
    }
    uint32_t factor = (uint32_t)sqrt(length);
    while (length % factor) factor--;
    x = factor > 1 ? by_splitting(n, op, x, factor, inverse) : by_chirp(n, op, x, inverse);
    return sliced(n, x, 1, 0, bins);
}

/* ---- The operators. ---- */

static value *as_rows(net *n, value *x) {
    const uint32_t parts = last_size(x), length = dim_from_end(&x->shape, 1);
    if (x->type != F32 || !length || !parts || parts > 2)
        REFUSE(n->scope, "expected floats with a last size of 1 or 2, found %s",
               SHAPE_TEXT(&x->shape));
    return nnport_reshaped(n, x, SHAPE(span_of(n, x, 0, rank_of(x) - 2), length, parts));
}

static nnport_shape with_rows_of(const value *x, uint32_t length, uint32_t parts) {
    nnport_shape shape = x->shape;
    shape.dim[shape.rank - 2] = length;
    shape.dim[shape.rank - 1] = parts;
    return shape;
}

/* [..., length, 1 or 2] becomes [..., bins, 2]. */
static value *transformed(net *n, const site *op, value *x, bool one_sided, bool inverse) {
    value *rows = as_rows(n, x);
    const uint32_t length = rows->shape.dim[1], bins = one_sided ? length / 2 + 1 : length;
    const nnport_shape shape = with_rows_of(x, bins, 2);
    if (is_empty(x)) return nnport_constant(n, x, shape, NULL);
    if (last_size(x) == 1 && one_sided && !(length & (length - 1))) {
        value *halves[] = {nnport_net_value(n, x), nnport_net_value(n, x)};
        nnport_net_add(n, NNPORT_OP_RFFT2D, VALUES(transposed(n, rows)), halves, 2);
        return nnport_reshaped(n, transposed(n, JOIN(n, 1, halves[0], halves[1])), shape);
    }
    return nnport_reshaped(n, transform_rows(n, op, rows, bins, inverse), shape);
}

/* [..., length / 2 + 1, 2] becomes the real signal [..., length, 1] that has those first bins. */
static value *restored(net *n, const site *op, value *x, uint32_t length) {
    if (last_size(x) != 2 || !length)
        REFUSE(n->scope, "expected complex numbers, and a length of at least 1");
    value *rows = as_rows(n, x);
    const uint32_t count = rows->shape.dim[0], bins = rows->shape.dim[1];
    const nnport_shape shape = with_rows_of(x, length, 1);
    if (is_empty(x)) return nnport_constant(n, x, shape, NULL);
    /* A bin stands for its mirror image too, unless it is its own. */
    float *shares;
    value *weights = nnport_table(n, F32, SHAPE(bins, 2), (void *)&shares);
    for (size_t i = 0; i < 2 * (size_t)bins; i++) shares[i] = i / 2 * 2 % length ? 2 : 1;
    if (length <= LONGEST_BY_MATRIX) {
        rows =
            nnport_reshaped(n, multiply(n, rows, over(n, weights, length)), SHAPE(count, 2 * bins));
        value *matrix = fourier_matrix(n, op, length, 1, bins, false);
        return nnport_reshaped(n, nnport_matmul(n, op, rows, matrix), shape);
    }
    rows = nnport_padded_along(n, multiply(n, rows, weights), 1, 0, length - bins, NULL);
    return nnport_reshaped(n, sliced(n, transform_rows(n, op, rows, length, true), 2, 0, 1), shape);
}

static value *fourier(net *n, site *op) {
    enum { DATA, LENGTH, AXIS };
    value *x = input(n, op, DATA);
    const bool one_sided = flag_attribute(op, "onesided"), inverse = flag_attribute(op, "inverse");
    const bool restores = one_sided && inverse;
    const int_list given = nnport_int_parameter(n, op, AXIS, "axis");
    const int64_t usual_axis = op->source->opset < 20 ? 1 : -2;
    const uint32_t axis = nnport_axis(n, given.count ? given.at[0] : usual_axis, rank_of(x));
    if (axis == rank_of(x) - 1)
        REFUSE(n->scope, "the last axis is that of real and imaginary parts");
    const int64_t size = x->shape.dim[axis], usual_length = restores ? 2 * (size - 1) : size;
    const uint32_t length = nnport_size(
        n, optional_input(op, LENGTH) ? int_at(n, op->in[LENGTH], 0, "the length") : usual_length);
    x = nnport_padded_along(n, x, axis, 0, (restores ? length / 2 + 1 : length) - size, NULL);
    const uint32_t last = rank_of(x) - 2;
    x = nnport_with_axis_moved(n, x, axis, last);
    x = restores ? restored(n, op, x, length) : transformed(n, op, x, one_sided, inverse);
    return nnport_with_axis_moved(n, x, last, axis);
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
