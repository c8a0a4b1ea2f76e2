#include "graph/ops/window.h"

#include <inttypes.h>

static const char *const directions[] = {"width", "height"};

int nnport_read_window(const op_call *call, uint32_t pads_at, uint32_t nchw_at, window *w) {
    const bool nchw = bool_of(&call->in[nchw_at]);
    const image_size x = image_size_of(&call->in[0], nchw);
    *w = (window){pads_at, nchw, {x.width, x.height}};
    for (uint32_t i = 0; i < 2; i++) {
        TRY(nnport_expect_range(call, pads_at + 4 + i, 1, INT32_MAX));
        w->stride[i] = int_of(&call->in[pads_at + 4 + i]);
    }
    return nnport_expect_pixels(call, 0);
}

int nnport_pad_window(const op_call *call, const window *w, const tensor *scheme, bool may_crop,
                      normal_form *form) {
    if (int_of(scheme) == ANEURALNETWORKS_PADDING_VALID) return 0;
    REQUIRE(int_of(scheme) == ANEURALNETWORKS_PADDING_SAME,
            "padding_scheme must be 1 (SAME) or 2 (VALID), not %d", int_of(scheme));
    for (uint32_t i = 0; i < 2; i++) {
        const int64_t total = w->extent[i] - 1 - (w->size[i] - 1) % w->stride[i],
                      head = MAX(total, 0) / 2;
        REQUIRE(total <= INT32_MAX, "the padding in %s must fit 31 bits, not be %" PRId64,
                directions[i], total);
        form->scalars[w->pads_at + 2 * i] = (int32_t)head;
        form->scalars[w->pads_at + 2 * i + 1] = total > 0 || may_crop ? (int32_t)(total - head) : 0;
    }
    return 0;
}

int nnport_slide_window(const op_call *call, const window *w, uint32_t channels) {
    /* A pool has no value for a window that lies wholly in the padding. */
    const bool is_pool = w->pads_at == 1;
    const bool any_padding =
        call->code == ANEURALNETWORKS_GROUPED_CONV_2D || (call->extended && !is_pool);
    int64_t out[2];
    for (uint32_t i = 0; i < 2; i++) {
        const uint32_t at = w->pads_at + 2 * i;
        const int64_t limit = any_padding ? INT32_MAX : w->extent[i] - 1;
        TRY(nnport_expect_range(call, at, 0, (int32_t)MIN(limit, INT32_MAX)));
        TRY(nnport_expect_range(call, at + 1, 0, (int32_t)MIN(limit, INT32_MAX)));
        const int64_t padded = w->size[i] + int_of(&call->in[at]) + int_of(&call->in[at + 1]);
        REQUIRE(padded >= w->extent[i],
                "the padded input's %s must be at least the window's, %" PRId64 ", not %" PRId64,
                directions[i], w->extent[i], padded);
        out[i] = (padded - w->extent[i]) / w->stride[i] + 1;
    }
    return nnport_set_image_shape(call, &call->out[0], w->nchw, call->in[0].shape.dim[0], out[1],
                                  out[0], channels);
}
