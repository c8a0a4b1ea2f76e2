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

/* Each of these defines the formula `name`. `cycles` is its rough cost for a vector of floats. */
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names

/* Of a function from vf to vf. It can be the last stage of a convolution. */
#define VECTOR_FORMULA(name, cycles, function)                                                 \
    static void run_##name(void *y, const void *const x[], size_t count) {                     \
        const float *in = x[0];                                                                \
        float *out = y;                                                                        \
        size_t i = 0;                                                                          \
        for (; i + LANES <= count; i += LANES) vf_store(out + i, function(vf_load(in + i)));   \
        if (i < count) vf_store_n(out + i, function(vf_load_n(in + i, count - i)), count - i); \
    }                                                                                          \
    static const formula name = {#name, run_##name, cycles, sizeof(float), 1, {sizeof(float)}}

/* Of an expression in `a`, which has the type `In`. The compiler vectorises it if it can. */
#define UNARY_FORMULA(name, cycles, Out, In, expression)                   \
    static void run_##name(void *y, const void *const x[], size_t count) { \
        const In *first = x[0];                                            \
        SIMD for (size_t i = 0; i < count; i++) {                          \
            const In a = first[i];                                         \
            ((Out *)y)[i] = (Out)(expression);                             \
        }                                                                  \
    }                                                                      \
    static const formula name = {#name, run_##name, cycles, sizeof(Out), 1, {sizeof(In)}}

/* Of one in `a` and `b`. */
#define BINARY_FORMULA(name, cycles, Out, In, expression)                  \
    static void run_##name(void *y, const void *const x[], size_t count) { \
        const In *first = x[0], *second = x[1];                            \
        SIMD for (size_t i = 0; i < count; i++) {                          \
            const In a = first[i], b = second[i];                          \
            ((Out *)y)[i] = (Out)(expression);                             \
        }                                                                  \
    }                                                                      \
    static const formula name = {#name,       run_##name, cycles,          \
                                 sizeof(Out), 2,          {sizeof(In), sizeof(In)}}
// NOLINTEND(bugprone-macro-parentheses)

INLINE view apply_unary(program *p, const formula *f, view a) {
    return nnport_apply_formula(p, f, &a);
}

INLINE view apply_binary(program *p, view a, const formula *f, view b) {
    return nnport_apply_formula(p, f, (view[]){a, b});
}

#endif
