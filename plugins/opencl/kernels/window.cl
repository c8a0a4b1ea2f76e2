/* Pools and resizes. */

/* The definition of a resize rounds after each operation, and that decides which neighbour is
 * the nearest. */
#pragma OPENCL FP_CONTRACT OFF

typedef struct {
    int row, column, channels; /* of this work-item: it has the first four of `channels` */
    int image, output; /* where its channels start: in the input's first pixel, and in its own */
} place;

INLINE place place_of(constant window *p) {
    int rest = get_global_id(0);
    const int channel = 4 * digit(&rest, quads_in(p->channels)),
              output = rest * p->channels + channel;
    const int column = digit(&rest, p->across.outputs), row = digit(&rest, p->down.outputs);
    const place o = {row, column, p->channels - channel,
                     rest * p->down.size * p->across.size * p->channels + channel, output};
    return o;
}

#define PLACE(row, column) (o.image + ((row)*p->across.size + (column)) * p->channels)
#define PIXEL(row, column) load4(PORT(A), PLACE(row, column), 1, o.channels)

/* The start and end of the part of a window that is inside the input. */
INLINE int2 inside(sweep s, int output) {
    return clamp(output * s.stride - s.head + (int2)(0, s.taps), (int2)0, (int2)s.size);
}

/* The mean of the stored bytes, with its halves rounded away from 0, as a real value. */
INLINE float4 stored_mean(tensor t, long4 centred_sum, long count) {
    const int zero = t.zero - t.flip;
    const long4 sum = centred_sum + count * zero;
    const long4 mean = (2 * sum + (sum < 0 ? (long4)(-count) : (long4)count)) / (2 * count);
    return convert_float4(convert_int4(mean) - zero) * t.scale;
}

KERNEL(pool, window) {
    if (get_global_id(0) >= p->items) return;
    const place o = place_of(p);
    const int2 rows = inside(p->down, o.row), columns = inside(p->across, o.column);
    if (p->operation == MEAN && all->of[A].type == BYTE) {
        long4 sum = 0;
        for (int r = rows.x; r < rows.y; r++)
            for (int c = columns.x; c < columns.y; c++)
                sum += convert_long4(centred4(PORT(A), PLACE(r, c), 1, o.channels));
        const float4 mean =
            stored_mean(PORT(A), sum, max((rows.y - rows.x) * (columns.y - columns.x), 1));
        store4(PORT(Y), o.output, 1, o.channels, limited(mean, p->clamp));
        return;
    }
    float4 y = p->operation == MAXIMUM ? -INFINITY : 0;
    for (int r = rows.x; r < rows.y; r++)
        for (int c = columns.x; c < columns.y; c++) {
            const float4 x = PIXEL(r, c);
            y = p->operation == MAXIMUM ? (x > y || isnan(x) ? x : y)
                                        : y + (p->operation == MEAN ? x : x * x);
        }
    if (p->operation != MAXIMUM) y /= (float)((rows.y - rows.x) * (columns.y - columns.x));
    store4(PORT(Y), o.output, 1, o.channels,
           limited(p->operation == ROOT_MEAN_SQUARE ? sqrt(y) : y, p->clamp));
}

typedef struct {
    int low;
    float weight; /* of the next one */
} neighbour;

INLINE neighbour neighbour_of(constant window *p, int output, float ratio, int size) {
    float position = (output + (p->half_pixel ? 0.5f : 0)) * ratio;
    if (p->nearest)
        position = p->align_corners ? round(position) : floor(position);
    else if (p->half_pixel)
        position = fmax(position - 0.5f, 0.0f);
    const int low = min((int)position, size - 1);
    const neighbour n = {low, low == size - 1 ? 0 : position - low};
    return n;
}

/* A neighbour of weight 0 is not read, so it plays no part even if it is infinite. */
KERNEL(resize, window) {
    if (get_global_id(0) >= p->items) return;
    const place o = place_of(p);
    const neighbour r = neighbour_of(p, o.row, p->down_ratio, p->down.size);
    const neighbour c = neighbour_of(p, o.column, p->across_ratio, p->across.size);
    float4 y = -0.0f;
    for (int i = 0; i <= (r.weight != 0); i++)
        for (int j = 0; j <= (c.weight != 0); j++)
            y += PIXEL(r.low + i, c.low + j) *
                 ((i ? r.weight : 1 - r.weight) * (j ? c.weight : 1 - c.weight));
    store4(PORT(Y), o.output, 1, o.channels, y);
}
