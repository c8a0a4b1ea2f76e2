/* The table of kernels. Each is written once against vec/vec.h and compiled per instruction set.
 *
 * Quantised activations are unsigned bytes; quantised weights are signed. Quantised kernels give
 * the same bytes on every instruction set. Pitches and strides are in bytes unless they say
 * otherwise. No kernel writes outside its output, and none reads outside its inputs unless its job
 * says that it overreads. */
#ifndef NNPORT_CPU_KERNELS_H
#define NNPORT_CPU_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    OVERREAD = 64, /* how far past its input a kernel that overreads may look */
    MAX_LANES = 16,
    MAX_PANEL = 4 * MAX_LANES,
    THIN_COLUMNS = 4,
    /* That skip_zeros takes at once. Fewer would wait for their multiplies. */
    FEWEST_SPARSE_VECS = 7,
    MOST_SPARSE_VECS = 12,
    MAX_WINOGRAD_SUM = INT32_MAX / 64, /* of products, that the integer transforms can give back */
    MAX_BYTES_SUMMED = INT32_MAX / 256,
};

/* The last thing done to a result. Quantised: add `zero` to the rounded value, then clamp
 * to [lo, hi]. */
typedef struct {
    float lo, hi;
    int32_t zero;
} limits;

/* The quantised sum clamp((a * a_factor + b * b_factor + offset) >> shift, lo, hi). */
typedef struct {
    int16_t a_factor, b_factor;
    int32_t offset;
    uint8_t shift, lo, hi;
} quantised_sum;

/* How a panel holds its weights. It is rows of whole vectors, a step each; a lane is one column's
 * successive weights. */
typedef enum {
    FORMAT_F32,
    FORMAT_SPARSE_F32, /* the same, for rows that may have many zeros */
    FORMAT_F16,        /* but here a step is two half rows, one for each of the two weights */
    /* The same panels, in float16 arithmetic: from float16 weights, and from float32 ones. */
    FORMAT_HALVES,
    FORMAT_ROUNDED_HALVES,
    /* Numbers of 8 or 4 bits that stand for floats, in the blocks of blocks.h. */
    FORMAT_BYTES,
    FORMAT_NIBBLES,
    /* The same panels, times rows that are quantised as they arrive. */
    FORMAT_DYNAMIC_BYTES,
    FORMAT_DYNAMIC_NIBBLES,
    FORMAT_Q8, /* signed bytes, times quantised rows */
    /* The same, where each fits 4 bits: the second half of the panel is in the high
     * bits of the first. */
    FORMAT_Q4,
    /* As FORMAT_Q8, for sets that multiply bytes in pairs: one block with no numbers, times rows
     * that are prepared as a dynamic product's are. */
    FORMAT_Q8_PAIRS,
    /* For up to THIN_COLUMNS, which would leave most lanes idle. A vector is one column's
     * successive weights, and each run is padded to whole ones. */
    FORMAT_THIN_F32,
    FORMAT_THIN_Q8,
    FORMAT_COUNT
} format_code;

/* How the columns of a panel divide into blocks. */
typedef struct {
    uint32_t count, depth;
    uint32_t scale_size;      /* of a float or of a half */
    uint32_t zero_point_size; /* of a float, or 0 */
} block_layout;

/* c = a x panel + bias, for one panel of columns. Row r of `a` is the runs at a[r] + a_offset +
 * taps[t], each `depth` steps long. The quantised kernel overreads, and takes `a` as uint16_t where
 * `dot_depth` is 2. */
