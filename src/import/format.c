/* Telling what kind of model a file is. */
#include "import/import.h"

/* What people most often have in place of a model. */
static const char *foreign_kind(const nnport_pool *file) {
    static const struct {
        const char *start, *kind;
    } kinds[] = {
        {"PK\3\4", "a ZIP archive (unpack a .task or .zip file; convert a .keras or PyTorch one)"},
        {"\x1f\x8b", "a gzip archive (unpack it first)"},
        {"\x89HDF", "an HDF5 file (convert it with tf.lite.TFLiteConverter)"},
        {"version https://git-lfs", "a Git LFS pointer (fetch the file with git lfs pull)"},
        {"GGUF", "a GGUF file (it is for llama.cpp; export the model with litert-torch)"},
        {"\x80\2", "a Python pickle, as PyTorch once saved (export the model with litert-torch)"},
        {"<!", "a web page (download the raw file)"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const size_t length = strlen(kinds[i].start);
        if (file->length >= length && !memcmp(file->data, kinds[i].start, length))
            return kinds[i].kind;
    }
    if (file->length >= 10 && !memcmp((const char *)file->data + 4, "\0\0\0\0{\"", 6))
        return "a safetensors file, which has weights but no graph (export the model with "
               "litert-torch)";
    if (file->length >= 8 && !memcmp((const char *)file->data + 4, "ORTM", 4))
        return "a file in the .ort format (use the .onnx file that it was made from)";
    return "no \"TFL3\" at byte 4, and no ONNX version at byte 0";
}

int nnport_source_open(model_source *source) {
    static const model_format *const formats[] = {&nnport_tflite_format, &nnport_onnx_format};
    const nnport_pool *file = &source->constants.file;
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (!formats[i]->recognises(file)) continue;
        source->format = formats[i];
        return source->format->open(source);
    }
    return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                 "%s: expected a .tflite or .onnx file, found %s", source->name,
                                 foreign_kind(file));
}
