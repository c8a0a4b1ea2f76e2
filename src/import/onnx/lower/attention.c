/* Attention and rotary embeddings, in the plain operations in which the rewrites find them. Heads
 * are [batches, heads, positions, width]. */
#include "import/onnx/lower/layers.h"

enum { BATCHES, HEADS, POSITIONS };

typedef enum { RAW_SCORES, CAPPED_SCORES, MASKED_SCORES, WEIGHTS, STAGES } stage;

typedef struct {
    value *queries, *keys, *values;
    value *bias, *visible; /* may be NULL; they broadcast against the scores */
    float cap;
    bool may_see_nothing; /* such a query gives zeros */
    value *stages[STAGES];
} attention;

static uint32_t length_of_heads(const value *x) { return x->shape.dim[POSITIONS]; }

static value *real_input(net *n, const site *op, uint32_t i) {
    return optional_input(op, i) ? nnport_widened(n, op->in[i]) : NULL;
}

/* From [batches, positions, heads width], unless it has heads already. */
static value *in_heads(net *n, const site *op, value *x, const char *count) {
    if (rank_of(x) == 4) return x;
    expect_rank(n, x, 3, "an input");
    const uint32_t heads = nnport_size_attribute(op, count), *dim = x->shape.dim;
    return PERMUTED(n, nnport_reshaped(n, x, SHAPE(dim[0], dim[1], heads, dim[2] / heads)), 0, 2, 1,
                    3);
}

static value *side_by_side(net *n, value *heads) {
    value *x = PERMUTED(n, heads, 0, 2, 1, 3);
    return nnport_reshaped(n, x, SHAPE(x->shape.dim[0], x->shape.dim[1], span_of(n, x, 2, 4)));
}

static value *for_each_head(net *n, value *x, uint32_t heads) {
    const uint32_t *dim = x->shape.dim;
    if (dim[HEADS] == heads) return x;
    if (!dim[HEADS] || heads % dim[HEADS])
        REFUSE(n->scope, "%u heads cannot share %u", heads, dim[HEADS]);
    x = nnport_expanded(n, nnport_with_axis_added(n, x, 2),
                        SHAPE(dim[0], dim[1], heads / dim[1], dim[2], dim[3]));
    return nnport_reshaped(n, x, SHAPE(dim[0], heads, dim[2], dim[3]));
}

static value *attend(net *n, const site *op, attention *a) {
    const uint32_t heads = a->queries->shape.dim[HEADS];
    const float given = nnport_float_attribute(op, "scale", 0);
    value *x = nnport_matmul(n, op, a->queries, transposed(n, for_each_head(n, a->keys, heads)));
    a->stages[RAW_SCORES] = x = times(n, x, given != 0 ? given : 1 / sqrt(last_size(a->queries)));
    if (a->cap > 0) x = times(n, apply(n, NN(TANH), over(n, x, a->cap)), a->cap);
    a->stages[CAPPED_SCORES] = x;
    x = plus_optional(n, x, a->bias);
    if (a->visible) x = choose(n, a->visible, x, nnport_literal(n, x, -INFINITY));
    a->stages[MASKED_SCORES] = x;
    x = softmax_along(n, x, -1);
    if (a->may_see_nothing)
        x = choose(n, compare(n, NN(NOT_EQUAL), x, x), nnport_literal(n, x, 0), x);
    a->stages[WEIGHTS] = x;
    value *y = nnport_matmul(n, op, x, for_each_head(n, a->values, heads));
    expect_rank(n, y, 4, "the result");
    return y;
}

static value *key_positions(net *n, const attention *a) {
    return nnport_positions(n, length_of_heads(a->keys), 3, 4);
}

static value *query_positions(net *n, const attention *a, value *first) {
    return add(n, nnport_positions(n, length_of_heads(a->queries), POSITIONS, 4), first);
}

static value *int32_number(net *n, double number) {
    return nnport_literal(n, OF_TYPE(I32), number);
}

static value *for_each_batch(net *n, value *numbers) {
    return nnport_reshaped(n, as_int32(n, numbers),
                           SHAPE(span_of(n, numbers, 0, rank_of(numbers)), 1, 1, 1));
}

/* A query sees keys so far before and after its own position; any number if that is negative. */
static void limit_sight(net *n, attention *a, value *first_query, int64_t before, int64_t after) {
    if (before < 0 && after < 0) return;
    value *own = query_positions(n, a, first_query), *keys = key_positions(n, a);
    if (before >= 0)
        a->visible =
            both(n, a->visible,
                 compare(n, NN(GREATER_EQUAL), keys, plus(n, own, -(double)MIN(before, 1 << 30))));
    if (after >= 0)
        a->visible =
            both(n, a->visible,
                 compare(n, NN(LESS_EQUAL), keys, plus(n, own, (double)MIN(after, 1 << 30))));
}

