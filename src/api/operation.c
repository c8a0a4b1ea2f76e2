/* One operation outside any model, for importers: its shapes by the table, and its values by
 * the reference. */
#include "api/api.h"
#include "base/alloc.h"
#include "ops/infer.h"
#include "ops/lone.h"
#include "ops/signature.h"

static int check_tensors(const tensor *tensors, uint32_t count, bool inputs, nnport_status *st) {
    for (uint32_t i = 0; i < count; i++) {
        const tensor *t = &tensors[i];
        if (!type_size(t->type)) return refuse(st, "expected a type of numbers, found %d", t->type);
        if (inputs && t->shape.rank > NNPORT_MAX_RANK && t->shape.rank != NNPORT_UNKNOWN)
            return refuse(st, "expected a rank of at most %d, found %u", NNPORT_MAX_RANK,
                          t->shape.rank);
        if (t->channel_scales &&
            (!inputs || !shape_is_known(&t->shape) || t->channel_dim >= t->shape.rank))
            return refuse(st, "only an input of known shape can have a scale for each channel, "
                              "along one of its axes");
        if (t->type == PC8 && !t->omitted && !t->channel_scales)
            return refuse(st, "a per-channel tensor has no scales");
    }
    return 0;
}

static int compute(op_call call, const normal_form *form, const tensor *given) {
    for (uint32_t i = 0; i < call.out_count; i++) {
        if (!given[i].data || !shape_equal(&given[i].shape, &call.out[i].shape))
            return refuse(call.st, "output %u needs room for shape %s", i,
                          SHAPE_TEXT(&call.out[i].shape));
    }
    if (form->count) {
        call.in = form->in;
        call.in_count = form->count;
    }
    return nnport_compute(&call);
}

static int evaluate(int32_t code, const tensor *in, uint32_t in_count, tensor *out,
                    uint32_t out_count, bool values, nnport_status *st) {
    const op_row *row = nnport_op_row(code);
    if (!row || row->flags & CONTROL_FLOW)
        return refuse(st, "operation code %d cannot be evaluated alone", code);
    TRY(check_tensors(in, in_count, true, st));
    TRY(check_tensors(out, out_count, false, st));
    const op_call call = {code, in_count, out_count, in, alloc_array(out_count, sizeof *out),
                          st,   true};
    if (!call.out) return nnport_out_of_memory(st, "an operation's outputs");
    for (uint32_t i = 0; i < out_count; i++) {
        call.out[i] = out[i];
        call.out[i].shape = (nnport_shape){NNPORT_UNKNOWN};
    }

    nnport_graph *graph;
    normal_form form;
    int rc = nnport_lone_operation(&call, &graph);
    if (!rc && nnport_is_determined(graph, graph->operations, in, values)) {
        rc = nnport_infer(graph, graph->operations, in, call.out, &form, st);
        if (!rc && values) rc = compute(call, &form, out);
    } else if (!rc && values) {
        rc = refuse(
            st, "%s needs the values of its inputs, and output shapes that do not depend on them",
            row->name);
    }
    for (uint32_t i = 0; !rc && i < out_count; i++) out[i].shape = call.out[i].shape;
    free(graph);
    free(call.out);
    return rc;
}

int nnport_operation_infer(int32_t code, const nnport_tensor *inputs, uint32_t input_count,
                           nnport_tensor *outputs, uint32_t output_count) {
    NEED(inputs);
    NEED(outputs);
    INWARD(evaluate(code, inputs, input_count, outputs, output_count, false, &st));
    return 0;
}

int nnport_operation_compute(int32_t code, const nnport_tensor *inputs, uint32_t input_count,
                             nnport_tensor *outputs, uint32_t output_count) {
    NEED(inputs);
    NEED(outputs);
    INWARD(evaluate(code, inputs, input_count, outputs, output_count, true, &st));
    return 0;
}
