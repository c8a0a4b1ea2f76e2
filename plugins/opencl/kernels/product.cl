/* Convolutions and matrix products. The patches of a convolution are gathered as its tiles are
 * loaded, and weights are read as the model has them, so neither is ever rearranged in memory.
 *
 * A work-group makes a TILE x TILE square of outputs, and each work-item holds SPAN x SPAN of them
 * in registers. The build gives SPAN: 4 or 8. */
#define TILE (SIDE * SPAN)
#define TILE_DEPTH 16
#define QUADS (TILE_DEPTH / 4)       /* neighbouring work-items that load one row of a tile */
#define LOADS (TILE * QUADS / GROUP) /* rows that each has a part in */
#define PITCH          \
    (SIDE * SPAN / 4 + \
     1) /* sum4s from one depth to the next in local memory; odd, to spread the banks */

/* A work-item's rows, like its columns, come in fours that lie SIDE fours apart, so that neighbours
 * read and write neighbouring memory. */
#if SPAN == 8
typedef sum8 strip;
#define STRIP(fours) (strip)((fours)[0], (fours)[SIDE])
#define FOUR_OF(s, i) ((i) ? (s).hi : (s).lo)
#else
typedef sum4 strip;
#define STRIP(fours) (fours)[0]
#define FOUR_OF(s, i) (s)
#endif

/* Where a row's window lies: the start of its image, and the position of its first tap. */
typedef struct {
    int image, row, column;
} patch;

INLINE int first_tap(sweep s, int transposed, int output) {
    return transposed ? output + s.head : output * s.stride - s.head;
}

INLINE patch patch_of(constant product *p, int slice, int row) {
    const int c = digit(&row, p->across.outputs), r = digit(&row, p->down.outputs);
    const patch o = {slice * p->input_slice + row * p->down.size * p->across.size * p->pixel_step,
                     first_tap(p->down, p->transposed, r), first_tap(p->across, p->transposed, c)};
    return o;
}

/* The input position under a tap; outside [0, size) if there is none. */
INLINE int under(sweep s, int transposed, int first, int tap) {
    if (!transposed) return first + tap * s.dilation;
    return (first - tap) % s.stride ? -1 : (first - tap) / s.stride;
}

/* A place along the depth. */
typedef struct {
    int down, across, channel;
} tap;

INLINE tap tap_at(constant product *p, int k) {
    tap t = {0, 0, k};
    if (k >= p->tap_depth && k < p->depth) {
        t.channel = digit(&k, p->tap_depth);
        t.across = digit(&k, p->across.taps);
        t.down = k;
    }
    return t;
}

/* Its offset in the input, or -1 in the padding. */
INLINE int source_of(constant product *p, patch o, tap t) {
    const int r = under(p->down, p->transposed, o.row, t.down),
              c = under(p->across, p->transposed, o.column, t.across);
    if ((uint)r >= p->down.size || (uint)c >= p->across.size) return -1;
    return o.image + (r * p->across.size + c) * p->pixel_step + t.channel;
}

/* Four inputs from depth k on, where the tap is t. Past the end they are 0. */
INLINE sum4 inputs_at(constant product *p, tensor x, patch o, int k, tap t) {
    float4 four = 0;
    if (t.channel + 4 <= p->tap_depth) {
        const int at = source_of(p, o, t);
        if (at >= 0) four = centred4(x, at, 1, 4);
    } else if (k < p->depth) {
#pragma nounroll
        for (int i = k; i < k + 4; i++) {
            const int at = i < p->depth ? source_of(p, o, tap_at(p, i)) : -1;
            four = (float4)(four.yzw, at < 0 ? 0 : centred(x, at));
        }
    }
    return convert_sum4(four);
}

INLINE sum4 weights_at(constant product *p, tensor w, int slice, int column, int k) {
    if (k >= p->depth) return 0;
    const float4 four =
        centred4(w, slice * p->weights_slice + column * p->depth + k, 1, p->depth - k);
    return convert_sum4((int4)(0, 1, 2, 3) < p->depth - k ? four : (float4)0);
}