/* Returns the length of the past. */
static uint32_t prepend_past(net *n, attention *a, value *keys, value *values) {
    if (!keys && !values) return 0;
    if (!keys || !values) REFUSE(n->scope, "expected both past keys and past values");
    expect_rank(n, keys, 4, "the past keys");
    a->keys = JOIN(n, POSITIONS, keys, a->keys);
    a->values = JOIN(n, POSITIONS, values, a->values);
    expect_rank(n, a->keys, 4, "the keys");
    expect_rank(n, a->values, 4, "the values");
    return length_of_heads(keys);
}

static value *standard_attention(net *n, site *op) {
    enum { QUERIES, KEYS, VALUES, MASK, PAST_KEYS, PAST_VALUES, LENGTHS };
    attention a = {in_heads(n, op, input(n, op, QUERIES), "q_num_heads"),
                   in_heads(n, op, input(n, op, KEYS), "kv_num_heads"),
                   in_heads(n, op, input(n, op, VALUES), "kv_num_heads"),
                   .cap = nnport_float_attribute(op, "softcap", 0)};
    value *first_query = int32_number(
        n, prepend_past(n, &a, optional_input(op, PAST_KEYS), optional_input(op, PAST_VALUES)));
    value *mask = optional_input(op, MASK);
    if (mask) {
        nnport_expect_rank_from(n, mask, 1);
        const int64_t missing = MAX((int64_t)length_of_heads(a.keys) - last_size(mask), 0);
        mask = nnport_padded_along(n, mask, rank_of(mask) - 1, 0, missing,
                                   is_float(mask) ? nnport_literal(n, mask, -INFINITY) : NULL);
        *(mask->type == B8 ? &a.visible : &a.bias) = mask;
    }
    if (optional_input(op, LENGTHS)) {
        value *lengths = for_each_batch(n, op->in[LENGTHS]);
        first_query = plus(n, lengths, -(double)length_of_heads(a.queries));
        a.visible = both(n, a.visible, compare(n, NN(LESS), key_positions(n, &a), lengths));
    }
    const int64_t after =
        flag_attribute(op, "is_causal") ? 0 : nnport_int_attribute(op, "right_window_size", -1);
    limit_sight(n, &a, first_query, nnport_int_attribute(op, "left_window_size", -1), after);
    a.may_see_nothing = a.visible || a.bias;
    value *y = attend(n, op, &a);
    set_result(op, 1, a.keys);
    set_result(op, 2, a.values);
    set_result(
        op, 3,
        a.stages[nnport_axis(n, nnport_int_attribute(op, "qk_matmul_output_mode", 0), STAGES)]);
    return rank_of(op->in[QUERIES]) == 3 ? side_by_side(n, y) : y;
}

/* ---- Rotary embeddings. ---- */

/* The tables are [batches or 1, positions, at least half the rotated width]. */
static value *rotated(net *n, value *heads, value *cosines, value *sines, uint32_t width,
                      bool interleaved) {
    const uint32_t half = width / 2, *dim = heads->shape.dim;
    expect_rank(n, cosines, 3, "the cosines");
    cosines = nnport_with_axis_added(n, sliced(n, cosines, 2, 0, half), HEADS);
    sines = nnport_with_axis_added(n, sliced(n, sines, 2, 0, half), HEADS);
    value *first = nnport_strided(n, heads, 3, 0, half, interleaved ? 2 : 1);
    value *second = nnport_strided(n, heads, 3, interleaved ? 1 : half, half, interleaved ? 2 : 1);
    value *parts[] = {subtract(n, multiply(n, first, cosines), multiply(n, second, sines)),
                      add(n, multiply(n, second, cosines), multiply(n, first, sines))};
    for (int i = 0; interleaved && i < 2; i++) parts[i] = nnport_with_axis_added(n, parts[i], 4);
    value *y = nnport_reshaped(n, nnport_join(n, NULL, 3 + interleaved, parts, 2),
                               SHAPE(dim[0], dim[1], dim[2], width));
    return JOIN(n, 3, y, sliced(n, heads, 3, width, (int64_t)dim[3] - width));
}

static uint32_t rotated_width(net *n, const site *op, uint32_t otherwise) {
    const int64_t width = nnport_int_attribute(op, "rotary_embedding_dim", 0);
    return width ? nnport_size(n, width) : otherwise;
}

