/* Operations on images, and matrix products. */
#include "conform/recipes/recipe.h"

/* Index 0 is the width and 1 the height, as in the operand lists. */
typedef struct {
    bool nchw;
    uint32_t batches, size[2];
    int32_t filter[2], stride[2], dilation[2];
} geometry;

/* Mostly the squares that real networks have, since those are what drivers specialise. */
static geometry some_geometry(draft *m, bool dilates) {
    static const int32_t filters[] = {1, 1, 2, 3, 3, 3, 4, 5}, strides[] = {1, 1, 1, 2, 2, 3};
    geometry g = {one_in(m->d, 4)};
    const bool square = !one_in(m->d, 3), dilated = dilates && one_in(m->d, 4);
    const int32_t largest = one_in(m->d, 10) ? 48 : 13; /* enough for several tiles and threads */
    g.batches = 1 + one_in(m->d, 4);
    for (int i = 0; i < 2; i++) {
        g.size[i] = (uint32_t)between(m->d, 1, largest);
        g.filter[i] = i && square ? g.filter[0] : filters[roll(m->d) % COUNT_OF(filters)];
        g.stride[i] = i && square ? g.stride[0] : strides[roll(m->d) % COUNT_OF(strides)];
        g.dilation[i] = dilated ? between(m->d, 1, 3) : 1;
    }
    if (m->kind->row->implicit_in && one_in(m->d, 2)) m->list = m->kind->row->implicit_in;
    return g;
}

static tensor *put_image(draft *m, const geometry *g, uint32_t channels) {
    return nnport_put(m, image_shape(g->nchw, g->batches, g->size[1], g->size[0], channels));
}

static bool is_implicit(const draft *m) { return m->list != m->kind->row->in; }

static void put_padding_and_strides(draft *m, const geometry *g) {
    if (is_implicit(m)) put_between(m, ANEURALNETWORKS_PADDING_SAME, ANEURALNETWORKS_PADDING_VALID);
    for (int i = 0; i < 4 && !is_implicit(m); i++) put_between(m, 0, g->filter[i / 2] - 1);
    for (int i = 0; i < 2; i++) nnport_put_scalar(m, g->stride[i]);
}

/* `depth` products make each sum. */
static void put_weights_and_bias(draft *m, nnport_shape shape, uint32_t depth) {
    const double reach = 2 / sqrt(depth);
    const tensor *x = m->in, *w = nnport_put_within(m, shape, -reach, reach);
    const double one = holds_quantised(x) ? 1 / (x->scale * scale_at(w, 0)) : 1;
    nnport_put_within(m, SHAPE(shape.dim[m->channel_dim]), -one, one)->scale = x->scale * w->scale;
}

static void convolution(draft *m) {
    const bool depthwise = m->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D;
    const bool grouped = m->code == ANEURALNETWORKS_GROUPED_CONV_2D;
    const bool transposed = m->code == ANEURALNETWORKS_TRANSPOSE_CONV_2D;
    const geometry g = some_geometry(m, !grouped && !transposed);
    const uint32_t width = (uint32_t)g.filter[0], height = (uint32_t)g.filter[1];
    const uint32_t groups = depthwise ? some_size(m, 70) : grouped ? some_size(m, 4) : 1;
    const uint32_t in = depthwise ? 1 : some_size(m, grouped ? 12 : 40);
    const uint32_t out = depthwise && !one_in(m->d, 3) ? 1
                                                       : some_size(m, depthwise ? 3
                                                                      : grouped ? 12
                                                                                : 70);
    m->channel_dim = depthwise ? 3 : 0;
    put_image(m, &g, groups * in);
    put_weights_and_bias(m,
                         depthwise ? SHAPE(1, height, width, groups * out)
                                   : SHAPE(groups * out, height, width, in),
                         height * width * in);
    if (transposed && is_implicit(m)) {
        const nnport_shape wanted =
            image_shape(g.nchw, g.batches, g.size[1] * g.stride[1], g.size[0] * g.stride[0], out);
        nnport_put_list(m, SHAPE(4), (const int32_t *)wanted.dim);
    }
    put_padding_and_strides(m, &g);
    if (depthwise || grouped) nnport_put_scalar(m, depthwise ? out : groups);
    put_activation(m);
    nnport_put_scalar(m, g.nchw);
    for (int i = 0; next_entry(m)->name && i < 2; i++) nnport_put_scalar(m, g.dilation[i]);
}

static void fully_connected(draft *m) {
    const uint32_t rows = some_size(m, 20), depth = some_size(m, 200), units = some_size(m, 70);
    nnport_put(m, one_in(m->d, 4) ? SHAPE(rows, 1, 1, depth) : SHAPE(rows, depth));
    put_weights_and_bias(m, SHAPE(units, depth), depth);
    put_activation(m);
}

