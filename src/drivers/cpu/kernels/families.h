/* The files of kernels. Compiled for an instruction set, each gives a function that fills its part
 * of the table. */
#ifndef NNPORT_CPU_FAMILIES_H
#define NNPORT_CPU_FAMILIES_H

#include "drivers/cpu/kernels/kernels.h"

#define FAMILY_INIT(name, isa) void nnport_init_##name##_##isa(kernels *k)

/* These are all that a dot-product instruction changes. */
#define DOT_FAMILIES(X, isa) \
    X(gemm_q8, isa)          \
    X(gemm_dynamic, isa)     \
    X(gemm_thin, isa)        \
    X(dynamic_rows, isa)     \
    X(pack_blocks, isa)      \
    X(depthwise_q8, isa) X(fixed_product, isa)
#define ALL_FAMILIES(X, isa) \
    DOT_FAMILIES(X, isa)     \
    X(fourier, isa)          \
    X(attention, isa)        \
    X(norm, isa)             \
    X(cell, isa)             \
    X(fixed_cell, isa)       \
    X(gemm_f32, isa)         \
    X(gemm_sparse, isa)      \
    X(winograd_line, isa)    \
    X(gemm_f16, isa)         \
    X(gemm_blocks, isa)      \
    X(depthwise_f32, isa) X(winograd, isa) X(map, isa) X(pair, isa) X(fold, isa) X(move, isa)
/* Arm has no instruction that adds pairs of 16-bit products. */
#define SHORT_FAMILIES(X, isa) X(gemm_i16, isa) X(winograd_q8, isa)
/* These build on a table that has the kernels of VNNI. */
#define AMX_FAMILIES(X, isa) X(dynamic_rows, isa) X(amx_dynamic, isa) X(amx_q8, isa)

#define DECLARE_FAMILY(name, isa) FAMILY_INIT(name, isa);
#define CALL_FAMILY(name, isa) nnport_init_##name##_##isa(k);

#endif
