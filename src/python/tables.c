/* A .tflite file's own tables, as Python's tuples and dicts. */
#include "engine.h"

static nnport_module *module_of(PyObject *self) { return ((module_object *)self)->module; }

static PyObject *list_of(nnport_numbers numbers) {
    PyObject *list = PyList_New(0);
    for (uint32_t i = 0; list && i < numbers.count; i++)
        append_or_clear(&list, PyLong_FromLong(numbers.items[i]));
    return list;
}

static PyObject *aliases_of(const nnport_file_alias *aliases, uint32_t count) {
    PyObject *list = PyList_New(0);
    for (const nnport_file_alias *a = aliases; list && count--; a++)
        append_or_clear(&list, Py_BuildValue("Ni", nnport_py_text(a->name), a->tensor));
    return list;
}

static PyObject *signature_of(const nnport_file_signature *s) {
    return Py_BuildValue("NINN", nnport_py_text(s->key), s->graph,
                         aliases_of(s->inputs, s->input_count),
                         aliases_of(s->outputs, s->output_count));
}

PyObject *nnport_py_outline(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const nnport_file_outline *outline;
    int code;
    WITHOUT_GIL(code = nnport_module_get_outline(module_of(self), &outline));
    if (code) return nnport_py_fail(code);
    PyObject *signatures = PyList_New(0);
    for (uint32_t i = 0; signatures && i < outline->signature_count; i++)
        append_or_clear(&signatures, signature_of(&outline->signatures[i]));
    return Py_BuildValue("IN", outline->graph_count, signatures);
}

static const nnport_file_graph *find_graph(PyObject *self, uint32_t index) {
    const nnport_file_graph *graph;
    int code;
    WITHOUT_GIL(code = nnport_module_get_graph(module_of(self), index, &graph));
    if (code) nnport_py_fail(code);
    return graph;
}

static PyObject *operator_of(const nnport_file_operator *o) {
    return Py_BuildValue("NNN", nnport_py_text(o->name), list_of(o->inputs), list_of(o->outputs));
}

PyObject *nnport_py_graph(PyObject *self, PyObject *arguments) {
    unsigned index;
    int with_operators;
    if (!PyArg_ParseTuple(arguments, "Ip", &index, &with_operators)) return NULL;
    const nnport_file_graph *g = find_graph(self, index);
    if (!g) return NULL;
    PyObject *operators = PyList_New(0);
    for (uint32_t i = 0; operators && with_operators && i < g->operator_count; i++)
        append_or_clear(&operators, operator_of(&g->operators[i]));
    return Py_BuildValue("INNN", g->tensor_count, list_of(g->inputs), list_of(g->outputs),
                         operators);
}

PyObject *nnport_py_has_variables(PyObject *self, PyObject *arguments) {
    unsigned index;
    const nnport_file_graph *g =
        PyArg_ParseTuple(arguments, "I", &index) ? find_graph(self, index) : NULL;
    if (!g) return NULL;
    bool found = false;
    for (uint32_t i = 0; i < g->tensor_count; i++) found |= g->tensors[i].is_variable;
    return PyBool_FromLong(found);
}

static const nnport_file_tensor *find_tensor(PyObject *self, uint32_t graph, uint32_t index) {
    const nnport_file_graph *g = find_graph(self, graph);
    if (g && index < g->tensor_count) return &g->tensors[index];
    if (g) PyErr_Format(PyExc_ValueError, "graph %u has no tensor %u", graph, index);
    return NULL;
}

/* For lists that may be long: the bytes of so many int32 or float32. */
static PyObject *words_of(const void *items, uint32_t count) {
    return PyBytes_FromStringAndSize(items, 4 * (Py_ssize_t)count);
}

static PyObject *levels_of(const nnport_file_tensor *t) {
    PyObject *list = PyList_New(0);
    for (uint32_t i = 0; list && i < t->level_count; i++) {
        const nnport_file_level *l = &t->levels[i];
        append_or_clear(&list, Py_BuildValue("NiNN", PyBool_FromLong(l->compressed), l->size,
                                             words_of(l->segments.items, l->segments.count),
                                             words_of(l->indices.items, l->indices.count)));
    }
    return list;
}

PyObject *nnport_py_tensor(PyObject *self, PyObject *arguments) {
    unsigned graph, index;
    if (!PyArg_ParseTuple(arguments, "II", &graph, &index)) return NULL;
    const nnport_file_tensor *t = find_tensor(self, graph, index);
    if (!t) return NULL;
    // clang-format off
    return Py_BuildValue("{sN ss sN sN sN sn sN sN si si si si sN sN sN}",
        "name", nnport_py_text(t->name),
        "type", t->type,
        "shape", list_of(t->shape),
        "shape_signature", list_of(t->shape_signature),
        "is_variable", PyBool_FromLong(t->is_variable),
        "stored_length", (Py_ssize_t)t->stored_length,
        "scales", words_of(t->scales, t->zero_points.count),
        "zero_points", words_of(t->zero_points.items, t->zero_points.count),
        "quantised_dimension", t->quantised_dimension,
        "block_size", t->block_size,
        "block_scales", t->block_scales,
        "block_zero_points", t->block_zero_points,
        "traversal_order", list_of(t->traversal_order),
        "block_map", t->block_map.items ? list_of(t->block_map) : Py_NewRef(Py_None),
        "levels", levels_of(t));
    // clang-format on
}

PyObject *nnport_py_constant(PyObject *self, PyObject *arguments) {
    unsigned graph, index;
    if (!PyArg_ParseTuple(arguments, "II", &graph, &index)) return NULL;
    const nnport_file_tensor *t = find_tensor(self, graph, index);
    PyObject *content = t ? PyByteArray_FromStringAndSize(NULL, t->stored_length) : NULL;
    if (!content) return NULL;
    char *bytes = PyByteArray_AsString(content);
    int code;
    WITHOUT_GIL(code = nnport_module_copy_constant(module_of(self), graph, index, bytes));
    if (!code) return content;
    Py_DECREF(content);
    return nnport_py_fail(code);
}
