/* Cuts a row of a depthwise convolution into strips of pixels. The including file defines WIDE, the
 * widest strip, and strip(job, x, pixels, kernel, stride) which loads each input column once for
 * all the pixels that it meets. A kernel of 0 stands for any other filter, which is taken a tap at
 * a time. */

typedef void (*strip_run)(const row_job *job, int32_t x);

#define FILTERS(X) X(3, 1) X(3, 2) X(1, 1) X(5, 1) X(5, 2) X(7, 1) X(0, 0)
#define WIDTHS(X, k, s) X(1, k, s) X(2, k, s) X(3, k, s) X(4, k, s) X(5, k, s) X(6, k, s) X(7, k, s)

#define DEFINE(pixels, kernel, stride)                                              \
    static void strip_##pixels##_##kernel##_##stride(const row_job *j, int32_t x) { \
        if ((pixels) <= WIDE) strip(j, x, pixels, kernel, stride);                  \
    }
#define X(kernel, stride) WIDTHS(DEFINE, kernel, stride)
FILTERS(X)
#undef X

static void depthwise(const row_job *j) {
#define NAME(pixels, kernel, stride) strip_##pixels##_##kernel##_##stride,
#define X(kernel, stride) {kernel, stride, {WIDTHS(NAME, kernel, stride)}},
    static const struct {
        int32_t kernel, stride;
        strip_run by_width[7];
    } filters[] = {FILTERS(X)};
#undef X
    size_t f = 0;
    while (filters[f].kernel &&
           (filters[f].kernel != j->kernel || filters[f].stride != j->stride || j->dilation > 1))
        f++;

    /* The last two strips share what is left, so that neither is too narrow to hide a
     * multiply's latency. */
    for (int32_t x = 0, rest, pixels; (rest = j->out_width - x); x += pixels) {
        pixels = rest <= WIDE ? rest : MIN(WIDE, (rest + 1) / 2);
        filters[f].by_width[pixels - 1](j, x);
    }
}
