#include "import/dtype.h"

static const struct {
    nnport_dtype_info info;
    int32_t operand_type;
} dtypes[] = {
    [NNPORT_DTYPE_FLOAT16] = {{"float16", 'f', 2, 16}, F16},
    [NNPORT_DTYPE_BFLOAT16] = {{"bfloat16", 'f', 2, 16}, BF16},
    [NNPORT_DTYPE_FLOAT32] = {{"float32", 'f', 4, 32}, F32},
    [NNPORT_DTYPE_FLOAT64] = {{"float64", 'f', 8, 64}, F64},
    [NNPORT_DTYPE_COMPLEX64] = {{"complex64", 'c', 8, 64}, C64},
    [NNPORT_DTYPE_COMPLEX128] = {{"complex128", 'c', 16, 128}, C128},
    [NNPORT_DTYPE_INT2] = {{"int2", 'i', 1, 2}, S8},
    [NNPORT_DTYPE_INT4] = {{"int4", 'i', 1, 4}, S8},
    [NNPORT_DTYPE_INT8] = {{"int8", 'i', 1, 8}, S8},
    [NNPORT_DTYPE_INT16] = {{"int16", 'i', 2, 16}, SYM16},
    [NNPORT_DTYPE_INT32] = {{"int32", 'i', 4, 32}, I32},
    [NNPORT_DTYPE_INT64] = {{"int64", 'i', 8, 64}, I64},
    [NNPORT_DTYPE_UINT4] = {{"uint4", 'u', 1, 4}, U8},
    [NNPORT_DTYPE_UINT8] = {{"uint8", 'u', 1, 8}, U8},
    [NNPORT_DTYPE_UINT16] = {{"uint16", 'u', 2, 16}, U16},
    [NNPORT_DTYPE_UINT32] = {{"uint32", 'u', 4, 32}, U32},
    [NNPORT_DTYPE_UINT64] = {{"uint64", 'u', 8, 64}, U64},
    [NNPORT_DTYPE_BOOL] = {{"bool", 'b', 1, 8}, B8},
};

const nnport_dtype_info *nnport_dtype_get_info(nnport_dtype dtype) {
    static const nnport_dtype_info unknown = {"unknown"};
    return (size_t)dtype < COUNT_OF(dtypes) ? &dtypes[dtype].info : &unknown;
}

value *nnport_stored_form(net *n, const value *form, nnport_dtype dtype) {
    const int32_t type = dtypes[dtype].operand_type;
    const bool as_it_is = form->type == type || is_quantised(form);
    value *v = nnport_net_value(
        n, as_it_is ? form : &(value){.type = type, .scale = type_is_quantised(type)});
    v->shape = form->shape;
    return v;
}

value *nnport_from_pairs(net *n, value *pairs) {
    value *real = gather(n, pairs, -1, nnport_literal(n, OF_TYPE(I32), 0));
    return complex_of(n, real, gather(n, pairs, -1, nnport_literal(n, OF_TYPE(I32), 1)));
}

/* Flattened first, as the rank may be open. */
value *nnport_to_pairs(net *n, value *z) {
    value *real = z->parts[0], *imaginary = z->parts[1];
    value *pairs = JOIN(n, 1, RESHAPE(n, real, -1, 1), RESHAPE(n, imaginary, -1, 1));
    return EMIT(n, NN(RESHAPE), pairs, JOIN(n, 0, nnport_shape_of(n, real), INTS(n, 2)));
}

value *nnport_from_stored(net *n, value *stored, nnport_dtype dtype) {
    const nnport_dtype_info *info = &dtypes[dtype].info;
    const value *part = OF_TYPE(stored->type == C64 ? F32 : F64);
    if (info->kind == 'c') return nnport_from_pairs(n, EMIT_AS(n, part, NNPORT_OP_BITCAST, stored));
    if (stored->type == BF16) return nnport_cast(n, stored, OF_TYPE(F32));
    return info->bits < 8 ? nnport_wrap(n, stored, stored, info->bits) : stored;
}

value *nnport_to_stored(net *n, value *x, nnport_dtype dtype) {
    const int32_t type = dtypes[dtype].operand_type;
    if (x->type == COMPLEX)
        return EMIT_AS(n, OF_TYPE(type), NNPORT_OP_BITCAST, nnport_to_pairs(n, x));
    return type == BF16 ? nnport_cast(n, x, OF_TYPE(BF16)) : x;
}

value *nnport_round_to(net *n, value *x, nnport_dtype dtype) {
    const nnport_dtype_info *info = &dtypes[dtype].info;
    if (dtype == NNPORT_DTYPE_BFLOAT16)
        return nnport_from_stored(n, nnport_to_stored(n, x, dtype), dtype);
    if (info->bits >= 8 || !type_is_q8(x->type)) return x;
    const int32_t count = 1 << info->bits, lowest = info->kind == 'i' ? -count / 2 : 0;
    return clamp(n, x, lowest, lowest + count - 1);
}
