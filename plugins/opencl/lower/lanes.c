/* Reductions and normalisations. */
#include "lower/lower.h"

/* `x` is [outer][length][inner]. A lane is shared until each part has a few elements left. Lanes
 * that lie side by side keep a row of work-items for their neighbours, so that reads
 * are coalesced. */
static lanes *along_lanes(builder *b, kernel_id kernel, view y, view x) {
    lanes l = {b->variant, x.size[0] * x.size[2], x.size[1], x.size[2], .parts = 1, .gain = 1};
    const int most = l.inner < b->plan->side ? group_size(b) : b->plan->side;
    while (l.parts < most && l.parts * 8 < l.length) l.parts *= 2;
    step *s = nnport_cl_emit(b, kernel, (size_t)l.count * l.parts, PORT_LIST(y, x));
    s->lanes = l;
    return &s->lanes;
}

/* Reduced dimensions that are not neighbours are first moved to the end. */
static void reduce(builder *b) {
    const view axes = input(b, 1);
    view x = nnport_cl_real_input(b, 0);
    bool reduced[MAX_LOOPS] = {0};
    for (int i = 0; x.rank && i < count_of(&axes); i++) reduced[axis_at(b, 1, i, x.rank)] = true;
    int first = 0, end = x.rank, order[MAX_LOOPS] = {0}, placed = 0, length = 1;
    while (first < end && !reduced[first]) first++;
    while (first < end && !reduced[end - 1]) end--;
    for (int moved = 0; moved < 2; moved++)
        for (int d = 0; d < x.rank; d++)
            if (reduced[d] == moved) {
                order[placed++] = d;
                length *= moved ? x.size[d] : 1;
            }
    const view y = output(b, 0);
    if (length && length == span(&x, first, end))
        x = reshaped(x, LIST(span(&x, 0, first), length, span(&x, end, x.rank)));
    else
        x = reshaped(nnport_cl_dense(b, permuted(x, x.rank, order)), LIST(count_of(&y), length, 1));
    along_lanes(b, KERNEL_reduce, y, x);
}

/* The axis is the last input. */
static lanes *along_axis(builder *b, kernel_id kernel) {
    const view x = nnport_cl_real_input(b, 0);
    return along_lanes(b, kernel, output(b, 0),
                       around(x, axis_at(b, b->operation->input_count - 1, 0, x.rank)));
}

static void find_extreme(builder *b) {
    along_axis(b, KERNEL_find_largest)->gain = b->variant == MAXIMUM ? 1 : -1;
}

static void softmax(builder *b) {
    along_axis(b, KERNEL_normalise)->gain = nnport_cl_float_input(b, 1);
}

/* A quantised lane that is not all zeros has a length of at least one step. */
static void l2_normalization(builder *b) {
    const format x = input(b, 0).format;
    along_axis(b, KERNEL_normalise)->epsilon = x.type == BYTE ? x.scale : 1e-6f;
}

static void local_response(builder *b) {
    lanes *l = along_axis(b, KERNEL_local_response);
    l->radius = int_input(b, 1) < l->length ? int_input(b, 1) : l->length - 1;
    l->offset = nnport_cl_float_input(b, 2);
    l->gain = nnport_cl_float_input(b, 3);
    l->power = nnport_cl_float_input(b, 4);
}

/* Height and width are neighbours in both layouts, so together they make one lane. */
static void instance_normalization(builder *b) {
    const view x = nnport_cl_real_input(b, 0);
    const int d = int_input(b, 4) ? 2 : 1;
    lanes *l =
        along_lanes(b, KERNEL_normalise, output(b, 0),
                    reshaped(x, LIST(span(&x, 0, d), span(&x, d, d + 2), span(&x, d + 2, 4))));
    l->gain = nnport_cl_float_input(b, 1);
    l->offset = nnport_cl_float_input(b, 2);
    l->epsilon = nnport_cl_float_input(b, 3);
}

const rule nnport_cl_lanes_rules[] = {
    RULE(MEAN, REALS, reduce, MEAN),
    RULE(REDUCE_SUM, REALS, reduce, ADD),
    RULE(REDUCE_PROD, REALS, reduce, MUL),
    RULE(REDUCE_MAX, REALS, reduce, MAXIMUM),
    RULE(REDUCE_MIN, REALS, reduce, MINIMUM),
    RULE(REDUCE_ANY, TYPE(BOOL8), reduce, ADD),
    RULE(REDUCE_ALL, TYPE(BOOL8), reduce, MUL),
    RULE(ARGMAX, REALS, find_extreme, MAXIMUM),
    RULE(ARGMIN, REALS, find_extreme, MINIMUM),
    RULE(SOFTMAX, REALS, softmax, SOFTMAX),
    RULE(LOG_SOFTMAX, REALS, softmax, LOG_SOFTMAX),
    RULE(L2_NORMALIZATION, REALS, l2_normalization, UNIT_LENGTH),
    RULE(LOCAL_RESPONSE_NORMALIZATION, REALS, local_response),
    RULE(INSTANCE_NORMALIZATION, REALS, instance_normalization, STANDARDISE),
    {0},
};
