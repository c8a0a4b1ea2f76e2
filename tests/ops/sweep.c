/* Calls made at random from each row of the table, with empty tensors and extreme parameters.
 * Whatever a shape function lets through then runs on the reference in buffers of the exact size,
 * where the sanitizers show whether a check is missing. NNPORT_SWEEP_ROUNDS asks for a longer
 * sweep. */
#include <math.h>
#include <stdlib.h>

#include "base/half.h"
#include "ops/infer.h"
#include "ops/lone.h"
#include "ops/signature.h"
#include "support/check.h"

enum { MAX_OPERANDS = 80, MAX_ELEMENTS = 4096 };

static unsigned short seed[3] = {1, 2, 3};
static uint32_t below(uint32_t limit) { return (uint32_t)nrand48(seed) % limit; }

/* One call draws most of its choices alike, as few would pass otherwise. */
typedef struct {
    bool extended;
    int32_t variables[3];
    uint32_t rank, size, odds; /* one choice in `odds` is unusual */
} mood;

static int32_t pick_type(uint32_t set) {
    for (;;) {
        const uint32_t type = below(C128 + 1);
        if (!set || set >> type & 1) return (int32_t)type;
    }
}

static int64_t pick_integer(const mood *m) {
    static const int64_t unusual[] = {
        -1, -1, -2, 2, 2, 3, 4, 6, 65536, INT32_MAX, INT32_MAX - 1, INT32_MIN};
    return below(m->odds) ? below(3) > 0 : unusual[below(COUNT_OF(unusual))];
}

static float pick_real(const mood *m) {
    static const float unusual[] = {0, -1, 1e-30f, 1e30f, INFINITY, -INFINITY, NAN};
    return below(m->odds) ? (float)(1 + below(4)) / 2 : unusual[below(COUNT_OF(unusual))];
}

static void fill(const mood *m, tensor *t) {
    const size_t count = shape_count(&t->shape), size = type_size(t->type);
    t->data = calloc(MAX(count * size, 1), 1);
    for (size_t i = 0; i < count; i++) {
        if (t->type == F32 || t->type == SCALAR_F32)
            ((float *)t->data)[i] = pick_real(m);
        else if (t->type == F16 || t->type == SCALAR_F16)
            ((uint16_t *)t->data)[i] = float_to_half(pick_real(m));
        else if (t->type == F64)
            ((double *)t->data)[i] = pick_real(m);
        else if (size == 8)
            ((int64_t *)t->data)[i] = pick_integer(m) * (below(m->odds) ? 1 : UINT32_MAX);
        else if (size == 4)
            ((int32_t *)t->data)[i] = (int32_t)pick_integer(m);
        else if (size == 2)
            ((uint16_t *)t->data)[i] = (uint16_t)pick_integer(m);
        else
            ((uint8_t *)t->data)[i] = (uint8_t)(pick_integer(m) - 1);
    }
}

static tensor declare(const mood *m, const op_operand *entry) {
    const int32_t type = entry->type >= 0           ? entry->type
                         : entry->type != TYPE_REAL ? m->variables[TYPE_T - entry->type]
                         : m->variables[0] == F16   ? SCALAR_F16
                                                    : SCALAR_F32;
    tensor t = {.type = type, .shape.rank = type_is_scalar(type) ? 0 : NNPORT_UNKNOWN};
    if (type_is_quantised(type) && type != PC8)
        t.scale = type == U16 || type == SYM16 ? 0.125f : 0.5f;
    if (type == I32 && entry->type == TYPE_V) t.scale = 0.25f;
    return t;
}

