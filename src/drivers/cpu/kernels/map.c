/* Functions of one element, conversions among them. */
#include "base/half.h"
#include "drivers/cpu/kernels/vec/functions.h"

INLINE vf float_function(const map *m, vf x, const map_kind kind) {
    const vf zero = {0}, one = vf_splat(1);
    switch (kind) {
    case MAP_HARD_SWISH:
        return x * vf_clamp(vf_fma(x, vf_splat(1.0f / 6), vf_splat(0.5f)), zero, one);
    case MAP_LOGISTIC: return over_one_plus_exp(one, x);
    case MAP_SWISH: return over_one_plus_exp(x, x);
    case MAP_TANH: return vf_tanh(x);
    case MAP_GELU: return vf_gelu(x);
    case MAP_GELU_TANH:
        return over_one_plus_exp(x,
                                 x * vf_fma(x * x, vf_splat(0.0713548163f), vf_splat(1.59576912f)));
    case MAP_ELU:
        return vf_max(zero, x) + vf_min(zero, vf_expm1(vf_cap(x, vf_splat(88))) * m->factor);
    case MAP_EXP: return vf_exp(x);
    case MAP_LOG: return vf_log(x);
    case MAP_SQRT: return vf_sqrt(x);
    case MAP_RSQRT: return vf_rsqrt(x);
    case MAP_ABS: return vf_abs(x);
    case MAP_NEG: return -x;
    case MAP_FLOOR: return vf_floor(x);
    case MAP_CEIL: return -vf_floor(-x);
    default: return vf_clamp(x, vf_splat(m->limits.lo), vf_splat(m->limits.hi));
    }
}

INLINE vi round_away(vf r) {
    return __builtin_convertvector(r + vf_with_sign(vf_splat(0x1.fffffep-2f), r), vi);
}

/* Halves go away from zero, and NaN to the upper limit, as QUANTIZE is specified. */
INLINE vi quantise(const map *m, vf x) {
    const float zero = (float)m->limits.zero;
    const vf r =
        vf_max(vf_min(x / m->factor, vf_splat(m->limits.hi - zero)), vf_splat(m->limits.lo - zero));
    return round_away(r) + m->limits.zero;
}

INLINE vb to_bytes(vi q) { return vb_straighten(vb_pack(vh_pack(q, q), vh_pack(q, q))); }

/* The first half of a vector, as LANES of int16_t. */
typedef union {
    vb bytes;
    int16_t shorts __attribute__((vector_size(VEC_BYTES / 2)));
} half_vector;

INLINE vb to_shorts(vi q) {
    half_vector h = {{0}};
    h.shorts = __builtin_convertvector(q, __typeof__(h.shorts));
    return h.bytes;
}

/* From fields that each have a byte to themselves. */
INLINE vb finish_unpacking(const map *m, vb fields, const int bits) {
    const uint8_t sign = m->limits.zero ? 1 << (bits - 1) : 0;
    return ((fields & (uint8_t)((1 << bits) - 1)) ^ sign) + (uint8_t)(m->limits.zero - sign);
}

INLINE vb climb(const ramp *r, vb x) {
    x ^= r->in_flip;
    vh y[] = {vb_zip_low(x, (vb){0}), vb_zip_high(x, (vb){0})};
    const int16_t change = (int16_t)(r->slopes[0] ^ r->slopes[1]);
    EACH (i, 2) {
        const vh run = (y[i] - r->in_pivot) * (int16_t)(1 << r->shift);
        y[i] = vh_multiply_q15(run, ((run >> 15) & change) ^ r->slopes[1]) + r->out_pivot;
    }
    return vb_min(vb_max(vb_pack(y[0], y[1]), vb_splat(r->lo)), vb_splat(r->hi)) ^ r->out_flip;
}

INLINE vb apply(const map *m, vb x, const map_kind kind) {
    switch (kind) {
    case MAP_QUANTISE: return to_bytes(quantise(m, (vf)x)) ^ m->flip;
    case MAP_QUANTISE_16: return to_shorts(quantise(m, (vf)x));
    case MAP_DEQUANTISE_16:
        return (vb)(__builtin_convertvector((half_vector){x}.shorts, vf) * m->factor);
    case MAP_DEQUANTISE:
        return (vb)(vf_from_int((vi_from_bytes(x) ^ m->flip) - m->limits.zero) * m->factor);
    case MAP_TO_HALF: return vf_to_halves((vf)x);
    case MAP_FROM_HALF: return (vb)vf_from_halves(x);
    case MAP_WIDEN: return (vb)vh_from_bytes(x);
    case MAP_UNPACK_4:
        return finish_unpacking(m, (vb)(vh_from_bytes(x) | vh_from_bytes(x) << 4), 4);
    case MAP_UNPACK_2: {
        const vi halves = vi_from_bytes(x) | vi_from_bytes(x) << 12;
        return finish_unpacking(m, (vb)((halves & 0xf000f) | (halves & 0xf000f) << 6), 2);
    }
    case MAP_FLIP: return x ^ 0x80;
    case MAP_RAMP: return climb(&m->ramp, x);
    case MAP_LOOKUP: return vb_lookup(m->table, x);
    default: return (vb)float_function(m, (vf)x, kind);
    }
}

