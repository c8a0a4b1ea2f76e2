/* The type Signature: its inputs and outputs, which are numbered together as its ends. */
#include "engine.h"

static void free_signature(PyObject *object) {
    signature_object *self = (signature_object *)object;
    for (uint32_t i = 0; self->ends && i < self->end_count; i++) {
        Py_XDECREF(self->ends[i].dtype);
        Py_XDECREF(self->ends[i].sizes);
    }
    PyMem_Free(self->ends);
    PyMem_Free((void *)self->given);
    WITHOUT_GIL(nnport_signature_free(self->signature));
    Py_DECREF(&self->session->ob_base);
    nnport_py_free(object);
}

static bool find_ends(signature_object *self) {
    const nnport_signature *s = self->signature;
    self->input_count = nnport_signature_input_count(s);
    self->end_count = self->input_count + nnport_signature_output_count(s);
    self->ends = PyMem_Calloc(self->end_count, sizeof *self->ends);
    self->given = PyMem_Calloc(self->end_count, sizeof *self->given);
    if (!self->ends || !self->given) return PyErr_NoMemory();
    for (uint32_t i = 0; i < self->end_count; i++) {
        end *e = &self->ends[i];
        e->tensor = i < self->input_count ? nnport_signature_input(s, i)
                                          : nnport_signature_output(s, i - self->input_count);
        const nnport_dtype_info *type = nnport_dtype_get_info(e->tensor->dtype);
        e->narrow_bits = type->kind != 'b' && type->bits < 8 ? type->bits : 0;
        e->dtype = PyObject_CallFunction(nnport_py.dtype_named, "s", type->name);
        if (!e->dtype) return false;
    }
    return true;
}

PyObject *nnport_py_adopt_signature(session_object *session, int code,
                                    nnport_signature *signature) {
    if (code) return nnport_py_fail(code);
    PyObject *object = new_object(nnport_py.signature_type);
    if (!object) {
        nnport_signature_free(signature);
        return NULL;
    }
    signature_object *self = (signature_object *)object;
    self->session = (session_object *)Py_NewRef(&session->ob_base);
    self->signature = signature;
    if (!find_ends(self)) Py_CLEAR(object);
    return object;
}

static end *end_at(signature_object *self, PyObject *index) {
    const size_t i = PyLong_AsSize_t(index);
    if (i < self->end_count) return nnport_py_is_idle(self->session) ? &self->ends[i] : NULL;
    PyErr_Format(PyExc_IndexError, "the signature has no end %R", index);
    return NULL;
}

/* Making an object may let other threads run, which must not change the tensor meanwhile. */
static PyObject *with_end(PyObject *object, PyObject *index, PyObject *(*make)(end *)) {
    signature_object *self = (signature_object *)object;
    end *e = end_at(self, index);
    if (!e) return NULL;
    self->session->busy = true;
    PyObject *result = make(e);
    self->session->busy = false;
    return result;
}

static PyObject *shape_of(end *e) { return Py_XNewRef(nnport_py_sizes(e)); }

static PyObject *description_of(end *e) {
    const nnport_signature_tensor *t = e->tensor;
    return Py_BuildValue("NONIdiI", nnport_py_text(t->name), e->dtype, shape_of(e), t->dynamic_dims,
                         (double)t->scale, t->zero_point, e->narrow_bits);
}

static PyObject *describe(PyObject *self, PyObject *index) {
    return with_end(self, index, description_of);
}

static PyObject *shape(PyObject *self, PyObject *index) { return with_end(self, index, shape_of); }

static PyObject *declared_size(const nnport_declaration *d, uint32_t i) {
    if (d->shape.dim[i] != NNPORT_UNKNOWN) return PyLong_FromUnsignedLong(d->shape.dim[i]);
    return d->size_names[i] ? nnport_py_text(d->size_names[i]) : Py_NewRef(Py_None);
}

static PyObject *declared_shape(PyObject *object, PyObject *index) {
    signature_object *self = (signature_object *)object;
    const end *e = end_at(self, index);
    if (!e) return NULL;
    const nnport_declaration *d = nnport_signature_declaration(self->signature, e->tensor);
    if (!d || d->shape.rank == NNPORT_UNKNOWN) return Py_NewRef(Py_None);
    PyObject *sizes = PyList_New(0);
    for (uint32_t i = 0; sizes && i < d->shape.rank; i++)
        append_or_clear(&sizes, declared_size(d, i));
    return sizes;
}

static PyObject *is_open(PyObject *object, PyObject *index) {
    signature_object *self = (signature_object *)object;
    const end *e = end_at(self, index);
    if (!e) return NULL;
    const uint32_t output = (uint32_t)(e - self->ends) - self->input_count;
    return PyBool_FromLong(nnport_signature_output_is_open(self->signature, output));
}

static PyObject *view(PyObject *self, PyObject *index) {
    return with_end(self, index, nnport_py_view);
}

static PyObject *read_end(PyObject *self, PyObject *index) {
    return with_end(self, index, nnport_py_copy);
}

