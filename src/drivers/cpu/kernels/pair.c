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
    default: return vf_select(a >= 0, a, a * b);
    }
}

INLINE vb apply(const pair *p, vb a, vb b, const pair_kind kind) {
    if (kind == PAIR_ADD_Q8) return add_quantised(a, b, &p->sum);
    if (kind == PAIR_MUL_Q8) return multiply_quantised(p, a, b);
    if (kind == PAIR_MAX_Q8) return vb_max(a, b);
    if (kind == PAIR_MIN_Q8) return vb_min(a, b);
    return (vb)vf_clamp(float_function((vf)a, (vf)b, kind), vf_splat(p->limits.lo),
                        vf_splat(p->limits.hi));
}

INLINE void run(const pair p, const block b, const pair_kind kind, const size_t size) {
    const size_t bytes = b.count * size, whole = bytes / VEC_BYTES * VEC_BYTES;
    for (ptrdiff_t row = 0; row < (ptrdiff_t)b.rows; row++) {
        /* An element that repeats is read from a vector of it, with offsets masked to 0. */
        const char *in[2];
        size_t mask[2];
        vb repeated[2];
        EACH (i, 2) {
            in[i] = b.data[i + 1] + row * b.pitch[i + 1];
            mask[i] = b.step[i + 1] ? SIZE_MAX : 0;
            if (mask[i]) continue;
            repeated[i] = size == 4 ? (vb)vi_splat_at(in[i]) : vb_splat((uint8_t)*in[i]);
            in[i] = (const char *)&repeated[i];
        }
        char *y = b.data[0] + row * b.pitch[0];
        for (size_t i = 0; i < whole; i += VEC_BYTES)
            vb_store(y + i, apply(&p, vb_load(in[0] + (i & mask[0])),
                                  vb_load(in[1] + (i & mask[1])), kind));
        if (whole == bytes) continue;
        const size_t n = bytes - whole;
        vb_store_n(y + whole,
                   apply(&p, vb_load_n(in[0] + (whole & mask[0]), n),
                         vb_load_n(in[1] + (whole & mask[1]), n), kind),
                   n);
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