static value *looked_up(net *n, value *table, value *positions) {
    return nnport_widened(n, positions ? gather(n, table, 0, positions) : table);
}

static value *rotary_embedding(net *n, site *op) {
    const bool is_standard = !(op->source->row->flags & MICROSOFT);
    const uint32_t cosines_at = is_standard ? 1 : 2;
    value *given = input(n, op, 0), *x = nnport_widened(n, given),
          *positions = optional_input(op, is_standard ? 3 : 1);
    if (flag_attribute(op, "is_packed_batching"))
        REFUSE(n->scope, "packed batches are not supported");
    if (rank_of(x) == 3 && !flag_attribute(op, "num_heads")) {
        const uint32_t width = 2 * MAX(last_size(input(n, op, cosines_at)), 1), *dim = x->shape.dim;
        x = PERMUTED(n, nnport_reshaped(n, x, SHAPE(dim[0], dim[1], dim[2] / width, width)), 0, 2,
                     1, 3);
    }
    x = in_heads(n, op, x, "num_heads");
    if (positions && rank_of(positions) < 2)
        positions = add(n, nnport_positions(n, length_of_heads(x), 1, 2),
                        nnport_reshaped(n, as_int32(n, positions), SHAPE(1)));
    value *y = rotated(n, x, looked_up(n, input(n, op, cosines_at), positions),
                       looked_up(n, input(n, op, cosines_at + 1), positions),
                       rotated_width(n, op, last_size(x)), flag_attribute(op, "interleaved"));
    return nnport_narrowed(n, rank_of(given) == 3 ? side_by_side(n, y) : y, given->type);
}

/* ---- The forms of com.microsoft. ---- */

/* A mask is the lengths, the ends and then the starts, or 1 for each key that counts. */
static value *kept_keys(net *n, const attention *a, value *mask) {
    const uint32_t batches = a->queries->shape.dim[BATCHES];
    if (rank_of(mask) == 2 || rank_of(mask) == 3) {
        while (rank_of(mask) < 4) mask = nnport_with_axis_added(n, mask, 1);
        return compare_with(n, NN(GREATER), mask, 0);
    }
    if (rank_of(mask) != 1 || (last_size(mask) != batches && last_size(mask) != 2ULL * batches))
        REFUSE(n->scope, "a mask of shape %s is not supported", SHAPE_TEXT(&mask->shape));
    value *keys = key_positions(n, a);
    value *kept = compare(n, NN(LESS), keys, for_each_batch(n, sliced(n, mask, 0, 0, batches)));
    if (last_size(mask) == batches) return kept;
    return both(n, kept,
                compare(n, NN(GREATER_EQUAL), keys,
                        for_each_batch(n, sliced(n, mask, 0, batches, batches))));
}

static value *attend_with_mask(net *n, const site *op, attention *a, value *mask, uint32_t past) {
    if (flag_attribute(op, "do_rotary") || flag_attribute(op, "past_present_share_buffer"))
        REFUSE(n->scope, "do_rotary and past_present_share_buffer are not supported");
    if (mask) {
        value *penalty =
            nnport_literal(n, a->queries, nnport_float_attribute(op, "mask_filter_value", -10000));
        a->bias = plus_optional(
            n, choose(n, kept_keys(n, a, mask), nnport_literal(n, penalty, 0), penalty), a->bias);
    }
    if (flag_attribute(op, "unidirectional") && length_of_heads(a->queries) > 1)
        limit_sight(n, a, int32_number(n, past), -1, 0);
    return side_by_side(n, attend(n, op, a));
}

/* `all` has the queries, the keys and the values side by side, and `past` the last two stacked. */
static value *attend_to_self(net *n, site *op, value *all, value *mask, value *past, value *bias) {
    expect_rank(n, all, 3, "the input");
    const int_list given = nnport_int_attributes(op, "qkv_hidden_sizes");
    if (given.count) nnport_expect_count(n, given, 3, "qkv_hidden_sizes");
    value *parts[3];
    for (int64_t i = 0, first = 0; i < 3; i++) {
        const uint32_t width = given.count ? nnport_size(n, given.at[i]) : last_size(all) / 3;
        parts[i] = in_heads(n, op, sliced(n, all, 2, first, width), "num_heads");
        first += width;
    }
    attention a = {parts[0], parts[1], parts[2], bias};
    const uint32_t length =
        past ? prepend_past(n, &a, item_of(n, past, 0, 0), item_of(n, past, 0, 1)) : 0;
    if (wants_output(op, 1))
        op->results[1] = JOIN(n, 0, nnport_with_axis_added(n, a.keys, 0),
                              nnport_with_axis_added(n, a.values, 0));
    return attend_with_mask(n, op, &a, mask, length);
}

