#include "import/import.h"

#include <search.h>

static int by_name(const void *a, const void *b) {
    return strcmp(((const module_variable *)a)->name, ((const module_variable *)b)->name);
}

static void free_variable(void *v) {
    free(((module_variable *)v)->initial);
    free(v);
}

module_variable *nnport_module_variable(scope *s, model_source *source, const char *name) {
    void **unlisted = nnport_scope_own(s, free);
    const size_t size = strlen(name) + 1;
    module_variable *fresh = *unlisted = lasting(s, calloc(1, sizeof *fresh + size));
    memcpy(fresh->name, name, size);
    module_variable *v =
        *(module_variable **)lasting(s, tsearch(fresh, &source->variables, by_name));
    if (v != fresh) return v;
    *unlisted = NULL;
    v->number = source->variable_count++;
    return v;
}

void nnport_source_free(model_source *source) {
    for (uint32_t i = 0; i < source->signature_count; i++) free(source->signatures[i]);
    free((void *)source->signatures);
    if (source->index) source->format->free_index(source->index);
    tdestroy(source->variables, free_variable);
    nnport_free_constants(&source->constants);
    free(source->name);
}

void nnport_ends_free(signature_ends *ends) {
    for (uint32_t i = 0; i < ends->input_count + ends->output_count; i++) {
        free((void *)ends->tensors[i].name);
        free(ends->label_files[i]);
    }
    free(ends->tensors);
    free(ends->numbers);
    free((void *)ends->label_files);
    free((void *)ends->declarations);
}

void nnport_imported_free(imported *result) {
    nnport_builder_free(result->graph);
    free(result->output_shapes);
    free(result->uses);
}
