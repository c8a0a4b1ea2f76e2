/* One run of a signature: its ends and its variables are bound to one reusable execution. */
#include "session/session.h"

static const char *file_of(const nnport_signature *s) { return s->session->module->source.name; }

/* The input binding that an output binding may share its memory with, or NONE. */
static uint32_t tie_of(const nnport_signature *s, uint32_t output) {
    return nnport_partition_tie(s->variant->compilation->partition,
                                output - s->execution->input_count);
}

/* An output whose shape depends on data, unless the caller has given it a buffer. */
static bool may_grow(const end *e) { return e->open && e->given == e->own.data; }

static bool overlap(const end *a, const end *b) {
    const uintptr_t first = (uintptr_t)a->given, second = (uintptr_t)b->given;
    return first < second + b->room && second < first + a->room && a->room && b->room;
}

/* An output that lies over an input is computed elsewhere, and copied at the end. */
static int choose_placing(const nnport_signature *s, uint32_t output, placing *how) {
    const end *e = &s->ends[output];
    for (uint32_t i = 0; i < output; i++) {
        if (!overlap(&s->ends[i], e)) continue;
        if (i >= input_count_of(s))
            return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                         "%s: the outputs \"%.80s\" and \"%.80s\" overlap",
                                         file_of(s), s->tensors[i].name, s->tensors[output].name);
        if (s->ends[i].given != e->given || tie_of(s, e->binding) != s->ends[i].binding)
            *how |= BOUND_THROUGH_COPY;
    }
    return 0;
}

static int bind_ends(nnport_signature *s, const void *const *inputs, void *const *outputs) {
    bool foreign = false;
    for (uint32_t i = 0; i < end_count_of(s); i++) {
        const bool is_input = i < input_count_of(s);
        const void *given = is_input  ? (inputs ? inputs[i] : NULL)
                            : outputs ? outputs[i - input_count_of(s)]
                                      : NULL;
        foreign |= given != NULL;
        if (!given) given = s->tensors[i].data;
        s->bound &= given == s->ends[i].given;
        s->bound &= !s->ends[i].open || given == s->tensors[i].data; /* its shape may be another */
        s->ends[i].given = given;
        s->ends[i].room = may_grow(&s->ends[i]) ? s->ends[i].own.capacity : s->tensors[i].length;
    }
    for (uint32_t i = 0; i < end_count_of(s) && !s->bound; i++) {
        const end *e = &s->ends[i];
        placing how = may_grow(e) ? BOUND_GROWING : BOUND_DIRECTLY;
        nnport_status st;
        if (e->binding == NONE) continue;
        if (foreign && i >= input_count_of(s)) TRY(choose_placing(s, i, &how));
        if (nnport_execution_rebind(s->execution, e->binding, (void *)e->given, e->room, how, &st))
            return module_failure(s->session->module, &st);
        if (e->open)
            s->execution->bindings[e->binding].declared =
                may_grow(e) ? (nnport_shape){NNPORT_UNKNOWN} : s->tensors[i].shape;
    }
    s->bound = true;
    return 0;
}

#define EACH_USE(use, s)                                      \
    for (const variable_use *(use) = (s)->variant->made.uses; \
         (use) != (s)->variant->made.uses + (s)->variant->made.use_count; (use)++)

static bool is_open(const variable_use *use) { return use->length_after == SIZE_MAX; }

static int bind_buffer(nnport_signature *s, uint32_t index, const buffer *b, placing how) {
    if (execution_swap(s->execution, index, b->data, b->capacity)) return 0;
    nnport_status st;
    if (!nnport_execution_rebind(s->execution, index, b->data, b->capacity, how, &st)) return 0;
    return module_failure(s->session->module, &st);
}

static int bind_variables(nnport_signature *s) {
    EACH_USE (use, s) {
        TRY(nnport_session_ready(s->session, use));
        if (!s->execution) continue;
        const held_variable *held = &s->session->variables[use->variable->number];
        const buffer *written = use->in_place ? &held->now : &held->next;
        const placing how = is_open(use) ? BOUND_GROWING : BOUND_DIRECTLY;
        if (use->input != NONE) TRY(bind_buffer(s, use->input, &held->now, BOUND_DIRECTLY));
        if (use->output != NONE) TRY(bind_buffer(s, use->output, written, how));
    }
    return 0;
}

