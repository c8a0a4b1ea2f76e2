#include "ops/common/weights.h"

int nnport_check_weights(const op_call *call, uint32_t channel_dim) {
    const tensor *w = &call->in[WEIGHTS];
    if (w->type != PC8) return 0;
    REQUIRE(w->channel_scales, "the per-channel scales of input 1 must be set first");
    REQUIRE(w->channel_dim == channel_dim, "the channelDim of input 1 must be %u, not %u",
            channel_dim, w->channel_dim);
    return 0;
}

/* Converters round a bias's scale more loosely than NNAPI allows, so extended models are
 * not held to it. */
int nnport_expect_bias(const op_call *call, uint32_t channels) {
    const tensor *x = &call->in[INPUT], *w = &call->in[WEIGHTS], *bias = &call->in[BIAS];
    const double product = x->scale * w->scale;
    REQUIRE(call->extended || !type_is_q8(w->type) ||
                fabs(product - bias->scale) <= 1e-6 * MIN(product, bias->scale),
            "the scale of bias must be the product of the other two inputs' scales, %.9g, not %.9g",
            product, bias->scale);
    return nnport_expect_shape(call, BIAS, SHAPE(channels));
}

int nnport_level_of_product(const op_call *call) {
    const tensor *x = &call->in[INPUT], *w = &call->in[WEIGHTS];
    return w->type != U8 || call->out[OUTPUT].scale > x->scale * w->scale ? 1 : 3;
}

void nnport_put_weights_and_bias(sampler *s, nnport_shape shape, uint32_t depth) {
    const double reach = 2 / sqrt(depth);
    const tensor *x = s->in, *w = nnport_put_within(s, shape, -reach, reach);
    const double one = holds_quantised(x) ? 1 / (x->scale * scale_at(w, 0)) : 1;
    nnport_put_within(s, SHAPE(shape.dim[s->channel_dim]), -one, one)->scale = x->scale * w->scale;
}
