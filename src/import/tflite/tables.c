/* Copies a file's tables into plain structures, without judging whether the model can run. */
#include "import/tables.h"

#include "import/tflite/import.h"

struct table_block {
    struct table_block *earlier;
    max_align_t data[];
};

typedef struct {
    model_source *source;
    file_tables *tables;
    uint32_t graph;
    scope *scope;
    const model_file *file;
} reading;

/* Tables may overlap, so their size is not bounded by the file's: the bytes count as steps. */
static void *allocate(const reading *r, size_t count, size_t size) {
    if (!count) return NULL;
    nnport_scope_spend(r->scope, 1 + count * size / 64);
    struct table_block *block = lasting(r->scope, calloc(1, sizeof *block + count * size));
    block->earlier = r->tables->blocks;
    r->tables->blocks = block;
    return block->data;
}

void nnport_tables_free_blocks(file_tables *tables, const struct table_block *last_kept) {
    while (tables->blocks != last_kept) {
        struct table_block *latest = tables->blocks;
        tables->blocks = latest->earlier;
        free(latest);
    }
}

static const char *copy_text(const reading *r, const char *text) {
    const size_t size = strlen(text) + 1;
    return memcpy(allocate(r, size, 1), text, size);
}

static nnport_numbers copy_numbers(const reading *r, flat_vector stored) {
    if (!stored.at) return (nnport_numbers){0};
    int32_t *items = allocate(r, stored.count + 1ULL, sizeof *items);
    for (uint32_t i = 0; i < stored.count; i++) items[i] = (int32_t)flat_unsigned_at(stored, i);
    return (nnport_numbers){stored.count, items};
}

static nnport_numbers copy_tensor_numbers(const reading *r, const subgraph *g, flat_vector stored,
                                          bool optional) {
    const nnport_numbers numbers = copy_numbers(r, stored);
    for (uint32_t i = 0; i < numbers.count; i++)
        if (!optional || numbers.items[i] != -1) tensor_at(g, numbers.items[i]);
    return numbers;
}

/* ---- The outline. ---- */

static const nnport_file_alias *read_aliases(const reading *r, const subgraph *g,
                                             flat_vector stored) {
    nnport_file_alias *aliases = allocate(r, stored.count, sizeof *aliases);
    for (uint32_t i = 0; i < stored.count; i++) {
        const flat_table alias = flat_table_at(stored, i, "name");
        aliases[i].name = copy_text(r, nnport_flat_string(alias, ALIAS_NAME));
        aliases[i].tensor = flat_int(alias, ALIAS_TENSOR);
        tensor_at(g, aliases[i].tensor);
    }
    return aliases;
}

static nnport_file_signature read_signature(const reading *r, flat_table signature) {
    const uint32_t graph = (uint32_t)flat_int(signature, SIGNATURE_SUBGRAPH);
    const subgraph g = subgraph_at(r->file, graph);
    const flat_vector inputs = flat_list(signature, SIGNATURE_INPUTS);
    const flat_vector outputs = flat_list(signature, SIGNATURE_OUTPUTS);
    return (nnport_file_signature){
        .key = copy_text(r, nnport_flat_string(signature, SIGNATURE_KEY)),
        .graph = graph,
        .input_count = inputs.count,
        .output_count = outputs.count,
        .inputs = read_aliases(r, &g, inputs),
        .outputs = read_aliases(r, &g, outputs),
    };
}

static void read_outline(scope *s, void *argument) {
    reading *r = argument;
    r->scope = s;
    r->file = nnport_file_read(s, r->source);
    subgraph_at(r->file, 0);
    const flat_vector stored = r->file->signatures;
    nnport_file_signature *signatures = allocate(r, stored.count, sizeof *signatures);
    for (uint32_t i = 0; i < stored.count; i++)
        signatures[i] = read_signature(r, flat_table_at(stored, i, "signature"));
    nnport_file_outline *outline = allocate(r, 1, sizeof *outline);
    *outline = (nnport_file_outline){r->file->subgraphs.count, stored.count, signatures};
    r->tables->graphs = allocate(r, outline->graph_count, sizeof *r->tables->graphs);
    r->tables->outline = outline;
}

