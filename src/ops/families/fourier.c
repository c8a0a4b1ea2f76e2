/* The Fourier transform. */
#include "ops/families/fourier.h"

#include "ops/common/family.h"

static bool is_power_of_two(uint32_t n) { return n && !(n & (n - 1)); }

static int shape_fourier(const op_call *call) {
    nnport_shape shape = call->in[INPUT].shape;
    REQUIRE(shape.rank >= 2 && is_power_of_two(dim_from_end(&shape, 0)) &&
                is_power_of_two(dim_from_end(&shape, 1)),
            "the input's last two dimensions must be powers of two, and its shape is %s",
            SHAPE_TEXT(&shape));
    shape.dim[shape.rank - 1] = dim_from_end(&shape, 0) / 2 + 1;
    call->out[FOURIER_OUT_REAL].shape = shape;
    call->out[FOURIER_OUT_IMAGINARY].shape = shape;
    return 0;
}

typedef struct {
    double re, im;
} complex_number;

/* In place, by radix 2. `roots` holds e^(-2 pi i k / period) for k below period / 2, and `count`
 * divides the period. */
static void transform(complex_number *x, size_t count, size_t stride, const complex_number *roots,
                      size_t period) {
    for (size_t i = 1, mirrored = 0; i < count; i++) {
        size_t bit = count / 2;
        for (; mirrored & bit; bit /= 2) mirrored ^= bit;
        mirrored ^= bit;
        if (i >= mirrored) continue;
        const complex_number held = x[i * stride];
        x[i * stride] = x[mirrored * stride];
        x[mirrored * stride] = held;
    }
    for (size_t half = 1, turn = period / 2; half < count; half *= 2, turn /= 2)
        for (size_t start = 0; start < count; start += 2 * half)
            for (size_t k = 0; k < half; k++) {
                complex_number *a = &x[(start + k) * stride], *b = a + half * stride;
                const complex_number w = roots[k * turn];
                const complex_number t = {b->re * w.re - b->im * w.im, b->re * w.im + b->im * w.re};
                *b = (complex_number){a->re - t.re, a->im - t.im};
                *a = (complex_number){a->re + t.re, a->im + t.im};
            }
}

static int compute_fourier(const op_call *call) {
    const tensor *x = &call->in[INPUT];
    const size_t width = dim_from_end(&x->shape, 0);
    const size_t height = dim_from_end(&x->shape, 1);
    const size_t kept = width / 2 + 1;
    const size_t size = height * width, period = MAX(width, height);
    complex_number *plane = alloc_array(size + period / 2, sizeof *plane);
    if (!plane) return nnport_out_of_memory(call->st, "a Fourier transform");
    complex_number *roots = plane + size;
    for (size_t k = 0; k < period / 2; k++) {
        const double angle = -2 * M_PI * (double)k / (double)period;
        roots[k] = (complex_number){cos(angle), sin(angle)};
    }
    float *re = call->out[FOURIER_OUT_REAL].data, *im = call->out[FOURIER_OUT_IMAGINARY].data;
    for (size_t at = 0, count = shape_count(&x->shape); at < count; at += size) {
        for (size_t i = 0; i < size; i++)
            plane[i] = (complex_number){((const float *)x->data)[at + i]};
        for (size_t row = 0; row < height; row++)
            transform(plane + row * width, width, 1, roots, period);
        for (size_t column = 0; height > 1 && column < kept; column++)
            transform(plane + column, height, width, roots, period);
        for (size_t row = 0; row < height; row++)
            for (size_t column = 0; column < kept; column++) {
                *re++ = (float)plane[row * width + column].re;
                *im++ = (float)plane[row * width + column].im;
            }
    }
    free(plane);
    return 0;
}

static void sample_fourier(sampler *s) {
    const uint32_t height = 1u << between(s->dice, 0, 3), width = 1u << between(s->dice, 1, 5);
    nnport_put(s, SHAPE(some_size(s, 3), height, width));
}

const op_row nnport_fourier_rows[] = {
    {
        OWN_OP(RFFT2D),
        .types = TYPINGS({EXTENDED, T_F32}),
        .in = nnport_one_input,
        .out = OPERANDS({"real", TYPE_T}, {"imaginary", TYPE_T}),
        .shape = shape_fourier,
        .compute = compute_fourier,
        .sample = sample_fourier,
    },
    {0},
};