static value *projected(net *n, const site *op, value *x, value *weights, value *bias) {
    return nnport_dense_layer(n, op, x, transposed(n, weights), bias);
}

static value *self_attention(net *n, site *op) {
    enum { INPUT, PROJECTION, BIAS, MASK, PAST, SCORE_BIAS };
    value *all =
        projected(n, op, input(n, op, INPUT), input(n, op, PROJECTION), optional_input(op, BIAS));
    return attend_to_self(n, op, all, optional_input(op, MASK), optional_input(op, PAST),
                          optional_input(op, SCORE_BIAS));
}

static value *quantised_self_attention(net *n, site *op) {
    enum {
        INPUT,
        PROJECTION,
        BIAS,
        INPUT_SCALE,
        WEIGHT_SCALE,
        MASK,
        INPUT_ZERO,
        WEIGHT_ZERO,
        PAST
    };
    const quantiser of_input = {input(n, op, INPUT_SCALE), optional_input(op, INPUT_ZERO), -1};
    const quantiser of_weights = {input(n, op, WEIGHT_SCALE), optional_input(op, WEIGHT_ZERO), -1};
    value *x = nnport_roundable(n, op, nnport_dequantise_linear(n, input(n, op, INPUT), of_input),
                                of_input.scale);
    value *all =
        projected(n, op, x, nnport_dequantise_linear(n, input(n, op, PROJECTION), of_weights),
                  input(n, op, BIAS));
    return attend_to_self(n, op, all, optional_input(op, MASK), optional_input(op, PAST), NULL);
}

static value *multi_head_attention(net *n, site *op) {
    enum { QUERIES, KEYS, VALUES, BIAS, MASK, SCORE_BIAS, PAST_KEYS, PAST_VALUES };
    value *parts[3], *bias = optional_input(op, BIAS);
    for (int64_t i = QUERIES, first = 0; i <= VALUES; i++) {
        value *x = input(n, op, (uint32_t)i);
        const uint32_t width = last_size(i == VALUES ? x : op->in[QUERIES]);
        /* Keys and values that have heads have their biases too. */
        if (bias && rank_of(x) == 3) x = nnport_with_bias(n, x, sliced(n, bias, 0, first, width));
        parts[i] = in_heads(n, op, x, "num_heads");
        first += width;
    }
    attention a = {parts[QUERIES], parts[KEYS], parts[VALUES], optional_input(op, SCORE_BIAS)};
    const uint32_t past =
        prepend_past(n, &a, optional_input(op, PAST_KEYS), optional_input(op, PAST_VALUES));
    set_result(op, 1, a.keys);
    set_result(op, 2, a.values);
    return attend_with_mask(n, op, &a, optional_input(op, MASK), past);
}

/* The cache, at least `total` long, with each batch's new heads from its position in `firsts`. */
static value *written_into(net *n, value *cache, value *heads, uint32_t total, value *firsts) {
    if (!cache) cache = sliced(n, heads, POSITIONS, 0, 0);
    expect_rank(n, cache, 4, "the past");
    cache = nnport_padded_along(n, cache, POSITIONS, 0,
                                MAX((int64_t)total - length_of_heads(cache), 0), NULL);
    for (uint32_t batch = 0; batch < heads->shape.dim[BATCHES]; batch++) {
        value *start = JOIN(n, 0, INTS(n, (int32_t)batch, 0),
                            flattened(n, sliced(n, firsts, 0, batch, 1)), INTS(n, 0));
        cache = EMIT(n, NNPORT_OP_UPDATE_SLICE, cache, sliced(n, heads, BATCHES, batch, 1), start);
    }
    return cache;
}

static attention grouped_heads(net *n, const site *op) {
    value *queries = real_input(n, op, 0), *keys = real_input(n, op, 1),
          *values = real_input(n, op, 2);
    expect_rank(n, queries, 3, "the queries");
    if (!keys || !values) {
        const int64_t heads = nnport_size_attribute(op, "num_heads"),
                      shared = nnport_size_attribute(op, "kv_num_heads");
        const int64_t width = last_size(queries) / (heads + 2 * shared);
        keys = sliced(n, queries, 2, heads * width, shared * width);
        values = sliced(n, queries, 2, (heads + shared) * width, shared * width);
        queries = sliced(n, queries, 2, 0, heads * width);
    }
    return (attention){in_heads(n, op, queries, "num_heads"), in_heads(n, op, keys, "kv_num_heads"),
                       in_heads(n, op, values, "kv_num_heads"),
                       .cap = nnport_float_attribute(op, "softcap", 0)};
}

