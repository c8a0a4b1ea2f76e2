/* From a planned program to runs of it. */
#ifndef NNPORT_CPU_SCHEDULE_H
#define NNPORT_CPU_SCHEDULE_H

#include "drivers/cpu/nodes/nodes.h"
#include "drivers/cpu/schedule/store.h"

/* Equal for constants of equal bytes that were made the same way, in any program whose
 * graph is alive. */
digest nnport_identity(const value *v);
/* Computes the constants that runs read, and frees those that only served to make others. */
void nnport_store_constants(program *p);
void nnport_release_constants(program *p);
/* After this, no run reads a constant from a file that may change. */
void nnport_keep_constants(program *p, const nnport_prepare_options *options);

/* Gives every temporary its place in one arena. */
void nnport_place_values(program *p);
/* Cuts the nodes into tiles. */
void nnport_cut_tiles(program *p);
/* After this, nothing that a run reads or a release frees is in temporary memory. */
void nnport_settle(program *p);
int nnport_run(program *p, nnport_request *request, nnport_status *st);

static inline bool is_group(const node *n) {
    return n->kind == &nnport_row_chain_kind || n->kind == &nnport_channel_chain_kind ||
           n->kind == &nnport_strips_kind || n->kind == &nnport_siblings_kind;
}

/* A node that is no group is its own only member. */
static inline uint32_t member_count(const node *n) { return is_group(n) ? n->group.count : 1; }
static inline const node *member_of(const node *n, uint32_t i) {
    return is_group(n) ? n->group.members[i] : n;
}

#endif
