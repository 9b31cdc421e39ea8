/* crfner._engine: everything between a text and its spans. docs/architecture.md has the map. */
#include "bindings.h"
#include "tokens.h"

#define GUARD(name) \
    static PyObject *guarded_##name(PyObject *self, PyObject *args) { return guarded(name, args); }
EACH_BINDING(GUARD)

#define ENTRY(name) {.ml_name = #name, .ml_meth = guarded_##name, .ml_flags = METH_VARARGS},
static PyMethodDef functions[] = {EACH_BINDING(ENTRY){0}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_engine", .m_size = -1,
                                    .m_methods = functions};

PyMODINIT_FUNC PyInit__engine(void) {
    PyObject *name = PyUnicode_FromString("a string's hash differs in each process");
    if (!name) return NULL;
    salt = (uint64_t)PyObject_Hash(name);
    Py_DECREF(name);
    prepare_characters();
    prepare_classes();
    return PyModule_Create(&module);
}
