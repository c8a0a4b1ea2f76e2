/* Functions of two elements. */
#include "drivers/cpu/kernels/vec/quantised.h"

INLINE vb multiply_quantised(const pair *p, vb a, vb b) {
    const vector_limits l = splat_limits(p->limits);
    const vh zero = {0};
    vi v[4];
    EACH (half, 2) {
        const vh x = (half ? vb_zip_high(a, (vb)zero) : vb_zip_low(a, (vb)zero)) - p->a_zero;
        const vh y = (half ? vb_zip_high(b, (vb)zero) : vb_zip_low(b, (vb)zero)) - p->b_zero;
        v[2 * half] = vi_madd((vh)vh_zip_low(x, zero), (vh)vh_zip_low(y, zero));
        v[2 * half + 1] = vi_madd((vh)vh_zip_high(x, zero), (vh)vh_zip_high(y, zero));
    }
    EACH (i, 4) v[i] = rescale(v[i], vf_splat(p->scale), &l);
    return narrow(v, 4, &l);
}

INLINE vf float_function(vf a, vf b, const pair_kind kind) {
    switch (kind) {
    case PAIR_ADD: return a + b;
    case PAIR_SUB: return a - b;
    case PAIR_MUL: return a * b;
    case PAIR_DIV: return a / b;
    case PAIR_MAX: return vf_maximum(a, b);
    case PAIR_MIN: return vf_minimum(a, b);
    case PAIR_SQUARED_DIFFERENCE: return (a - b) * (a - b);
    default: return vf_select(a >= 0, a, a * b);
    }
}

INLINE vb byte_function(const pair *p, vb a, vb b, const pair_kind kind) {
    switch (kind) {
    case PAIR_ADD_Q8: return add_quantised(a, b, &p->sum);
    case PAIR_MUL_Q8: return multiply_quantised(p, a, b);
    case PAIR_MAX_Q8: return vb_max(a, b);
    default: return vb_min(a, b);
    }
}

INLINE vb apply(const pair *p, vb a, vb b, const pair_kind kind) {
    if (kind >= PAIR_ADD_Q8)
        return byte_function(p, a ^ p->flips[1], b ^ p->flips[2], kind) ^ p->flips[0];
    return (vb)vf_clamp(float_function((vf)a, (vf)b, kind), vf_splat(p->limits.lo),
                        vf_splat(p->limits.hi));
}

INLINE vb repeat(const char *element, const size_t size) {
    return size == 4 ? (vb)vi_splat_at(element) : vb_splat((uint8_t)*element);
}

/* The whole vectors of a row. `repeats` is the input that does, counted from 1, or 0. */
INLINE void run_whole(const pair *p, char *y, const char *const x[2], size_t bytes,
                      const int repeats, const pair_kind kind, const size_t size) {
    const vb one = repeats ? repeat(x[repeats - 1], size) : (vb){0};
    _Pragma("GCC unroll 2") for (size_t i = 0; i < bytes; i += VEC_BYTES)
        vb_store(y + i, apply(p, repeats == 1 ? one : vb_load(x[0] + i),
                              repeats == 2 ? one : vb_load(x[1] + i), kind));
}

INLINE void run(const pair p, const block b, const pair_kind kind, const size_t size) {
    const size_t bytes = b.count * size;
    const size_t whole = b.step[1] || b.step[2] ? bytes / VEC_BYTES * VEC_BYTES : 0;
    const char *x[2] = {b.data[1], b.data[2]};
    char *y = b.data[0];
    for (size_t rows = b.rows; rows; rows--) {
        if (!b.step[2])
            run_whole(&p, y, x, whole, 2, kind, size);
        else if (!b.step[1])
            run_whole(&p, y, x, whole, 1, kind, size);
        else
            run_whole(&p, y, x, whole, 0, kind, size);
        for (size_t at = whole; at < bytes; at += VEC_BYTES) {
            const size_t n = MIN(VEC_BYTES, bytes - at);
            vb v[2];
            EACH (i, 2) v[i] = b.step[i + 1] ? vb_load_n(x[i] + at, n) : repeat(x[i], size);
            vb_store_n(y + at, apply(&p, v[0], v[1], kind), n);
        }
        y += b.pitch[0];
        EACH (i, 2) x[i] += b.pitch[i + 1];
    }
}

#define X(CODE, name, size) \
    static void pair_##name(const pair *p, const block *b) { run(*p, *b, PAIR_##CODE, size); }
PAIR_KINDS(X)
#undef X

FAMILY(pair) {
#define X(CODE, name, size) k->pair[PAIR_##CODE] = pair_##name;
    PAIR_KINDS(X)
#undef X
}