static value *grouped_query_attention(net *n, site *op) {
    enum {
        PAST_KEYS = 3,
        PAST_VALUES,
        LAST_POSITIONS,
        TOTAL,
        COSINES,
        SINES,
        ROTARY_POSITIONS,
        SCORE_BIAS
    };
    if (nnport_int_attribute(op, "smooth_softmax", 0) == 1)
        REFUSE(n->scope, "smooth_softmax is not supported");
    const int32_t type = input(n, op, 0)->type;
    attention a = grouped_heads(n, op);
    const uint32_t count = length_of_heads(a.queries),
                   total = nnport_size(n, int_at(n, input(n, op, TOTAL), 0, "the total length"));
    value *lasts = for_each_batch(n, input(n, op, LAST_POSITIONS));
    /* A first prompt starts at 0, though it may be padded at its end. */
    value *firsts = count == total ? full(n, lasts, lasts->shape, 0) : plus(n, lasts, 1.0 - count);
    firsts = nnport_checked(n, firsts,
                            both(n, compare_with(n, NN(GREATER_EQUAL), firsts, 0),
                                 compare_with(n, NN(LESS), lasts, total)),
                            "seqlens_k must lie within the total length, and count the new tokens");
    if (flag_attribute(op, "do_rotary")) {
        value *positions = optional_input(op, ROTARY_POSITIONS);
        if (!positions || count == total) {
            value *base =
                positions ? as_int32(n, sliced(n, flattened(n, positions), 0, 0, 1)) : firsts;
            positions = query_positions(n, &a, base);
            positions = nnport_reshaped(n, positions, SHAPE(positions->shape.dim[0], count));
        }
        value *cosines = looked_up(n, input(n, op, COSINES), positions),
              *sines = looked_up(n, input(n, op, SINES), positions);
        const bool interleaved = flag_attribute(op, "rotary_interleaved");
        a.queries = rotated(n, a.queries, cosines, sines, 2 * last_size(cosines), interleaved);
        a.keys = rotated(n, a.keys, cosines, sines, 2 * last_size(cosines), interleaved);
    }
    value *keys = written_into(n, optional_input(op, PAST_KEYS), nnport_narrowed(n, a.keys, type),
                               total, firsts);
    value *values = written_into(n, optional_input(op, PAST_VALUES),
                                 nnport_narrowed(n, a.values, type), total, firsts);
    set_result(op, 1, keys);
    set_result(op, 2, values);
    a.keys = nnport_widened(n, sliced(n, keys, POSITIONS, 0, total));
    a.values = nnport_widened(n, sliced(n, values, POSITIONS, 0, total));
    a.bias = real_input(n, op, SCORE_BIAS);
    const int64_t window = nnport_int_attribute(op, "local_window_size", -1);
    limit_sight(n, &a, firsts, window > 0 ? window - 1 : -1, 0);
    return nnport_narrowed(n, side_by_side(n, attend(n, op, &a)), type);
}

#define HEAD_ATTRIBUTES "num_heads scale mask_filter_value unidirectional"
#define SELF_ATTRIBUTES HEAD_ATTRIBUTES " do_rotary past_present_share_buffer"

const operator_row nnport_onnx_attention[] = {
    {"Attention", standard_attention, 7, WIDENS,
     "q_num_heads kv_num_heads scale softcap is_causal left_window_size right_window_size "
     "qk_matmul_output_mode softmax_precision"},
    {"RotaryEmbedding", rotary_embedding, 4, 0, "num_heads rotary_embedding_dim interleaved"},
    {"RotaryEmbedding", rotary_embedding, 4, MICROSOFT,
     "num_heads rotary_embedding_dim interleaved scale is_packed_batching"},
    {"Attention", self_attention, 6, WIDENS | MICROSOFT,
     SELF_ATTRIBUTES " qkv_hidden_sizes rotary_embedding_dim"},
    {"QAttention", quantised_self_attention, 9, MICROSOFT, SELF_ATTRIBUTES},
    {"MultiHeadAttention", multi_head_attention, 8, WIDENS | MICROSOFT, HEAD_ATTRIBUTES},
    {"GroupQueryAttention", grouped_query_attention, 11, MICROSOFT,
     "num_heads kv_num_heads scale softcap local_window_size do_rotary rotary_interleaved "
     "smooth_softmax"},
    {0},
};
