/* The operations of nnport.ops that compute numbers, other than element by element. */
#include <nnport/ops.h>

#include "base/alloc.h"
#include "drivers/reference/kernel.h"
#include "drivers/reference/philox.h"

static int running_sums(const op_call *call) {
    const tensor *x = &call->in[0], *y = &call->out[0];
    const lanes l = lanes_of(x, load_axis(&call->in[1], 0, x));
    const bool exclusive = load_int(&call->in[2], 0), backward = load_int(&call->in[3], 0);
    for (size_t lane = 0; lane < l.outer * l.inner; lane++) {
        int64_t whole = 0;
        double real = 0;
        for (size_t j = 0; j < l.length; j++) {
            const size_t at = lane_start(&l, lane) + (backward ? l.length - 1 - j : j) * l.inner;
            if (holds_wide_integers(x)) {
                const int64_t before = whole;
                whole = wrapping_add(whole, load_int(x, at));
                store_int(y, at, exclusive ? before : whole);
            } else {
                const double before = real;
                real += load_real(x, at);
                store_real(y, at, exclusive ? before : real);
            }
        }
    }
    return 0;
}

static int range(const op_call *call) {
    const tensor *start = &call->in[0], *step = &call->in[2], *y = &call->out[0];
    for (uint32_t i = 0; i < shape_count(&y->shape); i++) {
        if (holds_wide_integers(y))
            store_int(y, i, wrapping_add(load_int(start, 0), wrapping_mul(i, load_int(step, 0))));
        else
            store_real(y, i, load_real(start, 0) + i * load_real(step, 0));
    }
    return 0;
}

static int random_uniform(const op_call *call) {
    const tensor *y = &call->out[0];
    uint64_t halves[2] = {0};
    for (size_t i = 0; i < 4; i++)
        halves[i / 2] |= (uint64_t)(uint32_t)load_int(&call->in[1], i) << (i % 2 * 32);
    uint32_t words[4];
    for (size_t i = 0, count = shape_count(&y->shape); i < count; i++) {
        if (i % 4 == 0)
            philox_block(halves[0], halves[1], (uint64_t)load_int(&call->in[2], 0) + i / 4, words);
        store_real(y, i, (words[i % 4] & 0x7fffff) * 0x1p-23);
    }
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
                const complex_number w = roots[k * turn],
                                     t = {b->re * w.re - b->im * w.im, b->re * w.im + b->im * w.re};
                *b = (complex_number){a->re - t.re, a->im - t.im};
                *a = (complex_number){a->re + t.re, a->im + t.im};
            }
}

static int fourier(const op_call *call) {
    const tensor *x = &call->in[0];
    const size_t width = dim_from_end(&x->shape, 0), height = dim_from_end(&x->shape, 1),
                 kept = width / 2 + 1;
    const size_t size = height * width, period = MAX(width, height);
    complex_number *plane = alloc_array(size + period / 2, sizeof *plane);
    if (!plane) return nnport_out_of_memory(call->st, "a Fourier transform");
    complex_number *roots = plane + size;
    for (size_t k = 0; k < period / 2; k++) {
        const double angle = -2 * M_PI * (double)k / (double)period;
        roots[k] = (complex_number){cos(angle), sin(angle)};
    }
    float *re = call->out[0].data, *im = call->out[1].data;
    for (size_t at = 0, count = shape_count(&x->shape); at < count; at += size) {
        for (size_t i = 0; i < size; i++)
            plane[i] = (complex_number){((const float *)x->data)[at + i]};
        for (size_t row = 0; row < height; row++)
            transform(plane + row * width, width, 1, roots, period);
        for (size_t column = 0; height > 1 && column < kept; column++)
            transform(plane + column, height, width, roots, period);
        for (size_t row = 0; row < height; row++)
            for (const complex_number *z = plane + row * width; z < plane + row * width + kept; z++)
                *re++ = (float)z->re, *im++ = (float)z->im;
    }
    free(plane);
    return 0;
}

const kernel_row nnport_extension_numeric_kernels[] = {
    {NNPORT_OP_CUMSUM, running_sums},
    {NNPORT_OP_RANGE, range},
    {NNPORT_OP_RANDOM_UNIFORM, random_uniform},
    {NNPORT_OP_RFFT2D, fourier},
    {0},
};
