/* A unit is one row, or a few columns of one plane. */
#include "drivers/cpu/nodes/fourier.h"

#include "drivers/cpu/kernels/fourier.h"

static complex_array roots_of(const fourier *f, size_t length) {
    return (complex_array){f->roots, f->roots + fft_root_count(length)};
}

/* Those past the first eighth of the circle are reflections, which also makes 1 and -i exact. */
static void make_roots(program *p, fourier *f, size_t length) {
    const size_t count = fft_root_count(length), quarter = length / 4;
    f->roots = NEW(p, double, 2 * count);
    const complex_array roots = roots_of(f, length);
    for (size_t k = 0; k < count; k++) {
        if (k <= length / 8 || !quarter) {
            const double angle = 2 * M_PI * (double)k / (double)length;
            roots.re[k] = cos(angle);
            roots.im[k] = -sin(angle);
        } else if (k < quarter) {
            roots.re[k] = -roots.im[quarter - k];
            roots.im[k] = -roots.re[quarter - k];
        } else {
            roots.re[k] = roots.im[k - quarter];
            roots.im[k] = -roots.re[k - quarter];
        }
    }
}

static size_t row_length(const fourier *f) { return MAX(f->width, SHORTEST_REAL_FFT); }

static void plan_rows(program *p, node *n) {
    fourier *f = &n->fourier;
    const size_t length = row_length(f);
    make_roots(p, f, length);
    n->kernel = "fft";
    n->units = f->planes * f->height;
    n->scratch = fft_scratch_bytes(length / 2);
    n->cycles = n->units * length * __builtin_ctzll(length) / 3;
}

/* Zeros between the samples of a short row only make its spectrum repeat. */
static void transform_short_row(const node *n, const fft_job *job) {
    const fourier *f = &n->fourier;
    float samples[SHORTEST_REAL_FFT] = {0};
    double re[SHORTEST_REAL_FFT / 2 + 1], im[SHORTEST_REAL_FFT / 2 + 1];
    for (size_t i = 0; i < f->width; i++)
        samples[i * (SHORTEST_REAL_FFT / f->width)] = job->samples[i];
    fft_job spread = *job;
    spread.samples = samples;
    spread.spectrum = (complex_array){re, im};
    n->k->fft_real(&spread);
    for (size_t k = 0; k < spectrum_width(f); k++) {
        if (job->spectrum.re) {
            job->spectrum.re[k] = re[k];
            job->spectrum.im[k] = im[k];
        }
        if (job->re) {
            job->re[k] = (float)re[k];
            job->im[k] = (float)im[k];
        }
    }
}

static void run_rows(const node *n, worker *w, size_t begin, size_t end) {
    const fourier *f = &n->fourier;
    fft_job job = {.length = row_length(f),
                   .roots = roots_of(f, row_length(f)),
                   .scratch = (double *)w->scratch};
    for (size_t row = begin; row < end; row++) {
        job.samples = (const float *)address_of(w, n->in[IN_DATA]) + row * f->width;
        if (f->height > 1) {
            job.spectrum.re = (double *)address_of(w, n->out) + row * spectrum_width(f);
            job.spectrum.im = job.spectrum.re + spectrum_count(f);
        } else {
            job.re = (float *)address_of(w, n->out) + row * spectrum_width(f);
            job.im = job.re + spectrum_count(f);
        }
        if (f->width < SHORTEST_REAL_FFT)
            transform_short_row(n, &job);
        else
            n->k->fft_real(&job);
    }
}

static void plan_columns(program *p, node *n) {
    fourier *f = &n->fourier;
    make_roots(p, f, f->height);
    n->kernel = "fft columns";
    n->units = f->planes * div_up(spectrum_width(f), FFT_COLUMNS);
    n->least_units = 4; /* a cache line of the output */
    n->scratch = fft_scratch_bytes(f->height * FFT_COLUMNS);
    n->cycles = spectrum_count(f) * (4 + __builtin_ctzll(f->height) / 2);
    n->overreads = true;
}

static void run_columns(const node *n, worker *w, size_t begin, size_t end) {
    const fourier *f = &n->fourier;
    const size_t pitch = spectrum_width(f), across = div_up(pitch, FFT_COLUMNS);
    fft_job job = {.length = f->height,
                   .roots = roots_of(f, f->height),
                   .scratch = (double *)w->scratch,
                   .pitch = pitch};
    for (size_t unit = begin; unit < end; unit++) {
        const size_t column = unit % across * FFT_COLUMNS,
                     first = unit / across * f->height * pitch + column;
        job.columns = MIN(FFT_COLUMNS, pitch - column);
        job.spectrum.re = (double *)address_of(w, n->in[IN_DATA]) + first;
        job.spectrum.im = job.spectrum.re + spectrum_count(f);
        job.re = (float *)address_of(w, n->out) + first;
        job.im = job.re + spectrum_count(f);
        n->k->fft_columns(&job);
    }
}

const node_kind nnport_fourier_rows_kind = {plan_rows, run_rows};
const node_kind nnport_fourier_columns_kind = {plan_columns, run_columns};
