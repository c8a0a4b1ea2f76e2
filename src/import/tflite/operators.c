/* Finding an operator's row, and listing all that a model lacks. */
#include <stdio.h>

#include "import/tflite/import.h"

static const operator_row *const families[] = {
    nnport_lower_convolution, nnport_lower_arithmetic, nnport_lower_movement,
    nnport_lower_reduction,   nnport_lower_indexing,   nnport_lower_control,
    nnport_lower_recurrent,   nnport_lower_signal,     nnport_lower_custom,
    nnport_lower_audio,       nnport_lower_stablehlo,
};

int32_t nnport_builtin_of(flat_table code) {
    const int32_t small = flat_byte(code, CODE_OLD_BUILTIN), large = flat_int(code, CODE_BUILTIN);
    return MAX(small, large);
}

const operator_row *nnport_operator_row(flat_table code, const char **name) {
#define AS_NAME(name) #name,
    static const char *const names[] = {TFLITE_OPERATORS(AS_NAME)};
    const int32_t builtin = nnport_builtin_of(code);
    *name = builtin == TFL_CUSTOM ? nnport_flat_string(code, CODE_CUSTOM)
            : builtin < TFL_COUNT ? names[builtin]
                                  : NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const operator_row *row = families[i]; row->lower; row++)
            if (row->builtin == builtin && (!row->custom || (*name && !strcmp(row->custom, *name))))
                return row;
    return NULL;
}

enum { BUILTINS, CUSTOMS, FLEX, TYPES, LIST_COUNT };

/* Names without repeats, as ", A, B,". */
typedef struct {
    char text[400];
    bool cut;
} name_list;

typedef struct {
    const model_file *file;
    name_list lists[LIST_COUNT];
    bool edge_tpu;
    bool *met;
    int32_t *waiting; /* subgraphs */
    uint32_t waiting_count;
} survey;

static void note(name_list *list, const char *name) {
    char item[72];
    snprintf(item, sizeof item, ", %.64s,", name);
    if (strstr(list->text, item)) return;
    const size_t end = *list->text ? strlen(list->text) - 1 : 0, length = strlen(item) + 1;
    if (end + length > sizeof list->text)
        list->cut = true;
    else
        memcpy(list->text + end, item, length);
}

static void note_operator(survey *v, flat_table code, const char *name) {
    char number[32];
    snprintf(number, sizeof number, "builtin %d", nnport_builtin_of(code));
    if (!name || nnport_builtin_of(code) != TFL_CUSTOM)
        note(&v->lists[BUILTINS], name ? name : number);
    else if (!strcmp(name, "edgetpu-custom-op"))
        v->edge_tpu = true;
    else
        note(&v->lists[strncmp(name, "Flex", 4) != 0 ? CUSTOMS : FLEX], name);
}

static void note_types(survey *v, const subgraph *g, flat_vector indices) {
    nnport_scope_spend(v->file->bytes.scope, 1 + indices.count / 4);
    for (uint32_t i = 0; i < indices.count; i++) {
        if (flat_int_at(indices, i) == -1) continue;
        const flat_table tensor = tensor_at(g, flat_int_at(indices, i));
        nnport_schema_check_tensor(tensor);
        if (!nnport_tensor_is_supported(tensor))
            note(&v->lists[TYPES], nnport_file_type_name(flat_byte(tensor, TENSOR_TYPE)));
    }
}

static void meet(survey *v, int32_t index) {
    nnport_schema_check_subgraph(v->file, index);
    if (!v->met[index]) v->waiting[v->waiting_count++] = index;
    v->met[index] = true;
}

static void visit(survey *v, const subgraph *g) {
    note_types(v, g, g->inputs);
    note_types(v, g, g->outputs);
    for (uint32_t i = 0; i < g->operators.count; i++) {
        const flat_table table = flat_table_at(g->operators, i, "operator"),
                         code = code_of(v->file, table);
        const char *name;
        const operator_row *row = nnport_operator_row(code, &name);
        if (!row) note_operator(v, code, name);
        note_types(v, g, flat_list(table, OPERATOR_INPUTS));
        note_types(v, g, flat_list(table, OPERATOR_OUTPUTS));
        const flat_vector working = flat_list(table, OPERATOR_INTERMEDIATES);
        nnport_scope_spend(v->file->bytes.scope, working.count / 4);
        for (uint32_t k = 0; k < working.count; k++)
            if (flat_int_at(working, k) != -1)
                nnport_schema_check_tensor(tensor_at(g, flat_int_at(working, k)));
        if (!row) continue;
        const flat_table options = nnport_schema_options(table, row->builtin);
        nnport_scope_spend(v->file->bytes.scope, nnport_callee_count(row, options) / 4);
        for (uint32_t k = nnport_callee_count(row, options); k--;)
            meet(v, nnport_callee(row, options, k));
    }
}

void nnport_survey(const model_file *file, uint32_t entry) {
    scope *s = file->bytes.scope;
    survey v = {file, .met = NEW(s, bool, file->subgraphs.count),
                .waiting = NEW(s, int32_t, file->subgraphs.count)};
    nnport_schema_check_model(file);
    for (meet(&v, (int32_t)entry); v.waiting_count;) {
        const subgraph g = subgraph_at(file, v.waiting[--v.waiting_count]);
        visit(&v, &g);
    }
    if (v.edge_tpu)
        REFUSE(s, "this model is compiled for the Edge TPU (edgetpu-custom-op); use the file that "
                  "was given to "
                  "edgetpu_compiler, whose name lacks \"_edgetpu\"");

    static const char *const words[LIST_COUNT][2] = {
        [BUILTINS] = {"operators", ""},
        [CUSTOMS] = {"custom operators", ""},
        [FLEX] = {"Flex operators",
                  " (these need TensorFlow itself: convert the model again without SELECT_TF_OPS)"},
        [TYPES] = {"tensor types", ""},
    };
    char text[LIST_COUNT * (sizeof(name_list) + 128)];
    size_t length = 0;
    for (int i = 0; i < LIST_COUNT; i++) {
        const name_list *list = &v.lists[i];
        if (!*list->text) continue;
        length += (size_t)snprintf(text + length, sizeof text - length, "; %s %.*s%s%s",
                                   words[i][0], (int)strlen(list->text) - 3, list->text + 2,
                                   list->cut ? " and more" : "", words[i][1]);
    }
    if (length) REFUSE(s, "not supported: %s", text + 2);
}
