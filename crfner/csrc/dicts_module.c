/* crfner.estimator._dicts: python-crfsuite's feature dicts to integer arrays.
 * _dicts.pyi has the signatures.
 *
 * A name is built up in one buffer as the walk descends, and looked up there, so no Python object
 * is made for it. Functions that return int give 0 once a Python error is set. */
#include "buffers.h"

#include <math.h>
#include <stdlib.h>

#include "names.h"

#define MAX_DEPTH 100
#define LARGEST_VALUE 1e15 /* its square, summed over a corpus, must fit a float32 */

static const char CAPSULE[] = "crfner.estimator._dicts.Names";

/* A bytearray that is filled in place, so that the result needs no copy. */
typedef struct {
    PyObject *object;
    char *data;
    size_t size, room;
} Output;

typedef struct {
    Names *names;
    int grow;
    Bytes name;
    Output starts, offsets, ids, values;
    PyObject *error, *argument; /* what to raise, and what the user calls the data */
    Py_ssize_t sentence, token;
} Walk;

static int open_output(Output *out) {
    out->object = PyByteArray_FromStringAndSize(NULL, 0);
    return out->object != NULL;
}

static int trim_output(Output *out) {
    return PyByteArray_Resize(out->object, (Py_ssize_t)out->size) == 0;
}

static inline int put(Output *out, const void *data, size_t size) {
    if (out->size + size > out->room) {
        out->room += out->room / 4 + 1024;
        if (PyByteArray_Resize(out->object, (Py_ssize_t)out->room) < 0) return 0;
        out->data = PyByteArray_AsString(out->object);
    }
    memcpy(out->data + out->size, data, size);
    out->size += size;
    return 1;
}

/* Raises an error that says where the walk is. */
static int refuse(const Walk *walk, PyObject *culprit, const char *cause) {
    PyErr_Clear();
    if (walk->token < 0) {
        PyErr_Format(walk->error, "%U[%zd] is %.60R; %s", walk->argument, walk->sentence, culprit,
                     cause);
        return 0;
    }
    if (!walk->name.size) {
        PyErr_Format(walk->error, "%U[%zd][%zd] holds %.60R; %s", walk->argument, walk->sentence,
                     walk->token, culprit, cause);
        return 0;
    }
    PyObject *name = PyUnicode_DecodeUTF8(walk->name.data, (Py_ssize_t)walk->name.size, "replace");
    if (!name) return 0;
    PyErr_Format(walk->error, "%U[%zd][%zd]: feature %.80R has the value %.60R; %s", walk->argument,
                 walk->sentence, walk->token, name, culprit, cause);
    Py_DECREF(name);
    return 0;
}

static inline int is_text(PyObject *object) {
    return PyUnicode_CheckExact(object) || PyUnicode_Check(object) || PyBytes_Check(object);
}

static int append_bytes(Bytes *name, PyObject *bytes) {
    return append(name, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes));
}

/* Tries another error handler, if the last attempt failed on a character. */
static PyObject *encode_again(PyObject *text, const char *handler) {
    if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) return NULL;
    PyErr_Clear();
    return PyUnicode_AsEncodedString(text, "utf-8", handler);
}

/* Lone surrogates are encoded as by crfsuite_file.name_to_bytes. */
static inline int append_text(Bytes *name, PyObject *text) {
    if (!PyUnicode_CheckExact(text) && PyBytes_Check(text)) return append_bytes(name, text);
    Py_ssize_t size;
    const char *data = PyUnicode_AsUTF8AndSize(text, &size);
    if (data) return append(name, data, (size_t)size);
    PyObject *bytes = encode_again(text, "surrogateescape");
    if (!bytes) bytes = encode_again(text, "surrogatepass");
    const int done = bytes && append_bytes(name, bytes);
    Py_XDECREF(bytes);
    return done;
}

