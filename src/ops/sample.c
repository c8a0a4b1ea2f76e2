#include "ops/sample.h"

#include <stdlib.h>

#include "ops/infer.h"
#include "ops/lone.h"
#include "ops/signature.h"

enum { MAX_OUTPUT_ELEMENTS = 20000 };

static void declare_outputs(sampler *s) {
    const op_operand *list = s->row->out;
    s->out_count = nnport_list_length(list);
    for (uint32_t i = 0; i < MAX_SAMPLE_OUTPUTS; i++) {
        tensor *y = &s->out[i];
        y->type = type_for(s, &list[MIN(i, s->out_count - 1)]);
        y->shape.rank = type_is_scalar(y->type) ? 0 : NNPORT_UNKNOWN;
        if (y->type != PC8) nnport_cover(s, y, -3, 3);
    }
}

/* Leaves off the inputs at the end that only repeat their defaults, as older clients do. */
static void shorten(sampler *s) {
    for (uint32_t i = s->in_count; i-- && !s->planned;) {
        const tensor *t = &s->in[i];
        if (!t->omitted && !(type_is_scalar(t->type) && load_stored(t, 0) == s->list[i].fallback))
            return;
        if (s->list[i].flags & MAY_END) s->in_count = i;
    }
}

static int infer_outputs(sampler *s, nnport_status *st) {
    const op_call call = {s->row->code, s->in_count, s->out_count, s->in, s->out, st, s->extended};
    nnport_graph *graph;
    normal_form form;
    TRY(nnport_lone_operation(&call, &graph));
    const int rc = nnport_infer(graph, graph->operations, s->in, s->out, &form, st);
    free(graph);
    if (rc) return rc;
    tensor *y = &s->out[OUTPUT];
    if (y->type == PC8) nnport_cover(s, y, -2, 2);
    const uint64_t count = shape_count(&y->shape);
    if (count && count <= MAX_OUTPUT_ELEMENTS) return 0;
    return refuse(st, "the output has shape %s", SHAPE_TEXT(&y->shape));
}

int nnport_draw_sample(sampler *s, nnport_status *st) {
    s->list = s->row->in;
    declare_outputs(s);
    if (s->row->sample) s->row->sample(s);
    while (!s->planned && next_entry(s)->name) nnport_put_stated(s);
    if (!one_in(s->dice, 3)) shorten(s);
    return infer_outputs(s, st);
}
