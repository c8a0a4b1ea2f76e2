/* The methods of a Signature that compute. Other threads run Python meanwhile. */
#include "engine.h"

/* From this many bytes, a new array is written by the run itself. A smaller one is cheaper to copy
 * than to bind. */
enum { LARGE_OUTPUT = 1 << 16 };

static bool begin(const signature_object *self) {
    if (!nnport_py_is_idle(self->session)) return false;
    self->session->busy = true;
    return true;
}

static PyObject *finish(const signature_object *self, PyObject *result) {
    self->session->busy = false;
    return result;
}

static int prepare(const signature_object *self) {
    int code = 0;
    if (!nnport_signature_is_prepared(self->signature))
        WITHOUT_GIL(code = nnport_signature_prepare(self->signature));
    return code;
}

PyObject *nnport_py_prepare(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const signature_object *self = (signature_object *)object;
    return begin(self) ? finish(self, none_unless(prepare(self))) : NULL;
}

/* Returns True, or None if it is a try that gave up. */
static PyObject *run(signature_object *self, bool is_try, const void *const *inputs,
                     void *const *outputs) {
    const uint64_t limit = self->time_limit_ns;
    const bool may_give_up = is_try && (!limit || limit > self->quick_limit_ns);
    nnport_signature_set_time_limit(self->signature, may_give_up ? self->quick_limit_ns : limit);
    int code;
    WITHOUT_GIL(code = nnport_signature_run(self->signature, inputs, outputs));
    if (!code) return Py_NewRef(Py_True);
    if (!may_give_up || code != ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT)
        return nnport_py_fail(code);
    self->overran = true;
    self->quick_limit_ns = 0;
    return Py_NewRef(Py_None);
}

/* A try waits for nobody, and sets no exception. */
static bool begin_try(const signature_object *self) {
    session_object *session = self->session;
    if (!self->quick_limit_ns || session->busy || !nnport_py_try_turn(&session->turn)) return false;
    session->busy = true;
    return true;
}

static PyObject *finish_try(const signature_object *self, PyObject *result) {
    nnport_py_end_turn(&self->session->turn);
    return finish(self, result);
}

PyObject *nnport_py_run(PyObject *object, PyObject *Py_UNUSED(unused)) {
    signature_object *self = (signature_object *)object;
    return begin(self) ? finish(self, run(self, false, NULL, NULL)) : NULL;
}

PyObject *nnport_py_try_run(PyObject *object, PyObject *Py_UNUSED(unused)) {
    signature_object *self = (signature_object *)object;
    return begin_try(self) ? finish_try(self, run(self, true, NULL, NULL)) : Py_NewRef(Py_None);
}

/* ---- A run on the caller's arrays. ---- */

static bool is_tuple_of(PyObject *items, uint32_t count) {
    if (PyTuple_Size(items) == count) return true;
    PyErr_Format(PyExc_TypeError, "expected a tuple of %u arrays", count);
    return false;
}

static bool open_inputs(signature_object *self, PyObject *values) {
    for (uint32_t i = 0; i < self->input_count; i++) {
        if (!nnport_py_open_view(&self->ends[i], PyTuple_GetItem(values, i), 0)) return false;
        self->given[i] = self->ends[i].view.buf;
    }
    return true;
}

static void close_views(signature_object *self) {
    for (uint32_t i = 0; i < self->end_count; i++)
        if (self->ends[i].view.obj) PyBuffer_Release(&self->ends[i].view);
}

static bool refuse_target(end *e, PyObject *target) {
    PyObject *arrays = nnport_py_sizes(e) ? PyImport_ImportModule("nnport.arrays") : NULL;
    if (!arrays) return false;
    Py_XDECREF(PyObject_CallMethod(arrays, "refuse_target", "NOOO", nnport_py_text(e->tensor->name),
                                   e->dtype, e->sizes, target));
    Py_DECREF(arrays);
    return false;
}

/* Opens the view of an output that the run is to write in an array, and puts that in `results`. */
static bool place_output(signature_object *self, uint32_t output, PyObject *target,
                         PyObject *results) {
    end *e = &self->ends[self->input_count + output];
    const bool is_open = nnport_signature_output_is_open(self->signature, output);
    PyObject *array;
    if (target == Py_None) {
        if (is_open || e->tensor->length < LARGE_OUTPUT) return true;
        array = nnport_py_new_array(e);
    } else if (is_open && e->tensor->dynamic_dims) {
        const char *format =
            "output '%s': its shape depends on data, so it cannot be given an array";
        return PyErr_Format(PyExc_ValueError, format, e->tensor->name);
    } else {
        if (!nnport_py_open_view(e, target, VIEW_WRITABLE)) return refuse_target(e, target);
        array = Py_NewRef(target);
    }
    return array && !PyList_SetItem(results, output, array);
}

