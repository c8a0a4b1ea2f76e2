/* Element-wise operations and conversions, and how they fuse into the step before them. */
#include "lower/lower.h"

/* Dimensions of 1 are left out, and neighbours that every port walks as one are merged. */
loops *nnport_cl_map(builder *b, kernel_id kernel, int operation, int port_count,
                     const view *ports) {
    const view *y = &ports[Y];
    view wide[D];
    loops l = {operation, bounds_of(0), .size = {1}};
    for (int i = 0; i < port_count; i++) {
        wide[i] = stretched(ports[i], y->rank, y->size);
        l.start[i] = ports[i].start;
    }
    for (int d = y->rank; d--;) {
        if (y->size[d] == 1) continue;
        bool merges = l.rank > 0;
        for (int i = 0; i < port_count && merges; i++)
            merges = wide[i].step[d] == (int64_t)l.step[l.rank - 1][i] * l.size[l.rank - 1];
        if (merges) {
            l.size[l.rank - 1] *= y->size[d];
            continue;
        }
        for (int i = 0; i < port_count; i++) l.step[l.rank][i] = wide[i].step[d];
        l.size[l.rank++] = y->size[d];
    }
    l.items = count_of(y) ? count_of(y) / l.size[0] * divide_up(l.size[0], 4) : 0;
    step *s = nnport_cl_emit(b, kernel, l.items, port_count, ports);
    s->loops = l;
    return &s->loops;
}

static bool same_values(format a, format b) {
    return a.type == b.type && a.zero == b.zero && a.scale == b.scale;
}

void nnport_cl_convert(builder *b, view y, view x) {
    nnport_cl_map(b, same_values(x.format, y.format) ? KERNEL_copy : KERNEL_arithmetic, IDENTITY,
                  PORT_LIST(y, x));
}

/* Makes the operation the follower of the product that writes its input i, if it can be. */
static bool follow_product(builder *b, uint32_t i, int operation, bounds clamp) {
    step *s = nnport_cl_sole_producer(b, i);
    const view x = input(b, i), y = output(b, 0), residual = operation == ADD ? input(b, !i) : y;
    if (!s || !is_product(s->kernel) || s->product.follower) return false;
    if (count_of(&x) != count_of(&y) || count_of(&residual) != count_of(&y)) return false;
    s->product.follower = operation;
    s->product.middle = x.format;
    s->product.last_clamp = clamp;
    if (operation == ADD) set_port(s, RESIDUAL, &residual);
    nnport_cl_absorb(b, s);
    return true;
}

static kernel_id kernel_for(const builder *b, int operation) {
    return input(b, 0).format.type == INT ? KERNEL_integers
           : operation >= POW             ? KERNEL_function
                                          : KERNEL_arithmetic;
}

static void binary(builder *b) {
    const bounds clamp = bounds_of(b->operation->input_count > 2 ? int_input(b, 2) : 0);
    if (b->variant == ADD && (follow_product(b, 0, ADD, clamp) || follow_product(b, 1, ADD, clamp)))
        return;
    nnport_cl_map(b, kernel_for(b, b->variant), b->variant,
                  PORT_LIST(output(b, 0), nnport_cl_real_input(b, 0), nnport_cl_real_input(b, 1)))
        ->clamp = clamp;
}

/* LOGICAL_NOT is a comparison with an alpha of 0. */
static void unary(builder *b) {
    const int operation = b->variant == GELU && int_input(b, 1) ? GELU_BY_TANH : b->variant;
    if (operation == HARD_SWISH && follow_product(b, 0, operation, bounds_of(0))) return;
    loops *l = nnport_cl_map(b, kernel_for(b, operation), operation,
                             PORT_LIST(output(b, 0), nnport_cl_real_input(b, 0)));
    if (operation == ELU) l->alpha = nnport_cl_float_input(b, 1);
}

static void rectify(builder *b) {
    const bounds clamp = bounds_of(b->variant);
    if (follow_product(b, 0, IDENTITY, clamp)) return;
    nnport_cl_map(b, KERNEL_arithmetic, IDENTITY,
                  PORT_LIST(output(b, 0), nnport_cl_real_input(b, 0)))
        ->clamp = clamp;
}