typedef struct {
    const char *const *a;
    const ptrdiff_t *taps;
    ptrdiff_t a_offset;
    size_t rows, columns, tap_count, depth;
    const char *panel;
    const void *bias;    /* whole vectors of float or int32_t */
    const float *scales; /* quantised: whole vectors; sparse: 0 for a column of finite weights */
    const int32_t *row_terms; /* quantised: NULL, or added to each row */
    /* NULL, or added to the result: before the limits in float, after them by `sum`. */
    const char *residual;
    char *c;
    size_t residual_pitch, c_pitch;
    size_t prefetch; /* how many bytes after the panel to bring closer meanwhile */
    limits limits;
    quantised_sum sum;
    bool gates; /* float: the residual multiplies the result instead */

    /* These are for the formats of blocks.h, where `blocks` takes the place of `depth`. */
    block_layout blocks;
    const void *column_sums;
    const uint8_t *bounds;
    const char *prepared;
    const float *step; /* NULL, or what rows are to be rounded to multiples of */
} gemm_job;

static inline size_t prepared_halves_bytes(size_t depth, size_t rows) {
    return (rows + 3) * depth * sizeof(uint16_t) + OVERREAD;
}

typedef struct finishing_job finishing_job;

typedef struct {
    void (*multiply)(const gemm_job *job); /* NULL if panels are always widened */
    /* NULL, or takes `columns` of several panels and passes over the zeros in the rows, with the
     * same results. Returns false, having done nothing, if there are too few zeros or columns. */
    bool (*skip_zeros)(const gemm_job *job);
    /* Writes the job's panel in the wider format. */
    void (*widen)(const gemm_job *job, char *wider);
    /* NULL, or writes what `multiply` reads in place of the job's rows. */
    void (*prepare)(const gemm_job *job, char *prepared);
    /* With blocks: completes a panel, and gives one of its columns as floats. */
    void (*finish)(const finishing_job *job);
    void (*read_column)(const gemm_job *job, size_t column, float *weights);
} product_kernels;

/* One output row of a depthwise convolution or a pool. The kernels overread. */
typedef struct {
    const char *const *rows; /* the input row under each row of the filter, at its first pixel */
    uint32_t row_count;
    /* All along the row; left is below the filter's span. */
    int32_t width, out_width, kernel, stride, dilation, left;
    size_t channels, in_pitch, out_pitch;
    const char *packed;
    char *out;
    limits limits;
    uint8_t in_zero;
    uint32_t height; /* of the filter; a split one has its rows again after these */
} row_job;

/* Depthwise weights as [height][width][channels]. A quantised weight is (byte ^ flip) as signed,
 * less `zero`; it is split over `parts` rows, so that each part fits a byte. */
typedef struct {
    const void *weights, *bias;
    const float *scales;
    uint32_t height, width, channels, parts;
    int32_t zero, in_zero;
    uint8_t flip;
} depthwise_filter;

/* Winograd's method computes a tile directly if its sum of squares is over this many times that of
 * a pixel that stands for the rest. */
#define MOST_ENERGY_RATIO 0x1p16f

/* One tile of a Winograd convolution, F(2, 3) or F(4, 3). Its transformed values are `plane`
 * bytes apart. */
typedef struct {
    char *pixels; /* the tile's top left, which may lie outside the image */
    size_t pitch, row_bytes;
    uint32_t top, bottom, left, right; /* the part of the tile that is inside */
    size_t channels;
    char *planes;
    size_t plane;
    uint8_t in_zero;
    /* Float input: for each channel, the sum of its weights' squares; whole vectors. */
    const float *gains;
    /* This and the rest are for the output transform, which in integers takes one panel. */
    const void *bias;
    const float *scales;  /* quantised */
    const char *residual; /* NULL, or laid out as `pixels` */
    const quantised_sum *sum;
    limits limits;
} winograd_job;

/* In integers, a lane of weights or of inputs is two int16_t, and one of products an int32_t. */
typedef enum { WINOGRAD_2, WINOGRAD_4, WINOGRAD_Q8, WINOGRAD_COUNT } winograd_kind;

typedef struct {
    /* From nine panel rows, `tap` bytes apart, each of `vecs` vectors. */
    void (*weights)(const char *filter, size_t tap, size_t vecs, char *planes, size_t plane);
    /* Overreads; fills whole vectors. Returns false if the tile must be computed directly. */
    bool (*input)(const winograd_job *job);
    void (*output)(const winograd_job *job);
} winograd_kernels;

