/* Attention, norms and rotary embedding. Each reads its input where it lies, and lays its result
 * out likewise, so that the transpositions of heads around them cost nothing. */
#include "drivers/cpu/nodes/transformer.h"

#include "drivers/cpu/lower/lower.h"
#include "ops/families/transformer.h"

static view with_whole_rows(program *p, view v) {
    const uint32_t last = v.shape.rank - 1;
    const bool whole = v.shape.dim[last] == 1 || v.stride[last] == sizeof(float);
    return whole ? v : nnport_arrange(p, v, PLAIN_ORDER);
}

/* The order of a view's rows in memory. */
static order order_of_rows(const view *v) {
    order o = PLAIN_ORDER;
    for (uint32_t i = 1; i + 1 < v->shape.rank; i++) {
        uint32_t at = i;
        for (; at && v->stride[o.dim[at - 1]] < v->stride[i]; at--) o.dim[at] = o.dim[at - 1];
        o.dim[at] = (uint8_t)i;
    }
    return o;
}

static value *whole_input(const op *o, uint32_t i) {
    return has_input(o, i) ? nnport_arranged_operand(o, in_index(o, i), PLAIN_ORDER).value : NULL;
}

static void norm(const op *o) {
    program *p = o->p;
    const view x = with_whole_rows(p, nnport_input(o, INPUT));
    const order layout = order_of_rows(&x);
    const uint32_t width = dim_from_end(&x.shape, 0), count = (uint32_t)(view_count(&x) / width);
    const view rows =
        with_whole_rows(p, nnport_view_reshape(p, nnport_permute(x, layout), SHAPE(count, width)));
    node *n = nnport_new_node(p, &nnport_norm_kind, rows.value, view_count(&x) * x.size);
    row_norm *parameters = n->parameters;
    parameters->offset = rows.offset;
    parameters->job = (norm_job){.rows = count,
                                 .width = width,
                                 .x_pitch = rows.stride[0],
                                 .epsilon = nnport_float_param(o, NORM_EPSILON),
                                 .centred = o->variant};
    n->in[1] = whole_input(o, NORM_GAIN);
    n->in[2] = whole_input(o, NORM_BIAS);
    nnport_set_output(o, OUTPUT, nnport_view(nnport_add_node(p, n), x.size, x.shape, layout));
}

/* A view whose elements are the rows of another. */
static view rows_of(view v, const nnport_shape *leading) {
    v.shape.rank--;
    return nnport_stretch(v, leading);
}

static nnport_shape without_last(nnport_shape shape) {
    shape.rank--;
    return shape;
}

static void rope(const op *o) {
    program *p = o->p;
    const view x = with_whole_rows(p, nnport_input(o, INPUT));
    const view cosines = nnport_arranged_operand(o, in_index(o, ROPE_COSINES), PLAIN_ORDER);
    node *n = nnport_new_node(p, &nnport_rotation_kind, x.value, view_count(&x) * x.size);
    n->in[1] = cosines.value;
    n->in[2] = whole_input(o, ROPE_SINES);
    const order layout = order_of_rows(&x);
    const view y = nnport_view(n->out, x.size, x.shape, layout);
    const nnport_shape leading = without_last(x.shape);
    const view rows[] = {rows_of(y, &leading), rows_of(x, &leading), rows_of(cosines, &leading)};
    rotation *r = n->parameters;
    r->rows = nnport_loops((const view *[]){rows, rows + 1, rows + 2}, 3, layout);
    r->half = dim_from_end(&x.shape, 0) / 2;
    r->second_angles = dim_from_end(&cosines.shape, 0) - r->half;
    nnport_add_node(p, n);
    nnport_set_output(o, OUTPUT, y);
}

/* ---- Attention. ---- */

/* Keys or values as one element for each table of them, with a dimension for the queries. */
static view tables_of(view v, const nnport_shape *rows, place_table *table) {
    const uint32_t places = v.shape.rank - 2;
    *table = (place_table){NULL, v.stride[places], v.stride[places + 1]};
    v.shape.dim[places] = 1;
    return rows_of(v, rows);
}

static view whole_mask(const op *o, uint32_t places) {
    const view mask = nnport_arranged_operand(o, in_index(o, ATTENTION_MASK), PLAIN_ORDER);
    nnport_shape shape = mask.shape.rank ? mask.shape : SHAPE(1);
    shape.dim[shape.rank - 1] = places;
    return nnport_arrange(o->p, nnport_stretch(mask, &shape), PLAIN_ORDER);
}

