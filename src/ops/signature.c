#include "ops/signature.h"

#include <stdio.h>

#include "base/alloc.h"
#include "graph/pools.h"

/* ---- Lists. ---- */

static bool repeats(const op_operand *list) {
    for (; list->name; list++)
        if (list->flags & REPEATS) return true;
    return false;
}

static bool count_fits(const op_operand *list, uint32_t count) {
    if (!list) return false;
    const uint32_t length = nnport_list_length(list);
    return count < length ? list[count].flags & MAY_END : count == length || repeats(list);
}

/* How many inputs from the start have the types that the list fixes. */
static uint32_t fixed_types_matched(const nnport_graph *graph, const nnport_operation *operation,
                                    const op_operand *list) {
    uint32_t i = 0;
    for (; i < operation->input_count; i++) {
        const int32_t type = graph->operands[nnport_inputs_of(graph, operation)[i]].type;
        if (list[i].type == TYPE_REAL && type != SCALAR_F32 && type != SCALAR_F16) break;
        if (list[i].type >= 0 && type != list[i].type) break;
    }
    return i;
}

const op_operand *nnport_input_list(const nnport_graph *graph, const nnport_operation *operation,
                                    const op_row *row) {
    if (!count_fits(row->implicit_in, operation->input_count)) return row->in;
    if (!count_fits(row->in, operation->input_count)) return row->implicit_in;
    return fixed_types_matched(graph, operation, row->implicit_in) >
                   fixed_types_matched(graph, operation, row->in)
               ? row->implicit_in
               : row->in;
}

/* ---- Reasons. ---- */

/* Text such as "7, 8 or 10". */
typedef struct {
    char text[512];
} choices;

static void add_choice(choices *c, const char *choice, bool last) {
    const size_t at = strlen(c->text);
    snprintf(c->text + at, sizeof c->text - at, "%s%s", !at ? "" : last ? " or " : ", ", choice);
}

static int check_count(const char *what, const op_operand *list, const op_operand *other,
                       uint32_t count, nnport_status *st) {
    if (count_fits(list, count) || count_fits(other, count)) return 0;
    const uint32_t longest = MAX(nnport_list_length(list), other ? nnport_list_length(other) : 0);
    choices counts = {""};
    for (uint32_t n = 1; n <= longest; n++) {
        char number[12];
        snprintf(number, sizeof number, "%u", n);
        if (count_fits(list, n) || count_fits(other, n))
            add_choice(&counts, number, n == longest && !repeats(list));
    }
    if (repeats(list)) add_choice(&counts, "more", true);
    return refuse(st, "the number of %s must be %s, not %u", what, counts.text, count);
}

/* ---- Types. ---- */

typedef struct {
    const nnport_graph *graph;
    const nnport_operation *operation;
    const op_row *row;
    const op_operand *in;
    bool extended;
    uint32_t ignored;  /* trailing inputs that do not count toward the level */
    uint32_t typings;  /* a bit for each of the row's typings that fits so far */
    uint32_t bound[3]; /* the type of each variable, as a set; 0 until it is met */
    int level;
    nnport_status *st;
} match;

/* Positions count the inputs, then the outputs. */
static const nnport_operand *operand_at(const match *m, uint32_t position) {
    return &m->graph->operands[m->graph->indices[m->operation->first + position]];
}

static const op_operand *entry_at(const match *m, uint32_t position) {
    const uint32_t inputs = m->operation->input_count;
    return position < inputs
               ? nnport_operand_at(m->in, inputs, position)
               : nnport_operand_at(m->row->out, m->operation->output_count, position - inputs);
}

static int blame_operand(const match *m, uint32_t position) {
    const uint32_t inputs = m->operation->input_count;
    nnport_status_prefix(m->st, "%s %u (%s, operand %u)", position < inputs ? "input" : "output",
                         position < inputs ? position : position - inputs,
                         entry_at(m, position)->name,
                         m->graph->indices[m->operation->first + position]);
    return m->st->code;
}

static uint32_t set_of(int32_t type) { return (uint32_t)type <= C128 ? 1u << type : 0; }

