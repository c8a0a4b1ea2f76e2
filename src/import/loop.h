/* Loops. What the constants decide is unrolled, which leaves drivers one static graph; the rest
 * becomes NNAPI's WHILE. */
#ifndef NNPORT_IMPORT_LOOP_H
#define NNPORT_IMPORT_LOOP_H

#include "import/walk.h"

/* A loop that goes on past either limit runs its other turns as a WHILE. */
enum { MAX_UNROLLED_TURNS = 1024, MAX_UNROLLED_NODES = 50000 };

typedef struct {
    value **values; /* all that a turn reads, but for variables; in the end, the results */
    const bool *changes;
    uint32_t count;
    /* Lowers one turn into `n`: replaces the values that change, and returns whether to go on. The
     * values' shapes may be open, which only a walk of a graph takes in its stride. */
    value *(*turn)(net *n, value **values, void *user);
    void *user;
} loop;

/* Lowers turns while constants decide them, starting with `truth`. Returns NULL if the loop has
 * ended, or else the condition of the next turn. */
value *nnport_unroll(net *n, const loop *l, value *truth);
/* Lowers the turns that remain of the operator in hand. */
void nnport_loop_at_run_time(walk *w, const loop *l, value *truth);

#endif
