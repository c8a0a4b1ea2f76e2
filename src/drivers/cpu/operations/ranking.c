/* ARGMAX, ARGMIN and TOPK_V2. They compare keys: int32 that have the order of the elements. */
#include "drivers/cpu/operations/heap.h"
#include "ops/families/search.h"

typedef enum { OF_FLOATS, OF_INTEGERS, OF_BYTES } key_kind;

/* The input is [outer][length][inner]. */
typedef struct {
    size_t outer, length, inner;
    size_t k, index_size;
    key_kind keys;
    int32_t inverted; /* what keys are XORed with: all ones to find the smallest */
} ranking;

INLINE size_t size_of(const key_kind kind) { return kind == OF_BYTES ? 1 : 4; }

/* Of `count` elements, up to LANES. Both zeros have one key, and a NaN has `nan_key`. */
INLINE vi keys_at(const char *x, size_t count, int32_t nan_key, const key_kind kind) {
    if (kind == OF_BYTES) return vi_from_bytes(vb_load_n(x, count));
    const vi bits = (vi)vf_load_n(x, count), sign = bits >> 31, size = bits & INT32_MAX;
    if (kind == OF_INTEGERS) return bits;
    return vi_select(size > 0x7f800000, vi_splat(nan_key), (size ^ sign) - sign);
}

INLINE vi lane_numbers(void) {
    vi numbers;
    EACH (i, LANES) numbers[i] = i;
    return numbers;
}

/* ---- The index of the best. The lowest wins a tie, and a NaN wins only at index 0. ---- */

typedef struct {
    vi key, index;
} leader;

INLINE vi rank_keys(const ranking *r, const char *x, size_t count, bool first,
                    const key_kind kind) {
    return keys_at(x, count, (first ? INT32_MAX : INT32_MIN) ^ r->inverted, kind) ^ r->inverted;
}

INLINE leader choose(vi takes_over, leader challenger, leader so_far) {
    return (leader){vi_select(takes_over, challenger.key, so_far.key),
                    vi_select(takes_over, challenger.index, so_far.index)};
}

/* Each lane's best of a dense run of at least LANES. The last vector overlaps the one before it. */
INLINE leader lead_along(const ranking *r, const char *x, const key_kind kind) {
    if (kind == OF_FLOATS && isnan(*(const float *)x)) return (leader){0};
    leader best = {rank_keys(r, x, LANES, false, kind), lane_numbers()};
    for (size_t i = LANES; i < r->length; i += LANES) {
        const size_t at = MIN(i, r->length - LANES);
        const leader next = {rank_keys(r, x + at * size_of(kind), LANES, false, kind),
                             lane_numbers() + (int32_t)at};
        best = choose(next.key > best.key, next, best);
    }
    return best;
}

/* Bytes fit so many to a vector that it pays to find the best first, and then its place. */
INLINE int32_t best_byte(const ranking *r, const uint8_t *x) {
    const uint8_t mask = (uint8_t)r->inverted;
    uint8_t best = 0;
    for (size_t i = 0; i < r->length; i++) best = MAX(best, (uint8_t)(x[i] ^ mask));
    return (int32_t)((const uint8_t *)memchr(x, best ^ mask, r->length) - x);
}

/* Of `count` such runs, up to LANES. */
INLINE vi best_along(const ranking *r, const char *x, size_t count, const key_kind kind) {
    if (kind == OF_BYTES && r->length >= 2 * VEC_BYTES) {
        vi found = {0};
        for (size_t i = 0; i < count; i++)
            found[i] = best_byte(r, (const uint8_t *)x + i * r->length);
        return found;
    }
    leader rows[LANES];
    for (size_t i = 0; i < LANES; i++)
        rows[i] = i < count ? lead_along(r, x + i * r->length * size_of(kind), kind) : rows[0];
    EACH (round, __builtin_ctz(LANES))
        EACH (i, LANES >> (round + 1)) {
            const leader *other = &rows[i + (LANES >> (round + 1))];
            vf keys[2], indices[2];
            vf_zip_whole((vf)rows[i].key, (vf)other->key, keys);
            vf_zip_whole((vf)rows[i].index, (vf)other->index, indices);
            const leader a = {(vi)keys[0], (vi)indices[0]}, b = {(vi)keys[1], (vi)indices[1]};
            rows[i] = choose((a.key > b.key) | ((a.key == b.key) & (a.index < b.index)), a, b);
        }
    return rows[0].index;
}

