/* crfner.features._views: words' values in the built-in views, as strings for training.
 * _views.pyi has the signature. */
#include "buffers.h"

#include "short_strings.h"
#include "views.h"

static PyObject *as_object(const Value *value) {
    if (!value->is_list) return value->count ? PyUnicode_FromStringAndSize(value->pieces->bytes, value->pieces->size) : Py_NewRef(Py_None);
    PyObject *list = PyList_New(value->count);
    for (int k = 0; list && k < value->count; k++) {
        PyObject *item = PyUnicode_FromStringAndSize(value->pieces[k].bytes, value->pieces[k].size);
        if (item) PyList_SetItem(list, k, item);
        else Py_CLEAR(list);
    }
    return list;
}

static PyObject *describe(PyObject *self, PyObject *args) {
    PyObject *words, *lower;
    Rule rule;
    if (!PyArg_ParseTuple(args, "O&OO!", read_rule, &rule, &lower, &PyTuple_Type, &words)) return NULL;
    PyObject *values = PyList_New(0);
    for (Py_ssize_t w = 0; values && w < PyTuple_Size(words); w++) {
        Word word;
        Value value;
        PyObject *object = NULL;
        if (open_word(&word, PyTuple_GetItem(words, w), lower))
            object = rule.view != LISTED && work_out(&word, rule.view, rule.size, &value) ? as_object(&value) : PyObject_CallFunctionObjArgs(rule.function, word.string, NULL);
        if (!object || PyList_Append(values, object) < 0) Py_CLEAR(values);
        Py_XDECREF(object);
    }
    return values;
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {FUNCTION(describe), {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_views", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__views(void) {
    make_tables();
    return PyModule_Create(&module);
}