static int refuse_type(uint32_t allowed, int32_t type, nnport_status *st) {
    choices names = {""};
    for (uint32_t rest = allowed; rest; rest &= rest - 1)
        add_choice(&names, nnport_type_name(__builtin_ctz(rest)), !(rest & (rest - 1)));
    return refuse(st, "its type must be %s, not %s", names.text, nnport_type_name(type));
}

static inline int expect_type(uint32_t allowed, int32_t type, nnport_status *st) {
    return allowed & set_of(type) ? 0 : refuse_type(allowed, type, st);
}

static bool is_variable(int type) { return type == TYPE_T || type == TYPE_U || type == TYPE_V; }

/* The first operand of a variable binds it, and leaves the typings that allow its type. */
static int match_variable(match *m, const op_operand *entry, const nnport_operand *operand) {
    if (!is_variable(entry->type)) return 0;
    uint32_t *bound = &m->bound[TYPE_T - entry->type], allowed = 0;
    if (*bound) return expect_type(*bound, operand->type, m->st);
    *bound = set_of(operand->type);
    for (uint32_t rest = m->typings; rest; rest &= rest - 1) {
        const op_typing *typing = &m->row->types[__builtin_ctz(rest)];
        const uint32_t set = entry->type == TYPE_T   ? typing->t
                             : entry->type == TYPE_U ? typing->u
                                                     : typing->v;
        allowed |= set;
        if (!(set & *bound)) m->typings &= ~(rest & -rest);
    }
    return expect_type(allowed, operand->type, m->st);
}

int nnport_type_level(int32_t type) {
    if (type == I64 || type_is_rare(type)) return EXTENDED;
    if (type == S8 || type == ANEURALNETWORKS_MODEL) return 4;
    const uint32_t from_level_3 =
        T_F16 | T_B8 | T_PC8 | T_SYM8 | T_SYM16 | T_U16 | 1 << SCALAR_BOOL | 1 << SCALAR_F16;
    return set_of(type) & from_level_3 ? 3 : 1;
}

static int match_operand(match *m, const op_operand *entry, const nnport_operand *operand) {
    const uint32_t rank = operand->shape.rank;
    if (entry->type == TYPE_REAL)
        TRY(expect_type(set_of(m->bound[0] == T_F16 ? SCALAR_F16 : SCALAR_F32), operand->type,
                        m->st));
    if (entry->type == I32 && (entry->flags & PARAMETER) && m->extended)
        TRY(expect_type(T_INDEX, operand->type, m->st));
    else if (entry->type >= 0)
        TRY(expect_type(set_of(entry->type), operand->type, m->st));
    if ((entry->flags & MAX_RANK_4) && !m->extended && rank > 4 && rank != NNPORT_UNKNOWN)
        return refuse(m->st, "its rank must be 4 or less outside extended models, not %u", rank);
    const int rank_level = rank == NNPORT_UNKNOWN                         ? 3
                           : !rank && (set_of(operand->type) & T_MOVABLE) ? EXTENDED
                                                                          : 1;
    const int type_level = nnport_type_level(operand->type);
    m->level = MAX(MAX(m->level, entry->level), MAX(type_level, rank_level));
    return 0;
}

/* ---- Whole operations. ---- */

static int run_hooks(match *m) {
    const nnport_operation *operation = m->operation;
    const uint32_t count = operation->input_count + operation->output_count;
    tensor *tensors = alloc_array(count, sizeof *tensors);
    if (!tensors) return nnport_out_of_memory(m->st, "an operation's operands");
    for (uint32_t i = 0; i < count; i++)
        tensors[i] = declared_tensor(m->graph, m->graph->indices[operation->first + i]);
    const op_call call =
        call_of(m->graph, operation, tensors, tensors + operation->input_count, m->st);
    const bool refused = m->row->check && m->row->check(&call);
    const int level = !refused && m->row->level ? m->row->level(&call) : 1;
    m->level = MAX(m->level, level);
    free(tensors);
    return refused ? m->st->code = ANEURALNETWORKS_BAD_DATA : 0;
}

