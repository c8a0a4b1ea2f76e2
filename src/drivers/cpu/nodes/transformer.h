/* The parameters of the nodes for attention, norms and rotary embedding. */
#ifndef NNPORT_CPU_NODES_TRANSFORMER_H
#define NNPORT_CPU_NODES_TRANSFORMER_H

#include "drivers/cpu/kernels/transformer.h"
#include "drivers/cpu/nodes/nodes.h"

/* Its inputs are x, the gain and the bias. The job's pointers are not set. */
typedef struct {
    norm_job job;
    ptrdiff_t offset; /* of x */
} row_norm;

/* Its inputs are x, the cosines and the sines. */
typedef struct {
    loops rows;
    size_t half, second_angles;
} rotation;

/* The inputs of attention, and its other arrays. The mask is whole, and AT_VISIBLE holds the
 * visible_places of each of its rows. */
enum { AT_QUERIES, AT_KEYS, AT_VALUES, AT_MASK, AT_RESULTS, AT_ARRAYS, AT_VISIBLE = AT_RESULTS };

typedef struct {
    size_t size;
    ptrdiff_t stride[AT_ARRAYS];
} attention_dim;

/* Rows are counted through `dims`, innermost first. Each `shared_rows` have the same keys and
 * values. */
typedef struct {
    attention_form form;
    size_t rows, shared_rows, places;
    ptrdiff_t offset[AT_ARRAYS];
    place_table keys, values; /* without data */
    uint32_t rank;
    attention_dim dims[];
} attention;

/* With several pieces, attention writes summaries, and is the first input of a merge. That and the
 * search for visible places have the same parameters. */
extern const node_kind nnport_norm_kind, nnport_rotation_kind, nnport_visible_kind,
    nnport_attention_kind, nnport_merge_kind;

/* How many pieces keep this many threads busy. */
uint32_t nnport_attention_pieces(const program *p, const attention *a);

static inline size_t summary_bytes(const attention *a) {
    return div_up(a->places, BLOCK_PLACES) * (a->form.width + SUMMARY_EXTRAS) * sizeof(float);
}

#endif
