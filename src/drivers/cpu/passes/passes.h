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
/* Copies change the sign of bytes on their way, so that moving signed data takes no other step. */
void nnport_flip_while_copying(program *p);
/* Residual adds, gates and activations move into the nodes that make their inputs. */
void nnport_fuse_epilogues(program *p);
/* Where only every n-th pixel of a layer's output is read, only those are computed. */
void nnport_hoist_strides(program *p);
/* Window nodes write their results straight into the concatenation or padding that
 * would copy them. */
void nnport_write_pieces_in_place(program *p);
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

/* Replaces `count` neighbouring nodes by one that runs them. */
node *nnport_make_group(program *p, const node_kind *kind, node *first, uint32_t count);
/* After its members' kernels. */
void nnport_name_group(program *p, node *n, const char *joint);

#endif
