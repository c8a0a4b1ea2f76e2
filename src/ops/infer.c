#include "ops/infer.h"

#include "base/alloc.h"
#include "graph/limits.h"
#include "ops/common/shape.h"
#include "ops/signature.h"

static uint8_t input_flags(const nnport_graph *graph, const nnport_operation *operation,
                           uint32_t position) {
    const op_row *row = nnport_op_row(operation->code);
    if (!row) return 0;
    return nnport_operand_at(nnport_input_list(graph, operation, row), operation->input_count,
                             position)
        ->flags;
}

bool nnport_input_is_parameter(const nnport_graph *graph, const nnport_operation *operation,
                               uint32_t position) {
    return type_is_scalar(graph->operands[nnport_inputs_of(graph, operation)[position]].type) ||
           input_flags(graph, operation, position) & PARAMETER;
}

bool nnport_input_is_read(const nnport_graph *graph, const nnport_operation *operation,
                          uint32_t position) {
    return !(input_flags(graph, operation, position) & SHAPE_ONLY);
}

bool nnport_is_determined(const nnport_graph *graph, const nnport_operation *operation,
                          const tensor *in, bool values) {
    if (nnport_op_row(operation->code)->flags & DATA_SHAPES) return false;
    for (uint32_t i = 0; i < operation->input_count; i++) {
        if (in[i].omitted) continue;
        if (!shape_is_known(&in[i].shape)) return false;
        if (in[i].data || !shape_count(&in[i].shape)) continue;
        if ((values ? nnport_input_is_read : nnport_input_is_parameter)(graph, operation, i))
            return false;
    }
    return true;
}

static int code_for_missing(const op_row *row) {
    return row->flags & MISSING_IS_BAD_DATA ? ANEURALNETWORKS_BAD_DATA : ANEURALNETWORKS_OP_FAILED;
}

/* Inputs that have one of the `exempt` flags may be empty anyway. */
static int refuse_empty(const op_call *call, const op_row *row, const op_operand *list,
                        uint8_t exempt) {
    for (uint32_t i = 0; i < call->in_count && !(row->flags & TAKES_EMPTY); i++) {
        const op_operand *entry = nnport_operand_at(list, call->in_count, i);
        if (!call->in[i].omitted && !(entry->flags & exempt) && !shape_count(&call->in[i].shape))
            return nnport_fail(call->st, code_for_missing(row),
                               "input %u (%s) must not be empty, and has shape %s", i, entry->name,
                               SHAPE_TEXT(&call->in[i].shape));
    }
    return 0;
}

static int check_operands(const op_call *call, const op_row *row, const op_operand *list) {
    const int missing = code_for_missing(row);
    if (!call->extended) TRY(refuse_empty(call, row, list, 0));
    for (uint32_t i = 0; i < call->in_count; i++) {
        const op_operand *entry = nnport_operand_at(list, call->in_count, i);
        const nnport_shape *shape = &call->in[i].shape;
        if (call->in[i].omitted) {
            if (entry->flags & OPTIONAL) continue;
            return nnport_fail(call->st, missing, "input %u (%s) needs a value, and was omitted", i,
                               entry->name);
        }
        REQUIRE(!entry->rank || shape->rank == entry->rank,
                "input %u (%s) must have rank %u, not shape %s", i, entry->name, entry->rank,
                SHAPE_TEXT(shape));
        REQUIRE(!(entry->flags & MAX_RANK_4) || call->extended || shape->rank <= 4,
                "input %u (%s) must have rank 4 or less, not shape %s", i, entry->name,
                SHAPE_TEXT(shape));
    }
    for (uint32_t i = 0; i < call->out_count; i++) {
        const op_operand *entry = nnport_operand_at(row->out, call->out_count, i);
        if (call->out[i].omitted && !(entry->flags & OPTIONAL))
            return nnport_fail(call->st, missing, "output %u (%s) needs a buffer, and was omitted",
                               i, entry->name);
    }
    return row->check ? row->check(call) : 0;
}

/* ---- The normal form. ---- */

static bool is_normal(const op_call *call, const op_row *row, const op_operand *list) {
    if (list != row->in || call->in_count < nnport_list_length(list)) return false;
    for (uint32_t i = 0; i < call->in_count; i++) {
        if (call->in[i].omitted && row->make_explicit) return false;
        if (call->in[i].type == I64 && nnport_operand_at(list, call->in_count, i)->type == I32)
            return false;
    }
    return true;
}

static uint32_t position_in(const op_operand *list, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (!strcmp(list[i].name, name)) return i;
    return MADE_UP;
}

/* What stands in for an operand that the client did not pass. */
static tensor fallback_for(const op_call *call, const op_operand *entry, int32_t *value) {
    const int32_t main_type = call->in[0].type;
    tensor t = {.type = entry->type >= 0 ? entry->type : main_type, .data = value};
    *value = (int32_t)entry->fallback;
    if (t.type == SCALAR_BOOL) *(uint8_t *)value = entry->fallback;
    if (!type_is_scalar(t.type))
        t = (tensor){.type = t.type, .omitted = true, .shape.rank = NNPORT_UNKNOWN};
    return t;
}

/* Narrows the I64 parameters. Saturating keeps what a huge value means, be it "to the end"
 * or an error. */
