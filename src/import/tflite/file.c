/* Telling whether a file is a model. */
#include "import/tflite/file.h"

/* What people most often have in place of a model. */
static const char *foreign_kind(const nnport_pool *file) {
    static const struct {
        const char *start, *kind;
    } kinds[] = {
        {"PK\3\4", "a ZIP archive (unpack a .task or .zip file; convert a .keras or PyTorch one)"},
        {"\x1f\x8b", "a gzip archive (unpack it first)"},
        {"\x89HDF", "an HDF5 file (convert it with tf.lite.TFLiteConverter)"},
        {"version https://git-lfs", "a Git LFS pointer (fetch the file with git lfs pull)"},
        {"<!", "a web page (download the raw file)"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const size_t length = strlen(kinds[i].start);
        if (file->length >= length && !memcmp(file->data, kinds[i].start, length))
            return kinds[i].kind;
    }
    return "no \"TFL3\" at byte 4";
}

const model_file *nnport_file_read(scope *s, model_source *source) {
    const nnport_pool *file = &source->constants.file;
    if (file->length < 8 || memcmp((const char *)file->data + 4, "TFL3", 4) != 0)
        REFUSE(s, "expected a .tflite file, found %s", foreign_kind(file));
    model_file *m = NEW(s, model_file, 1);
    m->bytes = (flat_bytes){s, file->data, file->length};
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