/* Rows of elements in up to three arrays. For a function of two, a step is the element's size, or 0
 * to repeat it. */
typedef struct {
    char *data[3]; /* the output, then the inputs */
    ptrdiff_t step[3], pitch[3];
    size_t count, rows;
    uint8_t flip; /* what a copy of bytes XORs them with */
} block;

enum { MAX_FORMULA_INPUTS = 4 };

/* An element-wise function that brings its own kernel: see operations/operation.h. The output may
 * be one of the inputs. */
typedef struct {
    const char *name;
    uint32_t cycles; /* roughly, for each vector of floats */
    uint8_t out_size, input_count, in_sizes[MAX_FORMULA_INPUTS];
    void (*run)(void *y, const void *const x[], size_t count); /* on dense arrays */
    void (*run_pair)(const block *b);                          /* in its place, for two inputs */
} formula;

/* Functions of one element: X(CODE, name, input bytes, output bytes). */
#define MAP_KINDS(X)                      \
    X(CLAMP, clamp, 4, 4)                 \
    X(HARD_SWISH, hard_swish, 4, 4)       \
    X(LOGISTIC, logistic, 4, 4)           \
    X(SWISH, swish, 4, 4)                 \
    X(TANH, tanh, 4, 4)                   \
    X(GELU, gelu, 4, 4)                   \
    X(GELU_TANH, gelu_tanh, 4, 4)         \
    X(ELU, elu, 4, 4)                     \
    X(EXP, exp, 4, 4)                     \
    X(LOG, log, 4, 4)                     \
    X(SQRT, sqrt, 4, 4)                   \
    X(RSQRT, rsqrt, 4, 4)                 \
    X(ABS, abs, 4, 4)                     \
    X(NEG, neg, 4, 4)                     \
    X(FLOOR, floor, 4, 4)                 \
    X(CEIL, ceil, 4, 4)                   \
    X(FORMULA, formula, 4, 4)             \
    X(QUANTISE, quantise, 4, 1)           \
    X(DEQUANTISE, dequantise, 1, 4)       \
    X(QUANTISE_16, quantise_16, 4, 2)     \
    X(DEQUANTISE_16, dequantise_16, 2, 4) \
    X(TO_HALF, to_half, 4, 2)             \
    X(FROM_HALF, from_half, 2, 4)         \
    X(WIDEN, widen, 1, 2)                 \
    X(UNPACK_4, unpack_4, 1, 2)           \
    X(UNPACK_2, unpack_2, 1, 4)           \
    X(FLIP, flip, 1, 1)                   \
    X(RAMP, ramp, 1, 1)                   \
    X(LOOKUP, lookup, 1, 1)

#define X(CODE, name, in, out) MAP_##CODE,
/* MAP_PRELU has no kernel here: it is for the last stage of a window node, by PAIR_PRELU. */
typedef enum { MAP_NONE, MAP_KINDS(X) MAP_COUNT, MAP_PRELU = MAP_COUNT } map_kind;
#undef X

/* A function of a byte that is two straight lines through one point, and is then clamped. */
typedef struct {
    uint8_t in_flip, out_flip; /* what the byte and the result are XORed with */
    uint8_t in_pivot, out_pivot, lo, hi;
    uint8_t shift;     /* up to 7 */
    int16_t slopes[2]; /* below and above the pivot, in units of 2^(shift - 15) */
} ramp;

typedef struct {
    map_kind kind;
    float factor; /* the scale of QUANTISE and DEQUANTISE, the alpha of ELU */
    /* UNPACK gives bytes; it takes its numbers as signed if `zero` is not 0, and adds that. */
    limits limits;
    uint8_t flip; /* what the bytes of QUANTISE and DEQUANTISE are XORed with */
    union {
        const uint8_t *table;
        ramp ramp;
        const formula *formula;
        const float *slopes; /* for each channel */
    };
} map;

