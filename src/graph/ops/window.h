/* The geometry that convolutions and pools share. */
#ifndef NNPORT_GRAPH_OPS_WINDOW_H
#define NNPORT_GRAPH_OPS_WINDOW_H

#include "graph/infer.h"
#include "graph/ops/shape.h"

// clang-format off
#define PADS {"pad_left", SCALAR_I32}, {"pad_right", SCALAR_I32}, {"pad_top", SCALAR_I32}, {"pad_bottom", SCALAR_I32}
#define SCHEME {"padding_scheme", SCALAR_I32}
#define STRIDES {"stride_width", SCALAR_I32}, {"stride_height", SCALAR_I32}
#define ACTIVATION {"activation", SCALAR_I32}
// clang-format on

/* Pairs are width first, as the operands are. */
typedef struct {
    uint32_t pads_at; /* the position of PADS in the normal form, with STRIDES after them */
    bool nchw;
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

#endif