int nnport_tflite_read_outline(model_source *source, file_tables *tables) {
    return nnport_scope_run(source->name, read_outline, &(reading){source, tables});
}

/* ---- A graph. ---- */

static void read_blocks(const reading *r, flat_table blocks, nnport_file_tensor *t) {
    const subgraph g = subgraph_at(r->file, r->graph);
    t->block_size = flat_int(blocks, BLOCKWISE_SIZE);
    t->block_scales = flat_int(blocks, BLOCKWISE_SCALES);
    t->block_zero_points = flat_int(blocks, BLOCKWISE_ZERO_POINTS);
    tensor_at(&g, t->block_scales);
    if (t->block_zero_points != -1) tensor_at(&g, t->block_zero_points);
}

static void read_quantisation(const reading *r, flat_table quantisation, nnport_file_tensor *t) {
    if (flat_byte(quantisation, QUANT_DETAILS_KIND) == DETAILS_BLOCKWISE)
        read_blocks(r, flat_child(quantisation, QUANT_DETAILS), t);
    const flat_vector stored_scales = flat_list(quantisation, QUANT_SCALES);
    const flat_vector stored_points = nnport_flat_vector(quantisation, QUANT_ZERO_POINTS, 8);
    const uint32_t count = stored_scales.count;
    if (!count) return;
    float *scales = allocate(r, count, sizeof *scales);
    int32_t *points = allocate(r, count, sizeof *points);
    for (uint32_t i = 0; i < count; i++) {
        scales[i] = flat_float_at(stored_scales, i);
        if (stored_points.count)
            points[i] = (int32_t)flat_unsigned_at(stored_points, stored_points.count > 1 ? i : 0);
    }
    t->scales = scales;
    t->zero_points = (nnport_numbers){count, points};
    t->quantised_dimension = flat_int(quantisation, QUANT_DIMENSION);
}

static void read_sparsity(const reading *r, flat_table sparsity, nnport_file_tensor *t) {
    const flat_vector stored = flat_list(sparsity, SPARSITY_LEVELS);
    nnport_file_level *levels = allocate(r, stored.count, sizeof *levels);
    for (uint32_t i = 0; i < stored.count; i++) {
        const flat_table level = flat_table_at(stored, i, "sparse dimension");
        levels[i] = (nnport_file_level){
            .compressed = flat_byte(level, LEVEL_IS_SPARSE),
            .size = flat_int(level, LEVEL_SIZE),
            .segments = copy_numbers(r, nnport_sparse_indices(level, LEVEL_SEGMENTS_KIND)),
            .indices = copy_numbers(r, nnport_sparse_indices(level, LEVEL_INDICES_KIND)),
        };
    }
    t->traversal_order = copy_numbers(r, flat_list(sparsity, SPARSITY_ORDER));
    t->block_map = copy_numbers(r, flat_list(sparsity, SPARSITY_BLOCK_MAP));
    t->level_count = stored.count;
    t->levels = levels;
}

static flat_bytes bytes_of(const model_file *file, flat_table tensor) {
    return nnport_buffer_bytes(file, (uint32_t)flat_int(tensor, TENSOR_BUFFER));
}

static nnport_file_tensor read_tensor(const reading *r, flat_table tensor) {
    nnport_file_tensor t = {
        .name = copy_text(r, nnport_flat_string(tensor, TENSOR_NAME)),
        .type = nnport_file_type_name(flat_byte(tensor, TENSOR_TYPE)),
        .shape = copy_numbers(r, flat_list(tensor, TENSOR_SHAPE)),
        .shape_signature = copy_numbers(r, flat_list(tensor, TENSOR_SIGNATURE)),
        .is_variable = flat_byte(tensor, TENSOR_IS_VARIABLE),
        .stored_length = bytes_of(r->file, tensor).size,
        .block_scales = -1,
        .block_zero_points = -1,
    };
    read_quantisation(r, flat_child(tensor, TENSOR_QUANTISATION), &t);
    read_sparsity(r, flat_child(tensor, TENSOR_SPARSITY), &t);
    return t;
}

