/* What the products share: the type of a sum, and all that follows it. The build gives INPUT_TYPE
 * and WEIGHTS_TYPE. Sums of bytes are exact. */
#if INPUT_TYPE == BYTE
typedef int sum;
typedef int4 sum4;
typedef int8 sum8;
#define convert_sum4 convert_int4
#else
typedef float sum;
typedef float4 sum4;
typedef float8 sum8;
#define convert_sum4
#endif

/* What four output channels add to a sum, and multiply it by. */
typedef struct {
    sum4 bias;
    float4 unit;
} channels;

typedef struct {
    tensor x, w, bias, scales, residual, y;
} operands;

#define OPERANDS                                                                      \
    {                                                                                 \
        TYPED_PORT(INPUT, INPUT_TYPE), TYPED_PORT(WEIGHTS, WEIGHTS_TYPE), PORT(BIAS), \
            PORT(SCALES), TYPED_PORT(RESIDUAL, INPUT_TYPE), TYPED_PORT(Y, INPUT_TYPE) \
    }

INLINE channels channels_at(operands t, int first, int count) {
    const int4 i = first + up_to(count);
#define FETCH(type, t) \
    (type##4)(AS(type, t)[i.x], AS(type, t)[i.y], AS(type, t)[i.z], AS(type, t)[i.w])
    channels c = {(sum4)0, (float4)(t.x.scale * t.w.scale)};
    if (t.scales.type != ABSENT) c.unit *= FETCH(float, t.scales);
    if (t.bias.type == ABSENT) return c;
#if INPUT_TYPE == BYTE
    c.bias = FETCH(int, t.bias);
#else
    t.bias.type = INPUT_TYPE;
    c.bias = centred4(t.bias, first, 1, count);
#endif
    return c;
}

/* Rounds as storing in the middle format would have. A half gains precision by not being stored. */
INLINE float4 rounded(float4 y, format middle) {
    return INPUT_TYPE == BYTE ? (QUANTISE(y, middle) - (float)middle.zero) * middle.scale : y;
}

/* Turns up to four sums into outputs. */
INLINE void finish(constant product *p, operands t, channels c, sum4 total, int at, int count) {
#if INPUT_TYPE == BYTE
    float4 y = limited(convert_float4(add_sat(total, c.bias)) * c.unit, p->clamp);
#else
    float4 y = limited(total * c.unit + c.bias, p->clamp);
#endif
    if (p->follower != NOTHING) {
        y = rounded(y, p->middle);
        if (p->follower == ADD) y += load4(t.residual, at, 1, count);
        y = limited(p->follower == HARD_SWISH ? hard_swish(y) : y, p->last_clamp);
    }
    store4(t.y, at, 1, count, y);
}
