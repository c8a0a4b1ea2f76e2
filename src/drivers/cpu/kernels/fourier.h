/* The jobs of the Fourier kernels. They compute in double: in float32 the rounding of a loud tone
 * would drown the quiet frequencies, which a logarithm or a root then brings forward. Every set
 * gives the same bits. */
#ifndef NNPORT_CPU_FOURIER_H
#define NNPORT_CPU_FOURIER_H

#include "drivers/cpu/kernels/kernels.h"

enum {
    SHORTEST_REAL_FFT = 32,
    FFT_COLUMNS = 4, /* transformed side by side */
    /* Doubles after each plane in scratch, which keep the planes in different sets of the cache. */
    PLANE_GAP = 40,
};

typedef struct {
    double *re, *im;
} complex_array;

struct fft_job {
    size_t length;       /* a power of two */
    complex_array roots; /* e^(-2 pi i k / length), for k below fft_root_count */
    double *scratch;     /* of fft_scratch_bytes */
    /* fft_real turns `length` samples into length / 2 + 1 numbers of `spectrum`, or if that is
     * NULL, of `re` and `im`. fft_columns turns the first `columns` of `length` rows of `spectrum`
     * into those of `re` and `im`. It overreads. */
    const float *samples;
    complex_array spectrum;
    float *re, *im;
    size_t columns, pitch; /* the latter in elements */
};

static inline size_t fft_root_count(size_t length) { return length - length / 4; }
static inline size_t fft_scratch_bytes(size_t numbers) {
    return 4 * (numbers + PLANE_GAP) * sizeof(double);
}

#endif