static int match_row(match *m) {
    const op_row *row = m->row;
    const nnport_operation *operation = m->operation;
    TRY(check_count("inputs", row->in, row->implicit_in, operation->input_count, m->st));
    TRY(check_count("outputs", row->out, NULL, operation->output_count, m->st));
    m->in = nnport_input_list(m->graph, operation, row);
    for (uint32_t i = 0; row->types && row->types[i].level; i++)
        if (m->extended || row->types[i].level != EXTENDED) m->typings |= 1u << i;
    if (row->types && !m->typings) return refuse(m->st, "only extended models have this operation");

    const uint32_t count = operation->input_count + operation->output_count;
    for (uint32_t i = 0; i < count; i++)
        if (match_variable(m, entry_at(m, i), operand_at(m, i))) return blame_operand(m, i);
    m->level = m->typings ? EXTENDED : 1;
    for (uint32_t rest = m->typings; rest; rest &= rest - 1)
        m->level = MIN(m->level, row->types[__builtin_ctz(rest)].level);
    for (uint32_t i = 0; i < count; i++) {
        if (i < operation->input_count && i + m->ignored >= operation->input_count) continue;
        if (match_operand(m, entry_at(m, i), operand_at(m, i))) return blame_operand(m, i);
    }
    return row->check || row->level ? run_hooks(m) : 0;
}

int nnport_check_signature(const nnport_graph *graph, const nnport_graph *const *referenced,
                           const nnport_operation *operation, nnport_status *st) {
    const int32_t code = operation->code;
    const op_row *row = nnport_op_row(code);
    if (!row && (code == OEM_OPERATION || code >= 2 << EXTENSION_SHIFT)) return 0;
    if (!row) return refuse(st, "there is no operation with code %d", code);
    match m = {graph, operation, row, .extended = graph->flags & NNPORT_GRAPH_EXTENDED, .st = st};
    if (match_row(&m) || (row->check_models && row->check_models(graph, referenced, operation, st)))
        return nnport_blame_operation(operation, st);
    return 0;
}

/* How many of the last inputs are constants that only repeat their defaults, and so ask nothing
 * of a device. */
static uint32_t count_defaults(const nnport_graph *graph, const nnport_operation *operation,
                               const op_row *row) {
    const op_operand *list = nnport_input_list(graph, operation, row);
    uint32_t count = 0;
    for (uint32_t i = operation->input_count; i-- && !repeats(list);) {
        const nnport_operand *o = &graph->operands[nnport_inputs_of(graph, operation)[i]];
        if (o->lifetime != NNPORT_CONSTANT || o->value.pool != POOL_OF_SMALL_VALUES) break;
        const void *value = nnport_span_data(graph, o->value);
        if (o->type == SCALAR_BOOL
                ? *(const uint8_t *)value != (uint8_t)list[i].fallback
                : o->type != SCALAR_I32 || *(const int32_t *)value != list[i].fallback)
            break;
        if (list[i].flags & MAY_END) count = operation->input_count - i;
    }
    return count;
}

int64_t nnport_operation_level(const nnport_graph *graph, const nnport_operation *operation) {
    const op_row *row = nnport_op_row(operation->code);
    if (!row)
        return operation->code == OEM_OPERATION ? ANEURALNETWORKS_FEATURE_LEVEL_1
                                                : ANEURALNETWORKS_FEATURE_LEVEL_3;
    nnport_status unused;
    match m = {graph, operation, row, .ignored = count_defaults(graph, operation, row),
               .st = &unused};
    const int rc = operation->code >> EXTENSION_SHIFT ? ANEURALNETWORKS_BAD_DATA : match_row(&m);
    if (rc == ANEURALNETWORKS_OUT_OF_MEMORY) return 0;
    if (rc || m.level == EXTENDED) return INT64_MAX;
    return m.level <= 5 ? ANEURALNETWORKS_FEATURE_LEVEL_1 + m.level - 1
                        : ANEURALNETWORKS_FEATURE_LEVEL_6 + m.level - 6;
}
