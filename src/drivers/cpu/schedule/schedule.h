/* From a planned program to runs of it. */
#ifndef NNPORT_CPU_SCHEDULE_H
#define NNPORT_CPU_SCHEDULE_H

#include "drivers/cpu/layers/layers.h"

/* Runs the packing nodes of constant weights and removes them. What `earlier`, which may be NULL, has packed already
 * is shared. */
void nnport_pack_weights(program *p, const program *earlier);
void nnport_release_weights(struct weights *w);
/* After this, no run reads a constant from a file that may change. */
void nnport_keep_constants(program *p, const nnport_prepare_options *options);

/* Gives every temporary its place in one arena. */
void nnport_place_values(program *p);
/* Cuts the nodes into tiles. */
void nnport_cut_tiles(program *p);
int nnport_run(program *p, nnport_request *request, nnport_status *st);
void nnport_release_workspaces(program *p);

/* Memory aligned to a cache line, and in huge pages where it is large enough to fill them. The first `needed` bytes are
 * sure to be used. NULL on failure. */
void *nnport_map_pages(size_t bytes, size_t needed);
void nnport_unmap_pages(void *pages, size_t bytes);

static inline bool is_group(const node *n) {
    return n->layer == &nnport_row_chain_layer || n->layer == &nnport_channel_chain_layer ||
           n->layer == &nnport_strips_layer;
}

/* A node that is no group is its own only member. */
static inline uint32_t member_count(const node *n) { return is_group(n) ? n->group.count : 1; }
static inline const node *member_of(const node *n, uint32_t i) { return is_group(n) ? n->group.members[i] : n; }

#endif
