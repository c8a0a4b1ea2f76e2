/* Adds nodes to a program. One that reads only constants becomes the recipe of a constant. */
#ifndef NNPORT_CPU_FOLDING_H
#define NNPORT_CPU_FOLDING_H

#include "drivers/cpu/program.h"

bool nnport_reads_only_constants(const node *n);
/* Makes the result of such a node a constant, which is computed when it is asked for. */
void nnport_make_recipe(node *n);
/* Appends a node, or makes it the recipe of a constant. Returns its output. */
value *nnport_add_node(program *p, node *n);
/* Appends nodes that each write a piece of `whole`, or computes it now if they read
 * only constants. */
void nnport_add_pieces(program *p, node **pieces, size_t count, value *whole);

/* The bytes of a constant. */
const void *nnport_constant_value(program *p, value *v);
/* Frees what was computed for a constant that no node reads, and drops its file's pages. */
void nnport_forget_constant(value *v);
/* Plans and runs a node of constants now. */
void nnport_evaluate_into(program *p, node *n, char *result);
/* Lets go of the pages that reading small constants has mapped, all through their files. */
void nnport_drop_all_file_pages(const program *p);

#endif