/* Record the name in the buffer as an attribute of the current token. */
static inline int emit(Walk *walk, double number, int in_vector) {
    if (!(fabs(number) <= LARGEST_VALUE)) {
        PyObject *culprit = PyFloat_FromDouble(number);
        if (culprit)
            refuse(walk, culprit,
                   "values must be finite and within 1e15 of zero: leave it out or rescale it");
        Py_XDECREF(culprit);
        return 0;
    }
    if (number == 0 && !walk->grow) return 1;
    const float value = (float)number;
    const int32_t id = name_id(walk->names, &walk->name, walk->grow);
    if (id < 0) return id == UNKNOWN_NAME;
    if (in_vector && walk->grow) walk->names->in_vector.data[id] = 1;
    return put(&walk->ids, &id, sizeof id) && put(&walk->values, &value, sizeof value);
}

static int append_number(Bytes *name, size_t number) {
    char digits[24], *first = digits + sizeof digits;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    return append(name, first, (size_t)(digits + sizeof digits - first));
}

/* Component k of a one-dimensional array of numbers is the attribute "prefix:k". */
static int walk_vector(Walk *walk, PyObject *array, const Py_buffer *view) {
    const size_t prefix = walk->name.size;
    for (Py_ssize_t k = 0; k < view->shape[0]; k++) {
        const char *place = (const char *)view->buf + k * view->strides[0];
        double number;
        if (!strcmp(view->format, "f")) {
            float narrow;
            memcpy(&narrow, place, sizeof narrow);
            number = narrow;
        } else if (!strcmp(view->format, "d")) {
            memcpy(&number, place, sizeof number);
        } else {
            PyObject *component = PySequence_GetItem(array, k);
            number = component ? PyFloat_AsDouble(component) : -1;
            Py_XDECREF(component);
            if (PyErr_Occurred()) return 0;
        }
        walk->name.size = prefix;
        if (!append_number(&walk->name, (size_t)k) || !emit(walk, number, 1)) return 0;
    }
    return 1;
}

