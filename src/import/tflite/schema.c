/* Holding a file to the schema that is known here. What a newer writer adds may change the results,
 * so is refused. */
#include "import/tflite/file.h"

#define AS_INDEX(name, which_union, tag, fields) OPTIONS_##name,
enum { NO_OPTIONS, TFLITE_OPTIONS(AS_INDEX) OPTIONS_COUNT };

static const struct {
    const char *name;
    uint8_t which_union, tag, fields;
} option_tables[OPTIONS_COUNT] = {
#define AS_TABLE(name, ...) [OPTIONS_##name] = {#name "Options", __VA_ARGS__},
    TFLITE_OPTIONS(AS_TABLE)};

#define AS_USER(operator, name) [TFL_##operator] = OPTIONS_##name,
static const uint8_t options_taken[TFL_COUNT] = {TFLITE_OPTION_USERS(AS_USER)};

/* A field of one byte, whose values count from 0. */
typedef struct {
    const char *name;
    uint8_t slot, values;
} enumeration;

// clang-format off
#define PADDING(slot) {"padding", slot, 2}
#define ACTIVATION(slot) {"fused_activation_function", slot, 6}
// clang-format on

enum { MOST_ENUMERATIONS = 3 };
static const enumeration option_enumerations[OPTIONS_COUNT][MOST_ENUMERATIONS] = {
    [OPTIONS_Conv2D] = {PADDING(0), ACTIVATION(3), {"quantized_bias_type", 6, TYPE_COUNT}},
    [OPTIONS_DepthwiseConv2D] = {PADDING(0), ACTIVATION(4)},
    [OPTIONS_LSHProjection] = {{"type", 0, 3}},
    [OPTIONS_Pool2D] = {PADDING(0), ACTIVATION(5)},
    [OPTIONS_SVDF] = {ACTIVATION(1)},
    [OPTIONS_RNN] = {ACTIVATION(0)},
    [OPTIONS_FullyConnected] = {ACTIVATION(0),
                                {"weights_format", 1, 2},
                                {"quantized_bias_type", 4, TYPE_COUNT}},
    [OPTIONS_Concatenation] = {ACTIVATION(1)},
    [OPTIONS_Add] = {ACTIVATION(0)},
    [OPTIONS_L2Norm] = {ACTIVATION(0)},
    [OPTIONS_LSTM] = {ACTIVATION(0), {"kernel_type", 3, 2}},
    [OPTIONS_Mul] = {ACTIVATION(0)},
    [OPTIONS_Sub] = {ACTIVATION(0)},
    [OPTIONS_Div] = {ACTIVATION(0)},
    [OPTIONS_SequenceRNN] = {ACTIVATION(1)},
    [OPTIONS_Cast] = {{"in_data_type", 0, TYPE_COUNT}, {"out_data_type", 1, TYPE_COUNT}},
    [OPTIONS_ArgMax] = {{"output_type", 0, TYPE_COUNT}},
    [OPTIONS_TransposeConv] = {PADDING(0), ACTIVATION(3), {"quantized_bias_type", 4, TYPE_COUNT}},
    [OPTIONS_Shape] = {{"out_type", 0, TYPE_COUNT}},
    [OPTIONS_ArgMin] = {{"output_type", 0, TYPE_COUNT}},
    [OPTIONS_BidirectionalSequenceLSTM] = {ACTIVATION(0)},
    [OPTIONS_BidirectionalSequenceRNN] = {ACTIVATION(1)},
    [OPTIONS_UnidirectionalSequenceLSTM] = {ACTIVATION(0)},
    [OPTIONS_MirrorPad] = {{"mode", 0, 2}},
    [OPTIONS_Unique] = {{"idx_out_type", 0, TYPE_COUNT}},
    [OPTIONS_Conv3D] = {PADDING(0), ACTIVATION(4)},
    [OPTIONS_EmbeddingLookupSparse] = {{"combiner", 0, 3}},
    [OPTIONS_StablehloRngBitGenerator] = {{"algorithm", 0, 3}},
    [OPTIONS_ReduceWindow] = {{"reduce_function", 0, 7}},
    [OPTIONS_StableHLOComposite] = {{"composite_attributes_format", 3, 1}},
};

/* The two unions of options, by the slots of their tags. Each table is in the next slot. */
static const enumeration unions[] = {
    {"builtin_options_type", OPERATOR_OPTIONS_KIND, OPTIONS_KINDS},
    {"builtin_options_2_type", OPERATOR_OPTIONS_2_KIND, OPTIONS_2_KINDS},
};

static void check_fields(flat_table table, const char *name, uint32_t known) {
    const uint32_t count = nnport_flat_slot_count(table);
    if (count > known) nnport_scope_spend(table.bytes->scope, count / 16);
    for (uint32_t slot = known; slot < count; slot++)
        if (nnport_flat_field(table, slot))
            REFUSE(table.bytes->scope,
                   "field %u of %s is not supported: it is newer than the schema that nnport knows",
                   slot, name);
}

static void check_value(flat_table table, const char *name, enumeration field) {
    const uint8_t found = flat_byte(table, field.slot);
    if (found >= field.values)
        REFUSE(table.bytes->scope, "%s.%s: expected a value from 0 to %d, found %u", name,
               field.name, field.values - 1, found);
}

