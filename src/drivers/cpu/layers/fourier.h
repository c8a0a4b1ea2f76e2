/* The Fourier transform of real planes: along their rows, and then down their columns if they have
 * several rows. Each layer writes all the real parts and then all the imaginary ones, as floats if
 * it is the last and else as doubles. */
#ifndef NNPORT_CPU_LAYERS_FOURIER_H
#define NNPORT_CPU_LAYERS_FOURIER_H

#include "drivers/cpu/layers/layers.h"

extern const layer nnport_fourier_rows_layer, nnport_fourier_columns_layer;

static inline size_t spectrum_width(const fourier *f) { return f->width / 2 + 1; }
static inline size_t spectrum_count(const fourier *f) {
    return f->planes * f->height * spectrum_width(f);
}

#endif