/* Writes four depths of one row or column into a tile, which has the depth outermost. */
INLINE void spread(local sum4 *tile, int k, int line, sum4 four) {
    local sum *at = (local sum *)(tile + k * PITCH) + line;
    at[0] = four.x;
    at[4 * PITCH] = four.y;
    at[8 * PITCH] = four.z;
    at[12 * PITCH] = four.w;
}

KERNEL(tiles, product) {
    local sum4 inputs[TILE_DEPTH * PITCH], weights[TILE_DEPTH * PITCH];
    const operands t = OPERANDS;
    int slice = get_group_id(0);
    const int left = TILE * digit(&slice, (p->columns + TILE - 1) / TILE);
    const int top = TILE * digit(&slice, (p->rows + TILE - 1) / TILE);
    const int id = get_local_id(0), across = id % SIDE, down = id / SIDE, my_depth = id % QUADS * 4;
#define LINE(i) (id / QUADS + (i) * (GROUP / QUADS))

    /* Past an edge, the last row or column is computed again, and not stored. */
    patch patches[LOADS];
    EACH (i, LOADS) patches[i] = patch_of(p, slice, min(top + LINE(i), p->rows - 1));
    strip totals[SPAN];
    EACH (r, SPAN) totals[r] = 0;
    int k = 0;
    do {
        const tap here = tap_at(p, k + my_depth);
        EACH (i, LOADS) {
            spread(inputs, my_depth, LINE(i), inputs_at(p, t.x, patches[i], k + my_depth, here));
            spread(weights, my_depth, LINE(i),
                   weights_at(p, t.w, slice, min(left + LINE(i), p->columns - 1), k + my_depth));
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH (d, TILE_DEPTH) {
            const strip w = STRIP(weights + d * PITCH + across);
            EACH (i, SPAN / 4) {
                const sum4 x = inputs[d * PITCH + down + i * SIDE];
                totals[4 * i] += x.x * w;
                totals[4 * i + 1] += x.y * w;
                totals[4 * i + 2] += x.z * w;
                totals[4 * i + 3] += x.w * w;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    } while ((k += TILE_DEPTH) < p->depth);

    /* The totals shift past one copy of the epilogue: an index that varies would push them out of
     * the registers. */
#pragma nounroll
    for (int r = 0; r < SPAN; r++) {
        const int row = top + 4 * (down + r / 4 * SIDE) + r % 4;
        EACH (i, SPAN / 4) {
            const int column = left + 4 * (across + i * SIDE), count = p->columns - column;
            if (row < p->rows && count > 0)
                finish(p, t, channels_at(t, slice * p->channel_slice + column, count),
                       FOUR_OF(totals[0], i), slice * p->output_slice + row * p->row_step + column,
                       count);
        }
        EACH (i, SPAN - 1) totals[i] = totals[i + 1];
    }
}

/* For a few long rows, which would leave tiles nearly empty: a work-group shares the depth
 * of one output. */
KERNEL(dots, product) {
    local sum partial[GROUP];
    const operands t = OPERANDS;
    int slice = get_group_id(0);
    const int row = digit(&slice, p->rows), column = digit(&slice, p->columns);
    const patch o = patch_of(p, slice, row);
    sum4 four = 0;
    for (int k = 4 * get_local_id(0); k < p->depth; k += 4 * GROUP)
        four += inputs_at(p, t.x, o, k, tap_at(p, k)) * weights_at(p, t.w, slice, column, k);
    partial[get_local_id(0)] = four.x + four.y + four.z + four.w;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0)) return;
    sum total = 0;
    EACH (i, GROUP) total += partial[i];
    finish(p, t, channels_at(t, slice * p->channel_slice + column, 1), (sum4)total,
           slice * p->output_slice + row * p->row_step + column, 1);
}