flat_table nnport_schema_options(flat_table operator_table, int32_t builtin) {
    const uint8_t kind = options_taken[builtin];
    const flat_table absent = {operator_table.bytes};
    if (kind == NO_OPTIONS) return absent;
    const uint32_t slot = unions[option_tables[kind].which_union - 1].slot;
    return flat_byte(operator_table, slot) == option_tables[kind].tag
               ? flat_child(operator_table, slot + 1)
               : absent;
}

/* Options of a kind that has fields belong to other operators, and LiteRT passes over them. Any
 * other kind had none. */
static void check_fieldless_options(flat_table operator_table, uint32_t which_union) {
    const uint32_t slot = unions[which_union - 1].slot, tag = flat_byte(operator_table, slot);
    if (!tag) return;
    for (size_t i = NO_OPTIONS + 1; i < OPTIONS_COUNT; i++)
        if (option_tables[i].which_union == which_union && option_tables[i].tag == tag) return;
    check_fields(flat_child(operator_table, slot + 1), "its options", 0);
}

void nnport_schema_check_operator(flat_table operator_table, flat_table code, int32_t builtin) {
    check_fields(code, "OperatorCode", CODE_FIELDS);
    check_fields(operator_table, "Operator", OPERATOR_FIELDS);
    check_value(operator_table, "Operator",
                (enumeration){"custom_options_format", OPERATOR_CUSTOM_FORMAT, 1});
    for (uint32_t i = 0; i < COUNT_OF(unions); i++) {
        check_value(operator_table, "Operator", unions[i]);
        check_fieldless_options(operator_table, i + 1);
    }
    const uint8_t kind = options_taken[builtin];
    const flat_table options = nnport_schema_options(operator_table, builtin);
    check_fields(options, option_tables[kind].name, option_tables[kind].fields);
    for (size_t i = 0; i < MOST_ENUMERATIONS && option_enumerations[kind][i].name; i++)
        check_value(options, option_tables[kind].name, option_enumerations[kind][i]);
}

static void check_quantisation(flat_table quantisation) {
    check_fields(quantisation, "QuantizationParameters", QUANT_FIELDS);
    check_value(quantisation, "QuantizationParameters",
                (enumeration){"details_type", QUANT_DETAILS_KIND, DETAILS_KINDS});
    scope *s = quantisation.bytes->scope;
    switch (flat_byte(quantisation, QUANT_DETAILS_KIND)) {
    case DETAILS_CUSTOM: REFUSE(s, "not supported: tensors with CustomQuantization");
    case DETAILS_MULTI_AXIS: REFUSE(s, "not supported: tensors with MultiAxisQuantization");
    case DETAILS_BLOCKWISE:
        check_fields(flat_child(quantisation, QUANT_DETAILS), "BlockwiseQuantization",
                     BLOCKWISE_FIELDS);
        break;
    default: break;
    }
}

static void check_sparsity(flat_table sparsity) {
    static const enumeration lists[] = {
        {"array_segments_type", LEVEL_SEGMENTS_KIND, INDEX_VECTOR_KINDS},
        {"array_indices_type", LEVEL_INDICES_KIND, INDEX_VECTOR_KINDS},
    };
    check_fields(sparsity, "SparsityParameters", SPARSITY_FIELDS);
    const flat_vector levels = flat_list(sparsity, SPARSITY_LEVELS);
    nnport_scope_spend(sparsity.bytes->scope, levels.count);
    for (uint32_t i = 0; i < levels.count; i++) {
        const flat_table level = flat_table_at(levels, i, "sparse dimension");
        check_fields(level, "DimensionMetadata", LEVEL_FIELDS);
        check_value(level, "DimensionMetadata", (enumeration){"format", LEVEL_IS_SPARSE, 2});
        for (size_t k = 0; k < COUNT_OF(lists); k++) {
            check_value(level, "DimensionMetadata", lists[k]);
            check_fields(flat_child(level, lists[k].slot + 1), "SparseIndexVector",
                         INDEX_VECTOR_FIELDS);
        }
    }
}

void nnport_schema_check_tensor(flat_table tensor) {
    check_fields(tensor, "Tensor", TENSOR_FIELDS);
    check_value(tensor, "Tensor", (enumeration){"type", TENSOR_TYPE, TYPE_COUNT});
    check_quantisation(flat_child(tensor, TENSOR_QUANTISATION));
    check_sparsity(flat_child(tensor, TENSOR_SPARSITY));
}

void nnport_schema_check_buffer(flat_table buffer) {
    check_fields(buffer, "Buffer", BUFFER_FIELDS);
}

void nnport_schema_check_subgraph(const model_file *file, int32_t index) {
    check_fields(flat_table_at(file->subgraphs, index, "subgraph"), "SubGraph", SUBGRAPH_FIELDS);
}

static void check_aliases(flat_vector aliases) {
    nnport_scope_spend(aliases.bytes->scope, 1 + aliases.count / 8);
    for (uint32_t i = 0; i < aliases.count; i++)
        check_fields(flat_table_at(aliases, i, "name"), "TensorMap", ALIAS_FIELDS);
}

void nnport_schema_check_model(const model_file *file) {
    check_fields(file->root, "Model", MODEL_FIELDS);
    for (uint32_t i = 0; i < file->signatures.count; i++) {
        const flat_table signature = flat_table_at(file->signatures, i, "signature");
        check_fields(signature, "SignatureDef", SIGNATURE_FIELDS);
        check_aliases(flat_list(signature, SIGNATURE_INPUTS));
        check_aliases(flat_list(signature, SIGNATURE_OUTPUTS));
    }
}
