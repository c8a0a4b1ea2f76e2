#include "drivers/cpu/lower/narrow.h"

#include "drivers/cpu/lower/window.h"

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
        narrow *kept = TEMPORARY(p, narrow, 1);
        *kept = stored;
        x.value->narrow = kept;
    }
    return x;
}

/* ---- The weights of products. ---- */

value *nnport_mapped_from(const value *v, map_kind kind) {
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
    value *unflipped = nnport_mapped_from(bytes, MAP_FLIP);
    read_from(n, format, unflipped ? unflipped : bytes, columns, shrink);
    n->product.flip = unflipped ? flip ^ 0x80 : flip;
}

/* How the stored numbers divide the columns into blocks. Gives none if they do not. */
static weight_blocks blocks_of(const view *columns, const narrow *stored) {
    const uint32_t *whole = stored->bytes.shape.dim, *grid = stored->scales.shape.dim;
    const uint32_t count = columns->shape.dim[0], depth = columns->shape.dim[1];
    if (grid[0] == 1 && grid[1] == 1) return (weight_blocks){{1, depth}, count};
    if (count == whole[0] && nnport_is_whole(columns, PLAIN_ORDER))
        return (weight_blocks){{grid[1], depth / grid[1]}, count / grid[0], grid[1], 1};
    if (count == whole[1] && nnport_is_whole(columns, (order){{1, 0}}))
        return (weight_blocks){{grid[0], depth / grid[0]}, count / grid[1], 1, grid[1]};
    return (weight_blocks){0};
}

static bool read_nibbles(node *n, const view *columns, const narrow *stored) {
    product *m = &n->product;
    const block_layout *b = &m->blocks.layout;
    value *nibbles = nnport_mapped_from(stored->bytes.value, MAP_UNPACK_4);
    if (!nibbles || !nnport_is_whole(columns, PLAIN_ORDER) || b->depth % (b->count > 1 ? 8 : 2))
        return false;
    read_from(n, FORMAT_NIBBLES, nibbles, columns, 2 * sizeof(float));
    m->stored.row_stride = 1;
    /* What the bytes add to the numbers that the nibbles stand for. */
    const bool is_signed = stored->bytes.value->recipe->map.limits.zero;
    m->flip = is_signed ? 0x11 * NIBBLE_ORIGIN : 0;
    m->weight_zero = stored->zero - (is_signed ? 128 : NIBBLE_ORIGIN);
    return true;
}

static bool keep_blocks(program *p, node *n, const view *columns, const narrow *stored) {
    product *m = &n->product;
    const weight_blocks blocks = blocks_of(columns, stored);
    if (!blocks.layout.count || (blocks.layout.count > 1 && blocks.layout.depth % 4)) return false;
    m->blocks = blocks;
    if (!read_nibbles(n, columns, stored)) {
        read_bytes(n, FORMAT_BYTES, columns, sizeof(float), stored->bytes.value, 0x80);
        m->weight_zero = stored->zero - 128;
    }
    value *scales = nnport_arrange(p, stored->scales, PLAIN_ORDER).value;
    value *halves = nnport_mapped_from(scales, MAP_FROM_HALF);
    n->in[IN_SCALES] = halves ? halves : scales;
    m->blocks.layout.scale_size = halves ? sizeof(uint16_t) : sizeof(float);
    if (stored->zero_points.value)
        n->in[IN_ZERO_POINTS] = nnport_arrange(p, stored->zero_points, PLAIN_ORDER).value;
    if (stored->zero_points.value || m->weight_zero)
        m->blocks.layout.zero_point_size = sizeof(float);
    return true;
}

static bool keep_narrow(program *p, node *n, const view *columns) {
    value *halves = nnport_mapped_from(columns->value, MAP_FROM_HALF);
    if (halves) read_from(n, FORMAT_F16, halves, columns, 2);
    const narrow *stored = columns->value->narrow;
    return halves || (stored && keep_blocks(p, n, columns, stored));
}

static bool fits_4_bits(const window *w, const view *columns) {
    return nnport_mapped_from(columns->value, MAP_UNPACK_4) &&
           columns->value->recipe->map.limits.zero && is_pointwise(w) &&
           columns->shape.dim[1] % 8 == 0;
}

/* A convolution's weights are widened once and for all, unless each is used so few times that
 * fetching them sets the pace. */
static bool waits_for_weights(const window *w) {
    enum { MOST_USES = 12 };
    return w->channels % 4 == 0 && out_pixels(w) <= MOST_USES;
}

/* Quantising a row pays if enough columns meet it. A filter's patches repeat their pixels, and on
 * a large image Winograd's method is then as fast. */
