#include "ops/common/window.h"

enum { PAD_COUNT = 4 };

static const char *const directions[] = {"width", "height"};

int nnport_read_window(const op_call *call, uint32_t pads_at, uint32_t nchw_at, window *w) {
    const bool nchw = bool_of(&call->in[nchw_at]);
    const image_size x = image_size_of(&call->in[INPUT], nchw);
    *w = (window){pads_at, nchw, .size = {x.width, x.height}};
    for (uint32_t i = 0; i < 2; i++) {
        TRY(nnport_expect_range(call, pads_at + PAD_COUNT + i, 1, INT32_MAX));
        w->stride[i] = int_of(&call->in[pads_at + PAD_COUNT + i]);
    }
    return nnport_expect_pixels(call, INPUT);
}

int nnport_pad_window(const op_call *call, const window *w, const tensor *scheme, bool may_crop,
                      normal_form *form) {
    if (int_of(scheme) == ANEURALNETWORKS_PADDING_VALID) return 0;
    REQUIRE(int_of(scheme) == ANEURALNETWORKS_PADDING_SAME,
            "padding_scheme must be 1 (SAME) or 2 (VALID), not %d", int_of(scheme));
    for (uint32_t i = 0; i < 2; i++) {
        const int64_t total = w->extent[i] - 1 - (w->size[i] - 1) % w->stride[i];
        const int64_t head = MAX(total, 0) / 2;
        REQUIRE(total <= INT32_MAX, "the padding in %s must fit 31 bits, not be %" PRId64,
                directions[i], total);
        form->scalars[w->pads_at + 2 * i] = (int32_t)head;
        form->scalars[w->pads_at + 2 * i + 1] = total > 0 || may_crop ? (int32_t)(total - head) : 0;
    }
    return 0;
}

int nnport_slide_window(const op_call *call, const window *w, uint32_t channels) {

    int64_t out[2];
    for (uint32_t i = 0; i < 2; i++) {
        const uint32_t at = w->pads_at + 2 * i;
        const int64_t limit = w->any_padding ? INT32_MAX : w->extent[i] - 1;
        TRY(nnport_expect_range(call, at, 0, (int32_t)MIN(limit, INT32_MAX)));
        TRY(nnport_expect_range(call, at + 1, 0, (int32_t)MIN(limit, INT32_MAX)));
        const int64_t padded = w->size[i] + int_of(&call->in[at]) + int_of(&call->in[at + 1]);
        REQUIRE(padded >= w->extent[i],
                "the padded input's %s must be at least the window's, %" PRId64 ", not %" PRId64,
                directions[i], w->extent[i], padded);
        out[i] = (padded - w->extent[i]) / w->stride[i] + 1;
    }
    return nnport_set_image_shape(call, &call->out[OUTPUT], w->nchw, call->in[INPUT].shape.dim[0],
                                  out[HEIGHT], out[WIDTH], channels);
}

/* Mostly the squares that real networks have, since those are what drivers specialise. */
geometry nnport_some_geometry(sampler *s, bool dilates) {
    static const int32_t filters[] = {1, 1, 2, 3, 3, 3, 4, 5}, strides[] = {1, 1, 1, 2, 2, 3};
    geometry g = {one_in(s->dice, 4)};
    const bool square = !one_in(s->dice, 3), dilated = dilates && one_in(s->dice, 4);
    /* Enough for several tiles and threads. */
    const int32_t largest = one_in(s->dice, 10) ? 48 : 13;
    g.batches = 1 + one_in(s->dice, 4);
    for (int i = 0; i < 2; i++) {
        g.size[i] = (uint32_t)between(s->dice, 1, largest);
        g.filter[i] = i && square ? g.filter[0] : filters[roll(s->dice) % COUNT_OF(filters)];
        g.stride[i] = i && square ? g.stride[0] : strides[roll(s->dice) % COUNT_OF(strides)];
        g.dilation[i] = dilated ? between(s->dice, 1, 3) : 1;
    }
    if (s->row->implicit_in && one_in(s->dice, 2)) s->list = s->row->implicit_in;
    return g;
}

void nnport_put_padding_and_strides(sampler *s, const geometry *g) {
    if (is_implicit(s)) put_between(s, ANEURALNETWORKS_PADDING_SAME, ANEURALNETWORKS_PADDING_VALID);
    for (int i = 0; i < PAD_COUNT && !is_implicit(s); i++) put_between(s, 0, g->filter[i / 2] - 1);
    for (int i = 0; i < 2; i++) nnport_put_scalar(s, g->stride[i]);
}