enum { AT_ONCE = 4 }; /* vectors, as one step of a function would wait for the last */

INLINE vb bytes_of(const vi q[4]) { return vb_pack(vh_pack(q[0], q[1]), vh_pack(q[2], q[3])); }

/* Quantises whole vectors of bytes without dividing, and returns how many elements that was. A
 * product by the reciprocal is the quotient if the scale is a power of two. Otherwise it rounds as
 * the quotient does if a little more and a little less round alike. */
INLINE size_t quantise_long_row(const map m, const float *x, char *y, size_t count,
                                const bool power_of_two) {
    const float zero = (float)m.limits.zero;
    const vf highest = vf_splat((m.limits.hi - zero) * m.factor);
    const vf reciprocal = vf_splat(1 / m.factor);
    const vb lo = vb_splat((uint8_t)m.limits.lo);
    size_t done = 0;
    for (; done + VEC_BYTES <= count; done += VEC_BYTES) {
        vi q[4], less[4];
        EACH (i, 4) {
            const vf capped = vf_cap(vf_load(x + done + i * LANES), highest);
            if (power_of_two) {
                q[i] = round_away(vf_max(capped * reciprocal, vf_splat(-256))) + m.limits.zero;
                continue;
            }
            q[i] = vi_round(vf_fma(capped, reciprocal, vf_splat(zero + 0x1p-13f)));
            less[i] = vi_round(vf_fma(capped, reciprocal, vf_splat(zero - 0x1p-13f)));
        }
        vb bytes = bytes_of(q);
        if (!power_of_two && __builtin_expect(vi_any((vi)bytes != (vi)bytes_of(less)), 0)) {
            EACH (i, 4) q[i] = quantise(&m, vf_load(x + done + i * LANES));
            bytes = bytes_of(q);
        }
        vb_store(y + done, vb_max(vb_straighten(bytes), lo) ^ m.flip);
    }
    return done;
}

/* Takes `vecs` vectors of `count` elements, which are `apart` elements from each other. */
INLINE void apply_to(const map *m, const char *x, char *y, size_t count, size_t apart,
                     const int vecs, const map_kind kind, const size_t in, const size_t out) {
    vb v[AT_ONCE];
    EACH (i, vecs) v[i] = vb_load_n(x + i * apart * in, count * in);
    EACH (i, vecs) v[i] = apply(m, v[i], kind);
    EACH (i, vecs) vb_store_n(y + i * apart * out, v[i], count * out);
}

/* The vectors that go together are neighbours in a long row, and otherwise lie in one column. */
INLINE void run(const map m, const char *x, char *y, size_t count, size_t rows, size_t pitch,
                const map_kind kind, const size_t in, const size_t out) {
    const size_t width = VEC_BYTES / MAX(in, out);
    const int vecs = kind == MAP_LOOKUP ? 1 : AT_ONCE;
    if (pitch == count) {
        count *= rows;
        rows = 1;
    }
    if (kind == MAP_QUANTISE && rows == 1 && m.factor > 1e-30f && m.factor < 1e30f) {
        const size_t done = float_bits(m.factor) << 9
                                ? quantise_long_row(m, (const float *)x, y, count, false)
                                : quantise_long_row(m, (const float *)x, y, count, true);
        x += done * in;
        y += done;
        count -= done;
    }
    if (kind == MAP_FORMULA) {
        for (; rows; rows--, x += pitch * in, y += pitch * out)
            m.formula->run(y, (const void *[]){x}, count);
        return;
    }
    for (size_t height; rows; rows -= height, x += height * pitch * in, y += height * pitch * out) {
        height = rows >= (size_t)vecs ? vecs : 1;
        const size_t apart = height > 1 ? pitch : width, step = height > 1 ? width : vecs * width;
        size_t done = 0;
        for (; done + step <= count; done += step)
            apply_to(&m, x + done * in, y + done * out, width, apart, vecs, kind, in, out);
        for (; done < count; done += width)
            for (size_t row = 0, at = done; row < height; row++, at += pitch)
                apply_to(&m, x + at * in, y + at * out, MIN(width, count - done), 0, 1, kind, in,
                         out);
    }
}

#define X(CODE, name, in, out)                                                              \
    static void map_##name(const map *m, const void *x, void *y, size_t count, size_t rows, \
                           size_t pitch) {                                                  \
        run(*m, x, y, count, rows, pitch, MAP_##CODE, in, out);                             \
    }
MAP_KINDS(X)
#undef X

FAMILY(map) {
#define X(CODE, name, in, out) k->map[MAP_##CODE] = map_##name;
    MAP_KINDS(X)
#undef X
}
