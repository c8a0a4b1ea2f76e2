/* What convolutions and matrix products share: sums of products, and a bias. The sums are in
 * double, which is exact for quantised values, and are rounded once. */
#ifndef NNPORT_OPS_COMMON_WEIGHTS_H
#define NNPORT_OPS_COMMON_WEIGHTS_H

#include "ops/common/family.h"

/* How the operations with a bias start their lists. */
enum { WEIGHTS = INPUT + 1, BIAS };

/* T is the type of the input and output, U of the weights and V of the bias. */
// clang-format off
#define FLOAT_TYPINGS(level) {level, T_F32, T_F32, T_F32}, {level, T_F16, T_F16, T_F16}
#define HYBRID_TYPING {EXTENDED, T_F32, T_Q8 | T_SYM8 | T_PC8, T_F32}
// clang-format on

/* That per-channel scales, if any, are set and run along `channel_dim`. */
int nnport_check_weights(const op_call *call, uint32_t channel_dim);
int nnport_expect_bias(const op_call *call, uint32_t channels);
/* A whole `level`. */
int nnport_level_of_product(const op_call *call);
/* `depth` products make each sum. */
void nnport_put_weights_and_bias(sampler *s, nnport_shape shape, uint32_t depth);

/* Elements `step` apart, from `first` on. */
typedef struct {
    const tensor *of;
    size_t first, step;
} vector;

static inline size_t vector_at(vector v, size_t i) { return v.first + i * v.step; }

static inline bool holds_int8(const tensor *t) {
    return t->type == S8 || t->type == SYM8 || t->type == PC8;
}

/* The sum of products of the stored values less their zero points. The last loop serves every type;
 * the others only spare the usual ones its switches. */
static inline double dot(vector a, vector b, size_t count) {
    const void *p = a.of->data, *q = b.of->data;
    const double za = a.of->zero_point, zb = b.of->zero_point;
    double sum = 0;
    if (a.of->type == F32 && b.of->type == F32)
        for (size_t i = 0; i < count; i++)
            sum +=
                (double)((const float *)p)[vector_at(a, i)] * ((const float *)q)[vector_at(b, i)];
    else if (a.of->type == U8 && b.of->type == U8)
        for (size_t i = 0; i < count; i++)
            sum += (((const uint8_t *)p)[vector_at(a, i)] - za) *
                   (((const uint8_t *)q)[vector_at(b, i)] - zb);
    else if (holds_int8(a.of) && holds_int8(b.of))
        for (size_t i = 0; i < count; i++)
            sum += (((const int8_t *)p)[vector_at(a, i)] - za) *
                   (((const int8_t *)q)[vector_at(b, i)] - zb);
    else
        for (size_t i = 0; i < count; i++)
            sum += (load_stored(a.of, vector_at(a, i)) - za) *
                   (load_stored(b.of, vector_at(b, i)) - zb);
    return sum;
}

static inline double scale_of(const tensor *t, size_t channel) {
    return t->type == PC8 ? t->channel_scales[channel] : holds_quantised(t) ? t->scale : 1;
}

/* The real value of a sum for one output channel, bias included. An integer bias is in the
 * units of the sum. */
static inline double add_bias(const op_call *call, double sum, size_t channel) {
    const tensor *x = &call->in[INPUT], *w = &call->in[WEIGHTS], *bias = &call->in[BIAS];
    const double unit = scale_of(x, 0) * scale_of(w, channel), offset = load_stored(bias, channel);
    return holds_floats(bias) ? sum * unit + offset : (sum + offset) * unit;
}

#endif
