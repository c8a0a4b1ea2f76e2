/* The types Module and Session. */
#include "engine.h"

/* ---- Module. ---- */

static nnport_module *module_of(PyObject *self) { return ((module_object *)self)->module; }

static PyObject *open_module(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                             PyObject *Py_UNUSED(keywords)) {
    PyObject *source; /* a path, or the file's own bytes */
    int is_path;
    nnport_module_options options = {sizeof options};
    if (!PyArg_ParseTuple(arguments, "SpzI", &source, &is_path, &options.device, &options.threads))
        return NULL;
    const char *bytes = PyBytes_AsString(source);
    const size_t length = PyBytes_Size(source);
    module_object *self = (module_object *)new_object(nnport_py.module_type);
    if (!self) return NULL;
    int code;
    if (is_path)
        WITHOUT_GIL(code = nnport_module_open(bytes, &options, &self->module));
    else
        WITHOUT_GIL(code = nnport_module_open_bytes(bytes, length, &options, &self->module));
    if (!code) return &self->ob_base;
    Py_DECREF(&self->ob_base);
    return nnport_py_fail(code);
}

static void free_module(PyObject *self) {
    WITHOUT_GIL(nnport_module_free(module_of(self)));
    nnport_py_free(self);
}

static PyObject *signatures(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const nnport_module *module = module_of(self);
    PyObject *names = PyList_New(0);
    for (uint32_t i = 0; names && i < nnport_module_signature_count(module); i++)
        append_or_clear(&names, nnport_py_text(nnport_module_signature_name(module, i)));
    return names;
}

static PyObject *file_bytes(PyObject *self, PyObject *Py_UNUSED(unused)) {
    nnport_module *module = module_of(self);
    PyObject *content = PyBytes_FromStringAndSize(NULL, nnport_module_file_size(module));
    if (!content) return NULL;
    char *bytes = PyBytes_AsString(content);
    int code;
    WITHOUT_GIL(code = nnport_module_copy_file(module, bytes));
    if (!code) return content;
    Py_DECREF(content);
    return nnport_py_fail(code);
}

static PyObject *new_session(PyObject *self, PyObject *Py_UNUSED(unused)) {
    session_object *made = (session_object *)new_object(nnport_py.session_type);
    if (!made) return NULL;
    sem_init(&made->turn.handed_over, false, 0);
    const int code = nnport_session_create(module_of(self), &made->session);
    if (!code) return &made->ob_base;
    Py_DECREF(&made->ob_base);
    return nnport_py_fail(code);
}

static PyObject *description(PyObject *self, PyObject *Py_UNUSED(unused)) {
    const nnport_description *d = nnport_module_description(module_of(self));
    if (!d) return Py_NewRef(Py_None);
    PyObject *properties = PyList_New(0);
    for (uint32_t i = 0; properties && i < d->property_count; i++) {
        const nnport_property *p = &d->properties[i];
        append_or_clear(&properties,
                        Py_BuildValue("NN", nnport_py_text(p->key), nnport_py_text(p->value)));
    }
    return Py_BuildValue("NNNNNLN", nnport_py_text(d->producer), nnport_py_text(d->domain),
                         nnport_py_text(d->text), nnport_py_text(d->graph_name),
                         nnport_py_text(d->graph_text), (long long)d->version, properties);
}

static PyMethodDef module_methods[] = {
    {"signatures", signatures, METH_NOARGS},
    {"file_bytes", file_bytes, METH_NOARGS},
    {"description", description, METH_NOARGS},
    {"new_session", new_session, METH_NOARGS},
    {"outline", nnport_py_outline, METH_NOARGS},
    {"graph", nnport_py_graph, METH_VARARGS},
    {"has_variables", nnport_py_has_variables, METH_VARARGS},
    {"tensor", nnport_py_tensor, METH_VARARGS},
    {"constant", nnport_py_constant, METH_VARARGS},
    {0},
};

PyType_Spec nnport_py_module_spec = {
    .name = "nnport._engine.Module",
    .basicsize = sizeof(module_object),
    .slots = (PyType_Slot[]){{Py_tp_new, open_module},
                             {Py_tp_dealloc, free_module},
                             {Py_tp_methods, module_methods},
                             {0}},
};

/* ---- Session. ---- */

