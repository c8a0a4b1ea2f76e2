/* nnport.ops: the built-in extension for operations that NNAPI lacks. Its prefix is always 1, so
 * these codes go straight to ANeuralNetworksModel_addOperation.
 *
 * Each comment gives the inputs in order. "float" and "integer" stand for several types, which
 * docs/operations.md lists, and an input with no type is a tensor of the same type as the first.
 * Negative axes count from the end. */
#ifndef NNPORT_OPS_H
#define NNPORT_OPS_H

#define NNPORT_OPS_EXTENSION "nnport.ops"

enum {
    /* x: float, approximate: BOOL. x Φ(x), or with `approximate` x (1 + tanh(√(2/π) (x +
     * 0.044715 x³))) / 2. */
    NNPORT_OP_GELU = 1 << 16,
    /* x: float. */
    NNPORT_OP_COS,
    /* x: float. To the nearest whole number; halves go to the even one. */
    NNPORT_OP_ROUND,
    /* y: float, x. Broadcasts. */
    NNPORT_OP_ATAN2,
    /* a: float or integer, b. The remainder that has the sign of b; 0 for an integer b of
     * 0. Broadcasts. */
    NNPORT_OP_FLOOR_MOD,
    /* a: integer, b. Broadcasts. */
    NNPORT_OP_BITWISE_XOR,
    /* a: integer, b. Keeps the sign; b is clamped to between 0 and the width less 1. Broadcasts. */
    NNPORT_OP_RIGHT_SHIFT,
    /* x: any type. The same bytes as the output's type, of the same shape if the two have one size.
     * Otherwise a last dimension, the ratio of the sizes, is added for a narrower output and
     * removed for a wider one. */
    NNPORT_OP_BITCAST,
    /* x: float or integer, axis: INT32, exclusive: BOOL, reverse: BOOL. Running sums. */
    NNPORT_OP_CUMSUM,
    /* start: float or integer, limit, step, each of one element. start, start + step, ... short
     * of the limit. */
    NNPORT_OP_RANGE,
    /* x: any type. Its dimensions, as TENSOR_INT32. */
    NNPORT_OP_SHAPE,
    /* x: any type, indices: integer [..., K]. For each K indices into the first K dimensions,
     * that slice of x. */
    NNPORT_OP_GATHER_ND,
    /* x: any type, axis: INT32, indices: integer, batch_rank: INT32. GATHER for each position in
     * the first `batch_rank` dimensions, which x and the indices share. */
    NNPORT_OP_BATCH_GATHER,
    /* x: any type, indices: integer [..., K], updates, combiner: INT32. A copy of x, into which
     * each update is combined at the slice that GATHER_ND would read. An update with a negative
     * index is skipped. */
    NNPORT_OP_SCATTER_ND,
    /* x: any type, update, start: integer [rank]. A copy of x with `update` written at `start`,
     * which is first clamped so that the update fits. */
    NNPORT_OP_UPDATE_SLICE,
    /* x: any type. The coordinates of its N elements that are not zero, in order, as
     * TENSOR_INT32 [N, rank]. */
    NNPORT_OP_NONZERO,
    /* x: any type [N]. Two outputs: its different values by first appearance, and for each element
     * of x, as TENSOR_INT32, the position of its value among them. */
    NNPORT_OP_UNIQUE,
    /* boxes: TENSOR_FLOAT32 [N, 4] as two opposite corners (y, x, y, x), scores [N], limit:
     * TENSOR_INT32, iou_max, min_score, sigma; the last four have one element each. Greedy
     * non-maximum suppression among the scores above min_score: a box goes if its IoU with a kept
     * one reaches iou_max, and otherwise, if sigma > 0, its score is multiplied by exp(-IoU² / (2
     * sigma)). Three outputs: TENSOR_INT32 indices [limit] and scores [limit], both padded with
     * zeros, and the TENSOR_INT32 count [1]. */
    NNPORT_OP_NON_MAX_SUPPRESSION,
    /* x: TENSOR_FLOAT32 [..., H, W], where H and W are powers of two. Two outputs [..., H, W / 2 +
     * 1]: the real and the imaginary part of its Fourier transform. */
    NNPORT_OP_RFFT2D,
    /* shape: TENSOR_INT32, key: TENSOR_INT32 [4], block: integer of one element. TENSOR_FLOAT32
     * values in [0, 1), four from each Philox4x32-10 block, starting at `block`. The key's first
     * two words are Philox's key, and the other two the upper half of its counter. */
    NNPORT_OP_RANDOM_UNIFORM,
    /* x: TENSOR_INT32 of one element. The same number as an INT32, so that a parameter can
     * be computed. */
    NNPORT_OP_TO_SCALAR,
    /* The operands of UNIDIRECTIONAL_SEQUENCE_LSTM in TENSOR_FLOAT32, but for the states: the
     * output state is TENSOR_QUANT8_ASYMM_SIGNED or TENSOR_QUANT16_SYMM, as is the output, and the
     * cell state TENSOR_QUANT16_SYMM. Each is rounded to its type as soon as a step has computed
     * it. There are always three outputs. */
    NNPORT_OP_ROUNDING_LSTM,
    /* x: any type, holds: TENSOR_BOOL8, reason: TENSOR_QUANT8_ASYMM [N]. A copy of x. Unless that
     * is empty, a false element of `holds` fails the computation, with the bytes of `reason` as the
     * text. */
    NNPORT_OP_CHECK,
    /* The operands of QUANTIZED_LSTM, and then time_major: BOOL. Its steps over a sequence, so the
     * input and the last output have rank 3. Two details follow LiteRT instead. The projection clip
     * limits the stored number rather than the real one: to as many whole steps on either side of
     * 0, and 127 at most. And in each whole group of 16 units, the last shift of a peephole's term
     * rounds halves up rather than away from zero. */
    NNPORT_OP_INTEGER_LSTM,
    /* x: TENSOR_QUANT8_ASYMM_SIGNED [B, N], feature_weights: TENSOR_QUANT8_SYMM [F, N],
     * time_weights: TENSOR_QUANT16_SYMM [F, M], bias: optional TENSOR_INT32 [F / rank], state:
     * TENSOR_QUANT16_SYMM [B, F M], rank: INT32. SVDF with no activation, rescaled as in
     * QUANTIZED_LSTM. Each filter's M states drop their first and gain the new feature; their sum
     * of products with the time weights, and the bias, wraps at 32 bits. Two outputs: the state,
     * and TENSOR_QUANT8_ASYMM_SIGNED [B, F / rank]. */
    NNPORT_OP_INTEGER_SVDF,
    /* packed: TENSOR_QUANT8_ASYMM [N], shape: TENSOR_INT32, bits: INT32, which is 2 or 4. The
     * numbers that the bytes hold, from the lowest bits up, as the stored numbers of any 8-bit
     * type. They are signed if that is. */
    NNPORT_OP_UNPACK,
    /* x: TENSOR_QUANT8_ASYMM or TENSOR_QUANT8_ASYMM_SIGNED [R, C], scales: TENSOR_FLOAT32 [r, c],
     * zero_points: optional, like the scales. TENSOR_FLOAT32 (stored number - zero point) * scale,
     * where x is r by c blocks of equal size. The scale and zero point of its type play no part. */
    NNPORT_OP_DEQUANTIZE_BLOCKS,
    /* a: integer, b. Both broadcast. */
    NNPORT_OP_BITWISE_AND,
    NNPORT_OP_BITWISE_OR,
    /* a: integer, b. Bits that pass the width are lost, and a negative b gives 0. Broadcasts. */
    NNPORT_OP_LEFT_SHIFT,
    /* state: NNPORT_TENSOR_UINT64 [2] or [3], shape: TENSOR_INT32, threefry: BOOL. StableHLO's
     * rng_bit_generator, by Threefry-2x32-20 or else Philox4x32-10. The state is the key, and then
     * the counter. Two outputs: the next state, and integers of that shape. */
    NNPORT_OP_RANDOM_BITS,
    /* x: float [..., N], gain: optional [N], bias: optional [N], epsilon: a scalar of that type.
     * Each row less its mean, over √(its variance + epsilon), times the gain, plus the bias. */
    NNPORT_OP_LAYER_NORM,
    /* The same, with 0 in place of the mean. */
    NNPORT_OP_RMS_NORM,
    /* x: float [..., 2 H], cosines: [..., 2 H] or [..., H], sines: like the cosines. Both broadcast
     * to x, and H of them serve each half of a row. With a row's halves (a, b), (a, b) * cosines +
     * (-b, a) * sines. */
    NNPORT_OP_ROPE,
    /* queries: float [..., M, D], keys [..., S, D], values [..., S, E], mask: optional, scale and
     * cap: scalars of that type, zero_for_nan: BOOL. softmax(scores + mask) times the values, [...,
     * M, E]. The leading dimensions broadcast, and the mask does to [..., M, S]. A score is
     * s = scale * query * key, or cap * tanh(s / cap) unless the cap is 0.
     *
     * A mask of NNPORT_HIDING_MASK or less hides a place from a query, unless that would hide all
     * S: the place's key and value then play no part, whatever they hold. With `zero_for_nan`, a
     * query whose softmax is NaN gives zeros. */
    NNPORT_OP_ATTENTION,
    /* x: TENSOR_FLOAT32, and optionally step: of one element. A copy of x, or the nearest
     * multiples of the step. If it is the first input of a FULLY_CONNECTED, BATCH_MATMUL
     * or CONV_2D whose weights are quantised constants, or are dequantised from such, the device
     * may round each row or patch that it multiplies, to steps of at most 1/255 of its range with 0
     * taken in. One that is not finite may then give NaNs throughout. */
    NNPORT_OP_ALLOW_ROUNDING,
    /* x: float. The error function. */
    NNPORT_OP_ERF,
    /* x: TENSOR_FLOAT32. A step for ALLOW_ROUNDING, of rank 0: 1/255 of the range of x with 0 taken
     * in, or 1 if that range is 0. NaN if any element is. */
    NNPORT_OP_RANGE_STEP,
    /* x: TENSOR_FLOAT32, float64, int32 or int64. -1 below zero, 1 above it, and otherwise x. */
    NNPORT_OP_SIGN,
    /* sums: TENSOR_FLOAT32 [T, B, G U], weights [G U, U], bias: optional [U], state [B, U],
     * cell_state: optional [B, U], lengths: optional TENSOR_INT32 [B], cell: INT32, backward: BOOL.
     * The T steps of a recurrent cell of G gates, whose inputs have already been weighed into
     * `sums`. A batch keeps its states at the steps from its length on. Two outputs: the state
     * after each step, [T, B, U], and the last cell state, which is zeros but in an LSTM. */
    NNPORT_OP_RECURRENCE,
    /* boxes: TENSOR_FLOAT32 [B, N, 4], scores [B, C, N], limit: INT32, iou_max: FLOAT32, min_score:
     * FLOAT32. NON_MAX_SUPPRESSION with no sigma, for each class of each batch in turn. The (batch,
     * class, box) of the M boxes that are kept, as TENSOR_INT32 [M, 3]. */
    NNPORT_OP_SELECT_BOXES
};

/* The cells of NNPORT_OP_RECURRENCE. For each gate, s is its part of the step's sums, and r that of
 * the weights times the state. Only an LSTM has a cell state, and only a GRU may have a bias. */
enum {
    NNPORT_CELL_TANH, /* state = tanh(s + r) */
    NNPORT_CELL_RELU, /* state = max(s + r, 0) */
    /* Gates z, g and n, the first two σ(s + r). With n = tanh(s + g (r + bias)), state = n + z
     * (state - n). */
    NNPORT_CELL_GRU,
    /* Gates i, o and f, each σ(s + r), and n = tanh(s + r). cell_state = f cell_state + i n, and
     * state = o tanh(cell_state). */
    NNPORT_CELL_LSTM
};

#define NNPORT_HIDING_MASK (-1e30f)

/* The combiners of NNPORT_OP_SCATTER_ND. */
enum {
    NNPORT_COMBINE_REPLACE,
    NNPORT_COMBINE_SUM,
    NNPORT_COMBINE_PRODUCT,
    NNPORT_COMBINE_MAX,
    NNPORT_COMBINE_MIN
};

#endif
