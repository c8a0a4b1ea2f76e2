/* A tile has all the gates of its units, so that they are activated in registers. */
#include "drivers/cpu/kernels/cell.h"

#include "drivers/cpu/kernels/vec/functions.h"

enum { MOST_GATES = 4, MOST_ROWS = 3, MOST_VECS = 8 };

INLINE vf sigmoid(vf x) { return over_one_plus_exp(vf_splat(1), x); }

/* `r` has the recurrent products of a block's gates. */
INLINE void activate(const cell_job *j, size_t row, size_t index, const vf r[], const int gates) {
    const size_t first = index * LANES, at = row * j->units + first;
    const size_t n = MIN(LANES, j->units - first);
    vf s[MOST_GATES], next;
    EACH (g, gates) s[g] = vf_load_n(j->sums + row * j->sums_pitch + g * j->units + first, n);
    if (gates == 1) {
        next = j->cell == NNPORT_CELL_TANH ? vf_tanh(s[0] + r[0])
                                           : vf_clamp(s[0] + r[0], (vf){0}, vf_splat(INFINITY));
    } else if (gates == 3) {
        const vf memory = j->bias ? r[2] + vf_load_n(j->bias + first, n) : r[2];
        const vf candidate = vf_tanh(vf_fma(sigmoid(s[1] + r[1]), memory, s[2]));
        next = vf_fma(sigmoid(s[0] + r[0]), vf_load_n(j->state + at, n) - candidate, candidate);
    } else {
        const vf admitted = over_one_plus_exp(vf_tanh(s[3] + r[3]), s[0] + r[0]);
        const vf kept = over_one_plus_exp(vf_load_n(j->cell_state + at, n), s[2] + r[2]);
        const vf cell_state = vf_clamp(kept + admitted, vf_splat(-j->clip), vf_splat(j->clip));
        vf_store_n(j->next_cell_state + at, cell_state, n);
        next = over_one_plus_exp(vf_tanh(cell_state), s[1] + r[1]);
    }
    vf_store_n(j->next_state + at, next, n);
}

INLINE void tile(const cell_job *j, size_t top, size_t index, const int rows, const int blocks,
                 const int gates) {
    const size_t units = j->units, block_floats = units * gates * LANES;
    const float *w = j->weights + index * block_floats, *state = j->state + top * units;
    vf sums[MOST_ROWS][MOST_VECS];
    EACH (r, rows)
        EACH (v, blocks * gates) sums[r][v] = (vf){0};
    for (size_t k = 0; k < units; k++, w += gates * LANES) {
        vf x[MOST_ROWS];
        EACH (r, rows) x[r] = vf_splat(state[r * units + k]);
        EACH (v, blocks * gates) {
            const float *at = w + v / gates * block_floats + v % gates * LANES;
            const vf weights = rows > 1 ? vf_load_once(at) : vf_load(at);
            EACH (r, rows) sums[r][v] = vf_fma(x[r], weights, sums[r][v]);
        }
    }
    vf products[MOST_ROWS][MOST_VECS];
    EACH (r, rows)
        EACH (v, blocks * gates) products[r][v] = sums[r][v];
    for (int r = 0; r < rows; r++)
        for (int b = 0; b < blocks; b++)
            activate(j, top + r, index + b, products[r] + b * gates, gates);
}

/* Two blocks' weights stay at hand while the rows pass. A lone row takes both at once, to have
 * enough sums in flight. */
INLINE void step(const cell_job j, const int gates) {
    const int together = gates == 1 ? 4 : 2;
    for (size_t first = j.first_block; first < j.end_block; first += together) {
        const size_t end = MIN(first + together, j.end_block);
        size_t top = 0;
        for (; top + MOST_ROWS <= j.rows; top += MOST_ROWS)
            for (size_t b = first; b < end; b++) tile(&j, top, b, MOST_ROWS, 1, gates);
        for (; top < j.rows; top++)
            if (end - first == (size_t)together)
                tile(&j, top, first, 1, together, gates);
            else
                for (size_t b = first; b < end; b++) tile(&j, top, b, 1, 1, gates);
    }
}

static void cell(const cell_job *job) {
    if (job->cell == NNPORT_CELL_LSTM)
        step(*job, 4);
    else if (job->cell == NNPORT_CELL_GRU)
        step(*job, 3);
    else
        step(*job, 1);
}

FAMILY(cell) { k->cell = cell; }
