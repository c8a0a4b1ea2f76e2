/* A .litertlm bundle: a header, and then sections, of which one is a .tflite file. */
#ifndef NNPORT_TFLITE_BUNDLE_H
#define NNPORT_TFLITE_BUNDLE_H

#include "import/tflite/flatbuffer.h"

static inline bool is_bundle(const void *data, size_t length) {
    return length >= 8 && !memcmp(data, "LITERTLM", 8);
}

/* The section that is its language model, or else its only model. */
flat_bytes nnport_bundled_model(const flat_bytes *bundle);

#endif
