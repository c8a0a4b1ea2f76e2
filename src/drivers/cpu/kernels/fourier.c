/* Stockham's fast Fourier transform, in passes of radix 4. Each pass turns `width` interleaved
 * transforms into four times as many of a quarter of the length, from one array into another, and
 * the last leaves the result in order. */
#include "drivers/cpu/kernels/fourier.h"

#include "drivers/cpu/kernels/vec/doubles.h"

typedef struct {
    vd re, im;
} vc;

INLINE vc vc_load(complex_array z, size_t i) { return (vc){vd_load(z.re + i), vd_load(z.im + i)}; }
INLINE vc vc_splat(complex_array z, size_t i) { return (vc){vd_splat(z.re[i]), vd_splat(z.im[i])}; }
INLINE vc vc_add(vc a, vc b) { return (vc){a.re + b.re, a.im + b.im}; }
INLINE vc vc_sub(vc a, vc b) { return (vc){a.re - b.re, a.im - b.im}; }
INLINE vc vc_mul(vc a, vc b) { return (vc){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE vc vc_reverse(vc v) { return (vc){vd_reverse(v.re), vd_reverse(v.im)}; }

INLINE void vc_store(complex_array z, size_t i, vc v) {
    vd_store(z.re + i, v.re);
    vd_store(z.im + i, v.im);
}

/* The transform of length 4, in place. */
INLINE void butterfly(vc v[4]) {
    const vc even_sum = vc_add(v[0], v[2]), even_difference = vc_sub(v[0], v[2]);
    const vc odd_sum = vc_add(v[1], v[3]), odd_difference = vc_sub(v[1], v[3]);
    v[0] = vc_add(even_sum, odd_sum);
    v[1] = (vc){even_difference.re + odd_difference.im, even_difference.im - odd_difference.re};
    v[2] = vc_sub(even_sum, odd_sum);
    v[3] = (vc){even_difference.re - odd_difference.im, even_difference.im + odd_difference.re};
}

/* `root` is the index of the root that belongs to `group`. That of the first is 1, and
 * needs no multiply. */
INLINE void pass_group(complex_array from, complex_array to, size_t quarter, size_t width,
                       size_t group, complex_array roots, size_t root, const bool turns) {
    vc turn[4];
    EACH (r, 4) turn[r] = vc_splat(roots, r * root);
    for (size_t i = 0; i < width; i += DOUBLES) {
        vc v[4];
        EACH (r, 4) v[r] = vc_load(from, r * quarter + group * width + i);
        butterfly(v);
        EACH (r, 4)
            vc_store(to, (4 * group + r) * width + i, turns && r ? vc_mul(v[r], turn[r]) : v[r]);
    }
}

static complex_array scratch_array(const fft_job *job, size_t count, size_t which) {
    const size_t plane = count + PLANE_GAP;
    return (complex_array){job->scratch + 2 * which * plane,
                           job->scratch + (2 * which + 1) * plane};
}

/* Finishes the `width` transforms that the first array of scratch holds, `count` numbers in all. */
static complex_array finish(const fft_job *job, size_t count, size_t width) {
    complex_array from = scratch_array(job, count, 0), to = scratch_array(job, count, 1);
    const complex_array roots = job->roots;
    for (; 4 * width <= count; width *= 4) {
        const size_t groups = count / 4 / width, root_step = job->length / 4 / groups;
        pass_group(from, to, count / 4, width, 0, roots, 0, false);
        for (size_t group = 1; group < groups; group++)
            pass_group(from, to, count / 4, width, group, roots, group * root_step, true);
        const complex_array written = to;
        to = from;
        from = written;
    }
    for (size_t i = 0; i + width < count; i += DOUBLES) {
        const vc a = vc_load(from, i), b = vc_load(from, i + width);
        vc_store(from, i, vc_add(a, b));
        vc_store(from, i + width, vc_sub(a, b));
    }
    return from;
}

INLINE void store_interleaved(double *to, vd a, vd b, vd c, vd d) {
    const vd even[] = {vd_zip_low(a, c), vd_zip_high(a, c)},
             odd[] = {vd_zip_low(b, d), vd_zip_high(b, d)};
    EACH (i, 2) {
        vd_store(to + 2 * i * DOUBLES, vd_zip_low(even[i], odd[i]));
        vd_store(to + (2 * i + 1) * DOUBLES, vd_zip_high(even[i], odd[i]));
    }
}

INLINE vd load_evens(const double *p) { return vd_evens(vd_load(p), vd_load(p + DOUBLES)); }

/* The pass of width 1, in which a vector spans groups. It takes each pair of samples as one
 * complex number. */
static void first_pass(const fft_job *job, complex_array to) {
    const size_t quarter = job->length / 8;
    const complex_array roots = job->roots;
    const float *samples = job->samples;
    for (size_t group = 0; group < quarter; group += DOUBLES) {
        vc v[4];
        EACH (r, 4) {
            const float *pairs = samples + 2 * (r * quarter + group);
            const vd low = vd_load_floats(pairs), high = vd_load_floats(pairs + DOUBLES);
            v[r] = (vc){vd_evens(low, high), vd_odds(low, high)};
        }
        butterfly(v);
        const vc turn = {load_evens(roots.re + 2 * group), load_evens(roots.im + 2 * group)};
        const vc twice = vc_mul(turn, turn);
        v[1] = vc_mul(v[1], turn);
        v[2] = vc_mul(v[2], twice);
        v[3] = vc_mul(v[3], vc_mul(turn, twice));
        store_interleaved(to.re + 4 * group, v[0].re, v[1].re, v[2].re, v[3].re);
        store_interleaved(to.im + 4 * group, v[0].im, v[1].im, v[2].im, v[3].im);
    }
}

INLINE void store_result(const fft_job *job, size_t i, vc v) {
    if (job->spectrum.re) {
        vc_store(job->spectrum, i, v);
        return;
    }
    vd_store_floats(job->re + i, v.re);
    vd_store_floats(job->im + i, v.im);
}

/* Frequencies k and half - k of the pairs give those of the even and of the odd samples,
 * and so of all. */
INLINE void separate(const fft_job *job, complex_array z, size_t k) {
    const size_t mirrored = job->length / 2 - k - (DOUBLES - 1);
    const vc a = vc_load(z, k), b = vc_reverse(vc_load(z, mirrored));
    const vc even = {(a.re + b.re) * 0.5, (a.im - b.im) * 0.5};
    const vc odd = vc_mul((vc){(a.im + b.im) * 0.5, (b.re - a.re) * 0.5}, vc_load(job->roots, k));
    store_result(job, k, vc_add(even, odd));
    store_result(job, mirrored, vc_reverse((vc){even.re - odd.re, odd.im - even.im}));
}

static void fft_real(const fft_job *given) {
    const fft_job job = *given; /* which no store can then change */
    const size_t half = job.length / 2;
    first_pass(given, scratch_array(given, half, 0));
    const complex_array z = finish(given, half, 4);
    z.re[half] = z.re[0];
    z.im[half] = z.im[0];
    separate(&job, z, half / 2); /* for the middle frequency; the loop writes the others again */
    for (size_t k = 0; k < half / 2; k += DOUBLES) separate(&job, z, k);
}

static void fft_columns(const fft_job *job) {
    const size_t count = job->length * FFT_COLUMNS;
    const complex_array gathered = scratch_array(job, count, 0);
    for (size_t row = 0; row < job->length; row++)
        EACH (v, FFT_COLUMNS / DOUBLES)
            vc_store(gathered, row * FFT_COLUMNS + v * DOUBLES,
                     vc_load(job->spectrum, row * job->pitch + v * DOUBLES));
    const complex_array z = finish(job, count, FFT_COLUMNS);
    for (size_t row = 0; row < job->length; row++)
        for (size_t c = 0; c < job->columns; c++) {
            job->re[row * job->pitch + c] = (float)z.re[row * FFT_COLUMNS + c];
            job->im[row * job->pitch + c] = (float)z.im[row * FFT_COLUMNS + c];
        }
}

FAMILY(fourier) {
    k->fft_real = fft_real;
    k->fft_columns = fft_columns;
}
