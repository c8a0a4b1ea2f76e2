/* A file in this folder holds all that nnport-cpu needs for some operations: their rules, their
 * kernels, and any kind of node of their own. The build finds it, and compiles it for each
 * instruction set. Its rules are a table named after the file:
 *
 *     RULES(softplus) = {{NNPORT_OP_SOFTPLUS, FLOATS, nnport_lower_formula, .formula = &softplus},
 *                        {0}};
 *
 * sine.c is an example of an element-wise function, and scan.c of a kind of node. */
#ifndef NNPORT_CPU_OPERATION_H
#define NNPORT_CPU_OPERATION_H

#include <nnport/ops.h>

#include "drivers/cpu/kernels/vec/functions.h"
#include "drivers/cpu/lower/lower.h"

#define RULES_NAME(file) RULES_FOR(file, ISA)
#define RULES_FOR(file, isa) RULES_PASTED(file, isa)
#define RULES_PASTED(file, isa) nnport_##file##_rules_##isa
#define RULES(file) const rule RULES_NAME(file)[]

/* Four vectors at a time, as one step of a function would wait for the last. */
static inline __attribute__((always_inline)) void
apply_to_floats(vf (*function)(vf), const float *x, float *y, size_t count) {
    for (; count >= 4 * LANES; count -= 4 * LANES, x += 4 * LANES, y += 4 * LANES) {
        vf v[4];
        EACH (i, 4) v[i] = vf_load(x + i * LANES);
        EACH (i, 4) v[i] = function(v[i]);
        EACH (i, 4) vf_store(y + i * LANES, v[i]);
    }
    for (size_t n; (n = MIN(count, LANES)); count -= n, x += n, y += n)
        vf_store_n(y, function(vf_load_n(x, n)), n);
}

typedef void row_function(char *const data[3], size_t count, bool a_moves, bool b_moves);

static inline __attribute__((always_inline)) void each_row(row_function *row, block b,
                                                           size_t out_size) {
    for (; b.rows; b.rows--) {
        if (b.step[1] && b.step[2])
            row(b.data, b.count, true, true);
        else if (b.step[1])
            row(b.data, b.count, true, false);
        else if (b.step[2])
            row(b.data, b.count, false, true);
        else
            for (size_t i = 0; i < b.count; i++)
                row((char *[]){b.data[0] + i * out_size, b.data[1], b.data[2]}, 1, false, false);
        EACH (i, 3) b.data[i] += b.pitch[i];
    }
}

/* Each of these defines the formula `name`. `cycles` is its rough cost for a vector of floats. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

/* Of a function from vf to vf. It can be the last stage of a convolution. */
#define VECTOR_FORMULA(name, cycles, function)                             \
    static void run_##name(void *y, const void *const x[], size_t count) { \
        apply_to_floats(function, x[0], y, count);                         \
    }                                                                      \
    static const formula name = {#name, cycles, sizeof(float), 1, {sizeof(float)}, run_##name}

/* Of an expression in `a`, which has the type `In`. The compiler vectorises it if it can. */
#define UNARY_FORMULA(name, cycles, Out, In, expression)                   \
    static void run_##name(void *y, const void *const x[], size_t count) { \
        const In *first = x[0];                                            \
        SIMD for (size_t i = 0; i < count; i++) {                          \
            const In a = first[i];                                         \
            ((Out *)y)[i] = (Out)(expression);                             \
        }                                                                  \
    }                                                                      \
    static const formula name = {#name, cycles, sizeof(Out), 1, {sizeof(In)}, run_##name}

/* Of one in `a` and `b`. */
#define BINARY_FORMULA(name, cycles, Out, In, expression)                                          \
    static inline void name##_row(char *const data[3], size_t count, const bool a_moves,           \
                                  const bool b_moves) {                                            \
        const In *first = (In *)data[1], *second = (In *)data[2], one_a = *first, one_b = *second; \
        Out *y = (Out *)data[0];                                                                   \
        SIMD for (size_t i = 0; i < count; i++) {                                                  \
            const In a = a_moves ? first[i] : one_a, b = b_moves ? second[i] : one_b;              \
            y[i] = (Out)(expression);                                                              \
        }                                                                                          \
    }                                                                                              \
    static void run_##name(const block *b) { each_row(name##_row, *b, sizeof(Out)); }              \
    static const formula name = {                                                                  \
        #name, cycles, sizeof(Out), 2, {sizeof(In), sizeof(In)}, .run_pair = run_##name}
// NOLINTEND(bugprone-macro-parentheses)

INLINE view apply_unary(program *p, const formula *f, view a) {
    return nnport_apply_formula(p, f, &a);
}

INLINE view apply_binary(program *p, view a, const formula *f, view b) {
    return nnport_apply_formula(p, f, (view[]){a, b});
}

#endif