/* Of `count` neighbouring columns. */
INLINE vi best_across(const ranking *r, const char *x, size_t pitch, size_t count,
                      const key_kind kind) {
    leader best = {rank_keys(r, x, count, true, kind)};
    for (size_t i = 1; i < r->length; i++) {
        const leader next = {rank_keys(r, x + i * pitch, count, false, kind), vi_splat((int32_t)i)};
        best = choose(next.key > best.key, next, best);
    }
    return best.index;
}

INLINE void find_best(const ranking r, const char *x, char *y, size_t begin, size_t end,
                      const key_kind kind) {
    const size_t size = size_of(kind), pitch = r.inner * size;
    size_t outer = begin / r.inner, inner = begin % r.inner;
    for (size_t count = 1; begin < end; begin += count) {
        const char *from = x + outer * r.length * pitch + inner * size;
        const bool along = r.inner == 1 && r.length >= LANES;
        vi found;
        count = MIN(along ? end - begin : MIN(end - begin, r.inner - inner), LANES);
        if (along)
            found = best_along(&r, from, count, kind);
        else if (count == LANES)
            found = best_across(&r, from, pitch, LANES, kind);
        else
            found = best_across(&r, from, pitch, count, kind);
        if (r.index_size == 4)
            vf_store_n(y + begin * 4, (vf)found, count);
        else
            for (size_t i = 0; i < count; i++) ((int64_t *)y)[begin + i] = found[i];
        if ((inner += count) < r.inner) continue;
        inner = 0;
        outer += along ? count : 1;
    }
}

static void plan_best(program *p, node *n) {
    (void)p;
    const ranking *r = n->parameters;
    n->kernel = "arg best";
    n->units = r->outer * r->inner;
    n->least_units = r->inner > 1 ? MIN(r->inner, MAX_PANEL) : r->length < 256 ? LANES : 1;
    n->cycles = n->units * (r->length * 4 / LANES + 8);
}

static void run_best(const node *n, worker *w, size_t begin, size_t end) {
    const ranking *r = n->parameters;
    EACH (kind, OF_BYTES + 1)
        if (r->keys == (key_kind)kind)
            find_best(*r, address_of(w, n->in[IN_DATA]), address_of(w, n->out), begin, end, kind);
}

static const node_kind best_kind = {plan_best, run_best, .parameter_size = sizeof(ranking)};

static key_kind keys_of(const nnport_operand *t) {
    return is_of(t, FLOATS) ? OF_FLOATS : t->type == I32 ? OF_INTEGERS : OF_BYTES;
}

static void arg_best(const op *o) {
    program *p = o->p;
    const nnport_operand *y = out_operand(o, OUTPUT);
    view x = nnport_rounded_input(o, INPUT);
    const uint32_t d = axis_at(o, ARG_AXIS, 0, x.shape.rank);
    const size_t length = x.shape.dim[d];
    const bool flipped = nnport_unflipped(x).value;
    if (flipped) x = nnport_unflipped(x);

    /* It works in the order that the input has, but short rows are stood on end. */
    order layout = nnport_order_of(&x);
    uint32_t position = 0;
    while (layout.dim[position] != d) position++;
    view laid = nnport_permute(x, layout);
    if (shape_span(&laid.shape, position + 1, x.shape.rank) * length < LANES) {
        for (; position; position--) layout.dim[position] = layout.dim[position - 1];
        layout.dim[0] = (uint8_t)d;
        laid = nnport_permute(x, layout);
    }
    const ranking r = {.outer = shape_span(&laid.shape, 0, position),
                       .length = length,
                       .inner = shape_span(&laid.shape, position + 1, x.shape.rank),
                       .index_size = type_size(y->type),
                       .keys = keys_of(in_operand(o, INPUT)),
                       .inverted = -o->variant ^ (flipped ? 0x80 : 0)};
    node *n = nnport_new_node(p, &best_kind, nnport_arrange(p, x, layout).value,
                              r.outer * r.inner * r.index_size);
    *(ranking *)n->parameters = r;
    x.shape.dim[d] = 1;
    nnport_set_output(o, OUTPUT, nnport_view(nnport_add_node(p, n), r.index_size, x.shape, layout));
}

