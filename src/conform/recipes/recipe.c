#include "conform/recipes/recipe.h"

#include "graph/signature.h"

nnport_shape nnport_some_shape(draft *m, int32_t least_rank, uint32_t most) {
    nnport_shape shape = {(uint32_t)between(m->d, least_rank, 4 + m->kind->extended)};
    do
        for (uint32_t i = 0; i < shape.rank; i++)
            shape.dim[i] = some_size(m, i + 1 < shape.rank ? 12 : 70);
    while (shape_count(&shape) > most);
    return shape;
}

void nnport_cover(draft *m, tensor *t, double low, double high) {
    if (!holds_quantised(t)) return;
    const double least = (double)smallest_stored(t->type), most = (double)largest_stored(t->type);
    low = one_in(m->d, 8) ? 0 : fmin(low, 0) * real_between(m->d, 0.7, 1.3);
    high *= real_between(m->d, 0.7, 1.3);
    if (t->type == PC8) {
        float *scales = nnport_case_alloc(m->c, t->shape.dim[m->channel_dim], sizeof *scales);
        for (uint32_t i = 0; i < t->shape.dim[m->channel_dim]; i++)
            scales[i] = (float)(high / most * real_between(m->d, 0.5, 1.5));
        t->channel_dim = m->channel_dim;
        t->channel_scales = scales;
    } else if (t->type == SYM8 || t->type == SYM16) {
        t->scale = (float)(high / most);
    } else {
        t->scale = (float)((high - low) / (most - least));
        t->zero_point = (int32_t)round(least - low / t->scale);
    }
}

/* Declares the next input, with room for its values. */
static tensor *declare(draft *m, nnport_shape shape) {
    const op_operand *entry =
        m->planned ? nnport_operand_at(m->list, m->planned, m->in_count) : next_entry(m);
    tensor *t = &m->in[m->in_count++];
    *t = (tensor){.type = type_for(m->kind, entry), .shape = shape};
    t->data = nnport_case_alloc(m->c, shape_count(&shape), type_size(t->type));
    return t;
}

/* A device may read a relaxed model's floats as halves, and must still find the same order and the
 * same whole parts. */
static void store_number(const draft *m, const tensor *t, size_t i, double value) {
    if (t->type == F32 && m->c->relaxed) value = half_to_float(float_to_half((float)value));
    if (t->type == SYM8 || t->type == PC8)
        store_stored(t, i, fmax(round(value / scale_at(t, i)), -INT8_MAX));
    else
        store_real(t, i, holds_floats(t) || holds_quantised(t) ? value : round(value));
}

tensor *nnport_put_within(draft *m, nnport_shape shape, double low, double high) {
    tensor *t = declare(m, shape);
    nnport_cover(m, t, low, high);
    for (size_t i = 0, count = shape_count(&shape); i < count; i++)
        store_number(m, t, i, t->type == B8 ? one_in(m->d, 2) : real_between(m->d, low, high));
    return t;
}

tensor *nnport_put(draft *m, nnport_shape shape) {
    tensor *t = nnport_put_within(m, shape, -2, 2);
    for (size_t i = 0; holds_wide_integers(t) && i < shape_count(&shape); i++)
        store_int(t, i, between(m->d, -100, 100));
    return t;
}

tensor *nnport_put_distinct(draft *m, nnport_shape shape, double low, double high) {
    tensor *t = nnport_put_within(m, shape, low, high);
    const size_t count = shape_count(&shape), step = 240 / count;
    for (size_t i = 0; t->type != B8 && i < count; i++) {
        const size_t place = roll(m->d) % (i + 1);
        if (place != i) copy_elements(t, i, t, place, 1);
        if (holds_floats(t))
            store_number(m, t, place, low + (high - low) * ((double)i + 0.5) / (double)count);
        else
            store_int(t, place, MAX(smallest_stored(t->type), -128) + (int64_t)(i * step));
    }
    return t;
}

tensor *nnport_put_indices(draft *m, nnport_shape shape, uint32_t limit) {
    const int64_t bad[] = {limit, -1 - (int64_t)limit, INT32_MAX};
    tensor *t = declare(m, shape);
    const size_t count = shape_count(&shape);
    for (size_t i = 0; i < count; i++) store_int(t, i, between(m->d, 0, (int32_t)limit - 1));
    if (m->kind->invalid) store_int(t, count - 1, bad[roll(m->d) % COUNT_OF(bad)]);
    return t;
}

void nnport_put_list(draft *m, nnport_shape shape, const int32_t *values) {
    const tensor *t = declare(m, shape);
    for (size_t i = 0; i < shape_count(&shape); i++) store_stored(t, i, values[i]);
}

void nnport_put_scalar(draft *m, double value) {
    const tensor *t = declare(m, (nnport_shape){0});
    const int32_t like = t->type == SCALAR_F32    ? F32
                         : t->type == SCALAR_F16  ? F16
                         : t->type == SCALAR_BOOL ? B8
                                                  : I32;
    store_stored(&(tensor){like, .data = t->data}, 0, value);
}

void nnport_omit(draft *m) {
    tensor *t = declare(m, (nnport_shape){0});
    t->omitted = true;
    quantise_as(t, 1, 0);
}
