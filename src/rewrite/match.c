#include "rewrite/match.h"

#include <math.h>

#include "ops/families/binary.h"

static bool is_settled(const value *v) {
    if (type_is_scalar(v->type)) return v->data;
    return v->omitted || (shape_is_known(&v->shape) && count_of(v));
}

bool nnport_is_made_by(const value *v, int32_t code) {
    const producer p = nnport_producer_of(v);
    if (p.code != code || !is_settled(v)) return false;
    for (uint32_t i = 0; i < p.input_count; i++)
        if (!is_settled(input_of(v, i))) return false;
    return true;
}

int64_t nnport_integer_at(const value *v, size_t i) {
    switch (type_size(v->type)) {
    case 8: return ((const int64_t *)v->data)[i];
    case 4: return ((const int32_t *)v->data)[i];
    default: return ((const uint8_t *)v->data)[i];
    }
}

float nnport_lone_float(const value *v) {
    const bool lone = v->data && (v->type == SCALAR_F32 || (v->type == F32 && count_of(v) == 1));
    return lone ? *(const float *)v->data : NAN;
}

value *nnport_unshaped(value *v) {
    for (int step = 0; step < MOST_STEPS_BACK; step++) {
        const int32_t code = nnport_producer_of(v).code;
        const bool reshapes = code == NN(RESHAPE) || code == NN(SQUEEZE) || code == NN(EXPAND_DIMS);
        if (!reshapes || !nnport_is_made_by(v, code) || count_of(input_of(v, INPUT)) != count_of(v))
            break;
        v = input_of(v, INPUT);
    }
    return v;
}

value *nnport_reshape_to(net *n, value *x, const nnport_shape *shape) {
    if (shape_equal(&x->shape, shape)) return x;
    return nnport_reshape(n, x, nnport_int_vector(n, shape->dim, shape->rank));
}

bool nnport_as_activated(value *v, int32_t code, int32_t activation, binary *found) {
    v = nnport_unshaped(v);
    if (!nnport_is_made_by(v, code)) return false;
    if (nnport_producer_of(v).input_count > BINARY_ACTIVATION &&
        nnport_integer_at(input_of(v, BINARY_ACTIVATION), 0) != activation)
        return false;
    *found = (binary){v, input_of(v, BINARY_A), input_of(v, BINARY_B)};
    return true;
}

static value *scaled_operand(const binary *pair, const value *v, float number, float *factor) {
    if (pair->result != v || !isnormal(number) || !shape_equal(&pair->a->shape, &v->shape))
        return NULL;
    *factor = number;
    return pair->a;
}

value *nnport_unscaled(value *v, float *factor) {
    binary pair;
    switch (nnport_producer_of(v).code) {
    case NN(NEG): *factor = -1; return nnport_is_made_by(v, NN(NEG)) ? input_of(v, INPUT) : NULL;
    case NN(MUL):
        if (!as_binary(v, NN(MUL), &pair)) return NULL;
        if (pair.a->data) swap_operands(&pair);
        return scaled_operand(&pair, v, nnport_lone_float(pair.b), factor);
    case NN(DIV):
        if (!as_binary(v, NN(DIV), &pair)) return NULL;
        return scaled_operand(&pair, v, 1 / nnport_lone_float(pair.b), factor);
    case NN(SUB):
        if (!as_binary(v, NN(SUB), &pair) || nnport_lone_float(pair.a) != 0) return NULL;
        swap_operands(&pair);
        return scaled_operand(&pair, v, -1, factor);
    default: return NULL;
    }
}
