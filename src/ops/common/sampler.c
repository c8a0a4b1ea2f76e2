#include "ops/common/sampler.h"

nnport_shape nnport_some_shape(sampler *s, int32_t least_rank, uint32_t most) {
    nnport_shape shape = {(uint32_t)between(s->dice, least_rank, 4 + s->extended)};
    do
        for (uint32_t i = 0; i < shape.rank; i++)
            shape.dim[i] = some_size(s, i + 1 < shape.rank ? 12 : 70);
    while (shape_count(&shape) > most);
    return shape;
}

nnport_shape nnport_some_box(sampler *s, const nnport_shape *shape, nnport_shape *begin) {
    nnport_shape size = *shape;
    *begin = *shape;
    for (uint32_t i = 0; i < shape->rank; i++) {
        size.dim[i] = (uint32_t)between(s->dice, 1, (int32_t)shape->dim[i]);
        begin->dim[i] = (uint32_t)between(s->dice, 0, (int32_t)(shape->dim[i] - size.dim[i]));
    }
    return size;
}

void nnport_cover(sampler *s, tensor *t, double low, double high) {
    if (!holds_quantised(t)) return;
    const double least = (double)smallest_stored(t->type), most = (double)largest_stored(t->type);
    low = one_in(s->dice, 8) ? 0 : fmin(low, 0) * real_between(s->dice, 0.7, 1.3);
    high *= real_between(s->dice, 0.7, 1.3);
    if (t->type == PC8) {
        float *scales = s->allocate(s->owner, t->shape.dim[s->channel_dim], sizeof *scales);
        for (uint32_t i = 0; i < t->shape.dim[s->channel_dim]; i++)
            scales[i] = (float)(high / most * real_between(s->dice, 0.5, 1.5));
        t->channel_dim = s->channel_dim;
        t->channel_scales = scales;
    } else if (t->type == SYM8 || t->type == SYM16) {
        t->scale = (float)(high / most);
    } else {
        t->scale = (float)((high - low) / (most - least));
        t->zero_point = (int32_t)round(least - low / t->scale);
    }
}

static const op_operand *entry_in_hand(const sampler *s) {
    return s->planned ? nnport_operand_at(s->list, s->planned, s->in_count) : next_entry(s);
}

/* Declares the next input, with room for its values. */
static tensor *declare(sampler *s, nnport_shape shape) {
    const op_operand *entry = entry_in_hand(s);
    tensor *t = &s->in[s->in_count++];
    *t = (tensor){.type = type_for(s, entry), .shape = shape};
    t->data = s->allocate(s->owner, shape_count(&shape), type_size(t->type));
    return t;
}

/* A device may read a relaxed model's floats as halves, and must still find the same order and the
 * same whole parts. */
static void store_number(const sampler *s, const tensor *t, size_t i, double value) {
    if (t->type == F32 && s->relaxed) value = half_to_float(float_to_half((float)value));
    if (t->type == SYM8 || t->type == PC8)
        store_stored(t, i, fmax(round(value / scale_at(t, i)), -INT8_MAX));
    else
        store_real(t, i, holds_floats(t) || holds_quantised(t) ? value : round(value));
}

tensor *nnport_put_within(sampler *s, nnport_shape shape, double low, double high) {
    tensor *t = declare(s, shape);
    nnport_cover(s, t, low, high);
    for (size_t i = 0, count = shape_count(&shape); i < count; i++)
        store_number(s, t, i,
                     t->type == B8 ? one_in(s->dice, 2) : real_between(s->dice, low, high));
    return t;
}

static bool states_values(const op_operand *entry) {
    return entry->sample.low != 0 || entry->sample.high != 0;
}

tensor *nnport_put(sampler *s, nnport_shape shape) {
    const op_operand *entry = entry_in_hand(s);
    if (states_values(entry))
        return nnport_put_within(s, shape, entry->sample.low, entry->sample.high);
    tensor *t = nnport_put_within(s, shape, -2, 2);
    for (size_t i = 0; holds_wide_integers(t) && i < shape_count(&shape); i++)
        store_int(t, i, between(s->dice, -100, 100));
    return t;
}

tensor *nnport_put_distinct(sampler *s, nnport_shape shape, double low, double high) {
    tensor *t = nnport_put_within(s, shape, low, high);
    const size_t count = shape_count(&shape), step = 240 / count;
    for (size_t i = 0; t->type != B8 && i < count; i++) {
        const size_t place = roll(s->dice) % (i + 1);
        if (place != i) copy_elements(t, i, t, place, 1);
        if (holds_floats(t))
            store_number(s, t, place, low + (high - low) * ((double)i + 0.5) / (double)count);
        else
            store_int(t, place, MAX(smallest_stored(t->type), -128) + (int64_t)(i * step));
    }
    return t;
}

tensor *nnport_put_indices(sampler *s, nnport_shape shape, uint32_t limit) {
    const int64_t bad[] = {limit, -1 - (int64_t)limit, INT32_MAX};
    tensor *t = declare(s, shape);
    const size_t count = shape_count(&shape);
    for (size_t i = 0; i < count; i++) store_int(t, i, between(s->dice, 0, (int32_t)limit - 1));
    if (s->invalid) store_int(t, count - 1, bad[roll(s->dice) % COUNT_OF(bad)]);
    return t;
}

void nnport_put_list(sampler *s, nnport_shape shape, const int32_t *values) {
    const tensor *t = declare(s, shape);
    for (size_t i = 0; i < shape_count(&shape); i++) store_stored(t, i, values[i]);
}

void nnport_put_scalar(sampler *s, double value) {
    const tensor *t = declare(s, (nnport_shape){0});
    const int32_t like = t->type == SCALAR_F32    ? F32
                         : t->type == SCALAR_F16  ? F16
                         : t->type == SCALAR_BOOL ? B8
                                                  : I32;
    store_stored(&(tensor){like, .data = t->data}, 0, value);
}

static nnport_shape stated_shape(sampler *s, const op_operand *entry) {
    if (!entry->rank)
        return s->in_count ? s->in[INPUT].shape : nnport_some_shape(s, 1, MOST_SAMPLED);
    nnport_shape shape = {entry->rank};
    for (uint32_t i = 0; i < shape.rank; i++) shape.dim[i] = some_size(s, i ? 12 : 2);
    return shape;
}

void nnport_put_stated(sampler *s) {
    const op_operand *entry = next_entry(s);
    const int32_t type = type_for(s, entry);
    const float low = entry->sample.low, high = entry->sample.high;
    if (!type_is_scalar(type))
        nnport_put(s, stated_shape(s, entry));
    else if (type == SCALAR_BOOL)
        nnport_put_scalar(s, one_in(s->dice, 2));
    else if (entry->flags & MAY_END && one_in(s->dice, 2))
        nnport_put_scalar(s, entry->fallback);
    else if (entry->flags & AXIS)
        put_axis(s, s->in[INPUT].shape.rank);
    else if (type == SCALAR_I32)
        put_between(s, (int32_t)low, (int32_t)high);
    else if (states_values(entry))
        nnport_put_scalar(s, real_between(s->dice, low, high));
    else
        nnport_put_scalar(s, real_between(s->dice, 0.25, 2));
}

void nnport_omit(sampler *s) {
    tensor *t = declare(s, (nnport_shape){0});
    t->omitted = true;
    quantise_as(t, 1, 0);
}
