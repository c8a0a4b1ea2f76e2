/* The functions of nnport/module.h that number a file's graphs and tensors. */
#include "api/api.h"
#include "session/session.h"

int nnport_module_get_outline(nnport_module *module, const nnport_file_outline **outline) {
    NEED_CLEARED(outline);
    NEED(module);
    TRY(nnport_module_read_tables(module, 0));
    *outline = module->tables.outline;
    return 0;
}

int nnport_module_get_graph(nnport_module *module, uint32_t index,
                            const nnport_file_graph **graph) {
    NEED_CLEARED(graph);
    NEED(module);
    TRY(nnport_module_read_tables(module, index));
    *graph = module->tables.graphs[index];
    return 0;
}

int nnport_module_copy_constant(nnport_module *module, uint32_t graph, int32_t number,
                                void *bytes) {
    NEED(module);
    NEED(bytes);
    TRY(nnport_module_begin_reading(module));
    const int code = nnport_tflite_copy_constant(&module->source, graph, number, bytes);
    return nnport_module_end_reading(module, code);
}

int nnport_signature_create_for_graph(nnport_session *session, uint32_t graph,
                                      nnport_signature **signature) {
    NEED_CLEARED(signature);
    NEED(session);
    return nnport_signature_open_graph(session, graph, signature);
}

int nnport_signature_keep_tensors(const nnport_signature *signature, nnport_numbers tensors,
                                  nnport_signature **successor) {
    NEED_CLEARED(successor);
    NEED(signature);
    if (tensors.count) NEED(tensors.items);
    return nnport_signature_open_successor(signature, tensors, successor);
}