static const nnport_shape *written_shape(const nnport_signature *s, const variable_use *use) {
    return is_open(use) ? &s->execution->bindings[use->output].slot.layout.shape : &use->after;
}

/* Takes the variables that have outgrown their buffers from the execution's own memory. */
static int collect_open_variables(nnport_signature *s) {
    EACH_USE (use, s) {
        if (!use->written || !is_open(use)) continue;
        buffer *next = &s->session->variables[use->variable->number].next;
        const size_t length = byte_size(use->before.type, written_shape(s, use));
        if (length <= next->capacity) continue;
        if (!nnport_buffer_reserve(next, length))
            return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY,
                                         "%s: no memory for a variable", file_of(s));
        memcpy(next->data, s->execution->bindings[use->output].slot.data, length);
    }
    return 0;
}

/* Takes the outputs whose shapes depend on data. One that did not fit is in the
 * execution's own memory. */
static int collect_open_outputs(nnport_signature *s) {
    for (uint32_t i = input_count_of(s); i < end_count_of(s); i++) {
        if (!may_grow(&s->ends[i])) continue;
        const slot *result = &s->execution->bindings[s->ends[i].binding].slot;
        const size_t room = s->ends[i].own.capacity;
        TRY(nnport_signature_set_shape(s, i, &result->layout.shape));
        if (s->tensors[i].length <= room) continue;
        memcpy(s->tensors[i].data, result->data, s->tensors[i].length);
        s->bound = false;
    }
    return 0;
}

static int compute(nnport_signature *s) {
    rt_execution *e = s->execution;
    e->timeout_ns = s->time_limit_ns;
    e->profiler = s->profiler;
    e->profiler_user = s->profiler_user;
    nnport_status st;
    st.code = nnport_execution_compute(e, &st);
    const bool late = st.code == ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT ||
                      st.code == ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT;
    if (late && s->time_limit_ns && !s->interrupted)
        return nnport_report_failure(ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT,
                                     "%s: the run has passed its time limit of %g s", file_of(s),
                                     1e-9 * (double)s->time_limit_ns);
    if (st.code) return module_failure(s->session->module, &st);
    int code = collect_open_variables(s);
    if (!code) code = collect_open_outputs(s);
    if (code) nnport_undo(&e->undo);
    return code;
}

/* The caller has made room for the lengths that it knew. */
static int check_given_outputs(nnport_signature *s, void *const *outputs) {
    for (uint32_t i = input_count_of(s); i < end_count_of(s); i++) s->ends[i].reshaped = false;
    TRY(nnport_signature_update(s));
    for (uint32_t i = input_count_of(s); i < end_count_of(s); i++) {
        if (!outputs[i - input_count_of(s)]) continue;
        if (!shape_is_known(&s->tensors[i].shape))
            return nnport_report_failure(
                ANEURALNETWORKS_BAD_DATA,
                "%s: the shape of \"%.80s\" depends on data, so it cannot be given a buffer",
                file_of(s), s->tensors[i].name);
        if (s->ends[i].reshaped)
            return nnport_report_failure(
                ANEURALNETWORKS_BAD_STATE,
                "%s: the shapes have changed: prepare before giving outputs", file_of(s));
    }
    return 0;
}

int nnport_signature_execute(nnport_signature *s, const void *const *inputs, void *const *outputs) {
    atomic_store_explicit(&s->interrupted, false, memory_order_relaxed);
    TRY(outputs ? check_given_outputs(s, outputs) : nnport_signature_update(s));
    if (s->execution) TRY(bind_ends(s, inputs, outputs));
    TRY(bind_variables(s));
    if (s->execution) TRY(compute(s));
    EACH_USE (use, s)
        if (use->written && !use->in_place)
            nnport_session_commit(s->session, use, written_shape(s, use));
    return 0;
}
