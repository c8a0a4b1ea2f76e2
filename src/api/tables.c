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

int nnport_session_get_variable(nnport_session *session, uint32_t graph, int32_t number,
                                const nnport_shape *shape, nnport_signature_tensor *found) {
    NEED(session);
    NEED(found);
    REFUSE_IF(shape && (shape->rank > NNPORT_MAX_RANK || !shape_is_known(shape)), BAD_DATA,
              "expected a known shape with a rank of at most %d", NNPORT_MAX_RANK);
    const held_variable *held;
    TRY(nnport_session_variable_tensor(session, graph, number, shape != NULL, shape, &held));
    *found = (nnport_signature_tensor){
        .name = "",
        .shape = held->form.shape,
        .scale = held->form.scale,
        .zero_point = held->form.zero_point,
        .data = held->now.data,
        .length = byte_size(held->form.type, &held->form.shape),
    };
    return 0;
}

int nnport_session_reset_graph(nnport_session *session, uint32_t graph) {
    NEED(session);
    TRY(nnport_module_read_tables(session->module, graph));
    const nnport_file_graph *g = session->module->tables.graphs[graph];
    const held_variable *held;
    for (uint32_t i = 0; i < g->tensor_count; i++)
        if (g->tensors[i].is_variable)
            TRY(nnport_session_variable_tensor(session, graph, (int32_t)i, true, NULL, &held));
    return 0;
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
