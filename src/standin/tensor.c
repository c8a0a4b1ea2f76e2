/* The functions that take a tensor. NULL, which is what a bad index gives, is taken as an empty
 * one. */
#include <string.h>

#include "graph.h"

TfLiteType TfLiteTensorType(const TfLiteTensor *t) { return t ? t->type : kTfLiteNoType; }
int32_t TfLiteTensorNumDims(const TfLiteTensor *t) { return t ? t->dims->size : -1; }
size_t TfLiteTensorByteSize(const TfLiteTensor *t) { return t ? t->bytes : 0; }
const char *TfLiteTensorName(const TfLiteTensor *t) { return t ? t->name : NULL; }

int32_t TfLiteTensorDim(const TfLiteTensor *t, int32_t dimension) {
    return dimension >= 0 && dimension < TfLiteTensorNumDims(t) ? t->dims->data[dimension] : -1;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *t) {
    return t ? t->params : (TfLiteQuantizationParams){0};
}

void *TfLiteTensorData(const TfLiteTensor *t) {
    return t && !nnport_graph_keep((tensor *)t) ? t->data.data : NULL;
}

static TfLiteStatus check_copy(const tensor *t, const void *bytes, size_t length) {
    const reporter to = reporter_of(t->graph);
    if (length != t->shown.bytes)
        return nnport_refuse(to, "\"%s\": expected %zu bytes to copy, found %zu", t->shown.name,
                             t->shown.bytes, length);
    if (length && !bytes) return nnport_refuse(to, "\"%s\": the buffer is NULL", t->shown.name);
    if (length && !t->shown.data.data)
        return nnport_refuse(to, "\"%s\" has no data until tensors are allocated", t->shown.name);
    return kTfLiteOk;
}

static TfLiteStatus check_writable(const tensor *t) {
    const bool is_inner = !t->is_input && !t->shown.is_variable && t->output == NOT_AN_OUTPUT;
    if (!is_inner && !is_constant(t)) return kTfLiteOk;
    return nnport_refuse(reporter_of(t->graph), "cannot write to \"%s\": it is %s", t->shown.name,
                         is_constant(t) ? "a constant" : "an inner tensor");
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *t, const void *bytes, size_t length) {
    if (!t) return nnport_refuse((reporter){0}, "cannot copy to a tensor that is NULL");
    TRY(check_writable((tensor *)t));
    TRY(check_copy((tensor *)t, bytes, length));
    if (length) memmove(t->data.data, bytes, length);
    return kTfLiteOk;
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *t, void *bytes, size_t length) {
    if (!t) return nnport_refuse((reporter){0}, "cannot copy from a tensor that is NULL");
    TRY(nnport_graph_keep((tensor *)t));
    TRY(check_copy((const tensor *)t, bytes, length));
    if (length) memmove(bytes, t->data.data, length);
    return kTfLiteOk;
}