static int narrow_parameters(const op_call *call, const op_row *row, normal_form *form) {
    size_t used = 0;
    for (uint32_t i = 0; i < form->count; i++) {
        tensor *t = &form->in[i];
        if (t->type != I64 || row->in[i].type != I32) continue;
        const size_t count = t->omitted ? 0 : shape_count(&t->shape);
        REQUIRE(count <= MAX_NORMAL_ELEMENTS - used,
                "%s must have at most %zu elements, not shape %s", row->in[i].name,
                MAX_NORMAL_ELEMENTS - used, SHAPE_TEXT(&t->shape));
        for (size_t j = 0; j < count; j++)
            form->elements[used + j] = (int32_t)clamp_i64(index_at(t, j), INT32_MIN, INT32_MAX);
        t->type = I32;
        t->data = count ? form->elements + used : NULL;
        form->origin[i] = MADE_UP;
        used += count;
    }
    return 0;
}

/* Fills `form` and points `call` at it. */
static int normalise(op_call *call, const op_row *row, const op_operand *list, normal_form *form) {
    const tensor *given = call->in;
    bool implicit = list != row->in;
    form->count = nnport_list_length(row->in);
    for (uint32_t i = 0; i < form->count; i++) {
        const uint32_t at = list != row->in ? position_in(list, call->in_count, row->in[i].name)
                            : i < call->in_count ? i
                                                 : MADE_UP;
        form->origin[i] = at;
        form->in[i] =
            at == MADE_UP ? fallback_for(call, &row->in[i], &form->scalars[i]) : given[at];
        implicit |= form->in[i].omitted;
    }
    call->in = form->in;
    call->in_count = form->count;
    TRY(narrow_parameters(call, row, form));
    return implicit && row->make_explicit ? row->make_explicit(call, given, form) : 0;
}

/* ---- Outputs. ---- */

/* NNAPI has no tensor of rank 0 and uses [1]. An extended model has both, and its
 * declaration chooses. */
static void settle_rank(nnport_shape *shape, const tensor *declared, bool extended) {
    if (type_is_scalar(declared->type)) return;
    if (!shape->rank && (!extended || declared->shape.rank == 1)) *shape = SHAPE(1);
    if (!declared->shape.rank && shape_equal(shape, &SHAPE(1))) *shape = (nnport_shape){0};
}

static int check_output(const op_call *call, const op_row *row, uint32_t i, const tensor *declared,
                        bool temporary) {
    tensor *y = &call->out[i];
    const char *name = nnport_operand_at(row->out, call->out_count, i)->name;
    settle_rank(&y->shape, declared, call->extended);
    REQUIRE(saturating_mul(shape_count(&y->shape), type_size(y->type)) <= MAX_TENSOR_BYTES,
            "output %u (%s) would have shape %s, which passes the limit of %u bytes", i, name,
            SHAPE_TEXT(&y->shape), MAX_TENSOR_BYTES);
    REQUIRE((row->flags & DATA_SHAPES) || y->omitted ||
                nnport_shapes_agree(&y->shape, &declared->shape),
            "output %u (%s) has shape %s, but was declared as %s", i, name, SHAPE_TEXT(&y->shape),
            SHAPE_TEXT(&declared->shape));
    REQUIRE(temporary || (y->scale == declared->scale && y->zero_point == declared->zero_point),
            "output %u (%s) must have scale %g and zero point %d, not %g and %d", i, name, y->scale,
            y->zero_point, declared->scale, declared->zero_point);
    return 0;
}

static int shape_outputs(const nnport_graph *graph, const nnport_operation *operation,
                         const op_row *row, const op_call *call, tensor *declared) {
    for (uint32_t i = 0; i < call->out_count; i++) {
        declared[i] = call->out[i];
        call->out[i].shape = (nnport_shape){0};
    }
    if (row->flags & SAME_QUANTISATION)
        set_quantisation(&call->out[0], call->in[0].scale, call->in[0].zero_point);
    TRY(row->shape(call));
    bool computes = false;
    for (uint32_t i = 0; i < call->out_count; i++) {
        const nnport_operand *operand = &graph->operands[nnport_outputs_of(graph, operation)[i]];
        TRY(check_output(call, row, i, &declared[i], operand->lifetime != NNPORT_OUTPUT));
        computes |= !call->out[i].omitted && shape_count(&call->out[i].shape);
    }
    /* In an extended model, any operation takes empty data if that leaves it nothing to compute. */
    if (row->flags & EXTENDED_TAKES_EMPTY) return 0;
    return call->extended && computes ? refuse_empty(call, row, row->in, PARAMETER | SHAPE_ONLY)
                                      : 0;
}

int nnport_infer(const nnport_graph *graph, const nnport_operation *operation, const tensor *in,
                 tensor *out, normal_form *form, nnport_status *st) {
    const op_row *row = nnport_op_row(operation->code);
    const op_operand *list = nnport_input_list(graph, operation, row);
    op_call call = call_of(graph, operation, in, out, st);
    tensor only;
    tensor *declared = call.out_count == 1 ? &only : alloc_array(call.out_count, sizeof only);
    if (!declared) return nnport_out_of_memory(st, "an operation's outputs");
    form->count = 0;
    int rc = check_operands(&call, row, list);
    if (!rc && !is_normal(&call, row, list)) rc = normalise(&call, row, list, form);
    if (!rc) rc = shape_outputs(graph, operation, row, &call, declared);
    if (declared != &only) free(declared);
    return rc ? nnport_blame_operation(operation, st) : 0;
}
