/* The jobs of the kernels for attention, norms and rotary embedding. All are of floats. */
#ifndef NNPORT_CPU_TRANSFORMER_H
#define NNPORT_CPU_TRANSFORMER_H

#include <nnport/ops.h>

#include "drivers/cpu/kernels/kernels.h"

/* Rows to a mean square of 1, after taking off their mean if they are `centred`. y may be x. */
struct norm_job {
    const char *x;
    float *y;
    size_t rows, width;
    ptrdiff_t x_pitch;
    const float *gain, *bias; /* each NULL, or a row */
    float epsilon;
    bool centred;
};

/* Turns each element of a row's first half, with its partner in the second, by an angle. */
struct rotation_job {
    block rows;        /* of the result, x and the cosines: each step is one row */
    const char *sines; /* laid out as the cosines */
    size_t half;
    size_t second_angles; /* where the second half's angles start: 0 or `half` */
};

/* What one row of a mask shows. */
struct visible_places {
    uint32_t begin, end; /* the places outside are hidden */
    uint32_t zeros_end;  /* the mask is 0 from `begin` to here */
    bool hides;          /* false if it would hide every place */
};

typedef struct {
    const float *query;
    const float *mask; /* may be NULL if it is all zeros */
    visible_places visible;
    float *result;
} attention_row;

/* Element i of a place is at data + place * pitch + i * step. */
typedef struct {
    const char *data;
    ptrdiff_t pitch, step;
} place_table;

/* The sizes and numbers that all of an operation's rows share. */
typedef struct {
    size_t depth, width; /* of a key and of a value */
    float scale, cap;
    bool zero_for_nan;
    /* Jobs that share the visible blocks. With more than one, a row's result is a summary of each
     * block, for `merge`: `width` weighted sums, the highest score, and the sum of the weights. */
    uint32_t pieces;
} attention_form;

/* Places are taken in blocks, which start at multiples of this. */
enum { BLOCK_PLACES = 96, SUMMARY_EXTRAS = 2, MOST_QUERIES_AT_ONCE = 2 * MAX_LANES };

/* Queries that share their keys and values. */
struct attention_job {
    const attention_form *form;
    const attention_row *rows;
    size_t row_count;
    place_table keys, values;
    uint32_t piece;
    bool cold;     /* no other job has read these places lately */
    char *scratch; /* aligned to a vector */
};

struct merge_job {
    const attention_form *form;
    const float *summaries;
    size_t count;
    float *result;
};

static inline size_t attention_scratch_bytes(const attention_form *f) {
    const size_t vectors_each = f->depth + f->width + BLOCK_PLACES + 3 * MAX_LANES;
    return vectors_each * MOST_QUERIES_AT_ONCE * sizeof(float);
}

#endif
