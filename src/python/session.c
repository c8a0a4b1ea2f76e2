/* The type Session. */
#include "engine.h"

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
