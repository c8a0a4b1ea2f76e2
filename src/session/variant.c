/* A signature is imported and compiled for the shapes in hand, so that all of its shape arithmetic
 * folds away and drivers see static graphs. That is cheap, as the weights are in the stores, and
 * recent variants are kept. */
#include "runtime/slot.h"
#include "session/module.h"

/* `held` is NULL if the variable has no value yet. */
static bool use_suits(const variable_use *use, const variable_form *held) {
    if (!use->observed) return true;
    return held ? !use->folded && is_same_form(held, &use->before) : use->suits_unset;
}

bool nnport_variant_suits(const variant *v, const import_request *request) {
    for (uint32_t i = 0; i < request->ends->input_count; i++)
        if (!shape_equal(&v->input_shapes[i], &request->inputs[i].shape)) return false;
    for (const variable_use *use = v->made.uses; use < v->made.uses + v->made.use_count; use++)
        if (!use_suits(use, request->form_of(request->session, use->variable->number)))
            return false;
    return true;
}

void nnport_variant_release(variant *v) {
    if (!v || !ref_drop(&v->references)) return;
    nnport_compilation_release(v->compilation);
    nnport_imported_free(&v->made);
    free(v);
}

/* The variables' bindings are the last of the inputs, and the last of the outputs. */
static void place_variables(variant *v) {
    const nnport_graph *g = v->compilation ? v->compilation->model->graph : &(nnport_graph){0};
    uint32_t input = g->input_count, output = g->output_count;
    for (uint32_t i = v->made.use_count; i--;) {
        variable_use *use = &v->made.uses[i];
        use->input = use->read ? --input : NONE;
        use->output = is_graph_output(use) ? g->input_count + --output : NONE;
        use->in_place = v->compilation && use->read && is_graph_output(use) &&
                        nnport_partition_tie(v->compilation->partition, output) == input;
        use->length_after =
            shape_is_known(&use->after) ? byte_size(use->before.type, &use->after) : SIZE_MAX;
    }
}

static int import_and_compile(nnport_module *m, const import_request *request, variant *v) {
    TRY(m->source.format->import(&m->source, request, &v->made));
    if (!v->made.graph) return 0;
    nnport_status st;
    st.code = nnport_module_compile(m, &v->made, m->devices, &v->compilation, &st);
    if (st.code) return module_failure(m, &st);
    v->footprint += nnport_kept_bytes(v->compilation);
    return 0;
}

static int make_variant(nnport_module *m, const import_request *request, variant **out,
                        bool *guessed) {
    const uint32_t count = request->ends->input_count;
    const size_t size = sizeof(variant) + count * sizeof(nnport_shape);
    variant *v = calloc(1, size);
    if (!v)
        return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "%s: no memory for a graph",
                                     m->source.name);
    v->references = 1;
    v->footprint = size;
    for (uint32_t i = 0; i < count; i++) v->input_shapes[i] = request->inputs[i].shape;
    int code = nnport_module_begin_reading(m);
    if (!code) code = nnport_module_end_reading(m, import_and_compile(m, request, v));
    if (!code) place_variables(v);
    *guessed = v->made.guessed_variable;
    if (code)
        nnport_variant_release(v);
    else
        *out = v;
    return code;
}

/* Keeps the most recent, and as many more as fit the budget. */
static void forget_old(entry_point *e) {
    const rt_compilation *c = e->variants->compilation;
    const size_t budget = plan_budget(c ? c->model->graph->operation_count : 0);
    size_t total = 0;
    variant **link = &e->variants->next;
    for (int kept = 1; *link && kept < MOST_PLANS && (total += (*link)->footprint) <= budget;
         kept++)
        link = &(*link)->next;
    variant *old = *link;
    *link = NULL;
    for (variant *next; old; old = next) {
        next = old->next;
        nnport_variant_release(old);
    }
}

int nnport_variant_get(nnport_module *m, entry_point *e, const import_request *request,
                       variant **out, bool *guessed) {
    take_turn(&m->turn);
    variant **link = &e->variants;
    while (*link && !nnport_variant_suits(*link, request)) link = &(*link)->next;
    variant *v = *link;
    const bool known = v;
    const int code = known ? 0 : make_variant(m, request, &v, guessed);
    if (v) {
        if (known) *link = v->next;
        v->next = e->variants;
        e->variants = *out = v;
        ref_take(&v->references);
        if (!known) forget_old(e);
    }
    end_turn(&m->turn);
    return code;
}