/* The dimensions of an array, borrowed into `view`; otherwise 0, with nothing to release. */
static int borrow_array(PyObject *object, Py_buffer *view) {
    if (!PyObject_CheckBuffer(object)) return 0;
    if (PyObject_GetBuffer(object, view, PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return 0;
    }
    const int dimensions = view->ndim;
    if (!dimensions) PyBuffer_Release(view);
    return dimensions;
}

static int holds_real_numbers(const Py_buffer *view) {
    const char *format = view->format + strspn(view->format, "<>=@!");
    return strlen(format) == 1 && strchr("?bBhHiIlLqQefdg", format[0]);
}

static int is_container(PyObject *object) {
    return PyDict_Check(object) || PyList_Check(object) || PyTuple_Check(object) ||
           PyAnySet_Check(object);
}

static int walk_features(Walk *walk, PyObject *features, int depth);

static inline int walk_value(Walk *walk, PyObject *value, int depth) {
    if (value == Py_True || value == Py_False) return emit(walk, value == Py_True, 0);
    if (PyFloat_CheckExact(value)) return emit(walk, PyFloat_AsDouble(value), 0);
    if (is_text(value))
        return append(&walk->name, ":", 1) && append_text(&walk->name, value) && emit(walk, 1, 0);
    Py_buffer view;
    const int is_array = borrow_array(value, &view);
    if (is_array) PyBuffer_Release(&view);
    if (is_array || is_container(value)) {
        if (depth == MAX_DEPTH)
            return refuse(walk, Py_Ellipsis,
                          "features nest more than 100 deep: does one contain itself?");
        return append(&walk->name, ":", 1) && walk_features(walk, value, depth + 1);
    }
    const double number = PyFloat_AsDouble(value);
    if (!PyErr_Occurred()) return emit(walk, number, 0);
    if (!PyErr_ExceptionMatches(PyExc_Exception)) return 0;
    return refuse(
        walk, value,
        "give a string, a bool, a finite number, a NumPy vector, a list of strings or a dict");
}

static int walk_dict(Walk *walk, PyObject *dict, int depth) {
    const size_t prefix = walk->name.size;
    PyObject *key, *value;
    Py_ssize_t position = 0;
    while (PyDict_Next(dict, &position, &key, &value)) {
        walk->name.size = prefix;
        /* Held, because a value's __float__ or __repr__ could change the dict. */
        Py_INCREF(key);
        Py_INCREF(value);
        int done;
        if (is_text(key))
            done = append_text(&walk->name, key) && walk_value(walk, value, depth);
        else
            done = refuse(walk, key, "the keys of a feature dict must be strings");
        Py_DECREF(key);
        Py_DECREF(value);
        if (!done) return 0;
    }
    return 1;
}

static int walk_names(Walk *walk, PyObject *names) {
    const size_t prefix = walk->name.size;
    PyObject *iterator = PyObject_GetIter(names);
    if (!iterator)
        return refuse(walk, names, "a token's features must be a dict or a list of strings");
    int done = 1;
    while (done) {
        PyObject *name = PyIter_Next(iterator);
        if (!name) break;
        walk->name.size = prefix;
        if (is_text(name))
            done = append_text(&walk->name, name) && emit(walk, 1, 0);
        else
            done = refuse(walk, name,
                          "a list of features must hold strings; give numbers as a NumPy array");
        Py_DECREF(name);
    }
    Py_DECREF(iterator);
    return !PyErr_Occurred();
}

static int walk_array(Walk *walk, PyObject *array, const Py_buffer *view) {
    if (view->ndim > 1)
        return refuse(walk, array, "an array of features must have one dimension: flatten it");
    return holds_real_numbers(view) ? walk_vector(walk, array, view) : walk_names(walk, array);
}

static int walk_features(Walk *walk, PyObject *features, int depth) {
    if (PyDict_CheckExact(features)) return walk_dict(walk, features, depth);
    if (PyList_CheckExact(features)) return walk_names(walk, features);
    if (is_text(features))
        return refuse(walk, features,
                      "that is a token, not its features: X is a list of sentences, each a list "
                      "with a feature dict for every token (crfner.train makes features for you)");
    Py_buffer view;
    if (borrow_array(features, &view)) {
        const int done = walk_array(walk, features, &view);
        PyBuffer_Release(&view);
        return done;
    }
    if (!PyObject_HasAttrString(features, "keys")) return walk_names(walk, features);
    PyObject *dict = PyDict_New();
    const int done = dict && PyDict_Update(dict, features) == 0 && walk_dict(walk, dict, depth);
    Py_XDECREF(dict);
    return done;
}

static int end_token(Walk *walk) {
    const int64_t entries = (int64_t)(walk->ids.size / sizeof(int32_t));
    return put(&walk->offsets, &entries, sizeof entries);
}

static int end_sentence(Walk *walk) {
    const size_t tokens = walk->offsets.size / sizeof(int64_t) - 1;
    const int32_t narrow = (int32_t)tokens;
    if (tokens > INT32_MAX) {
        PyErr_Format(walk->error, "%U has over 2**31 tokens; pass it in parts", walk->argument);
        return 0;
    }
    return put(&walk->starts, &narrow, sizeof narrow) && PyErr_CheckSignals() == 0;
}

static int walk_sentence(Walk *walk, PyObject *sentence) {
    walk->token = -1;
    const int is_token = is_text(sentence) || PyDict_Check(sentence);
    PyObject *iterator = is_token ? NULL : PyObject_GetIter(sentence);
    if (!iterator)
        return refuse(
            walk, sentence,
            "X must be a list of sentences, each a list with a feature dict for every token");
    int done = 1;
    while (done) {
        PyObject *token = PyIter_Next(iterator);
        if (!token) break;
        walk->token++;
        walk->name.size = 0;
        done = walk_features(walk, token, 0) && end_token(walk);
        Py_DECREF(token);
    }
    Py_DECREF(iterator);
    return !PyErr_Occurred() && end_sentence(walk);
}

/* Fills the four outputs. Whatever happens, the caller releases them. */
static int walk_sentences(Walk *walk, PyObject *iterator) {
    const int opened = reserve(&walk->name, 0) && open_output(&walk->starts) &&
                       open_output(&walk->offsets) && open_output(&walk->ids) &&
                       open_output(&walk->values);
    if (!opened) return 0;
    if (!end_token(walk) || !end_sentence(walk)) return 0; /* offsets and starts open with 0 */
    for (walk->sentence = 0;; walk->sentence++) {
        PyObject *sentence = PyIter_Next(iterator);
        if (!sentence) break;
        const int done = walk_sentence(walk, sentence);
        Py_DECREF(sentence);
        if (!done) return 0;
    }
    if (PyErr_Occurred()) return 0;
    return trim_output(&walk->starts) && trim_output(&walk->offsets) && trim_output(&walk->ids) &&
           trim_output(&walk->values);
}

static PyObject *convert(PyObject *self, PyObject *args) {
    PyObject *capsule, *sentences;
    Walk walk = {0};
    if (!PyArg_ParseTuple(args, "OOpOU", &capsule, &sentences, &walk.grow, &walk.error,
                          &walk.argument))
        return NULL;
    walk.names = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!walk.names) return NULL;
    PyObject *iterator = PyObject_GetIter(sentences);
    if (!iterator) return NULL;
    PyObject *result = NULL;
    if (walk_sentences(&walk, iterator))
        result = PyTuple_Pack(4, walk.starts.object, walk.offsets.object, walk.ids.object,
                              walk.values.object);
    Py_XDECREF(walk.starts.object);
    Py_XDECREF(walk.offsets.object);
    Py_XDECREF(walk.ids.object);
    Py_XDECREF(walk.values.object);
    free(walk.name.data);
    Py_DECREF(iterator);
    return result;
}

