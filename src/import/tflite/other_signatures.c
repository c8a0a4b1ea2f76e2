/* Signatures share their variables, so one of them cannot be imported with no
 * regard to the rest. */
#include "import/tflite/import.h"

static int32_t builtin_at(const importer *im, flat_table operator_table) {
    const char *name;
    nnport_scope_spend(im->pass->main->scope, 1);
    const operator_row *row = nnport_operator_row(code_of(im->file, operator_table), &name);
    return row ? row->builtin : -1;
}

/* The subgraph of the first CALL_ONCE in another, or -1. */
static int32_t initialiser_of(const importer *im, int32_t index) {
    const flat_vector operators = subgraph_at(im->file, index).operators;
    for (uint32_t i = 0; i < operators.count; i++) {
        const flat_table table = flat_table_at(operators, i, "operator");
        if (builtin_at(im, table) == TFL_CALL_ONCE)
            return flat_int(nnport_schema_options(table, TFL_CALL_ONCE), 0);
    }
    return -1;
}

static bool has_operator(const importer *im, int32_t builtin) {
    for (uint32_t i = 0; i < im->file->codes.count; i++) {
        const char *name;
        const operator_row *row =
            nnport_operator_row(flat_table_at(im->file->codes, i, "operator code"), &name);
        if (row && row->builtin == builtin) return true;
    }
    return false;
}

static int32_t entry_of(const importer *im, uint32_t signature) {
    return flat_int(flat_table_at(im->file->signatures, signature, "signature"),
                    SIGNATURE_SUBGRAPH);
}

void nnport_borrow_initial_values(importer *im) {
    if (im->file->signatures.count < 2 || !has_operator(im, TFL_CALL_ONCE)) return;
    if (initialiser_of(im, (int32_t)im->pass->request->ends->entry) >= 0) return;
    for (uint32_t i = 0; i < im->file->signatures.count; i++) {
        const int32_t initialiser = initialiser_of(im, entry_of(im, i));
        if (initialiser >= 0) nnport_initialise_variables(im, initialiser);
    }
}