static const char *why_not_rank(const op *o) {
    return is_of(in_operand(o, INPUT), NUMBERS | TYPE_BIT(I32))
               ? NULL
               : "it has no kernel for this input type";
}

/* ---- The k largest, with NaN above all. Among equals the higher index comes first, so an entry
 * is a key with its index below it. A heap keeps the best so far, the least of them on top. ---- */

/* Where most of a row is wanted, it is sorted whole. */
static bool sorts_whole(const ranking *r) { return r->length >= 128 && r->k * 8 >= r->length; }

/* By one byte of the keys at a time, which keeps equal ones in their order. `entries` has as much
 * room again after it. */
static void sort_descending(int64_t *entries, size_t count) {
    uint32_t places[4][256] = {0};
    for (size_t i = 0; i < count; i++)
        EACH (byte, 4) places[byte][(uint8_t)((entries[i] ^ INT64_MAX) >> (32 + 8 * byte))]++;
    int64_t *from = entries, *to = entries + count;
    for (int byte = 0; byte < 4; byte++) {
        uint32_t *next = places[byte];
        const int shift = 32 + 8 * byte;
        if (next[(uint8_t)((*from ^ INT64_MAX) >> shift)] == count) continue;
        for (uint32_t digit = 0, taken = 0; digit < 256; digit++) {
            taken += next[digit];
            next[digit] = taken - next[digit];
        }
        for (size_t i = 0; i < count; i++)
            to[next[(uint8_t)((from[i] ^ INT64_MAX) >> shift)]++] = from[i];
        int64_t *const sorted = to;
        to = from;
        from = sorted;
    }
    if (from != entries) memcpy(entries, from, count * sizeof *entries);
}

static size_t group_count(const ranking *r) { return round_up(4 * r->k, LANES); }

/* A key that at least k elements reach, and as a rule few more: the kth largest of the maxima of
 * interleaved groups. It is found a bit at a time. */
INLINE int32_t find_floor(const ranking *r, const char *x, int32_t *maxima, const key_kind kind) {
    const size_t groups = group_count(r);
    if (r->length < 2 * groups) return INT32_MIN;
    for (size_t g = 0; g < groups; g += LANES) {
        vi best = vi_splat(INT32_MIN);
        for (size_t at = g; at + LANES <= r->length; at += groups) {
            const vi keys = keys_at(x + at * size_of(kind), LANES, INT32_MAX, kind);
            best = vi_select(keys > best, keys, best);
        }
        vi_store(maxima + g, best);
    }
    int64_t lowest = kind == OF_BYTES ? 0 : INT32_MIN;
    for (uint32_t bit = kind == OF_BYTES ? 1 << 7 : 1u << 31; bit; bit >>= 1) {
        size_t reaching = 0;
        for (size_t g = 0; g < groups; g += LANES)
            reaching +=
                __builtin_popcount(vi_signs(vi_load(maxima + g) >= (int32_t)(lowest + bit)));
        if (reaching >= r->k) lowest += bit;
        if (reaching == r->k) break;
    }
    return (int32_t)lowest;
}