static void quantize(builder *b) {
    step *s = nnport_cl_sole_producer(b, 0);
    if (s && writes_any_type(s->kernel) && s->formats.of[Y].type == FLOAT)
        nnport_cl_absorb(b, s);
    else
        nnport_cl_convert(b, output(b, 0), nnport_cl_real_input(b, 0));
}

static void dequantize(builder *b) {
    const view scales = nnport_cl_scales(b, 0);
    nnport_cl_map(b, KERNEL_arithmetic, scales.buffer ? MUL : IDENTITY,
                  PORT_LIST(output(b, 0), input(b, 0), scales));
}

/* Scales and zero points play no part. */
static void cast(builder *b) {
    view x = input(b, 0), y = output(b, 0);
    x.format.scale = y.format.scale = 1;
    x.format.zero = x.format.flip;
    y.format.zero = y.format.flip;
    if (!same_values(x.format, y.format) && (y.format.type == INT || y.format.type == BYTE))
        nnport_cl_map(b, KERNEL_arithmetic, TRUNCATE, PORT_LIST(y, x));
    else
        nnport_cl_convert(b, y, x);
}

static void choose(builder *b) {
    const view y = output(b, 0);
    view choices[] = {input(b, 1), input(b, 2)};
    for (view *x = choices; x < choices + 2; x++) {
        if (same_values(x->format, y.format)) continue;
        const view given = *x;
        x->format = y.format;
        *x = nnport_cl_temporary(b, *x);
        nnport_cl_convert(b, *x, given);
    }
    nnport_cl_map(b, KERNEL_choose, NOTHING, PORT_LIST(y, choices[0], choices[1], input(b, 0)));
}

#define BINARY(name, types) RULE(name, types, binary, name)
#define UNARY(name, types) RULE(name, types, unary, name)

const rule nnport_cl_elementwise_rules[] = {
    BINARY(ADD, NUMBERS),
    BINARY(SUB, NUMBERS),
    BINARY(MUL, NUMBERS),
    BINARY(DIV, NUMBERS),
    BINARY(MAXIMUM, NUMBERS),
    BINARY(MINIMUM, NUMBERS),
    BINARY(PRELU, REALS),
    BINARY(POW, FLOATS),
    BINARY(EQUAL, NUMBERS),
    BINARY(NOT_EQUAL, NUMBERS),
    BINARY(LESS, NUMBERS),
    BINARY(LESS_EQUAL, NUMBERS),
    BINARY(GREATER, NUMBERS),
    BINARY(GREATER_EQUAL, NUMBERS),
    RULE(LOGICAL_AND, NUMBERS, binary, MINIMUM),
    RULE(LOGICAL_OR, NUMBERS, binary, MAXIMUM),
    RULE(LOGICAL_NOT, NUMBERS, unary, EQUAL),
    UNARY(NEG, NUMBERS),
    UNARY(ABS, NUMBERS),
    UNARY(FLOOR, REALS),
    UNARY(HARD_SWISH, REALS),
    UNARY(LOGISTIC, REALS),
    UNARY(TANH, REALS),
    UNARY(ELU, REALS),
    UNARY(EXP, REALS),
    UNARY(LOG, REALS),
    UNARY(SIN, REALS),
    UNARY(SQRT, REALS),
    UNARY(RSQRT, REALS),
    {NNPORT_OP_GELU, REALS, unary, GELU},
    {NNPORT_OP_COS, REALS, unary, COS},
    {NNPORT_OP_ROUND, REALS, unary, ROUND},
    RULE(RELU, REALS, rectify, ANEURALNETWORKS_FUSED_RELU),
    RULE(RELU1, REALS, rectify, ANEURALNETWORKS_FUSED_RELU1),
    RULE(RELU6, REALS, rectify, ANEURALNETWORKS_FUSED_RELU6),
    RULE(QUANTIZE, REALS, quantize),
    RULE(DEQUANTIZE, REALS | TYPE(QUANT8_SYMM_PER_CHANNEL), dequantize),
    RULE(CAST, NUMBERS, cast),
    RULE(SELECT, NUMBERS, choose),
    {0},
};
