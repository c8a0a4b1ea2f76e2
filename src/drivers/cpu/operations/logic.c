/* Comparisons, and what is done with their results. Any byte but 0 is true; results are 0 or 1. */
#include "drivers/cpu/operations/operation.h"
#include "ops/families/binary.h"
#include "ops/families/reduction.h"
#include "ops/families/reshape.h"

enum { EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, RELATIONS, SWAPPED = RELATIONS };

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names
#define COMPARISONS(name, T)                                                                     \
    BINARY_FORMULA(equal_##name, 2, uint8_t, T, a == b);                                         \
    BINARY_FORMULA(not_equal_##name, 2, uint8_t, T, a != b);                                     \
    BINARY_FORMULA(less_##name, 2, uint8_t, T, a < b);                                           \
    BINARY_FORMULA(less_equal_##name, 2, uint8_t, T, a <= b);                                    \
    static const formula *const name##_relations[RELATIONS] = {&equal_##name, &not_equal_##name, \
                                                               &less_##name, &less_equal_##name}

#define SELECTION(name, T)                                                 \
    static void run_##name(void *y, const void *const x[], size_t count) { \
        const uint8_t *holds = x[0];                                       \
        const T *yes = x[1], *no = x[2];                                   \
        SIMD for (size_t i = 0; i < count; i++) {                          \
            const T a = yes[i], b = no[i];                                 \
            ((T *)y)[i] = holds[i] ? a : b;                                \
        }                                                                  \
    }                                                                      \
    static const formula name = {"select", 3, sizeof(T), 3, {1, sizeof(T), sizeof(T)}, run_##name}
// NOLINTEND(bugprone-macro-parentheses)

COMPARISONS(f32, float);
COMPARISONS(i32, int32_t);
COMPARISONS(i64, int64_t);
COMPARISONS(u8, uint8_t);

SELECTION(select_8, uint8_t);
SELECTION(select_16, uint16_t);
SELECTION(select_32, uint32_t);
SELECTION(select_64, uint64_t);

BINARY_FORMULA(both, 1, uint8_t, uint8_t, (a != 0) & (b != 0));
BINARY_FORMULA(either, 1, uint8_t, uint8_t, (a | b) != 0);
UNARY_FORMULA(opposite, 1, uint8_t, uint8_t, !a);

static void compare(const op *o) {
    const nnport_operand *a = in_operand(o, BINARY_A), *b = in_operand(o, BINARY_B);
    const bool bytes = a->type == B8 || (is_byte(a->type) && same_quantisation(a, b));
    const formula *const *relations = bytes            ? u8_relations
                                      : a->type == I32 ? i32_relations
                                      : a->type == I64 ? i64_relations
                                                       : f32_relations;
    const bool swapped = o->variant >= SWAPPED;
    view x[2];
    for (uint32_t i = 0; i < 2; i++) {
        view v = bytes || a->type == F16 ? nnport_rounded_input(o, i) : nnport_float_input(o, i);
        if (a->type == B8) v = apply_binary(o->p, v, &either, v);
        x[i ^ swapped] = v;
    }
    nnport_set_output(o, OUTPUT, nnport_apply_formula(o->p, relations[o->variant % RELATIONS], x));
}

static const char *why_not_compare(const op *o) {
    return is_of(in_operand(o, BINARY_A), NUMBERS | INTEGERS | TYPE_BIT(B8) | TYPE_BIT(SYM16))
               ? NULL
               : "it has no kernel for this input type";
}

/* A unit is a row, which has one condition and is copied whole. */
static void plan_choice(program *p, node *n) {
    (void)p;
    n->kernel = "select rows";
    n->units = n->in[SELECT_CONDITION]->bytes;
    n->cycles = n->out->bytes / 16;
}

static void run_choice(const node *n, worker *w, size_t begin, size_t end) {
    const char *holds = address_of(w, n->in[SELECT_CONDITION]);
    const size_t bytes = n->out->bytes / n->units;
    for (size_t row = begin; row < end; row++)
        memcpy(address_of(w, n->out) + row * bytes,
               address_of(w, n->in[holds[row] ? SELECT_A : SELECT_B]) + row * bytes, bytes);
}

static const node_kind choice_kind = {plan_choice, run_choice, .small = true};

static bool chooses_rows(const view x[3]) {
    enum { SHORTEST_ROW = 256 }; /* bytes */
    const view *a = &x[SELECT_A], *b = &x[SELECT_B];
    if (!shape_equal(&a->shape, &b->shape) || x->shape.rank != a->shape.rank) return false;
    uint32_t d = 0;
    while (d < a->shape.rank && x->shape.dim[d] == a->shape.dim[d]) d++;
    return shape_span(&x->shape, d, x->shape.rank) == 1 &&
           shape_span(&a->shape, d, a->shape.rank) * a->size >= SHORTEST_ROW &&
           nnport_is_whole(a, PLAIN_ORDER) && nnport_is_whole(b, PLAIN_ORDER);
}

static view choose(program *p, const view x[3]) {
    static const formula *const by_size[] = {
        [1] = &select_8, [2] = &select_16, [4] = &select_32, [8] = &select_64};
    const view *a = &x[SELECT_A];
    if (!chooses_rows(x)) return nnport_apply_formula(p, by_size[a->size], x);
    node *n = nnport_new_node(p, &choice_kind, NULL, a->value->bytes);
    for (int i = 0; i < 3; i++) n->in[i] = nnport_arrange(p, x[i], PLAIN_ORDER).value;
    return nnport_view(nnport_add_node(p, n), a->size, a->shape, PLAIN_ORDER);
}

static void select_elements(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    view x[3] = {nnport_input(o, SELECT_CONDITION)};
    for (uint32_t i = SELECT_A; i <= SELECT_B; i++) x[i] = nnport_requantised_input(o, i, y);
    /* Signed bytes that have only just been flipped are taken as they were. */
    const bool stored = nnport_unflipped(x[SELECT_A]).value && nnport_unflipped(x[SELECT_B]).value;
    for (uint32_t i = SELECT_A; stored && i <= SELECT_B; i++) x[i] = nnport_unflipped(x[i]);
    const view chosen = choose(o->p, x);
    nnport_set_output(o, OUTPUT, stored ? nnport_view_convert(o->p, chosen, S8, true) : chosen);
}

static const char *why_not_select(const op *o) {
    const nnport_operand *y = out_operand(o, OUTPUT);
    const bool alike = same_quantisation(in_operand(o, SELECT_A), y) &&
                       same_quantisation(in_operand(o, SELECT_B), y);
    return y->type != U16 || alike ? NULL : "it has no kernel that requantises this type";
}

static void reduce(const op *o) {
    const nnport_shape *shape = &in_operand(o, INPUT)->shape;
    if (!shape_count(shape)) {
        nnport_hand_over(o);
        return;
    }
    const uint32_t dims = nnport_listed_axes(o, REDUCE_AXES, shape->rank);
    const fold_job job = {.limits = {0, 1}};
    nnport_set_output(
        o, OUTPUT,
        nnport_apply_fold(o->p, nnport_input(o, INPUT), dims, (fold_kind)o->variant, job));
}

enum { IN_HOLDS, IN_REASON };

static void plan_check(program *p, node *n) {
    (void)p;
    n->kernel = "check";
    n->units = 1;
}

static void run_check(const node *n, worker *w, size_t begin, size_t end) {
    (void)begin;
    (void)end;
    const value *holds = n->in[IN_HOLDS], *reason = n->in[IN_REASON];
    if (!memchr(address_of(w, holds), 0, holds->bytes)) return;
    nnport_status_set(&w->status, ANEURALNETWORKS_OP_FAILED, "CHECK (operation %u): %.*s",
                      n->sources[0], (int)MIN(reason->bytes, sizeof w->status.why),
                      address_of(w, reason));
}

static const node_kind check_kind = {plan_check, run_check, .small = true, .can_fail = true};

static void check(const op *o) {
    program *p = o->p;
    if (!shape_count(&in_operand(o, CHECK_HOLDS)->shape) ||
        !shape_count(&in_operand(o, CHECK_REASON)->shape)) {
        nnport_hand_over(o);
        return;
    }
    node *n = nnport_new_node(p, &check_kind, NULL, 0);
    n->in[IN_HOLDS] = nnport_arrange(p, nnport_input(o, CHECK_HOLDS), PLAIN_ORDER).value;
    n->in[IN_REASON] = nnport_arrange(p, nnport_input(o, CHECK_REASON), PLAIN_ORDER).value;
    nnport_add_node(p, n);
    nnport_set_output(o, OUTPUT, nnport_input(o, INPUT));
}

RULES(logic) = {
    {ANEURALNETWORKS_EQUAL, TYPE_BIT(B8), compare, EQUAL, why_not_compare},
    {ANEURALNETWORKS_NOT_EQUAL, TYPE_BIT(B8), compare, NOT_EQUAL, why_not_compare},
    {ANEURALNETWORKS_LESS, TYPE_BIT(B8), compare, LESS, why_not_compare},
    {ANEURALNETWORKS_LESS_EQUAL, TYPE_BIT(B8), compare, LESS_EQUAL, why_not_compare},
    {ANEURALNETWORKS_GREATER, TYPE_BIT(B8), compare, SWAPPED + LESS, why_not_compare},
    {ANEURALNETWORKS_GREATER_EQUAL, TYPE_BIT(B8), compare, SWAPPED + LESS_EQUAL, why_not_compare},
    {ANEURALNETWORKS_LOGICAL_AND, TYPE_BIT(B8), nnport_lower_formula, .formula = &both},
    {ANEURALNETWORKS_LOGICAL_OR, TYPE_BIT(B8), nnport_lower_formula, .formula = &either},
    {ANEURALNETWORKS_LOGICAL_NOT, TYPE_BIT(B8), nnport_lower_formula, .formula = &opposite},
    {ANEURALNETWORKS_SELECT, ANYTHING, select_elements, .why_not = why_not_select},
    {ANEURALNETWORKS_REDUCE_ALL, TYPE_BIT(B8), reduce, FOLD_MIN_Q8},
    {ANEURALNETWORKS_REDUCE_ANY, TYPE_BIT(B8), reduce, FOLD_MAX_Q8},
    {NNPORT_OP_CHECK, ANYTHING, check},
    {0},
};