static void batch_matmul(draft *m) {
    const bool swapped[] = {one_in(m->d, 2), one_in(m->d, 2)};
    const uint32_t depth = some_size(m, 40);
    nnport_shape shape = {(uint32_t)between(m->d, 2, 4), {some_size(m, 3), some_size(m, 3)}};
    for (int i = 0; i < 2; i++) {
        shape.dim[shape.rank - 1 - (i != swapped[i])] = depth;
        shape.dim[shape.rank - 1 - (i == swapped[i])] = some_size(m, 40);
        const double reach = i && m->out->type != I32 ? 2 / sqrt(depth) : 2;
        nnport_put_within(m, shape, -reach, reach);
    }
    for (int i = 0; i < 2; i++) nnport_put_scalar(m, swapped[i]);
}

static void pool(draft *m) {
    const geometry g = some_geometry(m, false);
    put_image(m, &g, some_size(m, 40));
    put_padding_and_strides(m, &g);
    for (int i = 0; i < 2; i++) nnport_put_scalar(m, g.filter[i]);
    put_activation(m);
    nnport_put_scalar(m, g.nchw);
}

static void resize(draft *m) {
    const geometry g = some_geometry(m, false);
    const int32_t corners = between(m->d, 0, 3);
    put_image(m, &g, some_size(m, 20));
    for (int i = 0; i < 2; i++)
        nnport_put_scalar(m, is_implicit(m) ? between(m->d, 1, 5) / 2.0 : between(m->d, 1, 16));
    nnport_put_scalar(m, g.nchw);
    nnport_put_scalar(m, corners == 1);
    nnport_put_scalar(m, corners == 2);
}

static void instance_normalisation(draft *m) {
    const geometry g = some_geometry(m, false);
    put_image(m, &g, some_size(m, 20));
    for (int i = 0; i < 3; i++) nnport_put_scalar(m, real_between(m->d, 0.05, 1.5));
    nnport_put_scalar(m, g.nchw);
}

static void depth_and_space(draft *m) {
    geometry g = some_geometry(m, false);
    const uint32_t block = some_size(m, 3), channels = some_size(m, 9);
    const bool to_depth = m->code == ANEURALNETWORKS_SPACE_TO_DEPTH;
    for (int i = 0; i < 2; i++) g.size[i] = some_size(m, 4) * (to_depth ? block : 1);
    put_image(m, &g, to_depth ? channels : channels * block * block);
    nnport_put_scalar(m, block);
    nnport_put_scalar(m, g.nchw);
}

static void batch_and_space(draft *m) {
    geometry g = some_geometry(m, false);
    const bool to_batch = m->code == ANEURALNETWORKS_SPACE_TO_BATCH_ND;
    const int32_t block[] = {g.stride[1], g.stride[0]};
    int32_t paddings[2][2];
    for (int i = 0; i < 2; i++) {
        paddings[i][0] = between(m->d, 0, 2);
        paddings[i][1] = block[i] - 1 - ((int32_t)g.size[1 - i] + paddings[i][0] - 1) % block[i];
    }
    if (!to_batch) g.batches *= (uint32_t)(block[0] * block[1]);
    put_image(m, &g, some_size(m, 9));
    nnport_put_list(m, SHAPE(2), block);
    if (to_batch) nnport_put_list(m, SHAPE(2, 2), (const int32_t *)paddings);
    nnport_put_scalar(m, g.nchw);
}

const recipe nnport_window_recipes[] = {
    {ANEURALNETWORKS_CONV_2D, convolution},
    {ANEURALNETWORKS_DEPTHWISE_CONV_2D, convolution},
    {ANEURALNETWORKS_GROUPED_CONV_2D, convolution},
    {ANEURALNETWORKS_TRANSPOSE_CONV_2D, convolution},
    {ANEURALNETWORKS_FULLY_CONNECTED, fully_connected},
    {ANEURALNETWORKS_BATCH_MATMUL, batch_matmul},
    {ANEURALNETWORKS_AVERAGE_POOL_2D, pool},
    {ANEURALNETWORKS_MAX_POOL_2D, pool},
    {ANEURALNETWORKS_L2_POOL_2D, pool},
    {ANEURALNETWORKS_RESIZE_BILINEAR, resize},
    {ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR, resize},
    {ANEURALNETWORKS_INSTANCE_NORMALIZATION, instance_normalisation},
    {ANEURALNETWORKS_SPACE_TO_DEPTH, depth_and_space},
    {ANEURALNETWORKS_DEPTH_TO_SPACE, depth_and_space},
    {ANEURALNETWORKS_SPACE_TO_BATCH_ND, batch_and_space},
    {ANEURALNETWORKS_BATCH_TO_SPACE_ND, batch_and_space},
    {0},
};
