/* What a file declares: its inputs and outputs, and its properties. */
#include <inttypes.h>

#include "import/onnx/reader.h"

static void read_sizes(reader *r, wire shape, nnport_declaration *sizes) {
    scope *s = r->scope;
    const uint32_t rank = nnport_wire_count(s, shape, SHAPE_DIMENSION);
    if (rank > NNPORT_MAX_RANK)
        REFUSE(s, "expected ranks of at most %d, found %u", NNPORT_MAX_RANK, rank);
    sizes->shape.rank = 0;
    EACH_FIELD (s, field, shape) {
        if (field.number != SHAPE_DIMENSION) continue;
        const wire_field size = nnport_wire_find(s, field.bytes, DIMENSION_SIZE);
        const wire name = wire_bytes(s, field.bytes, DIMENSION_NAME);
        const bool is_fixed = size.number && size.integer >= 0;
        if (size.integer > INT32_MAX)
            REFUSE(s, "expected sizes under 2^31, found %" PRId64, size.integer);
        const uint32_t d = sizes->shape.rank++;
        sizes->shape.dim[d] = is_fixed ? (uint32_t)size.integer : NNPORT_UNKNOWN;
        if (!is_fixed && name.length) sizes->size_names[d] = nnport_onnx_keep_text(r, name);
    }
}

const declaration *nnport_onnx_read_declaration(reader *r, wire value_info) {
    scope *s = r->scope;
    declaration *d = KEEP(r, declaration, 1);
    d->sizes.shape.rank = NNPORT_UNKNOWN;
    EACH_FIELD (s, kind, wire_bytes(s, value_info, VALUE_TYPE)) {
        if (kind.number == TYPE_OF_SEQUENCE) nnport_onnx_lack(r, "sequences");
        if (kind.number == TYPE_OF_MAP) nnport_onnx_lack(r, "maps");
        if (kind.number == TYPE_OF_SPARSE) nnport_onnx_lack(r, "sparse tensors");
        if (kind.number == TYPE_OF_OPTIONAL) nnport_onnx_lack(r, "optional values");
        if (kind.number != TYPE_OF_TENSOR) continue;
        const int64_t code = wire_integer(s, kind.bytes, TENSOR_TYPE_ELEMENT);
        if (code) d->type = nnport_onnx_type(code);
        if (code && d->type->bits < 8)
            nnport_onnx_lack(r, d->type->bits ? "%s inputs and outputs" : "%s tensors",
                             d->type->name);
        const wire_field shape = nnport_wire_find(s, kind.bytes, TENSOR_TYPE_SHAPE);
        if (shape.number) read_sizes(r, shape.bytes, &d->sizes);
    }
    return d;
}

static void read_properties(reader *r, wire main_graph) {
    scope *s = r->scope;
    const uint32_t count = nnport_wire_count(s, r->model, MODEL_PROPERTY);
    nnport_property *next = KEEP(r, nnport_property, count);
    nnport_description *description = KEEP(r, nnport_description, 1);
    r->source->description = description;
    *description = (nnport_description){
        .producer = nnport_onnx_keep_text(r, wire_bytes(s, r->model, MODEL_PRODUCER)),
        .domain = nnport_onnx_keep_text(r, wire_bytes(s, r->model, MODEL_DOMAIN)),
        .text = nnport_onnx_keep_text(r, wire_bytes(s, r->model, MODEL_DESCRIPTION)),
        .graph_name = nnport_onnx_keep_text(r, wire_bytes(s, main_graph, GRAPH_NAME)),
        .graph_text = nnport_onnx_keep_text(r, wire_bytes(s, main_graph, GRAPH_DESCRIPTION)),
        .version = wire_integer(s, r->model, MODEL_VERSION),
        .property_count = count,
        .properties = next,
    };
    EACH_FIELD (s, field, r->model) {
        if (field.number != MODEL_PROPERTY) continue;
        next->key = nnport_onnx_keep_text(r, wire_bytes(s, field.bytes, ENTRY_KEY));
        next->value = nnport_onnx_keep_text(r, wire_bytes(s, field.bytes, ENTRY_VALUE));
        next++;
    }
}

static int32_t end_number(const onnx_graph *g, uint32_t end) {
    return end < g->inputs.count ? g->inputs.numbers[end]
                                 : g->outputs.numbers[end - g->inputs.count];
}

void nnport_onnx_read_interface(reader *r, wire main_graph) {
    const onnx_graph *g = r->file->graphs[0];
    if (*r->lacking) return;
    for (uint32_t i = 0; i < g->inputs.count; i++)
        if (!g->tensors[g->inputs.numbers[i]].declared->type)
            REFUSE(r->scope, "damaged: the input \"%.80s\" has no type", r->file->end_names[i]);
    /* People add bare names to the outputs, to see what is inside. */
    bool has_bare_name = false;
    for (uint32_t i = 0; i < g->outputs.count; i++)
        has_bare_name |= !g->tensors[g->outputs.numbers[i]].declared->type;
    if (has_bare_name) nnport_onnx_infer_outputs(r, g);
    read_properties(r, main_graph);
}

/* An open size starts as 1. */
static void describe_end(const declaration *d, nnport_signature_tensor *t) {
    const bool has_rank = d->sizes.shape.rank != NNPORT_UNKNOWN;
    t->dtype = d->type->dtype;
    t->shape = has_rank ? d->sizes.shape : (nnport_shape){0};
    for (uint32_t i = 0; i < t->shape.rank; i++) {
        if (t->shape.dim[i] != NNPORT_UNKNOWN) continue;
        t->shape.dim[i] = 1;
        t->dynamic_dims |= 1u << i;
    }
    if (!has_rank) t->dynamic_dims = NNPORT_OPEN_RANK;
}

typedef struct {
    const onnx_file *file;
    signature_ends *ends;
} request;

static void read_ends(scope *s, void *argument) {
    const request *r = argument;
    const onnx_graph *g = r->file->graphs[0];
    signature_ends *ends = r->ends;
    const uint32_t count = g->inputs.count + g->outputs.count;
    ends->tensors = lasting(s, calloc(count + 1ULL, sizeof *ends->tensors));
    ends->numbers = lasting(s, calloc(count + 1ULL, sizeof *ends->numbers));
    ends->label_files = lasting(s, calloc(count + 1ULL, sizeof *ends->label_files));
    ends->declarations = lasting(s, calloc(count + 1ULL, sizeof(nnport_declaration *)));
    ends->input_count = g->inputs.count;
    ends->output_count = g->outputs.count;
    for (uint32_t i = 0; i < count; i++) {
        ends->numbers[i] = end_number(g, i);
        const declaration *d = g->tensors[ends->numbers[i]].declared;
        ends->declarations[i] = &d->sizes;
        ends->tensors[i].name = lasting(s, strdup(r->file->end_names[i]));
        describe_end(d, &ends->tensors[i]);
    }
}

int nnport_onnx_read_ends(model_source *source, const char *signature, signature_ends *ends) {
    if (signature)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "%s: no signature \"%s\"; it has none", source->name,
                                     signature);
    return nnport_scope_run(source->name, read_ends, &(request){source->index, ends});
}
