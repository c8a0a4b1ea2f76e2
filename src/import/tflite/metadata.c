/* TFLITE_METADATA: a FlatBuffer of its own inside a buffer of the model, which describes the inputs
 * and outputs. */
#include <math.h>

#include "import/tflite/file.h"

/* Slots in the tables of metadata_schema.fbs. A union takes two: its type, and then its table. */
enum { METADATA_SUBGRAPHS = 3 };
enum { DESCRIBED_INPUTS = 2, DESCRIBED_OUTPUTS };
enum { DESCRIBED_CONTENT = 3, DESCRIBED_PROCESSES, DESCRIBED_FILES = 6 };
enum { UNION_TYPE, UNION_TABLE };
enum { NORMALISATION_MEAN, NORMALISATION_DEVIATION };
enum { AUDIO_SAMPLE_RATE };
enum { FILE_NAME, FILE_TYPE = 2 };

/* Values of its unions and enums. */
enum { PROCESS_NORMALISATION = 1, CONTENT_AUDIO = 4, FILE_AXIS_LABELS = 2, FILE_VALUE_LABELS };

typedef struct {
    model_source *source;
    const signature_ends *ends;
    uint32_t tensor;
    nnport_tensor_metadata *result;
} request;

static flat_bytes find_metadata(const model_file *file) {
    const flat_vector entries = flat_list(file->root, MODEL_METADATA);
    for (uint32_t i = 0; i < entries.count; i++) {
        const flat_table entry = flat_table_at(entries, i, "metadata");
        if (!strcmp(nnport_flat_string(entry, ENTRY_NAME), "TFLITE_METADATA"))
            return nnport_buffer_bytes(file, (uint32_t)flat_int(entry, ENTRY_BUFFER));
    }
    return (flat_bytes){0};
}

/* Each list has one value, or one for each colour. */
static void read_normalisation(scope *s, flat_table options, nnport_tensor_metadata *result) {
    const flat_vector mean = flat_list(options, NORMALISATION_MEAN),
                      deviation = flat_list(options, NORMALISATION_DEVIATION);
    for (uint32_t i = 0; i < COUNT_OF(result->mean) && mean.count && deviation.count; i++) {
        result->mean[i] = flat_float_at(mean, i % mean.count);
        result->deviation[i] = flat_float_at(deviation, i % deviation.count);
        if (!isfinite(result->mean[i]) || !isnormal(result->deviation[i]))
            REFUSE(s,
                   "metadata: expected a finite mean and a deviation other than 0, found %g and %g",
                   result->mean[i], result->deviation[i]);
    }
}

static void read_tensor(scope *s, flat_table tensor, nnport_tensor_metadata *result) {
    const flat_table content = flat_child(tensor, DESCRIBED_CONTENT);
    if (flat_byte(content, UNION_TYPE) == CONTENT_AUDIO)
        result->sample_rate =
            (uint32_t)flat_int(flat_child(content, UNION_TABLE), AUDIO_SAMPLE_RATE);
    const flat_vector processes = flat_list(tensor, DESCRIBED_PROCESSES),
                      files = flat_list(tensor, DESCRIBED_FILES);
    for (uint32_t i = 0; i < processes.count; i++) {
        const flat_table process = flat_table_at(processes, i, "process");
        if (flat_byte(process, UNION_TYPE) == PROCESS_NORMALISATION)
            read_normalisation(s, flat_child(process, UNION_TABLE), result);
    }
    /* Lists after the first are translations. */
    for (uint32_t i = 0; i < files.count && !result->label_file; i++) {
        const flat_table file = flat_table_at(files, i, "file");
        const uint8_t type = flat_byte(file, FILE_TYPE);
        if (type == FILE_AXIS_LABELS || type == FILE_VALUE_LABELS)
            result->label_file = nnport_flat_string(file, FILE_NAME);
    }
}

static void read_metadata(scope *s, void *argument) {
    const request *r = argument;
    const flat_bytes bytes = find_metadata(nnport_file_read(s, r->source));
    if (!bytes.size) return;
    if (bytes.size < 8 || memcmp(bytes.data + 4, "M001", 4) != 0)
        REFUSE(s, "metadata: expected \"M001\" at its byte 4");
    const flat_vector subgraphs = flat_list(flat_follow(&bytes, 0), METADATA_SUBGRAPHS);
    if (r->ends->entry >= subgraphs.count) return;
    const bool is_input = r->tensor < r->ends->input_count;
    const uint32_t index = is_input ? r->tensor : r->tensor - r->ends->input_count;
    const flat_vector tensors = flat_list(flat_table_at(subgraphs, r->ends->entry, "subgraph"),
                                          is_input ? DESCRIBED_INPUTS : DESCRIBED_OUTPUTS);
    if (index < tensors.count) read_tensor(s, flat_table_at(tensors, index, "tensor"), r->result);
    if (!r->result->label_file) return;
    char **kept = &r->ends->label_files[r->tensor];
    if (!*kept) *kept = lasting(s, strdup(r->result->label_file));
    r->result->label_file = *kept;
}

int nnport_tflite_read_metadata(model_source *source, const signature_ends *ends, uint32_t tensor,
                                nnport_tensor_metadata *result) {
    return nnport_scope_run(source->name, read_metadata, &(request){source, ends, tensor, result});
}
