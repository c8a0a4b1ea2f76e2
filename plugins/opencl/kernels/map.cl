/* Element-wise operations, and moves. */

/* This work-item's first element in Y, A, B and C, its step to the next, and how many it has: 0 or
 * less for none. */
typedef struct {
    int4 at, step;
    int count;
} run;

#define FOUR(array) (int4)((array)[Y], (array)[A], (array)[B], (array)[C])

INLINE run locate(constant loops *p) {
    int rest = get_global_id(0);
    const int first = 4 * digit(&rest, quads_in(p->size[0]));
    run r = {FOUR(p->start) + first * FOUR(p->step[0]), FOUR(p->step[0]),
             min(p->size[0] - first, 4)};
    for (int d = 1; d < p->rank; d++) r.at += digit(&rest, p->size[d]) * FOUR(p->step[d]);
    if (get_global_id(0) >= p->items) r.count = 0;
    return r;
}

#define RELATE(relation, a, b)         \
    (relation == EQUAL        ? a == b \
     : relation == NOT_EQUAL  ? a != b \
     : relation == LESS       ? a < b  \
     : relation == LESS_EQUAL ? a <= b \
     : relation == GREATER    ? a > b  \
                              : a >= b)

INLINE float4 cheap(int operation, float4 a, float4 b) {
    switch (operation) {
    case TRUNCATE: return isnan(a) ? (float4)0 : trunc(a);
    case ADD: return a + b;
    case SUB: return a - b;
    case MUL: return a * b;
    case DIV: return a / b;
    case MAXIMUM: return b > a || isnan(b) ? b : a;
    case MINIMUM: return b < a || isnan(b) ? b : a;
    case PRELU: return a >= 0 ? a : a * b;
    case NEG: return -a;
    case ABS: return fabs(a);
    case FLOOR: return floor(a);
    case ROUND: return rint(a);
    case HARD_SWISH: return hard_swish(a);
    case IDENTITY: return a;
    default: return convert_float4(RELATE(operation, a, b));
    }
}

INLINE float4 costly(int operation, float4 a, float4 b) {
    switch (operation) {
    case POW: return pow(a, b);
    case LOGISTIC: return 1 / (1 + exp(-a));
    case TANH: return tanh(a);
    case ELU: return (a < 0 ? (float4)0 : a) + fmin(b * expm1(a), 0.0f);
    case GELU: return 0.5f * a * erfc(-M_SQRT1_2_F * a);
    case GELU_BY_TANH:
        return 0.5f * a * (1 + tanh(M_2_SQRTPI_F * M_SQRT1_2_F * (a + 0.044715f * a * a * a)));
    case EXP: return exp(a);
    case LOG: return log(a);
    case SIN: return sin(a);
    case COS: return cos(a);
    case SQRT: return sqrt(a);
    default: return 1 / sqrt(a);
    }
}

/* Without B, the second operand is alpha. The two kernels are apart so that the cheap one needs
 * few registers. */
#define ON_REALS(name, compute)                                                                 \
    KERNEL(name, loops) {                                                                       \
        const run r = locate(p);                                                                \
        if (r.count <= 0) return;                                                               \
        const float4 a = load4(PORT(A), r.at.y, r.step.y, r.count);                             \
        const float4 b = all->of[B].type == ABSENT ? (float4)p->alpha                           \
                                                   : load4(PORT(B), r.at.z, r.step.z, r.count); \
        store4(PORT(Y), r.at.x, r.step.x, r.count,                                              \
               limited(compute(p->operation, a, b), p->clamp));                                 \
    }
ON_REALS(arithmetic, cheap)
ON_REALS(function, costly)

/* Overflow wraps. Division rounds down, and gives 0 for a divisor of 0. */
INLINE int on_integers(int operation, int a, int b) {
    switch (operation) {
    case ADD: return (uint)a + b;
    case SUB: return (uint)a - b;
    case MUL: return (uint)a * b;
    case DIV: return b == 0 || b == -1 ? (int)((uint)a * b) : a / b - (a % b && (a < 0) != (b < 0));
    case MAXIMUM: return max(a, b);
    case MINIMUM: return min(a, b);
    case NEG: return -(uint)a;
    case ABS: return abs(a);
    default: return RELATE(operation, a, b);
    }
}

KERNEL(integers, loops) {
    for (run r = locate(p); r.count > 0; r.count--, r.at += r.step) {
        int y = on_integers(p->operation, AS(int, PORT(A))[r.at.y],
                            all->of[B].type ? AS(int, PORT(B))[r.at.z] : 0);
        y = y < p->clamp.low ? (int)p->clamp.low : y > p->clamp.high ? (int)p->clamp.high : y;
        if (all->of[Y].type == BOOL)
            PORT(Y).data[r.at.x] = y;
        else
            AS(int, PORT(Y))[r.at.x] = y;
    }
}

#define MOVE(type)                                                          \
    if (is_vector(to, to_step, count) && is_vector(from, from_step, count)) \
        AS(type##4, y)[to >> 2] = AS(type##4, x)[from >> 2];                \
    else                                                                    \
        for (int i = 0; i < count; i++)                                     \
        AS(type, y)[to + i * to_step] = AS(type, x)[from + i * from_step]

/* Copies up to four elements, bit for bit. */
INLINE void move(tensor y, int to, int to_step, tensor x, int from, int from_step, int count) {
    switch (size_of(y.type)) {
    case 1: MOVE(uchar); break;
    case 2: MOVE(ushort); break;
    case 4: MOVE(uint); break;
    default: MOVE(ulong);
    }
}

KERNEL(copy, loops) {
    const run r = locate(p);
    move(PORT(Y), r.at.x, r.step.x, PORT(A), r.at.y, r.step.y, r.count);
}

/* A where C holds, and otherwise B. */
KERNEL(choose, loops) {
    for (run r = locate(p); r.count > 0; r.count--, r.at += r.step)
        if (PORT(C).data[r.at.w])
            move(PORT(Y), r.at.x, 0, PORT(A), r.at.y, 0, 1);
        else
            move(PORT(Y), r.at.x, 0, PORT(B), r.at.z, 0, 1);
}

KERNEL(gather, lookup) {
    int rest = get_global_id(0);
    if (rest >= p->items) return;
    const int first = 4 * digit(&rest, quads_in(p->inner)), to = rest * p->inner + first,
              j = digit(&rest, p->count);
    const long index = all->of[B].type == LONG ? AS(long, PORT(B))[j] : AS(int, PORT(B))[j];
    if (index >= 0 && index < p->length)
        move(PORT(Y), to, 1, PORT(A), (rest * p->length + (int)index) * p->inner + first, 1,
             min(p->inner - first, 4));
    else if (!atomic_cmpxchg(AS(int, PORT(C)), 0, p->step))
        AS(long, PORT(C))[1] = index;
}
