/* A signature's shapes, and the variant that goes with them. */
#include <inttypes.h>

#include "session/session.h"

int nnport_signature_set_shape(nnport_signature *s, uint32_t index, const nnport_shape *shape) {
    nnport_signature_tensor *t = &s->tensors[index];
    const char *file = s->session->module->source.name;
    const bool known = shape_is_known(shape);
    const size_t size = nnport_dtype_get_info(t->dtype)->size;
    const uint64_t length = known ? saturating_mul(shape_count(shape), size) : 0;
    if (length > MAX_TENSOR_BYTES)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "%s: \"%.80s\": expected under 4 GiB, found %" PRIu64 " bytes",
                                     file, t->name, length);
    /* A decoder's caches grow by a little in every run. */
    buffer *own = &s->ends[index].own;
    const size_t ample = MIN(own->capacity + own->capacity / 2, MAX_TENSOR_BYTES);
    const size_t needed = known ? length : CACHE_LINE;
    if (!nnport_buffer_reserve(own, needed > own->capacity ? MAX(needed, ample) : needed))
        return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "%s: no memory for \"%.80s\"",
                                     file, t->name);
    s->ends[index].reshaped |= !shape_equal(shape, &t->shape);
    t->data = own->data;
    t->shape = *shape;
    t->length = length;
    return 0;
}

static void leave_variant(nnport_signature *s) {
    nnport_execution_free(s->execution);
    if (s->variant && s->variant->compilation)
        nnport_partition_trim(s->variant->compilation->partition);
    nnport_variant_release(s->variant);
    s->execution = NULL;
    s->variant = NULL;
}

static bool is_interrupted(void *signature) { return ((nnport_signature *)signature)->interrupted; }

static bool keeps_fixed_sizes(const nnport_signature *s) {
    for (uint32_t i = 0; i < input_count_of(s); i++) {
        const nnport_signature_tensor *declared = &s->entry->ends.tensors[i];
        for (uint32_t d = 0; d < NNPORT_MAX_RANK; d++)
            if (s->tensors[i].shape.dim[d] != declared->shape.dim[d] &&
                !(declared->dynamic_dims >> d & 1))
                return false;
    }
    return true;
}

/* Adds what the file says to what is known of an output. Nothing is computed from that: files get
 * it wrong. */
static nnport_shape expected_shape(const nnport_signature *s, uint32_t index,
                                   const nnport_shape *known) {
    const nnport_signature_tensor *declared = &s->entry->ends.tensors[index];
    nnport_shape shape = *known, said = declared->shape;
    const bool holds = keeps_fixed_sizes(s);
    for (uint32_t d = 0; d < said.rank; d++)
        if (!holds || declared->dynamic_dims >> d & 1) said.dim[d] = NNPORT_UNKNOWN;
    if (!(declared->dynamic_dims & NNPORT_OPEN_RANK) && nnport_shapes_agree(&shape, &said))
        shape_refine(&shape, &said);
    return shape;
}

/* Gives the ends their shapes, and their places in the variant's graph. */
static int lay_out_ends(nnport_signature *s) {
    const imported *made = &s->variant->made;
    uint32_t next = 0;
    for (uint32_t i = 0; i < input_count_of(s); i++)
        s->ends[i].binding = s->tensors[i].length ? next++ : NONE;
    for (uint32_t i = 0; i < made->use_count; i++) next += made->uses[i].read;
    for (uint32_t i = input_count_of(s); i < end_count_of(s); i++) {
        const nnport_shape *shape = &made->output_shapes[i - input_count_of(s)];
        s->ends[i].open = !shape_is_known(shape);
        const nnport_shape shown = s->ends[i].open ? expected_shape(s, i, shape) : *shape;
        TRY(nnport_signature_set_shape(s, i, &shown));
        s->ends[i].binding = s->ends[i].open || s->tensors[i].length ? next++ : NONE;
    }
    s->bound = false;
    return 0;
}

static int enter_variant(nnport_signature *s) {
    TRY(lay_out_ends(s));
    if (!s->variant->compilation) return 0;
    nnport_status st;
    if (nnport_execution_create(s->variant->compilation, &s->execution, &st))
        return module_failure(s->session->module, &st);
    s->execution->reusable = true;
    s->execution->loop = (loop_limits){UINT64_MAX, is_interrupted, s};
    return 0;
}

static int update(nnport_signature *s, bool *guessed) {
    const import_request request = {&s->entry->ends, s->tensors, nnport_session_form_of,
                                    s->session};
    if (!s->variant || !nnport_variant_suits(s->variant, &request)) {
        variant *next;
        TRY(nnport_variant_get(s->session->module, s->entry, &request, &next, guessed));
        leave_variant(s);
        s->variant = next;
        const int code = enter_variant(s);
        if (code) leave_variant(s);
        TRY(code);
    }
    s->resized = false;
    s->epoch = s->session->epoch;
    return 0;
}

int nnport_signature_update(nnport_signature *s) {
    return is_up_to_date(s) ? 0 : update(s, &(bool){false});
}

/* A file gives an open size as 1. That suits a batch, but a picture or sequence of that size
 * may be too small. */
static bool awaits_sizes(const nnport_signature *s) {
    for (const nnport_signature_tensor *t = s->tensors; t < s->tensors + input_count_of(s); t++)
        if (t->dynamic_dims >> (t->shape.rank > 1)) return true;
    return false;
}

static int start(nnport_signature *s) {
    for (uint32_t i = 0; i < end_count_of(s); i++) s->tensors[i] = s->entry->ends.tensors[i];
    for (uint32_t i = 0; i < input_count_of(s); i++)
        TRY(nnport_signature_set_shape(s, i, &s->tensors[i].shape));
    bool guessed = false;
    const bool waits = s->session->module->source.format->lacks_open_sizes && awaits_sizes(s);
    const int code = waits ? ANEURALNETWORKS_OP_FAILED : update(s, &guessed);
    if (code != ANEURALNETWORKS_OP_FAILED || !(guessed || awaits_sizes(s))) return code;
    for (uint32_t i = input_count_of(s); i < end_count_of(s); i++) {
        const nnport_shape unknown = {NNPORT_UNKNOWN};
        const nnport_shape shown = waits ? expected_shape(s, i, &unknown) : unknown;
        TRY(nnport_signature_set_shape(s, i, &shown));
    }
    return 0;
}

int nnport_signature_allocate(nnport_session *session, entry_point *entry, nnport_signature **out) {
    const size_t count = (size_t)entry->ends.input_count + entry->ends.output_count;
    nnport_signature *s = *out =
        calloc(1, sizeof *s + count * (sizeof(nnport_signature_tensor) + sizeof(end)));
    if (!s)
        return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for a signature");
    ref_take(&session->references);
    s->session = session;
    s->entry = entry;
    s->ends = (end *)(s->tensors + count);
    return 0;
}

int nnport_signature_open(nnport_session *session, const char *name, nnport_signature **out) {
    entry_point *entry;
    nnport_signature *s;
    TRY(nnport_module_entry_point(session->module, name, &entry));
    TRY(nnport_signature_allocate(session, entry, &s));
    const int code = start(s);
    if (code)
        nnport_signature_close(s);
    else
        *out = s;
    return code;
}

void nnport_signature_close(nnport_signature *s) {
    if (!s) return;
    leave_variant(s);
    for (uint32_t i = 0; i < end_count_of(s); i++) nnport_buffer_release(s->ends[i].own.data);
    nnport_session_release(s->session);
    free(s);
}
