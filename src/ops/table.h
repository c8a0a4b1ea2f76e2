/* The operation table. One row holds all that nnport knows of an operation, but for
 * fast kernels. */
#ifndef NNPORT_OPS_TABLE_H
#define NNPORT_OPS_TABLE_H

#include "graph/tensor.h"
#include "graph/vendor.h"

/* ---- Types. ---- */

/* Sets of operand types. */
enum {
    T_F32 = 1 << F32,
    T_F16 = 1 << F16,
    T_I32 = 1 << I32,
    T_I64 = 1 << I64,
    T_B8 = 1 << B8,
    T_U8 = 1 << U8,
    T_S8 = 1 << S8,
    T_SYM8 = 1 << SYM8,
    T_PC8 = 1 << PC8,
    T_SYM16 = 1 << SYM16,
    T_U16 = 1 << U16,
    T_F64 = 1 << F64,
    T_U32 = 1 << U32,
    T_U64 = 1 << U64,
    T_S16 = 1 << S16,
    T_BF16 = 1 << BF16,
    T_COMPLEX = 1 << C64 | 1 << C128,
    T_FLOAT = T_F32 | T_F16,
    T_Q8 = T_U8 | T_S8,
    T_INDEX = T_I32 | T_I64,
    T_WHOLE = T_INDEX | T_U32 | T_U64,
    T_Q16 = T_SYM16 | T_U16 | T_S16,
    /* Every tensor with one scale or none that is computed on. */
    T_MOVABLE = T_FLOAT | T_F64 | T_WHOLE | T_B8 | T_Q8 | T_SYM8 | T_Q16,
};

/* In place of an operand code: a variable, which stands for the same type wherever an
 * operation uses it. */
enum {
    TYPE_T = -1,
    TYPE_U = -2,
    TYPE_V = -3,
    TYPE_REAL = -4, /* scalar FLOAT16 if T is F16, else scalar FLOAT32 */
    TYPE_ANY = -5,
};

enum { EXTENDED = 9 }; /* in place of a feature level: only in extended models */

/* One choice of types. The level, 1 to 8, is the lowest: a half, boolean, symmetric or 16-bit
 * operand raises it to 3 and a signed one to 4. So {1, T_FLOAT | T_Q8} is F32 and U8 from level 1,
 * F16 from 3 and S8 from 4. */
typedef struct {
    uint8_t level;
    uint32_t t, u, v; /* what each variable may be */
} op_typing;

/* ---- Operands. An extended model may give I64 for an I32 PARAMETER, which the normal form
 * narrows. ---- */

enum {
    /* A tensor whose value the shape function reads; every scalar is a parameter anyway. */
    PARAMETER = 1 << 0,
    OPTIONAL = 1 << 1,   /* may have no value */
    MAY_END = 1 << 2,    /* the list may end before this operand */
    REPEATS = 1 << 3,    /* stands for one or more operands */
    MAX_RANK_4 = 1 << 4, /* unless the model is extended; checked at addOperation too */
    SHAPE_ONLY = 1 << 5, /* its data is never read */
    AXIS = 1 << 6,       /* a dimension of the first input, counted from either end */
};

typedef struct {
    const char *name;
    int8_t type; /* an operand code or a variable */
    uint8_t flags;
    uint8_t rank; /* the rank that it must have when shapes are known; 0 for any */
    /* The value of a scalar input that was left off the list; a tensor left off has no value. */
    int8_t fallback;
    uint8_t level; /* the feature level that passing it needs, if its type does not imply that */
    struct {
        float low, high;
    } sample; /* the range that its sampled values are from, if not the usual one */
} op_operand;

/* Lists end with a zeroed entry. */
#define TYPINGS(...) ((const op_typing[]){__VA_ARGS__, {0}})
#define OPERANDS(...) ((const op_operand[]){__VA_ARGS__, {0}})

/* ---- Rows. ---- */

enum {
    TAKES_EMPTY = 1 << 0, /* accepts zero-sized inputs */
    /* An omitted or zero-sized operand gives BAD_DATA, not OP_FAILED. */
    MISSING_IS_BAD_DATA = 1 << 1,
    DATA_SHAPES = 1 << 2, /* the shape function gives upper bounds, which `compute` shrinks */
    /* IF and WHILE: no types and no shape function, as the runtime runs them. */
    CONTROL_FLOW = 1 << 3,
    SAME_QUANTISATION = 1 << 4, /* output 0 has the scale and zero point of input 0 */
    /* In an extended model, computes something of a zero-sized input. */
    EXTENDED_TAKES_EMPTY = 1 << 5,
    CHECKS_INDICES = 1 << 6, /* its samples' indices must fail it if one is out of range */
};

