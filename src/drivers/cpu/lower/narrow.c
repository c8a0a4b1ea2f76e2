#include "drivers/cpu/lower/narrow.h"

enum { FEWEST_NARROW = 16384 }; /* weights; fewer are at hand in the cache as floats */

view nnport_widen(program *p, narrow stored) {
    const uint32_t *whole = stored.bytes.shape.dim, *blocks = stored.scales.shape.dim;
    const nnport_shape split =
        SHAPE(blocks[0], whole[0] / blocks[0], blocks[1], whole[1] / blocks[1]);
    const nnport_shape each = SHAPE(blocks[0], 1, blocks[1], 1);
    stored.bytes = nnport_arrange(p, stored.bytes, PLAIN_ORDER);
    view x = nnport_apply_map(p, stored.bytes, (map){MAP_DEQUANTISE, 1, {.zero = stored.zero}});
    x = nnport_view_reshape(p, x, split);
    if (stored.zero_points.value)
        x = float_pair(p, x, PAIR_SUB, nnport_view_reshape(p, stored.zero_points, each));
    x = float_pair(p, x, PAIR_MUL, nnport_view_reshape(p, stored.scales, each));
    x = nnport_arrange(p, nnport_view_reshape(p, x, stored.bytes.shape), PLAIN_ORDER);
    if (stored.bytes.value->place == IN_CONSTANT && stored.scales.value->place == IN_CONSTANT) {
        narrow *kept = NEW(p, narrow, 1);
        *kept = stored;
        x.value->narrow = kept;
    }
    return x;
}

/* One row of numbers for each row of the matrix. */
static view for_each_row(program *p, view numbers, uint32_t rows) {
    const uint32_t down = numbers.shape.dim[0], across = numbers.shape.dim[1];
    const view repeated = nnport_stretch(nnport_view_reshape(p, numbers, SHAPE(down, 1, across)),
                                         &SHAPE(down, rows / down, across));
    return nnport_view_reshape(p, repeated, SHAPE(rows, across));
}

view nnport_widen_rows(program *p, view x, view indices, const char *operation) {
    const narrow *table = x.value->narrow;
    if (!table || !nnport_is_whole(&x, PLAIN_ORDER) || x.shape.dim[0] != table->bytes.shape.dim[0])
        return (view){0};
    narrow rows = *table;
    view *const parts[] = {&rows.bytes, &rows.scales, &rows.zero_points};
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]->value; i++)
        if (!i || parts[i]->shape.dim[0] > 1)
            *parts[i] = nnport_gather_along(p, for_each_row(p, *parts[i], x.shape.dim[0]), 0,
                                            indices, operation);
    x.shape.dim[0] = view_count(&indices);
    return nnport_view_reshape(p, nnport_widen(p, rows), x.shape);
}

/* ---- The weights of products. ---- */

/* What a constant is converted from by a map of this kind, or NULL. */
static value *source_of(const value *v, map_kind kind) {
    const node *n = v->recipe;
    return n && n->kind == &nnport_map_kind && n->map.kind == kind ? n->in[IN_DATA] : NULL;
}

/* Has the node read a matrix from `v`, which is smaller than the view's own value by the
 * factor `shrink`. */
static void read_from(node *n, format_code format, value *v, const view *columns,
                      ptrdiff_t shrink) {
    n->in[IN_WEIGHTS] = v;
    n->product.format = &nnport_formats[format];
    n->product.stored = (matrix){columns->offset / shrink, columns->stride[0] / shrink,
                                 columns->stride[1] / shrink};
}

/* `flip` turns a program's unsigned bytes into the format's. Bytes that were signed are not flipped
 * there and back. */
static void read_bytes(node *n, format_code format, const view *columns, ptrdiff_t shrink,
                       value *bytes, uint8_t flip) {
    value *unflipped = source_of(bytes, MAP_FLIP);
    read_from(n, format, unflipped ? unflipped : bytes, columns, shrink);
    n->product.flip = unflipped ? flip ^ 0x80 : flip;
}

