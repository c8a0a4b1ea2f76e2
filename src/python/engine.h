/* nnport._engine: nnport/module.h for Python. python/nnport/_engine.pyi describes its names.
 *
 * Arrays are reached through the buffer protocol, so no version of NumPy is compiled in. A function
 * that returns NULL or false has set an exception, unless it says otherwise. */
#ifndef NNPORT_PYTHON_ENGINE_H
#define NNPORT_PYTHON_ENGINE_H

/* Use no format with "#": what the headers of 3.13 make of one fails on older Pythons. */
#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <nnport/module.h>
#include <semaphore.h>

/* The buffer protocol joined the limited API in 3.11. Python 3.10 exports the same functions, with
 * the same structure, but its headers hide them. */
typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} array_view;

enum { VIEW_WRITABLE = 0x1, VIEW_CONTIGUOUS = 0x8, SLOT_GET_VIEW = 1 };
PyAPI_FUNC(int) PyObject_GetBuffer(PyObject *object, array_view *view, int flags);
PyAPI_FUNC(void) PyBuffer_Release(array_view *view);
PyAPI_FUNC(int) PyBuffer_FillInfo(array_view *view, PyObject *owner, void *data, Py_ssize_t length,
                                  int readonly, int flags);

/* Runs a statement while other threads run Python. */
#define WITHOUT_GIL(statement)                      \
    do {                                            \
        PyThreadState *saved = PyEval_SaveThread(); \
        statement;                                  \
        PyEval_RestoreThread(saved);                \
    } while (0)

/* ---- engine.c ---- */

/* What the extension uses of Python's, and its own types. They are set once, by the import. */
typedef struct {
    PyObject *error, *dtype_named, *ndarray, *empty, *dtype_attribute;
    PyObject *module_type, *session_type, *signature_type, *memory_type;
} engine_objects;
extern engine_objects nnport_py;

/* Raise NnportError, and return NULL. The first gives the library's last error as the reason. */
PyObject *nnport_py_fail(int code);
PyObject *nnport_py_refuse(int code, PyObject *reason);
/* Bytes that are no UTF-8 are replaced. */
PyObject *nnport_py_text(const char *text);
/* Frees an object of one of the extension's types, once its own fields are released. */
void nnport_py_free(PyObject *object);

/* Py_RETURN_NONE of newer headers omits the reference that older Pythons count on. */
static inline PyObject *none_unless(int code) {
    return code ? nnport_py_fail(code) : Py_NewRef(Py_None);
}

static inline PyObject *new_object(PyObject *type) {
    return PyType_GenericAlloc((PyTypeObject *)type, 0);
}

/* Takes over `item`, which may be NULL after a failure. If either fails, `*list` is cleared. */
static inline void append_or_clear(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item)) Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* ---- turn.c ---- */

typedef struct {
    unsigned long owner;
    unsigned depth, waiters, generation;
    sem_t handed_over;
} turn;

bool nnport_py_watch_forks(void);
bool nnport_py_try_turn(turn *t); /* sets no exception */
bool nnport_py_take_turn(turn *t);
void nnport_py_end_turn(turn *t);

/* ---- module.c and session.c ---- */

typedef struct {
    PyObject ob_base;
    nnport_module *module;
} module_object;

typedef struct {
    PyObject ob_base;
    nnport_session *session;
    turn turn;
    /* A call is using it or one of its signatures. One that Ctrl-C has left outlasts its turn. */
    bool busy;
} session_object;

extern PyType_Spec nnport_py_module_spec, nnport_py_session_spec;

bool nnport_py_is_idle(const session_object *session);

/* ---- tables.c: methods of a module ---- */

PyObject *nnport_py_outline(PyObject *self, PyObject *unused);
PyObject *nnport_py_graph(PyObject *self, PyObject *arguments);
PyObject *nnport_py_has_variables(PyObject *self, PyObject *arguments);
PyObject *nnport_py_tensor(PyObject *self, PyObject *arguments);
PyObject *nnport_py_constant(PyObject *self, PyObject *arguments);

/* ---- arrays.c ---- */

/* An input or output. */
typedef struct {
    const nnport_signature_tensor *tensor;
    PyObject *dtype;
    unsigned narrow_bits; /* of a number that has fewer than its byte; otherwise 0 */
    PyObject *sizes;      /* `sizes_of`, as a tuple */
    nnport_shape sizes_of;
    array_view view; /* of the array that a call has for it; `obj` is NULL if there is none */
} end;

extern PyType_Spec nnport_py_memory_spec;

/* Its present shape, in which what is unknown shows as 0. The reference is borrowed. */
PyObject *nnport_py_sizes(end *e);
bool nnport_py_read_shape(PyObject *sizes, nnport_shape *shape); /* from a tuple */
/* Opens `e->view` if `array` is a contiguous ndarray of the tensor's type, shape and range. If not,
 * it returns false and sets no exception. */
bool nnport_py_open_view(end *e, PyObject *array, int flags);
/* An array with no content yet, to which `e->view` is opened. */
PyObject *nnport_py_new_array(end *e);
PyObject *nnport_py_copy(end *e);
/* An array on the tensor's own data, which it holds. */
PyObject *nnport_py_view(end *e);

/* ---- signature.c ---- */

typedef struct {
    PyObject ob_base;
    session_object *session;
    nnport_signature *signature;
    uint32_t input_count, end_count;
    end *ends;    /* inputs, then outputs */
    void **given; /* for each of those, what a call gives the library */
    uint64_t time_limit_ns;
    uint64_t quick_limit_ns; /* after which a try gives up; 0 if nothing is to be tried */
    bool overran;            /* one has given up since that was last set */
} signature_object;

extern PyType_Spec nnport_py_signature_spec;

/* Takes over the signature, which a call that returned `code` has made. */
PyObject *nnport_py_adopt_signature(session_object *session, int code, nnport_signature *signature);

/* ---- call.c: methods of a signature ---- */

PyObject *nnport_py_call(PyObject *object, PyObject *const *arguments, Py_ssize_t count);
PyObject *nnport_py_try_call(PyObject *object, PyObject *const *arguments, Py_ssize_t count);
PyObject *nnport_py_misfits(PyObject *object, PyObject *values);
PyObject *nnport_py_prepare(PyObject *object, PyObject *unused);
PyObject *nnport_py_run(PyObject *object, PyObject *unused);
PyObject *nnport_py_try_run(PyObject *object, PyObject *unused);
PyObject *nnport_py_profile(PyObject *object, PyObject *unused);

#endif