static void free_table(PyObject *capsule) {
    Names *names = PyCapsule_GetPointer(capsule, CAPSULE);
    close_names(names);
    free(names);
}

static PyObject *new_table(PyObject *self, PyObject *args) {
    PyObject *known;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &known)) return NULL;
    Names *names = calloc(1, sizeof *names);
    if (!names) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(names, CAPSULE, free_table);
    if (!capsule) {
        free(names);
        return NULL;
    }
    Bytes name = {0};
    int done = open_names(names);
    for (Py_ssize_t k = 0; done && k < PyTuple_Size(known); k++) {
        name.size = 0;
        done = append_text(&name, PyTuple_GetItem(known, k)) && name_id(names, &name, 1) == k;
    }
    free(name.data);
    if (done) return capsule;
    if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "a name is given twice");
    Py_DECREF(capsule);
    return NULL;
}

static PyObject *vector_marks(PyObject *self, PyObject *capsule) {
    const Names *names = PyCapsule_GetPointer(capsule, CAPSULE);
    return names ? PyBytes_FromStringAndSize(names->in_vector.data, (Py_ssize_t)names->count)
                 : NULL;
}

static PyObject *table_size(PyObject *self, PyObject *capsule) {
    const Names *names = PyCapsule_GetPointer(capsule, CAPSULE);
    return names ? PyLong_FromSize_t(names->count) : NULL;
}

static PyObject *names_of(PyObject *self, PyObject *args) {
    PyObject *capsule, *id_object;
    if (!PyArg_ParseTuple(args, "OO", &capsule, &id_object)) return NULL;
    const Names *names = PyCapsule_GetPointer(capsule, CAPSULE);
    if (!names) return NULL;
    OPEN_LOANS(loans);
    const Array ids = borrow(&loans, id_object, I32);
    require_below(&loans, ids.data, ids.size, (Py_ssize_t)names->count, "no such name");
    PyObject *result = loans.failed ? NULL : PyTuple_New(ids.size);
    loans.failed |= !result;
    for (Py_ssize_t k = 0; !loans.failed && k < ids.size; k++) {
        size_t size;
        const char *text = name_at(names, (size_t)((const int32_t *)ids.data)[k], &size);
        PyObject *name = PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "surrogateescape");
        loans.failed = !name || PyTuple_SetItem(result, k, name) < 0;
    }
    return repay(&loans, result);
}

static PyMethodDef functions[] = {
    {"new_table", new_table, METH_VARARGS, NULL}, {"convert", convert, METH_VARARGS, NULL},
    {"names_of", names_of, METH_VARARGS, NULL},   {"table_size", table_size, METH_O, NULL},
    {"vector_marks", vector_marks, METH_O, NULL}, {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_dicts",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__dicts(void) { return PyModule_Create(&module); }