static bool keep_column_scales(program *p, node *n, const view *columns, const narrow *stored) {
    const uint32_t *whole = stored->bytes.shape.dim, *blocks = stored->scales.shape.dim;
    const uint32_t count = columns->shape.dim[0];
    const bool by_rows =
        blocks[1] == 1 && count == whole[0] && nnport_is_whole(columns, PLAIN_ORDER);
    const bool by_columns =
        blocks[0] == 1 && count == whole[1] && nnport_is_whole(columns, (order){{1, 0}});
    const uint32_t scale_count = blocks[0] * blocks[1];
    if (stored->zero != 128 || stored->zero_points.value ||
        (scale_count > 1 && !by_rows && !by_columns))
        return false;
    read_bytes(n, FORMAT_I8, columns, sizeof(float), stored->bytes.value, 0x80);
    const view scales = nnport_view_reshape(p, stored->scales, SHAPE(scale_count, 1));
    n->in[IN_SCALES] = nnport_arrange(p, for_each_row(p, scales, count), PLAIN_ORDER).value;
    return true;
}

static bool keep_blocks(program *p, node *n, const view *columns, const narrow *stored,
                        value *nibbles) {
    const uint32_t *whole = stored->bytes.shape.dim, *blocks = stored->scales.shape.dim;
    const uint32_t depth = whole[1] / blocks[1], in_a_lane = nibbles ? 8 : 4;
    product *m = &n->product;
    if (!shape_equal(&columns->shape, &stored->bytes.shape) ||
        !nnport_is_whole(columns, PLAIN_ORDER) || !is_pointwise(&n->window) ||
        depth % (blocks[1] > 1 ? in_a_lane : in_a_lane / 4))
        return false;
    m->blocks = (weight_blocks){whole[0] / blocks[0], depth, stored->zero_points.value ? 2 : 1};
    m->weight_zero = stored->zero;
    n->in[IN_SCALES] = nnport_arrange(p, stored->scales, PLAIN_ORDER).value;
    if (stored->zero_points.value)
        n->in[IN_ZERO_POINTS] = nnport_arrange(p, stored->zero_points, PLAIN_ORDER).value;
    if (!nibbles) {
        read_bytes(n, FORMAT_U8_BLOCKS, columns, sizeof(float), stored->bytes.value, 0);
        return true;
    }
    read_from(n, FORMAT_U4_BLOCKS, nibbles, columns, 2 * sizeof(float));
    m->stored.row_stride = 1;
    /* signed: 8 is added to each, where the bytes have 128. */
    if (stored->bytes.value->recipe->map.limits.zero) {
        m->flip = 0x88;
        m->weight_zero -= 128 - 8;
    }
    return true;
}

static bool keep_narrow(program *p, node *n, const view *columns) {
    value *halves = source_of(columns->value, MAP_FROM_HALF);
    if (halves) {
        read_from(n, FORMAT_F16, halves, columns, 2);
        return true;
    }
    const narrow *stored = columns->value->narrow;
    if (!stored) return false;
    value *nibbles = source_of(stored->bytes.value, MAP_UNPACK_4);
    return (nibbles && keep_blocks(p, n, columns, stored, nibbles)) ||
           keep_column_scales(p, n, columns, stored) || keep_blocks(p, n, columns, stored, NULL);
}

static bool fits_4_bits(const window *w, const view *columns) {
    return source_of(columns->value, MAP_UNPACK_4) && columns->value->recipe->map.limits.zero &&
           is_pointwise(w) && columns->shape.dim[1] % 8 == 0;
}

void nnport_set_weights(program *p, node *n, product_form form, view columns,
                        bool may_stay_narrow) {
    const window *w = &n->window;
    const uint32_t depth = columns.shape.dim[1];
    const uint32_t groups = w->channels / (depth / w->y.kernel / w->x.kernel);
    n->product = (product){.groups = groups,
                           .columns = w->out_channels / groups,
                           .depth = depth,
                           .in_zero = form.in_zero,
                           .weight_zero = form.weight_zero};
    n->in[IN_SCALES] = form.scales;
    may_stay_narrow &= view_count(&columns) >= FEWEST_NARROW;
    if (is_quantised(n))
        read_bytes(n, may_stay_narrow && fits_4_bits(&n->window, &columns) ? FORMAT_Q4 : FORMAT_Q8,
                   &columns, 1, columns.value, 0x80);
    else if (!may_stay_narrow || !keep_narrow(p, n, &columns))
        read_from(n, FORMAT_F32, columns.value, &columns, 1);
}
