/* When a convolution uses Winograd's method, and how its weights are transformed for that. */
#include <stdlib.h>
#include <string.h>

#include "drivers/cpu/nodes/packed.h"

/* Costs are in multiplies of one vector. */
enum {
    FETCH_COST = 14,        /* of a vector of weights from memory, which overlaps its uses */
    TRANSFORM_COST = 12,    /* of a vector of one plane, on its way in or out */
    MOST_WEIGHTS = 6 << 20, /* lanes in a layer: bounds the memory that the larger filters take */
};

static uint64_t weight_cost(size_t uses) { return MAX(uses, FETCH_COST) + 3; }

static bool is_3_by_3(const axis *a) {
    return a->kernel == 3 && a->stride == 1 && a->dilation == 1 && a->before <= 2 &&
           a->out <= a->size + a->before;
}

static int32_t weight_at(const window *w, const char *weights, size_t column, size_t row) {
    const matrix *m = &w->weights;
    return (int8_t)(weights[m->offset + (ptrdiff_t)column * m->column_stride +
                            (ptrdiff_t)row * m->row_stride] ^
                    w->flip) -
           w->weight_zero;
}

/* Whether no input can make a sum too large for the integer transforms. */
static bool sums_fit(program *p, const node *n) {
    const window *w = &n->window;
    if (n->in[IN_WEIGHTS]->place != IN_CONSTANT) return false;
    const char *weights = nnport_constant_value(p, n->in[IN_WEIGHTS]);
    for (size_t c = 0; c < w->out_channels; c++) {
        int64_t sum = 0, magnitudes = 0;
        for (size_t row = 0; row < 9 * (size_t)w->channels; row++) {
            const int32_t weight = weight_at(w, weights, c, row);
            sum += weight, magnitudes += abs(weight);
        }
        /* The larger of the sums of its positive and of its negative weights. */
        if ((magnitudes + llabs(sum)) / 2 * UINT8_MAX > MAX_WINOGRAD_SUM) return false;
    }
    return true;
}

uint32_t nnport_winograd_tile(program *p, const node *n) {
    const window *w = &n->window;
    const kernels *k = n->k;
    if (p->off & OFF_WINOGRAD || w->format->most_rows < UINT32_MAX || w->groups > 1 ||
        !is_3_by_3(&w->y) || !is_3_by_3(&w->x) || (w->quantised && !k->gemm_i16))
        return 0;
    const uint64_t depth = winograd_depth(w), in_vecs = div_up(depth, k->lanes),
                   out_vecs = div_up(w->out_channels, k->lanes);
    /* A near tie goes to the direct product, which can be chained and in float is more accurate. */
    uint64_t best = 9 * weight_cost(out_pixels(w)) *
                    div_up(w->channels, w->quantised ? k->dot_depth : 1) * out_vecs;
    best = best * 13 / 16;
    uint32_t tile = 0;
    for (uint32_t m = w->quantised ? 4 : 2; m <= 4; m += 2) {
        const uint64_t planes = (m + 2) * (m + 2), tiles = tile_count(w, m);
        const uint64_t cost = planes * (weight_cost(tiles) * depth * out_vecs +
                                        tiles * TRANSFORM_COST * (in_vecs + out_vecs));
        if (cost < best && planes * depth * out_vecs * k->lanes <= MOST_WEIGHTS)
            best = cost, tile = m;
    }
    return tile && w->quantised && !sums_fit(p, n) ? 0 : tile;
}

/* A panel of pairs of int16_t, less their zero point. */
static void widen_panel(const window *whole, const char *weights, size_t first, size_t count,
                        size_t width, int16_t *panel) {
    const window w = *whole;
    memset(panel, 0, width * column_bytes(&w));
    for (size_t t = 0; t < w.tap_count; t++)
        for (size_t i = 0; i < w.channels; i++) {
            int16_t *to = panel + (t * w.depth + i / 2) * width * 2 + i % 2;
            for (size_t c = 0; c < count; c++)
                to[2 * c] = (int16_t)weight_at(&w, weights, first + c, t * w.channels + i);
        }
}

void nnport_pack_winograd_panel(const kernels *k, const window *w, const char *weights,
                                size_t first, size_t count, char *planes, char *plain) {
    const size_t width = round_up(count, k->lanes), plane = width * w->depth * 4;
    if (w->quantised)
        widen_panel(w, weights, first, count, width, (int16_t *)plain);
    else
        nnport_pack_panel(k, w, weights, first, count, plain, NULL);
    winograd_of(k, w)->weights(plain, plane, plane / 4 / k->lanes, planes, plane);
}

void nnport_sum_gains(const window *w, const char *weights, float *gains) {
    const matrix *m = &w->weights;
    const ptrdiff_t channels = w->channels, step = m->row_stride;
    memset(gains, 0, gains_bytes(w));
    for (ptrdiff_t c = 0; c < w->out_channels; c++)
        for (ptrdiff_t i = 0; i < channels; i++) {
            const char *filter = weights + m->offset + c * m->column_stride + i * step;
            float squares = 0;
            for (ptrdiff_t tap = 0; tap < 9; tap++) {
                const float weight = *(const float *)(filter + tap * channels * step);
                squares += weight * weight;
            }
            gains[i] += squares;
        }
}