/* `rows` runs of `count` elements, `pitch` elements apart in both x and y, which
 * may be the same. */
typedef void (*map_kernel)(const map *m, const void *x, void *y, size_t count, size_t rows,
                           size_t pitch);

/* Functions of two: X(CODE, name, element bytes). */
#define PAIR_KINDS(X)                            \
    X(ADD, add, 4)                               \
    X(SUB, sub, 4)                               \
    X(MUL, mul, 4)                               \
    X(DIV, div, 4)                               \
    X(MAX, max, 4)                               \
    X(MIN, min, 4)                               \
    X(PRELU, prelu, 4)                           \
    X(SQUARED_DIFFERENCE, squared_difference, 4) \
    X(ADD_Q8, add_q8, 1)                         \
    X(MUL_Q8, mul_q8, 1)                         \
    X(MAX_Q8, max_q8, 1)                         \
    X(MIN_Q8, min_q8, 1)

#define X(CODE, name, size) PAIR_##CODE,
typedef enum { PAIR_KINDS(X) PAIR_COUNT, PAIR_FORMULA = PAIR_COUNT } pair_kind;
#undef X

typedef struct {
    pair_kind kind;
    limits limits;
    quantised_sum sum;      /* ADD_Q8 */
    int16_t a_zero, b_zero; /* MUL_Q8 */
    float scale;
    uint8_t flips[3]; /* what the bytes of the output and of each input are XORed with */
    const formula *formula;
} pair;

typedef enum {
    FOLD_SUM,
    FOLD_MAX, /* NaN if any is, as is the minimum */
    FOLD_MIN,
    FOLD_MAX_NUMBER, /* skips NaN */
    FOLD_SUM_Q8,
    FOLD_MEAN_Q8, /* exact; halves round away from the `zero` of its limits */
    FOLD_MAX_Q8,
    FOLD_MIN_Q8,
    FOLD_COUNT
} fold_kind;

/* y[i] is the fold of x[i * step + j * pitch] over j < length, for i < count: either step or pitch
 * is the element's size. A sum has `offset` added and is then multiplied by `scale`. */
typedef struct {
    const char *x;
    char *y;
    size_t count, step, length, pitch;
    int32_t offset;
    float scale;
    limits limits;
    uint8_t flips[2]; /* what the bytes of y and of x are XORed with */
} fold_job;

typedef void fold_kernel(const fold_job *job);

/* A pixel of a resized row: (1 - weight) of the pixel at `left` and `weight` of that at
 * `right`, in floats. */
typedef struct {
    uint32_t left, right;
    float weight;
} blend;

/* cell.h, winograd_line.h, fourier.h and fixed_point.h have these. */
typedef struct cell_job cell_job;
typedef struct line_weights_job line_weights_job;
typedef struct line_job line_job;
typedef struct fft_job fft_job;
typedef struct fixed_product_job fixed_product_job;
typedef struct fixed_cell_job fixed_cell_job;
typedef struct fixed_filter_job fixed_filter_job;
/* And transformer.h these. */
typedef struct norm_job norm_job;
typedef struct rotation_job rotation_job;
typedef struct visible_places visible_places;
typedef struct attention_job attention_job;
typedef struct merge_job merge_job;