static bool place_outputs(signature_object *self, PyObject *targets, PyObject *results) {
    const int code = prepare(self);
    if (code) return nnport_py_fail(code);
    for (uint32_t i = self->input_count; i < self->end_count; i++) {
        const uint32_t output = i - self->input_count;
        if (!place_output(self, output, PyTuple_GetItem(targets, output), results)) return false;
        self->given[i] = self->ends[i].view.obj ? self->ends[i].view.buf : NULL;
    }
    return true;
}

static bool copy_other_outputs(signature_object *self, PyObject *results) {
    for (uint32_t i = self->input_count; i < self->end_count; i++) {
        if (self->ends[i].view.obj) continue;
        PyObject *array = nnport_py_copy(&self->ends[i]);
        if (!array || PyList_SetItem(results, i - self->input_count, array)) return false;
    }
    return true;
}

static PyObject *compute(signature_object *self, bool is_try, PyObject *targets,
                         PyObject *results) {
    if (targets != Py_None && !place_outputs(self, targets, results)) return NULL;
    void *const *outputs = targets == Py_None ? NULL : self->given + self->input_count;
    PyObject *done = run(self, is_try, (const void *const *)self->given, outputs);
    if (done != Py_True) return done;
    Py_DECREF(done);
    return copy_other_outputs(self, results) ? Py_NewRef(results) : NULL;
}

static PyObject *call(signature_object *self, bool is_try, PyObject *values, PyObject *targets) {
    PyObject *results = PyList_New(self->end_count - self->input_count);
    if (!results) return NULL;
    PyObject *answer =
        open_inputs(self, values) ? compute(self, is_try, targets, results) : Py_NewRef(Py_None);
    close_views(self);
    Py_DECREF(results);
    return answer;
}

static bool check_call(const signature_object *self, PyObject *const *arguments, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "expected the inputs and the targets");
    PyObject *values = arguments[0], *targets = arguments[1];
    return is_tuple_of(values, self->input_count) &&
           (targets == Py_None || is_tuple_of(targets, self->end_count - self->input_count));
}

PyObject *nnport_py_call(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
    signature_object *self = (signature_object *)object;
    if (!check_call(self, arguments, count) || !begin(self)) return NULL;
    return finish(self, call(self, false, arguments[0], arguments[1]));
}

PyObject *nnport_py_try_call(PyObject *object, PyObject *const *arguments, Py_ssize_t count) {
    signature_object *self = (signature_object *)object;
    if (!check_call(self, arguments, count)) return NULL;
    if (!begin_try(self)) return Py_NewRef(Py_None);
    return finish_try(self, call(self, true, arguments[0], arguments[1]));
}

PyObject *nnport_py_misfits(PyObject *object, PyObject *values) {
    signature_object *self = (signature_object *)object;
    if (!is_tuple_of(values, self->input_count) || !begin(self)) return NULL;
    PyObject *misfits = PyList_New(0);
    for (uint32_t i = 0; misfits && i < self->input_count; i++)
        if (!nnport_py_open_view(&self->ends[i], PyTuple_GetItem(values, i), 0))
            append_or_clear(&misfits, PyLong_FromUnsignedLong(i));
    close_views(self);
    return finish(self, misfits);
}

/* ---- A profile. ---- */

static PyObject *step_of(const nnport_step_profile *step) {
    PyObject *sources = PyList_New(0);
    for (uint32_t i = 0; sources && i < step->source_count; i++)
        append_or_clear(&sources, PyLong_FromUnsignedLong(step->sources[i]));
    return Py_BuildValue("NNKKNN", nnport_py_text(step->device), nnport_py_text(step->kernel),
                         (unsigned long long)step->nanoseconds,
                         (unsigned long long)step->multiplies, PyBool_FromLong(step->quantised),
                         sources);
}

static void record(void *user, const nnport_step_profile *step) {
    PyObject **steps = user;
    const PyGILState_STATE state = PyGILState_Ensure();
    if (*steps) append_or_clear(steps, step_of(step));
    PyGILState_Release(state);
}

PyObject *nnport_py_profile(PyObject *object, PyObject *Py_UNUSED(unused)) {
    const signature_object *self = (signature_object *)object;
    if (!begin(self)) return NULL;
    PyObject *steps = PyList_New(0);
    int code;
    nnport_signature_set_time_limit(self->signature, self->time_limit_ns);
    nnport_signature_set_profiler(self->signature, record, (void *)&steps);
    WITHOUT_GIL(code = nnport_signature_run(self->signature, NULL, NULL));
    nnport_signature_set_profiler(self->signature, NULL, NULL);
    if (code && steps) {
        Py_CLEAR(steps);
        nnport_py_fail(code);
    }
    return finish(self, steps);
}
