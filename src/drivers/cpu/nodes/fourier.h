/* The Fourier transform of real planes: along their rows, and then down their columns if they have
 * several rows. Each node writes all the real parts and then all the imaginary ones, as floats if
 * it is the last and else as doubles. */
#ifndef NNPORT_CPU_NODES_FOURIER_H
#define NNPORT_CPU_NODES_FOURIER_H

#include "drivers/cpu/nodes/nodes.h"

extern const node_kind nnport_fourier_rows_kind, nnport_fourier_columns_kind;

static inline size_t spectrum_width(const fourier *f) { return f->width / 2 + 1; }
static inline size_t spectrum_count(const fourier *f) {
    return f->planes * f->height * spectrum_width(f);
}

#endif