static nnport_file_operator read_operator(const reading *r, const subgraph *g, flat_table table) {
    const char *name;
    nnport_operator_row(code_of(r->file, table), &name);
    return (nnport_file_operator){
        .name = copy_text(r, name ? name : "unknown"),
        .inputs = copy_tensor_numbers(r, g, flat_list(table, OPERATOR_INPUTS), true),
        .outputs = copy_tensor_numbers(r, g, flat_list(table, OPERATOR_OUTPUTS), true),
    };
}

static void read_graph(scope *s, void *argument) {
    reading *r = argument;
    r->scope = s;
    r->file = nnport_file_read(s, r->source);
    const subgraph g = subgraph_at(r->file, r->graph);
    nnport_file_tensor *tensors = allocate(r, g.tensors.count, sizeof *tensors);
    for (uint32_t i = 0; i < g.tensors.count; i++)
        tensors[i] = read_tensor(r, tensor_at(&g, (int32_t)i));
    nnport_file_operator *operators = allocate(r, g.operators.count, sizeof *operators);
    for (uint32_t i = 0; i < g.operators.count; i++)
        operators[i] = read_operator(r, &g, flat_table_at(g.operators, i, "operator"));
    nnport_file_graph *graph = allocate(r, 1, sizeof *graph);
    *graph = (nnport_file_graph){
        .inputs = copy_tensor_numbers(r, &g, g.inputs, false),
        .outputs = copy_tensor_numbers(r, &g, g.outputs, false),
        .tensor_count = g.tensors.count,
        .operator_count = g.operators.count,
        .tensors = tensors,
        .operators = operators,
    };
    r->tables->graphs[r->graph] = graph;
}

int nnport_tflite_read_graph(model_source *source, file_tables *tables, uint32_t index) {
    return nnport_scope_run(source->name, read_graph, &(reading){source, tables, index});
}

/* ---- One tensor. ---- */

typedef struct {
    model_source *source;
    uint32_t graph;
    int32_t tensor;
    void *result;
} question;

static void copy_constant(scope *s, void *argument) {
    const question *c = argument;
    const model_file *file = nnport_file_read(s, c->source);
    const subgraph g = subgraph_at(file, c->graph);
    const flat_bytes stored = bytes_of(file, tensor_at(&g, c->tensor));
    if (!stored.size) REFUSE(s, "tensor %d is not a constant", c->tensor);
    memcpy(c->result, stored.data, stored.size);
}

int nnport_tflite_copy_constant(model_source *source, uint32_t graph, int32_t tensor, void *bytes) {
    return nnport_scope_run(source->name, copy_constant, &(question){source, graph, tensor, bytes});
}

static void find_variable(scope *s, void *argument) {
    const question *q = argument;
    const subgraph g = subgraph_at(nnport_file_read(s, q->source), q->graph);
    const flat_table tensor = tensor_at(&g, q->tensor);
    if (!flat_byte(tensor, TENSOR_IS_VARIABLE)) REFUSE(s, "tensor %d is not a variable", q->tensor);
    const value *form = nnport_tensor_form(&(net){s}, tensor);
    if (form->type == HANDLE || form->type == COMPLEX)
        REFUSE(s, "expected a variable of real numbers");
    *(variable_use *)q->result = (variable_use){
        .variable = nnport_module_variable_at(s, q->source, tensor),
        .before = {form->type, form->scale, form->zero_point, form->shape},
        .read = true,
    };
}

int nnport_tflite_find_variable(model_source *source, uint32_t graph, int32_t tensor,
                                variable_use *use) {
    return nnport_scope_run(source->name, find_variable, &(question){source, graph, tensor, use});
}