typedef struct {
    const char *name;
    uint32_t lanes;
    uint32_t panel_vecs[2]; /* the widest panel: for floats, then for integers */
    /* Products per lane in one quantised multiply; at 2, gemm_q8 wants its input widened. */
    uint32_t dot_depth;
    uint32_t centre; /* what gemm_q8 takes off each input byte before it multiplies: 0 or 128 */
    bool has_amx;

    product_kernels product[FORMAT_COUNT];
    /* Turns rows whose lanes hold two halves into FORMAT_F16. */
    void (*finish_panel_f16)(char *panel, size_t steps, size_t vecs);
    /* Whole vectors of wrapped sums, with no bias or limits. NULL, with WINOGRAD_Q8, where it
     * would be slow. */
    void (*gemm_i16)(const gemm_job *job);
    /* Turns one run of a panel from stored bytes into what gemm_q8 reads, and adds its
     * columns to `sums`. */
    void (*finish_panel_q8)(char *panel, size_t steps, size_t vecs, uint8_t flip, int32_t *sums);
    /* terms[r] = factor times the sum of row r's bytes, with `bytes` in each run. Overreads. */
    void (*row_terms)(const gemm_job *job, size_t bytes, int32_t factor, int32_t *terms);

    void (*pack_depthwise_f32)(const depthwise_filter *filter, char *packed);
    void (*pack_depthwise_q8)(const depthwise_filter *filter, char *packed);
    void (*depthwise_f32)(const row_job *job); /* skips NULL rows */
    void (*depthwise_q8)(const row_job *job);  /* row_count is a multiple of dot_depth */

    winograd_kernels winograd[WINOGRAD_COUNT];
    void (*line_weights)(const line_weights_job *job);
    void (*line_input)(const line_job *job);
    void (*line_output)(const line_job *job);
    void (*cell)(const cell_job *job);
    void (*pool[FOLD_COUNT])(const row_job *job); /* SUM, which averages, MAX, MEAN_Q8 and MAX_Q8 */
    fold_kernel *fold[FOLD_COUNT];
    map_kernel map[MAP_COUNT];
    bool looks_up_fast; /* MAP_LOOKUP is as fast as MAP_RAMP */
    void (*pair[PAIR_COUNT])(const pair *p, const block *b);
    void (*softmax)(const float *x, float *y, size_t count, size_t rows, float beta);
    /* To a scale of 1/256. `step` is beta times the input's scale, up to 100; `powers` is room for
     * 4 * count bytes and 1024 more. */
    void (*softmax_q8)(const uint8_t *x, uint8_t *y, size_t count, size_t rows, float step,
                       char *powers);
    void (*blend_rows)(const float *a, const float *b, float weight, float *y, size_t count);
    void (*blend_pixels)(const float *row, const blend *blends, size_t count, size_t channels,
                         float *y); /* overreads */
    void (*fft_real)(const fft_job *job);
    void (*fft_columns)(const fft_job *job);
    void (*fixed_product)(const fixed_product_job *job);
    void (*fixed_cell)(const fixed_cell_job *job);
    void (*fixed_filter)(const fixed_filter_job *job);
    void (*norm)(const norm_job *job);
    void (*rotate)(const rotation_job *job);
    void (*find_visible)(const float *mask, size_t count, visible_places *found);
    void (*attend)(const attention_job *job);
    void (*merge)(const merge_job *job);
    void (*copy_run)(char *to, const char *from, size_t bytes, uint8_t flip);
    /* Copies rows of `count` bytes from data[1] to data[0]. */
    void (*copy_rows)(const block *b);
    /* The same for elements of 1, 2, 4 or 8 bytes at any steps. */
    void (*copy_elements)(const block *b, size_t size);
    /* y[c][r] = x[r][c], for elements of four bytes. */
    void (*transpose)(const char *x, ptrdiff_t x_pitch, char *y, ptrdiff_t y_pitch, size_t rows,
                      size_t columns);
    /* Only multiply, for a measure of the core's peak; they return how many
     * multiply-adds that was. */
    uint64_t (*spin_f32)(size_t rounds);
    uint64_t (*spin_q8)(size_t rounds);

    const struct rule *const *rules; /* of each file in operations/, and then NULL */
} kernels;

/* The bytes that a block of packed depthwise weights takes: one vector of floats or
 * four of bytes wide. */
static inline size_t depthwise_block_bytes(const kernels *k, const depthwise_filter *f,
                                           bool quantised) {
    const size_t groups = (f->height * f->parts + k->dot_depth - 1) / k->dot_depth;
    return (quantised ? 4 * (2 + groups * f->width) : 1 + (size_t)f->height * f->width) * k->lanes *
           4;
}

#endif
