/* The forms in which a matrix product can keep its weights.
 *
 * Packed, each group of columns is a header and then its panels. The header is rows of one 32-bit
 * number for each column; kernels.h says what a panel holds. */
#ifndef NNPORT_CPU_FORMATS_H
#define NNPORT_CPU_FORMATS_H

#include "drivers/cpu/kernels/blocks.h"

typedef struct product_format product_format;

/* Weights as the graph holds them: column c, row k is at
 * offset + c * column_stride + k * row_stride. */
typedef struct {
    ptrdiff_t offset, column_stride, row_stride;
} matrix;

/* The weights that share a scale and a zero point. All 0 in a format without blocks. */
typedef struct {
    block_layout layout;
    uint32_t columns; /* so many share one */
    /* Among the stored numbers: to the next columns', and the next block's. */
    uint32_t across, down;
} weight_blocks;

/* The right-hand side of a product. Packing reads no other facts, so the bytes of this struct
 * name its result, and it has no padding. */
typedef struct {
    const product_format *format;
    matrix stored;
    size_t column_bytes; /* in the panels */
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

_Static_assert(sizeof(product) == offsetof(product, tile) + sizeof(uint32_t), "no padding");

/* The rows of the header. A format has as many as it needs. */
enum { BIAS_ROW, SCALE_ROW, SUM_ROW, BOUND_ROW };

/* Packs the columns of one panel. */
typedef struct {
    const kernels *k;
    const char *weights;
    const void *bias, *scales; /* may be NULL, like the next */
    const float *zero_points;
    size_t first, count; /* among the columns of all groups */
    char *header;        /* at the panel's first column */
    char *panel;
    char *scratch; /* of pack_scratch_bytes */
} panel_job;

struct product_format {
    const char *gemm_name, *conv_name; /* as a profile shows them */
    format_code code;                  /* its place in the table of kernels */
    format_code layout;                /* the format that packs the same panels for it */
    bool for_integers;                 /* whose kernels its panels are as wide as */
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

/* Gives a product of floats or of bytes the format that is fastest for its sizes. The number of
 * rows plays no part. */
void nnport_refine_format(const kernels *k, product *m, uint32_t runs, bool is_dense);
/* Gives a product of floats float16 arithmetic, if the machine has that and it would gain. */
void nnport_try_halves(const kernels *k, product *m, uint32_t runs);
/* Chooses the layout, for columns that are read in so many runs. */
void nnport_plan_panels(const kernels *k, product *m, uint32_t runs);
/* Fills only the header's biases and scales. */
void nnport_pack_header(const product *m, const panel_job *job);

static inline size_t run_length(const product *m) { return m->depth / m->runs; }
static inline size_t steps_for(const product_format *f, size_t weights) {
    return div_up(weights * f->bits, 32);
}
static inline size_t panel_bytes(const product *m) { return m->panel * m->column_bytes; }
static inline size_t pack_scratch_bytes(const product *m) { return 2 * panel_bytes(m); }
static inline size_t panels_in_group(const product *m) { return div_up(m->columns, m->panel); }
static inline size_t header_row_at(const product *m, size_t row) {
    return row * m->padded_columns * 4;
}
static inline size_t header_bytes(const product *m) {
    return header_row_at(m, m->format->header_rows);
}
static inline size_t group_bytes(const product *m) {
    return header_bytes(m) + m->padded_columns * m->column_bytes;
}

/* Gives a job the panel that starts at `column` of a packed group. */
static inline void select_panel(gemm_job *job, const product *m, const char *packed,
                                size_t column) {
    const char *header = packed + column * 4;
    job->columns = MIN(m->panel, m->columns - column);
    job->panel = packed + header_bytes(m) + column * m->column_bytes;
    job->bias = header;
    job->scales = (const float *)(header + header_row_at(m, SCALE_ROW));
    job->column_sums = header + header_row_at(m, SUM_ROW);
    job->bounds = (const uint8_t *)header + header_row_at(m, BOUND_ROW);
}

/* Whether it quantises rows of floats as they arrive. */
static inline bool is_dynamic(const product *m) {
    return m->format->code == FORMAT_DYNAMIC_BYTES || m->format->code == FORMAT_DYNAMIC_NIBBLES;
}
static inline bool prepares_rows(const kernels *k, const product *m) {
    return k->product[m->format->code].prepare;
}
static inline bool multiplies_integers(const product *m) {
    return m->format->element_size == 1 || is_dynamic(m);
}

/* Of the elements that the kernel takes: some want bytes as uint16_t. */
static inline size_t input_size(const kernels *k, const product *m) {
    const bool by_gemm_q8 = m->format->code == FORMAT_Q8 || m->format->wider == FORMAT_Q8;
    return by_gemm_q8 && k->dot_depth == 2 ? 2 : m->format->element_size;
}
static inline bool widens_input(const kernels *k, const product *m) {
    return input_size(k, m) > m->format->element_size;
}

#endif