/* Layers that share a mask share this too: the mask's note is the node. */
static value *visible_places_of(program *p, value *mask, attention *a) {
    const node *known = mask->note;
    if (known && ((const attention *)known->parameters)->places == a->places) return known->out;
    const size_t rows = mask->bytes / sizeof(float) / a->places;
    node *n = mask->note =
        nnport_new_node(p, &nnport_visible_kind, mask, rows * sizeof(visible_places));
    n->parameters = a;
    return nnport_add_node(p, n);
}

/* Rows that share a mask go together, as they see the same places. Then come the others that share
 * their keys. */
static void order_rows(attention *a, const view rows[AT_ARRAYS]) {
    enum { SHARES_ALL, SHARES_KEYS, OWN_KEYS };
    const nnport_shape *shape = &rows[AT_RESULTS].shape;
    a->rows = a->shared_rows = 1;
    for (int i = 0; i < AT_ARRAYS; i++) a->offset[i] = rows[i].offset;
    for (int kind = SHARES_ALL; kind <= OWN_KEYS; kind++)
        for (uint32_t d = shape->rank; d--;) {
            const bool own_keys = rows[AT_KEYS].stride[d] || rows[AT_VALUES].stride[d];
            const int found = own_keys                  ? OWN_KEYS
                              : rows[AT_MASK].stride[d] ? SHARES_KEYS
                                                        : SHARES_ALL;
            if (found != kind || shape->dim[d] == 1) continue;
            attention_dim *dim = &a->dims[a->rank++];
            dim->size = shape->dim[d];
            for (int i = 0; i < AT_ARRAYS; i++) dim->stride[i] = rows[i].stride[d];
            a->rows *= dim->size;
            if (!own_keys) a->shared_rows = a->rows;
        }
}

static value *add_attention(program *p, attention *a, const view rows[AT_ARRAYS], size_t bytes) {
    a->form.pieces = nnport_attention_pieces(p, a);
    value *visible = rows[AT_MASK].value ? visible_places_of(p, rows[AT_MASK].value, a) : NULL;
    const bool merges = a->form.pieces > 1;
    node *n = nnport_new_node(p, &nnport_attention_kind, NULL,
                              merges ? a->rows * summary_bytes(a) : bytes);
    for (int i = AT_QUERIES; i <= AT_MASK; i++) n->in[i] = rows[i].value;
    n->in[AT_VISIBLE] = visible;
    n->parameters = a;
    if (!merges) return nnport_add_node(p, n);
    node *merge = nnport_new_node(p, &nnport_merge_kind, nnport_add_node(p, n), bytes);
    merge->in[AT_VISIBLE] = visible;
    merge->parameters = a;
    return nnport_add_node(p, merge);
}

static void attend(const op *o) {
    program *p = o->p;
    const nnport_shape shape = out_operand(o, OUTPUT)->shape, leading = without_last(shape);
    const view queries = with_whole_rows(p, nnport_input(o, ATTENTION_QUERIES));
    const view keys = nnport_input(o, ATTENTION_KEYS), values = nnport_input(o, ATTENTION_VALUES);
    attention *a = (attention *)NEW(p, char, sizeof *a + leading.rank * sizeof(attention_dim));
    a->places = dim_from_end(&keys.shape, 1);
    a->form = (attention_form){.depth = dim_from_end(&keys.shape, 0),
                               .width = dim_from_end(&shape, 0),
                               .scale = nnport_float_param(o, ATTENTION_SCALE),
                               .cap = nnport_float_param(o, ATTENTION_CAP),
                               .zero_for_nan = int_param(o, ATTENTION_ZERO_FOR_NAN)};
    view rows[AT_ARRAYS] = {[AT_QUERIES] = rows_of(queries, &leading),
                            [AT_KEYS] = tables_of(keys, &leading, &a->keys),
                            [AT_VALUES] = tables_of(values, &leading, &a->values)};
    if (has_input(o, ATTENTION_MASK))
        rows[AT_MASK] = rows_of(whole_mask(o, (uint32_t)a->places), &leading);
    view like = rows[AT_QUERIES];
    like.shape = shape;
    view y = nnport_view(NULL, sizeof(float), shape, order_of_rows(&like));
    rows[AT_RESULTS] = rows_of(y, &leading);
    order_rows(a, rows);
    y.value = add_attention(p, a, rows, view_count(&y) * y.size);
    nnport_set_output(o, OUTPUT, y);
}

const rule nnport_transformer_rules[] = {
    {NNPORT_OP_LAYER_NORM, FLOATS, norm, true},
    {NNPORT_OP_RMS_NORM, FLOATS, norm, false},
    {NNPORT_OP_ROPE, FLOATS, rope},
    {NNPORT_OP_ATTENTION, FLOATS, attend},
    {0},
};