static bool gains_by_rounding(const node *n) {
    enum { FEWEST_COLUMNS = 32, FEWEST_BEYOND_WINOGRAD = 256, LARGE_IMAGE = 400 };
    const window *w = &n->window;
    const product *m = &n->product;
    const bool suits_winograd = w->y.kernel == 3 && w->x.kernel == 3 && w->y.stride == 1 &&
                                w->x.stride == 1 && out_pixels(w) >= LARGE_IMAGE;
    return m->columns >= (suits_winograd ? FEWEST_BEYOND_WINOGRAD : FEWEST_COLUMNS) &&
           m->depth >= 2 * CHUNK && m->depth <= MAX_DYNAMIC_DEPTH;
}

static void make_dynamic(product *m) {
    const block_layout *b = &m->blocks.layout;
    if (b->count > 1 && b->depth % CHUNK) return;
    const bool of_bytes = m->format->code == FORMAT_BYTES;
    m->format = &nnport_formats[of_bytes ? FORMAT_DYNAMIC_BYTES : FORMAT_DYNAMIC_NIBBLES];
}

void nnport_set_weights(program *p, node *n, product_form form, view columns, bool dense) {
    const window *w = &n->window;
    const uint32_t depth = columns.shape.dim[1];
    const uint32_t groups = w->channels / (depth / w->y.kernel / w->x.kernel);
    n->product = (product){.groups = groups,
                           .columns = w->out_channels / groups,
                           .depth = depth,
                           .in_zero = form.in_zero,
                           .weight_zero = form.weight_zero};
    n->in[IN_SCALES] = form.scales;
    n->may_halve = form.may_halve;
    const bool large = groups == 1 && view_count(&columns) >= FEWEST_NARROW;
    const bool rounds = large && form.may_round && columns.value->narrow && gains_by_rounding(n);
    const bool stays_narrow = rounds || (large && (dense || waits_for_weights(w)));
    if (is_quantised(n)) {
        const format_code format = stays_narrow && fits_4_bits(w, &columns) ? FORMAT_Q4 : FORMAT_Q8;
        read_bytes(n, format, &columns, 1, columns.value, 0x80);
    } else if (!stays_narrow || !keep_narrow(p, n, &columns)) {
        read_from(n, FORMAT_F32, columns.value, &columns, 1);
    } else if (rounds) {
        make_dynamic(&n->product);
        if (is_dynamic(&n->product) && form.step) n->in[IN_STEP] = form.step->size;
    }
}

/* ---- Lookups. ---- */

/* A vocabulary of long rows is likely to be a language model's, which in this signature or another
 * multiplies by it too. A packed row takes longer to fetch, but little beside what meets
 * it next. */
static view look_up_packed(program *p, view table, view indices, const char *operation) {
    enum { FEWEST_ELEMENTS = 1 << 20, SHORTEST_ROW = 320 };
    const uint32_t rows = table.shape.dim[0], depth = table.shape.dim[1];
    const uint32_t count = view_count(&indices);
    if (!operation || depth < SHORTEST_ROW || view_count(&table) < FEWEST_ELEMENTS)
        return (view){0};
    node *n = nnport_new_node(p, &nnport_lookup_kind, NULL, (size_t)count * depth * sizeof(float));
    n->window = (window){1, depth, rows, pointwise_axis(count), pointwise_axis(1)};
    n->element_size = sizeof(float);
    nnport_set_weights(p, n, FLOAT_PRODUCT, table, true);
    if (!n->product.blocks.layout.count) return (view){0};
    indices = nnport_view_reshape(p, indices, SHAPE(count, 1));
    n->in[IN_DATA] = nnport_locate(p, &SHAPE(rows), indices, false, operation).value;
    return nnport_view(nnport_add_node(p, n), sizeof(float), SHAPE(count, depth), PLAIN_ORDER);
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
    const uint32_t length = x.shape.dim[0];
    const view whole = nnport_view_reshape(p, x, table->bytes.shape);
    x.shape.dim[0] = view_count(&indices);
    const view packed = look_up_packed(p, whole, indices, operation);
    if (packed.value) return nnport_view_reshape(p, packed, x.shape);

    narrow rows = *table;
    view *const parts[] = {&rows.bytes, &rows.scales, &rows.zero_points};
    for (size_t i = 0; i < COUNT_OF(parts) && parts[i]->value; i++)
        if (!i || parts[i]->shape.dim[0] > 1)
            *parts[i] =
                nnport_gather_along(p, for_each_row(p, *parts[i], length), 0, indices, operation);
    return nnport_view_reshape(p, nnport_widen(p, rows), x.shape);
}
