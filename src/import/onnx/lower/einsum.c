/* Einsum, as a product of two operands at a time. */
#include "import/onnx/lower/layers.h"

/* A label is a letter, or one of the dimensions that "..." stands for, counted from the last. Their
 * numbers are in the order of an implicit result. */
enum { FIRST_LETTER = NNPORT_MAX_RANK, LABEL_COUNT = FIRST_LETTER + 2 * 26 };

typedef struct {
    uint32_t count;
    uint32_t labels[NNPORT_MAX_RANK];
} term;

typedef struct {
    term term;
    value *x;
} operand;

static int place_in(const term *t, uint32_t label) {
    for (uint32_t i = 0; i < t->count; i++)
        if (t->labels[i] == label) return (int)i;
    return -1;
}

static void add_label(net *n, term *t, uint32_t label) {
    if (t->count == NNPORT_MAX_RANK)
        REFUSE(n->scope, "expected terms of at most %d dimensions", NNPORT_MAX_RANK);
    t->labels[t->count++] = label;
}

static uint32_t letter_count(const char *text, size_t length) {
    uint32_t count = 0;
    for (size_t i = 0; i < length; i++) count += text[i] != ' ' && text[i] != '.';
    return count;
}

static term read_term(net *n, const char *text, size_t length, uint32_t elided) {
    term t = {0};
    for (const char *c = text; c < text + length; c++) {
        if (*c >= 'A' && *c <= 'Z') {
            add_label(n, &t, FIRST_LETTER + (uint32_t)(*c - 'A'));
        } else if (*c >= 'a' && *c <= 'z') {
            add_label(n, &t, FIRST_LETTER + 26 + (uint32_t)(*c - 'a'));
        } else if (!strncmp(c, "...", 3)) {
            for (; elided; elided--) add_label(n, &t, FIRST_LETTER - elided);
            c += 2;
        } else if (*c != ' ') {
            REFUSE(n->scope, "the equation is damaged at \"%.20s\"", c);
        }
    }
    return t;
}

static value *arranged(net *n, const operand *o, const term *wanted) {
    uint32_t order[NNPORT_MAX_RANK] = {0};
    for (uint32_t i = 0; i < wanted->count; i++)
        order[i] = (uint32_t)place_in(&o->term, wanted->labels[i]);
    return nnport_permuted(n, o->x, order);
}

static void drop_label(term *t, uint32_t at) {
    memmove(t->labels + at, t->labels + at + 1, (--t->count - at) * sizeof *t->labels);
}

/* Of the two axes, which have one label, only the first stays. */
static void take_diagonal(net *n, operand *o, uint32_t first, uint32_t second) {
    const uint32_t size = o->x->shape.dim[first];
    value *x = nnport_with_axis_moved(n, o->x, second, first + 1);
    nnport_shape shape = {0};
    nnport_append_sizes(n, &shape, x, 0, first);
    nnport_append_size(n, &shape, (int64_t)size * size);
    nnport_append_sizes(n, &shape, x, first + 2, rank_of(x));
    o->x = nnport_strided(n, nnport_reshaped(n, x, shape), first, 0, size, size + 1LL);
    drop_label(&o->term, second);
}

/* Leaves each label once, and only those that are needed later or by `other`, which may be NULL. */
static void simplify(net *n, operand *o, const uint32_t *uses_left, const operand *other) {
    for (uint32_t i = o->term.count; i--;) {
        const uint32_t label = o->term.labels[i], first = (uint32_t)place_in(&o->term, label);
        if (first != i) {
            take_diagonal(n, o, first, i);
        } else if (!uses_left[label] && !(other && place_in(&other->term, label) >= 0)) {
            o->x = nnport_with_axis_dropped(n, nnport_reduced(n, NN(REDUCE_SUM), o->x, 1u << i), i);
            drop_label(&o->term, i);
        }
    }
}

enum { SHARED, SUMMED, LEFT, RIGHT, GROUPS };

/* As [shared..., rows, columns]. A summed size of 1 is broadcast. */
static value *as_matrices(net *n, const operand *o, const term groups[GROUPS], int rows,
                          int columns, const uint32_t *sizes) {
    term order = groups[SHARED];
    for (uint32_t i = 0; i < groups[rows].count; i++) add_label(n, &order, groups[rows].labels[i]);
    for (uint32_t i = 0; i < groups[columns].count; i++)
        add_label(n, &order, groups[columns].labels[i]);
    value *x = arranged(n, o, &order);
    const uint32_t first_row = groups[SHARED].count, first_column = first_row + groups[rows].count;
    nnport_shape shape = x->shape;
    for (uint32_t i = first_row; i < order.count; i++) shape.dim[i] = sizes[order.labels[i]];
    x = nnport_expanded(n, x, shape);
    shape.rank = first_row;
    nnport_append_size(n, &shape, span_of(n, x, first_row, first_column));
    nnport_append_size(n, &shape, span_of(n, x, first_column, order.count));
    return nnport_reshaped(n, x, shape);
}

