/* Packing puts weights into the order in which kernels read them. It is a node like any other: it
 * runs while compiling if the weights are constant, and in every run if they are not. */
#ifndef NNPORT_CPU_PACK_H
#define NNPORT_CPU_PACK_H

#include "drivers/cpu/nodes/nodes.h"

/* Packs as the product's format says. */
extern const node_kind nnport_pack_panels_kind;

/* Inserts a node of this kind, which packs n's weights, bias and scales into so many bytes, and
 * has n read its result. */
void nnport_add_packing(program *p, node *n, const node_kind *kind, size_t bytes);

/* ---- For the kinds that pack. ---- */

/* Makes each panel a unit. */
void nnport_plan_packing(program *p, node *n);
/* For one such unit. */
panel_job nnport_panel_job(const node *n, const worker *w, size_t unit);

static inline const void *optional_input(const node *n, const worker *w, int input) {
    return n->in[input] ? address_of(w, n->in[input]) : NULL;
}

#endif
