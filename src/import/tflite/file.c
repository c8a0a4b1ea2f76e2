/* The format, and the root of a file. */
#include "import/tflite/file.h"

#include "import/tflite/bundle.h"

static bool is_tflite(const void *data, size_t length) {
    return length >= 8 && !memcmp((const char *)data + 4, "TFL3", 4);
}

static bool recognises(const nnport_pool *file) {
    return is_tflite(file->data, file->length) || is_bundle(file->data, file->length);
}

const model_format nnport_tflite_format = {
    .recognises = recognises,
    .open = nnport_tflite_read_signatures,
    .read_ends = nnport_tflite_read_ends,
    .import = nnport_tflite_import,
    .read_metadata = nnport_tflite_read_metadata,
};

const model_file *nnport_file_read(scope *s, model_source *source) {
    const nnport_pool *file = &source->constants.file;
    model_file *m = NEW(s, model_file, 1);
    m->bytes = (flat_bytes){s, file->data, file->length};
    if (is_bundle(file->data, file->length)) m->bytes = nnport_bundled_model(&m->bytes);
    if (!is_tflite(m->bytes.data, m->bytes.size))
        REFUSE(s, "expected a .tflite file, found no \"TFL3\" at byte 4");
    m->source = source;
    m->root = flat_follow(&m->bytes, 0);
    if (flat_int(m->root, MODEL_VERSION) != SCHEMA_VERSION)
        REFUSE(s, "expected schema version %d, found %d", SCHEMA_VERSION,
               flat_int(m->root, MODEL_VERSION));
    m->codes = flat_list(m->root, MODEL_CODES);
    m->subgraphs = flat_list(m->root, MODEL_SUBGRAPHS);
    m->buffers = flat_list(m->root, MODEL_BUFFERS);
    m->signatures = flat_list(m->root, MODEL_SIGNATURES);
    return m;
}
