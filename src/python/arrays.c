/* Between tensors and NumPy's arrays. */
#include "engine.h"

static uint32_t rank_of(const nnport_shape *shape) {
    return shape->rank == NNPORT_UNKNOWN ? 1 : shape->rank;
}

static uint32_t size_at(const nnport_shape *shape, uint32_t axis) {
    const bool known = shape->rank != NNPORT_UNKNOWN && shape->dim[axis] != NNPORT_UNKNOWN;
    return known ? shape->dim[axis] : 0;
}

PyObject *nnport_py_sizes(end *e) {
    const nnport_shape *shape = &e->tensor->shape;
    if (e->sizes && !memcmp(shape, &e->sizes_of, sizeof *shape)) return e->sizes;
    Py_CLEAR(e->sizes);
    e->sizes_of = *shape;
    PyObject *sizes = PyTuple_New(rank_of(&e->sizes_of));
    for (uint32_t i = 0; sizes && i < rank_of(&e->sizes_of); i++) {
        PyObject *size = PyLong_FromUnsignedLong(size_at(&e->sizes_of, i));
        if (!size || PyTuple_SetItem(sizes, i, size)) Py_CLEAR(sizes);
    }
    e->sizes = sizes;
    return sizes;
}

bool nnport_py_read_shape(PyObject *sizes, nnport_shape *shape) {
    const Py_ssize_t rank = PyTuple_Size(sizes);
    if (rank < 0) return false;
    if (rank > NNPORT_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "expected a rank of at most %d, found %zd", NNPORT_MAX_RANK,
                     rank);
        return false;
    }
    *shape = (nnport_shape){(uint32_t)rank};
    for (Py_ssize_t i = 0; i < rank; i++) {
        PyObject *item = PyTuple_GetItem(sizes, i);
        const Py_ssize_t size = PyNumber_AsSsize_t(item, NULL);
        if (PyErr_Occurred()) return false;
        if (size < 0 || size > UINT32_MAX) {
            const char *format = "a dimension: expected a number from 0 to 2^32 - 1, found %S";
            PyErr_Format(PyExc_ValueError, format, item);
            return false;
        }
        shape->dim[i] = (uint32_t)size;
    }
    return true;
}

static bool has_type(const end *e, PyObject *array) {
    PyObject *dtype = PyObject_GetAttr(array, nnport_py.dtype_attribute);
    const bool same = dtype && PyObject_RichCompareBool(dtype, e->dtype, Py_EQ) > 0;
    Py_XDECREF(dtype);
    return same;
}

static bool has_shape(const array_view *view, const nnport_signature_tensor *t) {
    if ((uint32_t)view->ndim != rank_of(&t->shape) || (size_t)view->len != t->length) return false;
    for (int i = 0; i < view->ndim; i++)
        if (view->shape[i] != size_at(&t->shape, i)) return false;
    return true;
}

static bool is_in_range(const end *e) {
    const bool is_signed = nnport_dtype_get_info(e->tensor->dtype)->kind == 'i';
    const uint8_t *numbers = e->view.buf, offset = is_signed << (e->narrow_bits - 1);
    uint8_t seen = 0;
    for (Py_ssize_t i = 0; i < e->view.len; i++) seen |= (uint8_t)(numbers[i] + offset);
    return !(seen >> e->narrow_bits);
}

bool nnport_py_open_view(end *e, PyObject *array, int flags) {
    /* A subclass may give its elements another meaning, as a mask does. */
    PyTypeObject *type = Py_TYPE(array), *ndarray = (PyTypeObject *)nnport_py.ndarray;
    if (type != ndarray && !(flags & VIEW_WRITABLE && PyType_IsSubtype(type, ndarray)))
        return false;
    if (!has_type(e, array) || PyObject_GetBuffer(array, &e->view, flags | VIEW_CONTIGUOUS)) {
        PyErr_Clear();
        return false;
    }
    const bool any_content = !e->narrow_bits || flags & VIEW_WRITABLE;
    if (has_shape(&e->view, e->tensor) && (any_content || is_in_range(e))) return true;
    PyBuffer_Release(&e->view);
    return false;
}

/* Only an empty one can have such sizes. */
static PyObject *refuse_shape(const end *e) {
    PyErr_Clear();
    const char *format = "the model: '%s' has the shape %R, which NumPy cannot hold";
    return nnport_py_refuse(0, PyUnicode_FromFormat(format, e->tensor->name, e->sizes));
}

PyObject *nnport_py_new_array(end *e) {
    if (!nnport_py_sizes(e)) return NULL;
    PyObject *array = PyObject_CallFunctionObjArgs(nnport_py.empty, e->sizes, e->dtype, NULL);
    if (!array) return PyErr_ExceptionMatches(PyExc_ValueError) ? refuse_shape(e) : NULL;
    if (PyObject_GetBuffer(array, &e->view, VIEW_WRITABLE)) Py_CLEAR(array);
    return array;
}

PyObject *nnport_py_copy(end *e) {
    PyObject *array = nnport_py_new_array(e);
    if (!array) return NULL;
    memcpy(e->view.buf, e->tensor->data, e->view.len);
    PyBuffer_Release(&e->view);
    return array;
}

/* ---- Memory: what the views of a tensor's own data refer to. ---- */

typedef struct {
    PyObject ob_base;
    void *data;
    size_t length;
} memory_object;

static int view_memory(PyObject *object, array_view *view, int flags) {
    const memory_object *self = (memory_object *)object;
    return PyBuffer_FillInfo(view, object, self->data, (Py_ssize_t)self->length, false, flags);
}

static void free_memory(PyObject *self) {
    nnport_release_data(((memory_object *)self)->data);
    nnport_py_free(self);
}

PyType_Spec nnport_py_memory_spec = {
    .name = "nnport._engine.Memory",
    .basicsize = sizeof(memory_object),
    .flags = Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){{Py_tp_dealloc, free_memory}, {SLOT_GET_VIEW, view_memory}, {0}},
};

PyObject *nnport_py_view(end *e) {
    if (!e->tensor->length) return nnport_py_copy(e);
    if (!nnport_py_sizes(e)) return NULL;
    memory_object *memory = (memory_object *)new_object(nnport_py.memory_type);
    if (!memory) return NULL;
    memory->data = nnport_hold_data(e->tensor);
    memory->length = e->tensor->length;
    return PyObject_CallFunction(nnport_py.ndarray, "OON", e->sizes, e->dtype, memory);
}
