#include "copies.h"

#include <string.h>

#include "description.h"

void nnport_unpack_to_end(const tensor *t, const nnport_signature_tensor *end) {
    const uint8_t *pairs = t->shown.data.uint8;
    uint8_t *values = end->data;
    for (size_t i = 0; i < end->length; i++) values[i] = pairs[i / 2] >> i % 2 * 4 & 15;
}

void nnport_copy_from_end(tensor *t, const nnport_signature_tensor *end) {
    const uint8_t *values = end->data;
    uint8_t *pairs = t->shown.data.uint8;
    if (!is_packed(t)) {
        memcpy(pairs, values, end->length);
        return;
    }
    memset(pairs, 0, t->shown.bytes);
    for (size_t i = 0; i < end->length; i++) pairs[i / 2] |= (values[i] & 15) << i % 2 * 4;
}

static TfLiteStatus find_variable(const tensor *t, nnport_signature_tensor *found) {
    const graph *g = t->graph;
    nnport_session *session = g->interpreter->session;
    const int code = nnport_session_get_variable(session, g->index, index_of(t), NULL, found);
    return nnport_checked(reporter_of(g), code);
}

static TfLiteStatus check_length(const tensor *t, const nnport_signature_tensor *held) {
    if (held->length == t->shown.bytes && t->shown.data.data) return kTfLiteOk;
    return nnport_refuse(reporter_of(t->graph), "cannot show the variable \"%s\" as %s",
                         t->shown.name, TfLiteTypeGetName(t->shown.type));
}

TfLiteStatus nnport_load_variable(tensor *t) {
    nnport_signature_tensor held;
    TRY(find_variable(t, &held));
    nnport_tensor_reshape(t, (const int *)held.shape.dim, (int)held.shape.rank);
    TRY(nnport_tensor_use_memory(t));
    TRY(check_length(t, &held));
    memcpy(t->shown.data.data, held.data, held.length);
    return kTfLiteOk;
}

TfLiteStatus nnport_load_variables(graph *g) {
    for (uint32_t i = 0; g->has_watched && i < g->file->tensor_count; i++)
        if (g->tensors[i].is_watched) TRY(nnport_load_variable(&g->tensors[i]));
    return kTfLiteOk;
}

TfLiteStatus nnport_store_variables(graph *g) {
    for (uint32_t i = 0; g->has_watched && i < g->file->tensor_count; i++) {
        const tensor *t = &g->tensors[i];
        nnport_signature_tensor held;
        if (!t->is_watched) continue;
        TRY(find_variable(t, &held));
        TRY(check_length(t, &held));
        memcpy(held.data, t->shown.data.data, held.length);
    }
    return kTfLiteOk;
}
