#include "session/session.h"

#include <unistd.h>

int nnport_session_open(nnport_module *m, nnport_session **out) {
    uint64_t seed;
    if (getentropy(&seed, sizeof seed))
        return nnport_report_failure(ANEURALNETWORKS_OP_FAILED, "cannot draw a seed: %m");
    nnport_session *s = *out = malloc(sizeof *s);
    if (!s) return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for a session");
    ref_take(&m->references);
    *s = (nnport_session){.references = 1, .module = m, .seed = seed};
    return 0;
}

void nnport_session_release(nnport_session *s) {
    if (!s || !ref_drop(&s->references)) return;
    for (uint32_t i = 0; i < s->variable_count; i++) {
        nnport_buffer_release(s->variables[i].now.data);
        nnport_buffer_release(s->variables[i].next.data);
    }
    free(s->variables);
    nnport_module_release(s->module);
    free(s);
}

void nnport_session_unset(nnport_session *s, bool only_streams) {
    for (uint32_t i = 0; i < s->variable_count; i++)
        if (!only_streams || s->variables[i].follows_seed) s->variables[i].set = false;
    s->epoch++;
}

const variable_form *nnport_session_form_of(const void *session, uint32_t number) {
    const nnport_session *s = session;
    return number < s->variable_count && s->variables[number].set ? &s->variables[number].form
                                                                  : NULL;
}

static int no_memory(const nnport_session *s) {
    return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "%s: no memory for a variable",
                                 s->module->source.name);
}

static bool make_room(nnport_session *s, uint32_t number) {
    const uint32_t before = s->variable_count;
    if (!RESERVE(s->variables, s->variable_count, number + 1ULL)) return false;
    memset(s->variables + before, 0, (s->variable_count - before) * sizeof *s->variables);
    return true;
}

static int give_first_value(nnport_session *s, held_variable *held, const variable_use *use) {
    const module_variable *v = use->variable;
    const size_t length = byte_size(use->before.type, &use->before.shape);
    const void *earlier = held->now.data;
    if (!nnport_buffer_reserve(&held->now, length)) return no_memory(s);
    /* The golden ratio puts near seeds far apart, and the shift leaves room to count on. */
    const uint64_t position = s->seed * UINT64_C(0x9e3779b97f4a7c15) >> 2;
    take_turn(&s->module->turn); /* another signature's import may be adding an initial value */
    if (v->follows_seed)
        memcpy(held->now.data, &position, sizeof position);
    else if (v->initial && v->initial_length == length)
        memcpy(held->now.data, v->initial, length);
    else if (held->now.data == earlier || use->before.zero_point)
        memset(held->now.data, type_is_q8(use->before.type) ? use->before.zero_point : 0, length);
    end_turn(&s->module->turn);
    held->form = use->before;
    held->follows_seed = v->follows_seed;
    held->set = true;
    s->epoch++;
    return 0;
}

int nnport_session_ready(nnport_session *s, const variable_use *use) {
    const uint32_t number = use->variable->number;
    if (number >= s->variable_count && !make_room(s, number)) return no_memory(s);
    held_variable *held = &s->variables[number];
    if (use->read && !held->set) TRY(give_first_value(s, held, use));
    if (!use->written || use->in_place) return 0;
    const size_t length = use->length_after == SIZE_MAX ? 0 : use->length_after;
    return nnport_buffer_reserve(&held->next, length) ? 0 : no_memory(s);
}

void nnport_session_commit(nnport_session *s, const variable_use *use, const nnport_shape *shape) {
    held_variable *held = &s->variables[use->variable->number];
    const buffer written = held->next;
    held->next = held->now;
    held->now = written;
    if (use->read && shape_equal(shape, &use->before.shape)) return;
    variable_form form = use->before;
    form.shape = *shape;
    s->epoch += !held->set || !is_same_form(&form, &held->form);
    held->form = form;
    held->set = true;
}
