/* The extension's import, its errors, and the functions that concern the whole process. */
#include "engine.h"

engine_objects nnport_py;

PyObject *nnport_py_text(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *nnport_py_refuse(int code, PyObject *reason) {
    PyObject *error = PyObject_CallFunction(nnport_py.error, "Ni", reason, code);
    if (error) PyErr_SetObject(nnport_py.error, error);
    Py_XDECREF(error);
    return NULL;
}

PyObject *nnport_py_fail(int code) {
    return nnport_py_refuse(code, nnport_py_text(nnport_last_error()));
}

void nnport_py_free(PyObject *object) {
    PyObject *type = (PyObject *)Py_TYPE(object);
    PyObject_Free(object);
    Py_DECREF(type);
}

static PyObject *version(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    return nnport_py_text(nnport_version());
}

static PyObject *isa(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    return nnport_py_text(nnport_get_isa());
}

static PyObject *set_isa(PyObject *Py_UNUSED(self), PyObject *arguments) {
    const char *cap;
    return PyArg_ParseTuple(arguments, "z", &cap) ? none_unless(nnport_set_isa(cap)) : NULL;
}

static PyObject *set_threads(PyObject *Py_UNUSED(self), PyObject *arguments) {
    unsigned count;
    return PyArg_ParseTuple(arguments, "I", &count) ? none_unless(nnport_set_threads(count)) : NULL;
}

static PyObject *measure_peak(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    double float32, int8;
    int code;
    WITHOUT_GIL(code = nnport_measure_peak(&float32, &int8));
    return code ? nnport_py_fail(code) : Py_BuildValue("dd", float32, int8);
}

static PyObject *device_name(uint32_t index) {
    ANeuralNetworksDevice *device;
    const char *name;
    int code = ANeuralNetworks_getDevice(index, &device);
    if (!code) code = ANeuralNetworksDevice_getName(device, &name);
    return code ? nnport_py_fail(code) : nnport_py_text(name);
}

static PyObject *devices(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(unused)) {
    uint32_t count;
    int code;
    WITHOUT_GIL(code = ANeuralNetworks_getDeviceCount(&count));
    if (code) return nnport_py_fail(code);
    PyObject *names = PyList_New(0);
    for (uint32_t i = 0; names && i < count; i++) append_or_clear(&names, device_name(i));
    return names;
}

static bool take_from(const char *module, const char *name, PyObject **out) {
    PyObject *imported = PyImport_ImportModule(module);
    *out = imported ? PyObject_GetAttrString(imported, name) : NULL;
    Py_XDECREF(imported);
    return *out;
}

static bool add_type(PyObject *engine, PyType_Spec *spec, PyObject **out) {
    *out = PyType_FromSpec(spec);
    return *out && !PyModule_AddType(engine, (PyTypeObject *)*out);
}

static bool fill(PyObject *engine) {
    nnport_py.dtype_attribute = PyUnicode_InternFromString("dtype");
    return nnport_py.dtype_attribute && nnport_py_watch_forks() &&
           take_from("numpy", "ndarray", &nnport_py.ndarray) &&
           take_from("numpy", "empty", &nnport_py.empty) &&
           take_from("nnport.arrays", "dtype_named", &nnport_py.dtype_named) &&
           take_from("nnport.errors", "NnportError", &nnport_py.error) &&
           add_type(engine, &nnport_py_module_spec, &nnport_py.module_type) &&
           add_type(engine, &nnport_py_session_spec, &nnport_py.session_type) &&
           add_type(engine, &nnport_py_signature_spec, &nnport_py.signature_type) &&
           add_type(engine, &nnport_py_memory_spec, &nnport_py.memory_type);
}

__attribute__((visibility("default"))) PyObject *PyInit__engine(void);

PyObject *PyInit__engine(void) {
    static PyMethodDef functions[] = {
        {"version", version, METH_NOARGS},
        {"isa", isa, METH_NOARGS},
        {"set_isa", set_isa, METH_VARARGS},
        {"set_threads", set_threads, METH_VARARGS},
        {"measure_peak", measure_peak, METH_NOARGS},
        {"devices", devices, METH_NOARGS},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "nnport._engine",
                                     .m_size = -1, .m_methods = functions};
    PyObject *engine = PyModule_Create(&definition);
    if (engine && !fill(engine)) Py_CLEAR(engine);
    return engine;
}