enum { MAX_NORMAL_INPUTS = 32, MAX_NORMAL_ELEMENTS = 4 * NNPORT_MAX_RANK };
#define MADE_UP UINT32_MAX

/* The longest, explicit input list of an operation. It points into itself, so it is not
 * to be copied. */
typedef struct {
    uint32_t count; /* 0 if the client's list is already normal */
    /* Where each input is in the client's list, or MADE_UP for one that is omitted or a new,
     * small constant. */
    uint32_t origin[MAX_NORMAL_INPUTS];
    tensor in[MAX_NORMAL_INPUTS];
    int32_t scalars[MAX_NORMAL_INPUTS];    /* the value of each new scalar, by position */
    int32_t elements[MAX_NORMAL_ELEMENTS]; /* those of the new tensors */
} normal_form;

typedef struct sampler sampler;

typedef struct {
    int32_t code;
    const char *name;
    const op_typing *types;
    const op_operand *in; /* the longest, explicit list: the normal form */
    const op_operand *out;

    /* Makes every check that needs no tensor data, and sets the shape of each output and any scale
     * and zero point that the operation dictates. It sees the normal form, with known shapes and
     * the values of all parameters. Types, presence, emptiness and `rank` have been checked.
     * Outputs arrive with rank 0; a tensor that stays so becomes [1] outside extended models. */
    int (*shape)(const op_call *call);
    /* The reference: plain loops. It is called only after `shape` has passed, and not if all
     * outputs are empty or omitted. It checks nothing but tensor data, such as indices. */
    int (*compute)(const op_call *call);
    /* Optional: draws those inputs that the list does not state well enough. See
     * common/sampler.h. */
    void (*sample)(sampler *s);
    uint32_t flags;

    /* Optional: checks at addOperation beyond counts and types. It sees the client's list, with
     * shapes that may be unknown and no values, and its failures become BAD_DATA. It runs again
     * once the inputs' shapes are known. */
    int (*check)(const op_call *call);
    /* Optional: the feature level, where it depends on more than types. Called like `check`. */
    int (*level)(const op_call *call);
    /* Optional: the multiply-adds in its formula, for profiles. */
    uint64_t (*multiplies)(const op_call *call);
    /* With CONTROL_FLOW: checks the graphs that its operands of type MODEL refer to. */
    int (*check_models)(const nnport_graph *graph, const nnport_graph *const *referenced,
                        const nnport_operation *operation, nnport_status *st);

    /* Optional: another list of inputs, such as one with a padding scheme. Operands go to the place
     * in `in` that has their name. `make_explicit` then fills in the other places of `form`, which
     * `call` also shows; it is called too when an input has no value. */
    const op_operand *implicit_in;
    int (*make_explicit)(const op_call *call, const tensor *given, normal_form *form);
} op_row;

/* Starts a row: {OP(ADD), .types = ...}. OWN_OP is for those of nnport/ops.h. Each
 * families/NAME.c holds nnport_NAME_rows, which ends with {0}, and the build finds it. */
#define OP(NAME) .code = ANEURALNETWORKS_##NAME, .name = #NAME
#define OWN_OP(NAME) .code = NNPORT_OP_##NAME, .name = #NAME

enum { OEM_OPERATION = 10000 };

/* NULL for a code that has no row. */
const op_row *nnport_op_row(int32_t code);
/* Every row in turn; NULL past the last. */
const op_row *nnport_op_row_at(size_t position);
/* Such as "CONV_2D"; "unknown" for other codes. */
const char *nnport_op_name(int32_t code);
/* Puts the operation's position and name in front of the reason, and returns the status's code. */
int nnport_blame_operation(const nnport_operation *operation, nnport_status *st);

static inline uint32_t nnport_list_length(const op_operand *operands) {
    uint32_t length = 0;
    while (operands[length].name) length++;
    return length;
}

/* The entry for the operand at `position`, when `count` operands fit the operands. */
static inline const op_operand *nnport_operand_at(const op_operand *operands, uint32_t count,
                                                  uint32_t position) {
    for (uint32_t i = 0; i < position; i++)
        if (operands[i].flags & REPEATS)
            return &operands[position - MIN(position - i, count - nnport_list_length(operands))];
    return &operands[position];
}

/* Computes one operation whose shape function has passed. Where an output's shape depends on data,
 * it shrinks from its upper bound to the true shape. The reason does not name the operation. */
int nnport_compute(const op_call *call);

#endif
