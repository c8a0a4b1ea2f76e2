/* What the host tells a kernel. This file is both C and OpenCL C, so it has only
 * members of 32 bits. */
#ifndef NNPORT_OPENCL_PARAMETERS_H
#define NNPORT_OPENCL_PARAMETERS_H

/* Every kernel takes six tensors, and writes the first. */
enum { Y, A, B, C, D, E, PORTS };
/* As a product names them. */
enum { INPUT = A, WEIGHTS, BIAS, SCALES, RESIDUAL };

/* Element types. Macros, because programs are specialised on them. SHORT and LONG are
 * only ever moved. */
#define ABSENT 0
#define FLOAT 1
#define HALF 2
#define BYTE 3
#define BOOL 4
#define INT 5
#define SHORT 6
#define LONG 7

static inline int size_of(int type) {
    return type == LONG                    ? 8
           : type == FLOAT || type == INT  ? 4
           : type == HALF || type == SHORT ? 2
                                           : 1;
}

enum { BLOCK = 256, MAX_LOOPS = 16, DEPTHWISE_COLUMNS = 4 };

/* A BYTE q stands for scale * ((q ^ flip) - zero), which serves signed and unsigned alike. */
typedef struct {
    unsigned block; /* where the tensor starts in its buffer */
    int type, flip, zero;
    float scale;
} format;

typedef struct {
    format of[PORTS];
} formats;

typedef struct {
    float low, high;
} bounds;

// clang-format off
enum {
    NOTHING, IDENTITY, TRUNCATE, ADD, SUB, MUL, DIV, MAXIMUM, MINIMUM, PRELU, NEG, ABS, FLOOR, ROUND, HARD_SWISH,
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL,
    POW, LOGISTIC, TANH, ELU, GELU, GELU_BY_TANH, EXP, LOG, SIN, COS, SQRT, RSQRT,
    MEAN, ROOT_MEAN_SQUARE, SOFTMAX, LOG_SOFTMAX, UNIT_LENGTH, STANDARDISE
};
// clang-format on

/* Nested loops over Y, A, B and C, innermost first. A work-item takes four turns of
 * the innermost. */
typedef struct {
    int operation;
    bounds clamp;
    float alpha;
    int rank, items, start[D], size[MAX_LOOPS], step[MAX_LOOPS][D];
} loops;

/* A tensor as [outer][length][inner]. Each of its outer * inner lanes is shared among
 * `parts` work-items. */
typedef struct {
    int operation, count, length, inner, parts;
    int radius;
    float gain, offset, epsilon, power;
} lanes;

/* A[outer][length][inner] at the `count` indices in B. */
typedef struct {
    int items, length, inner, count;
    int step; /* to report in C, with the index, if one is out of range */
} lookup;

/* How a window moves along the height or the width. */
typedef struct {
    int size, outputs, taps, head, stride, dilation;
} sweep;

/* Over NHWC images. A work-item takes four channels. */
typedef struct {
    int operation, items, channels;
    sweep down, across;
    bounds clamp;
    float down_ratio, across_ratio; /* the rest is for resizes */
    int nearest, align_corners, half_pixel;
} window;

/* Y[row][column] is the sum over the depth of INPUT[row][depth] * WEIGHTS[column][depth], where a
 * row of the input is what the taps of a window see. That is done once per slice: a group of a
 * convolution, or a matrix of a batch. */
typedef struct {
    sweep down, across;
    int transposed;
    int rows, columns, depth, tap_depth;
    int pixel_step, row_step;                                    /* in INPUT, and in Y */
    int input_slice, weights_slice, output_slice, channel_slice; /* from one slice to the next */
    bounds clamp;
    /* An operation that is fused behind it: ADD, HARD_SWISH or IDENTITY, then a clamp. It sees the
     * result as `middle` would have stored it. */
    int follower;
    format middle;
    bounds last_clamp;
} product;

#endif