static tensor pick_input(const mood *m, const op_operand *entry) {
    static const float scales[] = {1, 2, 3, 4};
    tensor t = declare(m, entry);
    if (t.shape.rank) {
        const uint32_t usual = entry->rank                             ? entry->rank
                               : entry->flags & PARAMETER || !below(3) ? 1 + !below(3)
                                                                       : m->rank;
        t.shape.rank = below(m->odds) ? usual : !m->extended + below(5);
        for (uint32_t i = 0; i < t.shape.rank; i++)
            t.shape.dim[i] = !below(m->odds)                        ? below(5)
                             : entry->flags & PARAMETER && below(2) ? MIN(m->rank, 2 + 2 * !i)
                                                                    : m->size;
    }
    if (t.type == PC8 && t.shape.rank) {
        t.channel_dim = below(2) * (t.shape.rank - 1);
        t.shape.dim[t.channel_dim] = MAX(t.shape.dim[t.channel_dim], 1);
        t.channel_scales = scales;
    }
    t.omitted = (t.type == PC8 && !t.shape.rank) ||
                (entry->flags & OPTIONAL ? !below(m->odds / 2) : !below(200));
    if (!t.omitted) fill(m, &t);
    return t;
}

static uint32_t pick_count(const op_operand *list) {
    uint32_t count = 0, extra = 0;
    for (; list[count].name && !(list[count].flags & MAY_END && !below(3)); count++)
        if (list[count].flags & REPEATS) extra = below(3);
    return count + extra;
}

/* Returns whether the call was computed. */
static bool compute(const nnport_graph *graph, op_call call) {
    normal_form form;
    if (nnport_infer(graph, graph->operations, call.in, call.out, &form, call.st)) {
        assert_non_null(strstr(call.st->why, nnport_op_name(call.code)));
        return false;
    }
    if (form.count) {
        call.in = form.in;
        call.in_count = form.count;
    }
    for (uint32_t i = 0; i < call.out_count; i++) {
        tensor *y = &call.out[i];
        assert_true(shape_is_known(&y->shape));
        if (shape_count(&y->shape) > MAX_ELEMENTS || y->type == PC8) return false;
        y->data = malloc(MAX(shape_count(&y->shape) * type_size(y->type), 1));
    }
    return !nnport_compute(&call);
}

static bool try_once(const op_row *row) {
    uint32_t typings = 1;
    while (row->types[typings].level) typings++;
    const op_typing *typing = &row->types[below(typings)];
    const mood m = {typing->level == EXTENDED || below(2),
                    {pick_type(typing->t), pick_type(typing->u), pick_type(typing->v)},
                    1 + below(4),
                    1 << below(3),
                    4 << below(4)};
    const op_operand *list = row->implicit_in && below(2) ? row->implicit_in : row->in;
    tensor operands[MAX_OPERANDS];
    nnport_status st;
    op_call call = {row->code, pick_count(list), pick_count(row->out), operands, NULL,
                    &st,       m.extended};
    call.out = operands + call.in_count;
    for (uint32_t i = 0; i < call.in_count; i++)
        operands[i] = pick_input(&m, nnport_operand_at(list, call.in_count, i));
    for (uint32_t i = 0; i < call.out_count; i++)
        call.out[i] = declare(&m, nnport_operand_at(row->out, call.out_count, i));
    nnport_graph *graph;
    const bool computed = !nnport_lone_operation(&call, &graph) && compute(graph, call);
    free(graph);
    for (uint32_t i = 0; i < call.in_count + call.out_count; i++) free(operands[i].data);
    return computed;
}

TEST(what_a_row_accepts_can_be_computed) {
    const char *asked = getenv("NNPORT_SWEEP_ROUNDS");
    const long rounds = asked ? strtol(asked, NULL, 10) : 1000;
    size_t rows = 0, reached = 0;
    for (const op_row *row; (row = nnport_op_row_at(rows)); rows++) {
        bool computed = false;
        for (long i = 0; i < rounds && row->types; i++) computed |= try_once(row);
        reached += computed;
        if (asked && row->types && !computed)
            print_message("no valid call of %s came up\n", row->name);
    }
    /* Valid calls of the operations with many interlocking shapes are too rare to come up. */
    assert_in_range(reached, rows * 4 / 5, rows);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_a_row_accepts_can_be_computed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
