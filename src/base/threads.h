/* The process's compute threads. A caller borrows a team for one run and hands it steps, each
 * cut into tiles. */
#ifndef NNPORT_BASE_THREADS_H
#define NNPORT_BASE_THREADS_H

#include <stdint.h>

enum { MAX_TILES = 1 << 24 };

typedef struct team team;

/* Computes tiles [begin, end). `member` is 0 on the caller's thread and below the team's size
 * on the others. */
typedef void (*tile_function)(void *context, uint32_t member, uint32_t begin, uint32_t end);

/* Borrows up to `*size` threads, the caller's included, and stores how many it got. Returns NULL,
 * with a size of 1, if no other thread is to be had. */
team *nnport_team_acquire(uint32_t *size);
/* Returns when every tile is done. Members take their own share first and then steal, so none is
 * waited for unless it holds a tile. */
void nnport_team_run(team *t, tile_function run, void *context, uint32_t tiles);
void nnport_team_release(team *t);

#endif
