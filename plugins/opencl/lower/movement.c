/* Operations that move elements without changing them. Most are one copy between two views. */
#include "lower/lower.h"

void nnport_cl_copy(builder *b, view y, view x) {
    nnport_cl_map(b, KERNEL_copy, NOTHING, PORT_LIST(y, x));
}

view nnport_cl_dense(builder *b, view v) {
    if (is_dense(&v)) return v;
    const view y = nnport_cl_temporary(b, v);
    nnport_cl_copy(b, y, v);
    return y;
}

/* Output i has the elements of the view, in order. If they lie so already, a temporary shares
 * their buffer. */
static void deliver(builder *b, uint32_t i, view v) {
    if (is_dense(&v) && b->graph->operands[output_index(b, i)].lifetime == NNPORT_TEMPORARY)
        b->bindings[output_index(b, i)].buffer = v.buffer;
    else
        nnport_cl_copy(b, reshaped(output(b, i), v.rank, v.size), v);
}

static void reshape(builder *b) {
    const bool alone = nnport_cl_sole_producer(b, 0);
    const view x = input(b, 0);
    deliver(b, 0, x);
    if (alone && output(b, 0).buffer == x.buffer)
        b->bindings[output_index(b, 0)].producer = b->plan->step_count;
}

static void transpose(builder *b) {
    const view x = input(b, 0);
    int order[MAX_LOOPS] = {0};
    for (int d = 0; d < x.rank; d++)
        order[d] = input(b, 1).buffer ? axis_at(b, 1, d, x.rank) : x.rank - 1 - d;
    deliver(b, 0, permuted(x, x.rank, order));
}

static void reverse(builder *b) {
    const view x = input(b, 0);
    const int d = axis_at(b, 1, 0, x.rank);
    deliver(b, 0, sliced(x, d, x.size[d] - 1, x.size[d], -1));
}

static void slice(builder *b) {
    view x = input(b, 0);
    for (int d = 0; d < x.rank; d++) x = sliced(x, d, int_at(b, 1, d), output(b, 0).size[d], 1);
    deliver(b, 0, x);
}

static void strided_slice(builder *b) {
    view x = input(b, 0);
    for (int d = 0, kept = 0; d < x.rank; d++) {
        const int64_t last = x.size[d] - 1, stride = nnport_cl_integer(b, input_index(b, 3), d);
        int64_t first = nnport_cl_integer(b, input_index(b, 1), d);
        if (first < 0) first += x.size[d];
        if (int_input(b, 4) >> d & 1) first = stride > 0 ? 0 : last;
        const int count = int_input(b, 6) >> d & 1 ? 1 : output(b, 0).size[kept++];
        x = sliced(x, d, (int)(first < 0 ? 0 : first > last ? last : first), count, (int)stride);
    }
    deliver(b, 0, x);
}

static void split(builder *b) {
    const view x = input(b, 0);
    const int d = axis_at(b, 1, 0, x.rank), parts = (int)b->operation->output_count,
              size = x.size[d] / parts;
    for (int i = 0; i < parts; i++) deliver(b, i, sliced(x, d, i * size, size, 1));
}

/* Each dimension becomes two loops, of which the outer stays in place. */
static void tile(builder *b) {
    const view x = input(b, 0), y = output(b, 0);
    view repeated = {x.buffer, x.format};
    for (int i = 0; i < 2 * x.rank; i++) {
        const int d = i / 2, size = i % 2 ? x.size[d] : y.size[d] / x.size[d];
        if (size == 1) continue;
        if (repeated.rank == MAX_LOOPS) {
            nnport_cl_refuse(b, "TILE has more than 16 sizes and multiples above 1");
            return;
        }
        repeated.size[repeated.rank] = size;
        repeated.step[repeated.rank++] = i % 2 ? x.step[d] : 0;
    }
    deliver(b, 0, repeated);
}

static void channel_shuffle(builder *b) {
    const view x = around(input(b, 0), axis_at(b, 2, 0, input(b, 0).rank));
    const int groups = int_input(b, 1);
    deliver(b, 0,
            permuted(reshaped(x, LIST(x.size[0], groups, x.size[1] / groups, x.size[2])),
                     LIST(0, 2, 1, 3)));
}

/* CONCATENATION has its axis last, and PACK first. */
static void join(builder *b) {
    const uint32_t packs = code_of(b) == ANEURALNETWORKS_PACK,
                   count = b->operation->input_count - 1;
    const int d = axis_at(b, packs ? 0 : count, 0, output(b, 0).rank);
    const view y = around(output(b, 0), d);
    for (int i = 0, at = 0; i < (int)count; i++) {
        const view x = input(b, i + packs), part = sliced(y, 1, at, packs ? 1 : x.size[d], 1);
        nnport_cl_convert(b, part, reshaped(x, part.rank, part.size));
        at += part.size[1];
    }
}

/* One element of that format: a real zero, or for PAD_V2 its value. */
static view filler(builder *b, format f) {
    const bool given = code_of(b) == ANEURALNETWORKS_PAD_V2;
    if (given && (f.type == FLOAT || f.type == HALF)) return input(b, 2);
    const int64_t value = given ? nnport_cl_integer(b, input_index(b, 2), 0) : f.zero ^ f.flip;
    void *data;
    const view v = nnport_cl_new_constant(b, f.type, 1, &data);
    if (!data) return v;
    switch (size_of(f.type)) {
    case 1: *(uint8_t *)data = (uint8_t)value; break;
    case 2: *(uint16_t *)data = (uint16_t)value; break;
    case 4: *(int32_t *)data = (int32_t)value; break;
    default: *(int64_t *)data = value;
    }
    return v;
}

