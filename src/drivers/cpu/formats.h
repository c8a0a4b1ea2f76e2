/* The forms in which a matrix product can keep its weights.
 *
 * Packed, each group of columns is a header and then its panels. The header is rows of one 32-bit
 * number for each column; kernels.h says what a panel holds. */
#ifndef NNPORT_CPU_FORMATS_H
#define NNPORT_CPU_FORMATS_H

#include "base/arith.h"
#include "drivers/cpu/kernels/kernels.h"

typedef struct product_format product_format;

/* Weights as the graph holds them: column c, row k is at
 * offset + c * column_stride + k * row_stride. */
typedef struct {
    ptrdiff_t offset, column_stride, row_stride;
} matrix;

/* The weights that share a scale: so many columns' runs of `depth`. All 0 without blocks. */
typedef struct {
    uint32_t columns, depth;
    uint32_t numbers; /* that a block has: its scale, and perhaps a zero point */
} weight_blocks;

/* The right-hand side of a product. Packing reads no other facts, so the bytes of this struct
 * name its result, and it has no padding. */
typedef struct {
    const product_format *format;
    matrix stored;
    weight_blocks blocks;
    uint32_t groups, columns, depth; /* the last two are of one group */
    uint32_t flip;                   /* turns the stored bytes into the format's */
    int32_t in_zero, weight_zero;    /* the latter for the format's bytes */

    /* The layout. */
    uint32_t padded_columns; /* in whole vectors */
    uint32_t panel;          /* columns in each but the last */
    uint32_t runs, steps;    /* a column is read in so many runs, each of so many steps */
    uint32_t tile;           /* the m of Winograd's F(m, 3), or 0 */
} product;

enum { BIAS_ROW, SCALE_ROW }; /* of the header */

/* Packs the columns of one panel. */
typedef struct {
    const kernels *k;
    const char *weights;
    const void *bias; /* may be NULL, like the next two */
    const float *scales, *zero_points;
    size_t first, count; /* among the columns of all groups */
    char *header;        /* at the panel's first column */
    char *panel;
    char *scratch; /* of pack_scratch_bytes */
} panel_job;

struct product_format {
    const char *gemm_name, *conv_name; /* as a profile shows them */
    format_code code;                  /* its place in the table of kernels */
    uint8_t element_size;              /* of the rows and of the results */
    uint8_t bits;                      /* of a weight */
    uint8_t source_size; /* of the elements that it is packed from: bytes may hold two weights */
    uint8_t header_rows;
    void (*pack)(const product *m, const panel_job *job);
    /* With more rows than this, each panel is widened to the format `wider`, whose kernel then
     * takes it. */
    uint32_t most_rows;
    format_code wider;
};

extern const product_format nnport_formats[FORMAT_COUNT];

/* Chooses the layout, for columns that are read in so many runs. */
void nnport_plan_panels(const kernels *k, product *m, uint32_t runs);
/* Fills only the header. */
void nnport_pack_header(const product *m, const panel_job *job);

static inline size_t run_length(const product *m) { return m->depth / m->runs; }
static inline size_t steps_for(const product_format *f, size_t weights) {
    return div_up(weights * f->bits, 32);
}
static inline size_t column_bytes(const product *m) { return (size_t)m->runs * m->steps * 4; }
static inline size_t panel_bytes(const product *m) { return m->panel * column_bytes(m); }
static inline size_t pack_scratch_bytes(const product *m) { return 2 * panel_bytes(m); }
static inline size_t panels_in_group(const product *m) { return div_up(m->columns, m->panel); }
static inline size_t header_row_at(const product *m, size_t row) {
    return row * m->padded_columns * 4;
}
static inline size_t header_bytes(const product *m) {
    return header_row_at(m, m->format->header_rows);
}
static inline size_t group_bytes(const product *m) {
    return header_bytes(m) + m->padded_columns * column_bytes(m);
}

/* Of the elements that the kernel takes: some want bytes as uint16_t. */
static inline size_t input_size(const kernels *k, const product *m) {
    return m->format->element_size == 1 && k->dot_depth == 2 ? 2 : m->format->element_size;
}
static inline bool widens_input(const kernels *k, const product *m) {
    return input_size(k, m) > m->format->element_size;
}

#endif