/* It goes from the end, so that what only equals the least so far cannot displace it. */
INLINE void find_top(const ranking *r, const char *x, int64_t *heap, const key_kind kind) {
    const size_t size = size_of(kind), k = sorts_whole(r) ? r->length : r->k;
    const int32_t lowest = sorts_whole(r) ? INT32_MIN : find_floor(r, x, (int32_t *)heap, kind);
    /* The heap starts with entries below the floor, which all give way, or else with the last k. */
    const size_t taken = lowest > INT32_MIN ? 0 : k;
    size_t left = r->length - taken;
    for (size_t i = taken; i < k; i++) heap[i] = entry_of(lowest - 1, 0);
    for (size_t i = 0; i < taken; i += LANES) {
        const size_t count = MIN(LANES, k - i);
        const vi keys = keys_at(x + (left + i) * size, count, INT32_MAX, kind);
        for (size_t j = 0; j < count; j++) heap[k - 1 - i - j] = entry_of(keys[j], left + i + j);
    }
    if (sorts_whole(r)) {
        sort_descending(heap, k);
        return;
    }
    make_heap(heap, taken);
    while (left) {
        const size_t count = MIN(LANES, left);
        left -= count;
        const vi keys = count == LANES ? keys_at(x + left * size, LANES, INT32_MAX, kind)
                                       : keys_at(x, count, INT32_MAX, kind);
        for (uint32_t above = vi_signs(keys > key_of(*heap)) & ((1u << count) - 1), j; above;
             above ^= 1u << j) {
            j = 31 - __builtin_clz(above);
            if (keys[j] > key_of(*heap)) sink(heap, k, 0, entry_of(keys[j], left + j));
        }
    }
    for (size_t count = k; --count;) {
        const int64_t least = *heap;
        sink(heap, count, 0, heap[count]);
        heap[count] = least;
    }
}

static void plan_top(program *p, node *n) {
    (void)p;
    const ranking *r = n->parameters;
    n->kernel = "top k";
    n->units = r->outer;
    n->scratch =
        sorts_whole(r) ? 2 * r->length * sizeof(int64_t) : group_count(r) * sizeof(int32_t);
    n->cycles = r->outer * (r->length + 200 * r->k);
}

/* The result is all the indices, and then all the values. */
static void run_top(const node *n, worker *w, size_t begin, size_t end) {
    const ranking *r = n->parameters;
    const size_t size = size_of(r->keys);
    int64_t *heap = (int64_t *)w->scratch;
    uint32_t *indices = (uint32_t *)address_of(w, n->out);
    char *values = (char *)(indices + r->outer * r->k);
    for (size_t row = begin; row < end; row++) {
        const char *x = address_of(w, n->in[IN_DATA]) + row * r->length * size;
        EACH (kind, OF_BYTES + 1)
            if (r->keys == (key_kind)kind) find_top(r, x, heap, kind);
        for (size_t i = 0, at = row * r->k; i < r->k; i++, at++) {
            const size_t index = indices[at] = (uint32_t)heap[i];
            if (size == 1)
                values[at] = x[index];
            else
                memcpy(values + at * 4, x + index * 4, 4);
        }
    }
}

static const node_kind top_kind = {plan_top, run_top, .parameter_size = sizeof(ranking)};

static void top_k(const op *o) {
    program *p = o->p;
    const view x = nnport_arrange(p, nnport_rounded_input(o, INPUT), PLAIN_ORDER);
    const nnport_shape shape = out_operand(o, TOP_K_OUT_VALUES)->shape;
    const size_t length = dim_from_end(&x.shape, 0), count = shape_count(&shape);
    node *n = nnport_new_node(p, &top_kind, x.value, count * (sizeof(int32_t) + x.size));
    *(ranking *)n->parameters = (ranking){.outer = view_count(&x) / length,
                                          .length = length,
                                          .k = dim_from_end(&shape, 0),
                                          .keys = keys_of(in_operand(o, INPUT))};
    view values = nnport_view(nnport_add_node(p, n), x.size, shape, PLAIN_ORDER);
    values.offset = (ptrdiff_t)(count * sizeof(int32_t));
    nnport_set_output(o, TOP_K_OUT_VALUES, values);
    nnport_set_output(o, TOP_K_OUT_INDICES,
                      nnport_view(n->out, sizeof(int32_t), shape, PLAIN_ORDER));
}

RULES(ranking) = {
    {ANEURALNETWORKS_ARGMAX, INTEGERS, arg_best, false, why_not_rank},
    {ANEURALNETWORKS_ARGMIN, INTEGERS, arg_best, true, why_not_rank},
    {ANEURALNETWORKS_TOPK_V2, NUMBERS | TYPE_BIT(I32), top_k},
    {0},
};