static operand contract(net *n, const site *op, const operand pair[2], const uint32_t *uses_left) {
    term groups[GROUPS] = {0};
    uint32_t sizes[LABEL_COUNT] = {0};
    for (int side = 0; side < 2; side++)
        for (uint32_t i = 0; i < pair[side].term.count; i++) {
            const uint32_t label = pair[side].term.labels[i], size = pair[side].x->shape.dim[i];
            const bool in_both = place_in(&pair[!side].term, label) >= 0;
            if (!in_both || !side || size != 1) sizes[label] = size;
            if (!in_both || !side)
                add_label(n,
                          &groups[!in_both           ? LEFT + side
                                  : uses_left[label] ? SHARED
                                                     : SUMMED],
                          label);
        }
    value *y = nnport_matmul(n, op, as_matrices(n, &pair[0], groups, LEFT, SUMMED, sizes),
                             as_matrices(n, &pair[1], groups, SUMMED, RIGHT, sizes));
    operand result = {groups[SHARED]};
    for (int group = LEFT; group <= RIGHT; group++)
        for (uint32_t i = 0; i < groups[group].count; i++)
            add_label(n, &result.term, groups[group].labels[i]);
    nnport_shape shape = {0};
    for (uint32_t i = 0; i < result.term.count; i++)
        nnport_append_size(n, &shape, sizes[result.term.labels[i]]);
    result.x = nnport_reshaped(n, y, shape);
    return result;
}

/* `uses` counts each label in the operands. `text` is what follows them. */
static term result_term(net *n, const char *text, const uint32_t *uses) {
    uint32_t elided = 0;
    while (elided < FIRST_LETTER && uses[FIRST_LETTER - 1 - elided]) elided++;
    if (*text && strncmp(text, "->", 2) != 0)
        REFUSE(n->scope, "the equation has more terms than there are inputs");
    term t =
        *text ? read_term(n, text + 2, strlen(text + 2), elided) : read_term(n, "...", 3, elided);
    for (uint32_t label = FIRST_LETTER; !*text && label < LABEL_COUNT; label++)
        if (uses[label] == 1) add_label(n, &t, label);
    for (uint32_t i = 0; i < t.count; i++)
        if (!uses[t.labels[i]] || place_in(&t, t.labels[i]) != (int)i)
            REFUSE(n->scope, "the result's labels must be different ones of the inputs'");
    return t;
}

static value *einsum(net *n, site *op) {
    const char *text = nnport_text_attribute(op, "equation", "");
    nnport_scope_spend(n->scope, strlen(text) / 16 + op->in_count);
    operand *operands = NEW(n->scope, operand, op->in_count);
    uint32_t uses[LABEL_COUNT] = {0};
    for (uint32_t i = 0; i < op->in_count; i++) {
        text += i && *text == ',';
        value *x = input(n, op, i);
        const size_t length = strcspn(text, ",-");
        const uint32_t letters = letter_count(text, length);
        operands[i] =
            (operand){read_term(n, text, length, rank_of(x) - MIN(letters, rank_of(x))), x};
        expect_rank(n, x, operands[i].term.count, "an input");
        for (uint32_t k = 0; k < rank_of(x); k++) uses[operands[i].term.labels[k]]++;
        text += length;
    }
    const term wanted = result_term(n, text, uses);
    for (uint32_t i = 0; i < wanted.count; i++) uses[wanted.labels[i]]++;

    operand pair[2] = {operands[0]};
    for (uint32_t i = 0; i < op->in_count; i++) {
        for (uint32_t k = 0; k < operands[i].term.count; k++) uses[operands[i].term.labels[k]]--;
        if (i) {
            pair[1] = operands[i];
            simplify(n, &pair[1], uses, &pair[0]);
            pair[0] = contract(n, op, pair, uses);
        }
        simplify(n, &pair[0], uses, NULL);
    }
    return arranged(n, &pair[0], &wanted);
}

const operator_row nnport_onnx_einsum[] = {
    {"Einsum", einsum, ANY_NUMBER, WIDENS, "equation"},
    {0},
};
