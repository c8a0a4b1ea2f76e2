/* The geometry that convolutions and pools share. Pairs are width first, as the operands are. */
#ifndef NNPORT_OPS_COMMON_WINDOW_H
#define NNPORT_OPS_COMMON_WINDOW_H

#include "ops/common/family.h"

// clang-format off
#define PADS {"pad_left", SCALAR_I32}, {"pad_right", SCALAR_I32}, {"pad_top", SCALAR_I32}, {"pad_bottom", SCALAR_I32}
#define SCHEME {"padding_scheme", SCALAR_I32}
#define STRIDES {"stride_width", SCALAR_I32}, {"stride_height", SCALAR_I32}
// clang-format on

enum { WIDTH, HEIGHT };

typedef struct {
    uint32_t pads_at; /* the position of PADS in the normal form, with STRIDES after them */
    bool nchw;
    bool any_padding;  /* whether it may lie wholly in the padding */
    int64_t size[2];   /* of the input */
    int64_t extent[2]; /* of the dilated filter */
    int64_t stride[2];
} window;

/* Reads and checks the input's size and the strides. The caller sets the extents. */
int nnport_read_window(const op_call *call, uint32_t pads_at, uint32_t nchw_at, window *w);

/* Turns a PaddingCode into the four paddings of `form`. Under SAME, `may_crop` lets the far sides
 * be negative. */
int nnport_pad_window(const op_call *call, const window *w, const tensor *scheme, bool may_crop,
                      normal_form *form);

/* Checks the paddings and sets the shape of output 0. */
int nnport_slide_window(const op_call *call, const window *w, uint32_t channels);

/* ---- Samples. ---- */

typedef struct {
    bool nchw;
    uint32_t batches, size[2];
    int32_t filter[2], stride[2], dilation[2];
} geometry;

/* It also chooses between the row's two lists. */
geometry nnport_some_geometry(sampler *s, bool dilates);
void nnport_put_padding_and_strides(sampler *s, const geometry *g);

static inline tensor *put_image(sampler *s, const geometry *g, uint32_t channels) {
    return nnport_put(s,
                      image_shape(g->nchw, g->batches, g->size[HEIGHT], g->size[WIDTH], channels));
}

static inline bool is_implicit(const sampler *s) { return s->list != s->row->in; }

#endif
