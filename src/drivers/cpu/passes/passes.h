/* The passes, in the order in which they run. Each finds `uses` counted and every `note` NULL. */
#ifndef NNPORT_CPU_PASSES_H
#define NNPORT_CPU_PASSES_H

#include "drivers/cpu/nodes/nodes.h"

/* Follows `same_as`, drops the nodes whose results nothing reads, counts uses and clears notes. */
void nnport_prune(program *p);

/* A float sum between a dequantise and a quantise becomes a sum of bytes. */
void nnport_keep_sums_quantised(program *p);
/* Whatever element-wise work turns one byte into another becomes one table. */
void nnport_make_tables(program *p);
/* A long fold with few results is taken in two steps, of which threads can share the first. */
void nnport_split_folds(program *p);
/* Short runs of element-wise nodes become one: swish, squared differences, clamps and CEIL. */
void nnport_match_functions(program *p);
/* Residual adds, gates and activations move into the nodes that make their inputs. */
void nnport_fuse_epilogues(program *p);
/* Where only every n-th pixel of a layer's output is read, only those are computed. */
void nnport_hoist_strides(program *p);
/* Nodes change the sign of bytes as they read or write them, in place of a node for that. */
void nnport_absorb_flips(program *p);
/* Window nodes write their results straight into the concatenation or padding that
 * would copy them. */
void nnport_write_pieces_in_place(program *p);
/* A product with a factor for each channel, as squeeze-excite ends with, becomes a window node, so
 * that it can start a chain with the convolution that reads it. */
void nnport_chain_scalings(program *p);
/* Results go straight to the caller's buffers where nothing else reads them. */
void nnport_elide_output_copies(program *p);
/* Plans every node, and copies the inputs that a kernel would overread and that are not ours. */
void nnport_plan_nodes(program *p);
/* Groups the dense layers that read the same rows. */
void nnport_join_siblings(program *p);
/* Groups window nodes depth-first. */
void nnport_make_chains(program *p);
/* Groups nodes that work on the same independent strips. */
void nnport_make_strips(program *p);

/* Whether a ramp that bends at the byte `pivot` gives exactly the table's entries. */
bool nnport_find_ramp(const uint8_t *table, uint8_t pivot, ramp *found);

static inline bool is_unlimited(limits l) { return l.lo == -INFINITY && l.hi == INFINITY; }

/* The node that made `v`, if only one node reads it. */
static inline node *sole_producer(const value *v) { return v->uses == 1 ? v->producer : NULL; }

static inline bool reads_in_order(const node *n) {
    return visits_in_order(n->loops, 1, n->in[0]->bytes) &&
           visits_in_order(n->loops, 2, n->in[1]->bytes);
}

/* Whether the loops take input i as one number, or one for each of so many channels, in turn. */
static inline bool goes_by_channel(const loops *l, int i, size_t channels) {
    const loop *inner = l->loop;
    if (l->offset[i + 1] || l->depth > 2) return false;
    if (l->depth == 1 && !inner->stride[i + 1]) return true;
    return inner->length == channels && inner->stride[i + 1] == (ptrdiff_t)l->size[i + 1] &&
           (l->depth == 1 || !inner[1].stride[i + 1]);
}

/* Replaces `count` neighbouring nodes by one that runs them. */
node *nnport_make_group(program *p, const node_kind *kind, node *first, uint32_t count);
/* After its members' kernels. */
void nnport_name_group(program *p, node *n, const char *joint);

#endif