static void surround(builder *b, view y, view x, const int *before) {
    nnport_cl_copy(b, y, filler(b, y.format));
    for (int d = 0; d < x.rank; d++) y = sliced(y, d, before[d], x.size[d], 1);
    nnport_cl_copy(b, y, x);
}

static void pad(builder *b) {
    int before[MAX_LOOPS];
    const view x = input(b, 0);
    for (int d = 0; d < x.rank; d++) before[d] = int_at(b, 1, 2 * (size_t)d);
    surround(b, output(b, 0), x, before);
}

static void gather_along(builder *b, view y, view x, int d, view indices) {
    x = around(x, d);
    const lookup l = {count_of(&y) / x.size[2] * divide_up(x.size[2], 4), x.size[1], x.size[2],
                      count_of(&indices)};
    nnport_cl_emit(b, KERNEL_gather, l.items, PORT_LIST(y, x, indices, {report_buffer(b->graph)}))
        ->lookup = l;
}

static void gather(builder *b) {
    gather_along(b, output(b, 0), input(b, 0), axis_at(b, 1, 0, input(b, 0).rank), input(b, 2));
}

static void embedding_lookup(builder *b) {
    gather_along(b, output(b, 0), input(b, 1), 0, input(b, 0));
}

static void mirror_pad(builder *b) {
    view x = input(b, 0);
    const view whole = output(b, 0);
    for (int d = 0; d < x.rank; d++) {
        const int size = x.size[d], padded = whole.size[d], edge = int_input(b, 2);
        if (padded == size) continue;
        void *data;
        const view indices = nnport_cl_new_constant(b, INT, padded, &data);
        for (int i = 0, j = -int_at(b, 1, 2 * (size_t)d); data && i < padded; i++, j++)
            ((int32_t *)data)[i] = j < 0 ? -j - edge : j < size ? j : size - 2 + edge - (j - size);
        view y = x;
        y.size[d] = padded;
        y = nnport_cl_temporary(b, y);
        gather_along(b, y, x, d, indices);
        x = y;
    }
    deliver(b, 0, x);
}

/* Each of the four splits an image into six dimensions, and permutes them. */
static void rearrange(builder *b) {
    const bool nchw = int_input(b, b->operation->input_count - 1);
    const view y = nnport_cl_image_output(b, nchw);
    view x = nnport_cl_image_input(b, nchw), parts;
    const int *in = x.size, *out = y.size, down = int_input(b, 1),
              across = input(b, 1).rank ? int_at(b, 1, 1) : down;
    if (code_of(b) == ANEURALNETWORKS_SPACE_TO_BATCH_ND) {
        const view padded =
            nnport_cl_temporary(b, reshaped(x, LIST(in[0], out[1] * down, out[2] * across, in[3])));
        surround(b, padded, x, (const int[MAX_LOOPS]){0, int_at(b, 2, 0), int_at(b, 2, 2)});
        parts = permuted(reshaped(padded, LIST(in[0], out[1], down, out[2], across, in[3])),
                         LIST(2, 4, 0, 1, 3, 5));
    } else if (code_of(b) == ANEURALNETWORKS_BATCH_TO_SPACE_ND) {
        parts = permuted(reshaped(x, LIST(down, across, out[0], in[1], in[2], in[3])),
                         LIST(2, 3, 0, 4, 1, 5));
    } else if (code_of(b) == ANEURALNETWORKS_SPACE_TO_DEPTH) {
        parts = permuted(reshaped(x, LIST(in[0], out[1], down, out[2], across, in[3])),
                         LIST(0, 1, 3, 2, 4, 5));
    } else {
        parts = permuted(reshaped(x, LIST(in[0], in[1], in[2], down, across, out[3])),
                         LIST(0, 1, 3, 2, 4, 5));
    }
    nnport_cl_copy(b, reshaped(y, parts.rank, parts.size), parts);
    nnport_cl_finish_image(b, nchw, y);
}

const rule nnport_cl_movement_rules[] = {
    RULE(RESHAPE, ANYTHING, reshape),
    RULE(SQUEEZE, ANYTHING, reshape),
    RULE(EXPAND_DIMS, ANYTHING, reshape),
    RULE(TRANSPOSE, ANYTHING, transpose),
    RULE(REVERSE, ANYTHING, reverse),
    RULE(SLICE, ANYTHING, slice),
    RULE(STRIDED_SLICE, ANYTHING, strided_slice),
    RULE(SPLIT, ANYTHING, split),
    RULE(TILE, ANYTHING, tile),
    RULE(CHANNEL_SHUFFLE, ANYTHING, channel_shuffle),
    RULE(CONCATENATION, NUMBERS | 1u << NNPORT_TENSOR_INT64, join),
    RULE(PACK, NUMBERS | 1u << NNPORT_TENSOR_INT64, join),
    RULE(PAD, ANYTHING, pad),
    RULE(PAD_V2, ANYTHING, pad),
    RULE(MIRROR_PAD, ANYTHING, mirror_pad),
    RULE(GATHER, ANYTHING, gather),
    RULE(EMBEDDING_LOOKUP, ANYTHING, embedding_lookup),
    RULE(SPACE_TO_DEPTH, ANYTHING, rearrange),
    RULE(DEPTH_TO_SPACE, ANYTHING, rearrange),
    RULE(SPACE_TO_BATCH_ND, ANYTHING, rearrange),
    RULE(BATCH_TO_SPACE_ND, ANYTHING, rearrange),
    {0},
};