static PyObject *write_end(PyObject *self, PyObject *const *arguments, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "expected an index and an array");
    end *e = end_at((signature_object *)self, arguments[0]);
    if (!e) return NULL;
    if (!nnport_py_open_view(e, arguments[1], 0)) return PyBool_FromLong(false);
    memmove(e->tensor->data, e->view.buf, e->view.len);
    PyBuffer_Release(&e->view);
    return PyBool_FromLong(true);
}

static PyObject *counts(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const signature_object *self = (signature_object *)object;
    return Py_BuildValue("II", self->input_count, self->end_count - self->input_count);
}

static PyObject *resize(PyObject *object, PyObject *arguments) {
    const signature_object *self = (signature_object *)object;
    unsigned input;
    PyObject *sizes;
    nnport_shape wanted;
    if (!PyArg_ParseTuple(arguments, "IO!", &input, &PyTuple_Type, &sizes)) return NULL;
    if (!nnport_py_read_shape(sizes, &wanted) || !nnport_py_is_idle(self->session)) return NULL;
    return none_unless(nnport_signature_resize(self->signature, input, &wanted));
}

static PyObject *keep_tensors(PyObject *object, PyObject *arguments) {
    const signature_object *self = (signature_object *)object;
    PyObject *int32s;
    if (!PyArg_ParseTuple(arguments, "S", &int32s) || !nnport_py_is_idle(self->session))
        return NULL;
    const nnport_numbers tensors = {PyBytes_Size(int32s) / sizeof(int32_t),
                                    (const int32_t *)PyBytes_AsString(int32s)};
    nnport_signature *successor;
    int code;
    self->session->busy = true;
    WITHOUT_GIL(code = nnport_signature_keep_tensors(self->signature, tensors, &successor));
    self->session->busy = false;
    return nnport_py_adopt_signature(self->session, code, successor);
}

static PyObject *is_prepared(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const signature_object *self = (signature_object *)object;
    if (!nnport_py_is_idle(self->session)) return NULL;
    return PyBool_FromLong(nnport_signature_is_prepared(self->signature));
}

static PyObject *writes_variables(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const signature_object *self = (signature_object *)object;
    if (!nnport_py_is_idle(self->session)) return NULL;
    return PyBool_FromLong(nnport_signature_writes_variables(self->signature));
}

static PyObject *placement(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const signature_object *self = (signature_object *)object;
    if (!nnport_py_is_idle(self->session)) return NULL;
    const ANeuralNetworksCompilation *compilation = nnport_signature_compilation(self->signature);
    const char *device, *why;
    PyObject *devices = PyList_New(0);
    self->session->busy = true;
    for (uint32_t i = 0;
         devices && !nnport_compilation_get_placement(compilation, i, &device, &why); i++)
        append_or_clear(&devices, nnport_py_text(device ? device : ""));
    self->session->busy = false;
    return devices;
}

static PyObject *set_time_limit(PyObject *object, PyObject *arguments) {
    unsigned long long nanoseconds;
    if (!PyArg_ParseTuple(arguments, "K", &nanoseconds)) return NULL;
    ((signature_object *)object)->time_limit_ns = nanoseconds;
    return Py_NewRef(Py_None);
}

static PyObject *set_quick_limit(PyObject *object, PyObject *arguments) {
    signature_object *self = (signature_object *)object;
    unsigned long long nanoseconds;
    if (!PyArg_ParseTuple(arguments, "K", &nanoseconds)) return NULL;
    const bool overran = self->overran;
    self->quick_limit_ns = nanoseconds;
    self->overran = false;
    return PyBool_FromLong(overran);
}

static PyObject *interrupt(PyObject *self, PyObject *Py_UNUSED(unused)) {
    nnport_signature_interrupt(((signature_object *)self)->signature);
    return Py_NewRef(Py_None);
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef methods[] = {
    {"counts", counts, METH_NOARGS},
    {"describe", describe, METH_O},
    {"shape", shape, METH_O},
    {"declared_shape", declared_shape, METH_O},
    {"is_open", is_open, METH_O},
    {"view", view, METH_O},
    {"read", read_end, METH_O},
    {"write", FAST(write_end)},
    {"resize", resize, METH_VARARGS},
    {"keep_tensors", keep_tensors, METH_VARARGS},
    {"is_prepared", is_prepared, METH_NOARGS},
    {"writes_variables", writes_variables, METH_NOARGS},
    {"placement", placement, METH_NOARGS},
    {"set_time_limit", set_time_limit, METH_VARARGS},
    {"set_quick_limit", set_quick_limit, METH_VARARGS},
    {"interrupt", interrupt, METH_NOARGS},
    {"prepare", nnport_py_prepare, METH_NOARGS},
    {"run", nnport_py_run, METH_NOARGS},
    {"try_run", nnport_py_try_run, METH_NOARGS},
    {"profile", nnport_py_profile, METH_NOARGS},
    {"misfits", nnport_py_misfits, METH_O},
    {"call", FAST(nnport_py_call)},
    {"try_call", FAST(nnport_py_try_call)},
    {0},
};

PyType_Spec nnport_py_signature_spec = {
    .name = "nnport._engine.Signature",
    .basicsize = sizeof(signature_object),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, free_signature}, {Py_tp_methods, methods}, {0}},
};
