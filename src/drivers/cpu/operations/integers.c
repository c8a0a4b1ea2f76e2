/* Arithmetic of int32 and int64. It wraps, so much of it is done unsigned. */
#include "drivers/cpu/operations/operation.h"
#include "ops/families/binary.h"
#include "ops/families/reduction.h"

/* Division by 0 gives 0. The quotient of two int32 is exact in double, which vectors can divide. */
INLINE int32_t floor_divide_32(int32_t a, int32_t b) {
    const bool by_product = (uint32_t)b + 1 <= 1; /* -1 or 0 */
    const int32_t divisor = by_product ? 1 : b, quotient = (int32_t)((double)a / divisor);
    const int32_t down = (quotient * divisor != a) & ((a ^ divisor) < 0);
    return (int32_t)((uint32_t)(quotient - down) * (uint32_t)(by_product ? b : 1));
}

INLINE int64_t floor_divide_64(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* A negative exponent gives the reciprocal, without its fraction. */
INLINE uint64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t power = 1;
    for (uint64_t bits = exponent, square = base; bits; bits >>= 1, square *= square)
        if (bits & 1) power *= square;
    return power;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define FORMULAS(bits, S, U)                                                     \
    BINARY_FORMULA(add_##bits, 2, U, U, a + b);                                  \
    BINARY_FORMULA(sub_##bits, 2, U, U, a - b);                                  \
    BINARY_FORMULA(mul_##bits, 3, U, U, (a) * (b));                              \
    BINARY_FORMULA(xor_##bits, 2, U, U, a ^ b);                                  \
    BINARY_FORMULA(max_##bits, 2, S, S, MAX(a, b));                              \
    BINARY_FORMULA(min_##bits, 2, S, S, MIN(a, b));                              \
    BINARY_FORMULA(shift_##bits, 3, S, S, a >> MIN(MAX(b, 0), bits - 1));        \
    BINARY_FORMULA(div_##bits, bits, S, S, floor_divide_##bits(a, b));           \
    BINARY_FORMULA(mod_##bits, bits, U, S,                                       \
                   ((U)a - (U)floor_divide_##bits(a, b) * (U)b) & -(U)(b != 0)); \
    BINARY_FORMULA(pow_##bits, 100, U, S, integer_power(a, b));                  \
    UNARY_FORMULA(sign_##bits, 2, S, S, MIN(MAX(a, -1), 1));                     \
    UNARY_FORMULA(neg_##bits, 2, U, U, -a);                                      \
    UNARY_FORMULA(abs_##bits, 2, U, S, a < 0 ? -(U)a : (U)a)

/* Defines a fold_kernel. `expression` combines `a`, the result so far, with the element `b`. */
#define FOLD(name, T, expression)                              \
    static void name(const fold_job *job) {                    \
        const fold_job j = *job;                               \
        T *y = (T *)j.y;                                       \
        if (j.step == sizeof(T)) {                             \
            memcpy(y, j.x, j.count * sizeof(T));               \
            for (size_t row = 1; row < j.length; row++) {      \
                const T *x = (const T *)(j.x + row * j.pitch); \
                SIMD for (size_t i = 0; i < j.count; i++) {    \
                    const T a = y[i], b = x[i];                \
                    y[i] = expression;                         \
                }                                              \
            }                                                  \
            return;                                            \
        }                                                      \
        for (size_t row = 0; row < j.count; row++) {           \
            const T *x = (const T *)(j.x + row * j.step);      \
            T a = x[0];                                        \
            for (size_t i = 1; i < j.length; i++) {            \
                const T b = x[i];                              \
                a = expression;                                \
            }                                                  \
            y[row] = a;                                        \
        }                                                      \
    }

#define FOLDS(bits, S, U)              \
    FOLD(sum_##bits, U, a + b)         \
    FOLD(product_##bits, U, (a) * (b)) \
    FOLD(largest_##bits, S, MAX(a, b)) \
    FOLD(smallest_##bits, S, MIN(a, b))
// NOLINTEND(bugprone-macro-parentheses)

FORMULAS(32, int32_t, uint32_t);
FORMULAS(64, int64_t, uint64_t);
FOLDS(32, int32_t, uint32_t)
FOLDS(64, int64_t, uint64_t)

/* Along runs, which are the most common, with several sums in flight. */
static void quick_sum_32(const fold_job *j) {
    if (j->step == sizeof(uint32_t)) {
        sum_32(j);
        return;
    }
    for (size_t row = 0; row < j->count; row++) {
        const uint32_t *x = (const uint32_t *)(j->x + row * j->step);
        vu sums[4] = {0};
        size_t at = 0;
        for (; at + 4 * LANES <= j->length; at += 4 * LANES)
            EACH (i, 4) sums[i] += (vu)vi_load(x + at + i * LANES);
        const vu lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        uint32_t sum = 0;
        for (int i = 0; i < LANES; i++) sum += lanes[i];
        for (; at < j->length; at++) sum += x[at];
        ((uint32_t *)j->y)[row] = sum;
    }
}

/* The mean drops its fraction, and the sum of int32 does not wrap. */
static void mean_32(const fold_job *job) {
    enum { AT_ONCE = 64 };
    const fold_job j = *job;
    for (size_t first = 0; first < j.count; first += AT_ONCE) {
        const size_t count = MIN(AT_ONCE, j.count - first);
        int64_t sums[AT_ONCE] = {0};
        for (size_t i = 0; j.step != sizeof(int32_t) && i < count; i++)
            for (size_t at = 0; at < j.length; at++)
                sums[i] += ((const int32_t *)(j.x + (first + i) * j.step))[at];
        for (size_t row = 0; j.step == sizeof(int32_t) && row < j.length; row++) {
            const int32_t *x = (const int32_t *)(j.x + row * j.pitch) + first;
            SIMD for (size_t i = 0; i < count; i++) sums[i] += x[i];
        }
        for (size_t i = 0; i < count; i++)
            ((int32_t *)j.y)[first + i] = (int32_t)(sums[i] / (int64_t)j.length);
    }
}

static void mean_64(const fold_job *j) {
    sum_64(j);
    for (size_t i = 0; i < j->count; i++) ((int64_t *)j->y)[i] /= (int64_t)j->length;
}

static view limited(program *p, view x, const formula *f, float limit) {
    if (isinf(limit)) return x;
    const int64_t wide = (int64_t)limit;
    const int32_t number = (int32_t)limit;
    return apply_binary(p, x, f,
                        nnport_scalar(p, x.size == 8 ? (const void *)&wide : &number, x.size));
}

/* The activation sees the result after it has wrapped. */
static void activated(const op *o) {
    program *p = o->p;
    const limits l = nnport_limits(&(nnport_operand){F32}, int_param(o, BINARY_ACTIVATION));
    const view a = nnport_input(o, BINARY_A), b = nnport_input(o, BINARY_B);
    view y = apply_binary(p, a, o->formula, b);
    y = limited(p, y, y.size == 8 ? &max_64 : &max_32, l.lo);
    nnport_set_output(o, OUTPUT, limited(p, y, y.size == 8 ? &min_64 : &min_32, l.hi));
}

static void power(const op *o) {
    const nnport_operand *exponent = in_operand(o, BINARY_B);
    if (exponent->lifetime != NNPORT_CONSTANT || shape_count(&exponent->shape) != 1 ||
        nnport_int_at(o, BINARY_B, 0) != 2) {
        nnport_lower_formula(o);
        return;
    }
    const view x = nnport_input(o, BINARY_A);
    nnport_set_output(o, OUTPUT, apply_binary(o->p, x, x.size == 8 ? &mul_64 : &mul_32, x));
}

enum { SUM, PRODUCT, LARGEST, SMALLEST, MEAN };

static void reduce(const op *o) {
    static fold_kernel *const folds[][2] = {[SUM] = {quick_sum_32, sum_64},
                                            [PRODUCT] = {product_32, product_64},
                                            [LARGEST] = {largest_32, largest_64},
                                            [SMALLEST] = {smallest_32, smallest_64},
                                            [MEAN] = {mean_32, mean_64}};
    if (!shape_count(&in_operand(o, INPUT)->shape)) {
        nnport_hand_over(o);
        return;
    }
    const view x = nnport_input(o, INPUT);
    const uint32_t dims = nnport_listed_axes(o, REDUCE_AXES, x.shape.rank);
    nnport_set_output(o, OUTPUT, nnport_fold_with(o->p, x, dims, folds[o->variant][x.size == 8]));
}

#define BOTH(code, lower, name)                            \
    {code, TYPE_BIT(I32), lower, .formula = &name##_32}, { \
        code, TYPE_BIT(I64), lower, .formula = &name##_64  \
    }

RULES(integers) = {
    BOTH(ANEURALNETWORKS_ADD, activated, add),
    BOTH(ANEURALNETWORKS_SUB, activated, sub),
    BOTH(ANEURALNETWORKS_MUL, activated, mul),
    BOTH(ANEURALNETWORKS_DIV, activated, div),
    BOTH(ANEURALNETWORKS_MAXIMUM, nnport_lower_formula, max),
    BOTH(ANEURALNETWORKS_MINIMUM, nnport_lower_formula, min),
    BOTH(ANEURALNETWORKS_POW, power, pow),
    BOTH(ANEURALNETWORKS_NEG, nnport_lower_formula, neg),
    BOTH(ANEURALNETWORKS_ABS, nnport_lower_formula, abs),
    BOTH(NNPORT_OP_SIGN, nnport_lower_formula, sign),
    BOTH(NNPORT_OP_FLOOR_MOD, nnport_lower_formula, mod),
    BOTH(NNPORT_OP_BITWISE_XOR, nnport_lower_formula, xor),
    BOTH(NNPORT_OP_RIGHT_SHIFT, nnport_lower_formula, shift),
    {ANEURALNETWORKS_REDUCE_SUM, INTEGERS, reduce, SUM},
    {ANEURALNETWORKS_REDUCE_PROD, INTEGERS, reduce, PRODUCT},
    {ANEURALNETWORKS_REDUCE_MAX, INTEGERS, reduce, LARGEST},
    {ANEURALNETWORKS_REDUCE_MIN, INTEGERS, reduce, SMALLEST},
    {ANEURALNETWORKS_MEAN, INTEGERS, reduce, MEAN},
    {0},
};
