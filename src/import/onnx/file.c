/* The format, the root of a file, and the memory of its index. */
#include <stdarg.h>

#include "import/onnx/reader.h"

typedef struct index_block {
    struct index_block *older;
    size_t left;
    max_align_t data[];
} index_block;

void *nnport_onnx_keep(reader *r, size_t count, size_t size) {
    enum { BLOCK_BYTES = 1 << 15, BYTES_IN_A_STEP = 32 };
    const uint64_t wanted = saturating_mul(count, size);
    nnport_scope_spend(r->scope, wanted / BYTES_IN_A_STEP);
    const size_t length = round_up(MAX(wanted, 1), sizeof(int64_t));
    index_block *b = r->file->blocks;
    if (!b || b->left < length) {
        const size_t room = MAX(length, BLOCK_BYTES);
        b = lasting(r->scope, calloc(1, sizeof *b + room));
        b->older = r->file->blocks;
        b->left = room;
        r->file->blocks = b;
    }
    b->left -= length;
    return (char *)b->data + b->left;
}

const char *nnport_onnx_keep_text(reader *r, wire text) {
    return text.length ? memcpy(KEEP(r, char, text.length + 1), text.at, text.length) : "";
}

static void free_index(void *index) {
    onnx_file *file = index;
    for (index_block *b = file->blocks, *older; b; b = older) {
        older = b->older;
        free(b);
    }
    free(file);
}

void nnport_onnx_lack(reader *r, const char *format, ...) {
    enum { ROOM = 128 };
    char *item = NEW(r->scope, char, ROOM);
    nnport_scope_spend(r->scope, 4);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, ROOM, format, arguments);
    va_end(arguments);
    const qualified_name name = {r->lacking, {(const uint8_t *)item, strlen(item)}};
    if (nnport_name_define(r->scope, &r->names, name, item)) return;
    const size_t length = strlen(r->lacking);
    snprintf(r->lacking + length, sizeof r->lacking - length, "%s%s", length ? ", " : "", item);
}

uint32_t nnport_onnx_opset(scope *s, wire message, uint32_t field, uint32_t otherwise) {
    int64_t version = otherwise;
    EACH_FIELD (s, opset, message)
        if (opset.number == field && is_standard_domain(wire_bytes(s, opset.bytes, OPSET_DOMAIN)))
            version = wire_integer(s, opset.bytes, OPSET_VERSION);
    if (version < 0 || version > NEWEST_OPSET)
        REFUSE(s, "expected an opset of at most %d, found %lld", NEWEST_OPSET, (long long)version);
    return (uint32_t)version;
}

static void read_file(scope *s, void *argument) {
    model_source *source = argument;
    const nnport_pool *bytes = &source->constants.file;
    source->index = lasting(s, calloc(1, sizeof(onnx_file)));
    reader r = {s, source, source->index, {bytes->data, bytes->length}};
    const int64_t version = wire_integer(s, r.model, MODEL_IR_VERSION);
    if (version > NEWEST_IR_VERSION)
        REFUSE(s, "expected an IR version of at most %d, found %lld", NEWEST_IR_VERSION,
               (long long)version);
    const uint32_t graph_count = nnport_wire_count(s, r.model, MODEL_GRAPH);
    if (graph_count != 1) REFUSE(s, "damaged: expected one graph, found %u", graph_count);

    const wire graph = wire_bytes(s, r.model, MODEL_GRAPH);
    nnport_onnx_read_graphs(&r, graph, nnport_onnx_opset(s, r.model, MODEL_OPSET, 0));
    nnport_onnx_read_interface(&r, graph);
    if (*r.lacking) REFUSE(s, "not supported: %s", r.lacking);
}

static int open_file(model_source *source) {
    return nnport_scope_run(source->name, read_file, source);
}

/* The format has no mark, but its writers put the version first. */
static bool is_onnx(const nnport_pool *file) {
    const uint8_t *bytes = file->data;
    return file->length > 2 && bytes[0] == MODEL_IR_VERSION << 3 && bytes[1] && bytes[1] < 0x80;
}

const model_format nnport_onnx_format = {
    .recognises = is_onnx,
    .open = open_file,
    .read_ends = nnport_onnx_read_ends,
    .import = nnport_onnx_import,
    .free_index = free_index,
    .lacks_open_sizes = true,
};
