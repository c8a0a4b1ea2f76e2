/* The type Module. */
#include "engine.h"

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