bool nnport_py_is_idle(const session_object *session) {
    if (!session->busy) return true;
    nnport_py_refuse(ANEURALNETWORKS_BAD_STATE, nnport_py_text("another call is using the model"));
    return false;
}

static void free_session(PyObject *object) {
    session_object *self = (session_object *)object;
    sem_destroy(&self->turn.handed_over);
    WITHOUT_GIL(nnport_session_free(self->session));
    nnport_py_free(object);
}

static PyObject *enter(PyObject *self, PyObject *Py_UNUSED(unused)) {
    return nnport_py_take_turn(&((session_object *)self)->turn) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *leave(PyObject *self, PyObject *Py_UNUSED(unused)) {
    nnport_py_end_turn(&((session_object *)self)->turn);
    return Py_NewRef(Py_None);
}

static PyObject *reset(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const session_object *self = (session_object *)object;
    return nnport_py_is_idle(self) ? none_unless(nnport_session_reset(self->session)) : NULL;
}

static PyObject *set_seed(PyObject *object, PyObject *arguments) {
    const session_object *self = (session_object *)object;
    unsigned long long seed;
    if (!PyArg_ParseTuple(arguments, "K", &seed) || !nnport_py_is_idle(self)) return NULL;
    return none_unless(nnport_session_set_seed(self->session, seed));
}

static PyObject *reset_graph(PyObject *object, PyObject *arguments) {
    session_object *self = (session_object *)object;
    unsigned graph;
    if (!PyArg_ParseTuple(arguments, "I", &graph) || !nnport_py_is_idle(self)) return NULL;
    int code;
    self->busy = true;
    WITHOUT_GIL(code = nnport_session_reset_graph(self->session, graph));
    self->busy = false;
    return none_unless(code);
}

static PyObject *variable(PyObject *object, PyObject *arguments) {
    session_object *self = (session_object *)object;
    unsigned graph;
    int number, code;
    PyObject *sizes;
    nnport_shape shape;
    nnport_signature_tensor found;
    end e = {&found};
    if (!PyArg_ParseTuple(arguments, "IiOO", &graph, &number, &e.dtype, &sizes)) return NULL;
    const nnport_shape *wanted = sizes == Py_None ? NULL : &shape;
    if ((wanted && !nnport_py_read_shape(sizes, &shape)) || !nnport_py_is_idle(self)) return NULL;
    self->busy = true;
    WITHOUT_GIL(code = nnport_session_get_variable(self->session, graph, number, wanted, &found));
    PyObject *array = code ? nnport_py_fail(code) : nnport_py_view(&e);
    self->busy = false;
    Py_XDECREF(e.sizes);
    return array;
}

static PyObject *named_signature(PyObject *object, PyObject *name) {
    session_object *self = (session_object *)object;
    char *key = NULL;
    if (name != Py_None && PyBytes_AsStringAndSize(name, &key, NULL)) return NULL;
    if (!nnport_py_is_idle(self)) return NULL;
    nnport_signature *made;
    int code;
    self->busy = true;
    WITHOUT_GIL(code = nnport_signature_create(self->session, key, &made));
    self->busy = false;
    return nnport_py_adopt_signature(self, code, made);
}

static PyObject *graph_signature(PyObject *object, PyObject *arguments) {
    session_object *self = (session_object *)object;
    unsigned graph;
    if (!PyArg_ParseTuple(arguments, "I", &graph) || !nnport_py_is_idle(self)) return NULL;
    nnport_signature *made;
    int code;
    self->busy = true;
    WITHOUT_GIL(code = nnport_signature_create_for_graph(self->session, graph, &made));
    self->busy = false;
    return nnport_py_adopt_signature(self, code, made);
}

static PyMethodDef session_methods[] = {
    {"__enter__", enter, METH_NOARGS},
    {"__exit__", leave, METH_VARARGS},
    {"reset", reset, METH_NOARGS},
    {"set_seed", set_seed, METH_VARARGS},
    {"reset_graph", reset_graph, METH_VARARGS},
    {"variable", variable, METH_VARARGS},
    {"signature", named_signature, METH_O},
    {"graph_signature", graph_signature, METH_VARARGS},
    {0},
};

PyType_Spec nnport_py_session_spec = {
    .name = "nnport._engine.Session",
    .basicsize = sizeof(session_object),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, free_session}, {Py_tp_methods, session_methods}, {0}},
};
