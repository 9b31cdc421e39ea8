/* crfner.features._views: words' values in the built-in views, as strings for training, or straight
 * to a model's attributes for tagging. _views.pyi has the signatures. */
#include "buffers.h"

#include "names.h"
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

/* A Rule of handcrafted.py. */
typedef struct {
    int view;
    Py_ssize_t size;
    PyObject *function;
} Rule;

static int read_rule(PyObject *given, Rule *rule) {
    if (!PyTuple_Check(given)) return PyErr_SetString(PyExc_TypeError, "a rule must be a tuple"), 0;
    return PyArg_ParseTuple(given, "inO", &rule->view, &rule->size, &rule->function);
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
            object = work_out(&word, rule.view, rule.size, &value) ? as_object(&value) : PyObject_CallFunctionObjArgs(rule.function, word.string, NULL);
        if (!object || PyList_Append(values, object) < 0) Py_CLEAR(values);
        Py_XDECREF(object);
    }
    return values;
}

/* A built-in view also has its vocabulary as `names`, so that no value need be made a string. */
typedef struct {
    Rule rule; /* without a function if the view's values are given */
    PyObject *vocabulary;
    Names names;
} View;

typedef struct {
    PyObject *given; /* keeps the functions and vocabularies alive */
    PyObject *lower;
    Py_ssize_t count;
    View views[];
} Views;

static void close_views(PyObject *capsule) {
    Views *all = PyCapsule_GetPointer(capsule, "views");
    for (Py_ssize_t v = 0; v < all->count; v++) close_names(&all->views[v].names);
    Py_DECREF(all->given);
    PyMem_Free(all);
}

static int32_t piece_id(Names *names, Piece piece, Bytes *scratch, int grow) {
    scratch->size = 0;
    return append(scratch, piece.bytes, piece.size) ? name_id(names, scratch, grow) : NAME_ERROR;
}

static int copy_vocabulary(View *view, Bytes *scratch) {
    size_t capacity = 64;
    while (capacity < 2 * (size_t)PyDict_Size(view->vocabulary) + 4) capacity *= 2;
    if (!open_names(&view->names) || !resize_slots(&view->names, capacity)) return 0;
    PyObject *name, *number;
    for (Py_ssize_t at = 0; PyDict_Next(view->vocabulary, &at, &name, &number);) {
        Piece piece;
        /* A name that no word can give here still takes up its number, as bytes that are not UTF-8. */
        const size_t filler[2] = {SIZE_MAX, view->names.count};
        if (!(piece.bytes = short_utf8(name, &piece.size))) piece = (Piece){(const char *)filler, sizeof filler};
        const int32_t id = piece_id(&view->names, piece, scratch, 1);
        if (id == NAME_ERROR) return 0;
        if (id == PyLong_AsLong(number)) continue;
        PyErr_SetString(PyExc_ValueError, "a vocabulary must be numbered in order");
        return 0;
    }
    return 1;
}

/* From (a Rule or None, a vocabulary) for each view. */
static PyObject *open_views(PyObject *self, PyObject *args) {
    PyObject *pairs, *lower;
    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &pairs, &lower)) return NULL;
    Views *all = PyMem_Calloc(1, sizeof *all + PyTuple_Size(pairs) * sizeof(View));
    if (!all) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(all, "views", close_views);
    if (!capsule) return PyMem_Free(all), NULL;
    all->given = Py_NewRef(args), all->lower = lower, all->count = PyTuple_Size(pairs);
    Bytes scratch = {0};
    for (Py_ssize_t v = 0; capsule && v < all->count; v++) {
        View *view = all->views + v;
        PyObject *pair = PyTuple_GetItem(pairs, v), *rule;
        if (!PyTuple_Check(pair)) PyErr_SetString(PyExc_TypeError, "a view must be a tuple");
        const int read = PyTuple_Check(pair) && PyArg_ParseTuple(pair, "OO!", &rule, &PyDict_Type, &view->vocabulary);
        if (!read || (rule != Py_None && !(read_rule(rule, &view->rule) && copy_vocabulary(view, &scratch)))) Py_CLEAR(capsule);
    }
    free(scratch.data);
    return capsule;
}

static inline int push(Bytes *numbers, int32_t number) { return append(numbers, &number, sizeof number); }

/* Push the number of a value, or those of a list of values, if the vocabulary has them. */
static int push_known(Bytes *numbers, PyObject *vocabulary, PyObject *value) {
    const int several = PyList_CheckExact(value);
    for (Py_ssize_t k = 0; value != Py_None && k < (several ? PyList_Size(value) : 1); k++) {
        PyObject *found = PyDict_GetItemWithError(vocabulary, several ? PyList_GetItem(value, k) : value);
        const long number = found ? PyLong_AsLong(found) : -1;
        if (number < 0 ? PyErr_Occurred() != NULL : !push(numbers, (int32_t)number)) return 0;
    }
    return 1;
}

static inline int push_built_in(Bytes *numbers, View *view, const Word *word, Bytes *scratch) {
    Value value;
    if (!work_out(word, view->rule.view, view->rule.size, &value)) {
        PyObject *object = PyObject_CallFunctionObjArgs(view->rule.function, word->string, NULL);
        const int pushed = object && push_known(numbers, view->vocabulary, object);
        Py_XDECREF(object);
        return pushed;
    }
    for (int k = 0; k < value.count; k++) {
        const int32_t id = piece_id(&view->names, value.pieces[k], scratch, 0);
        if (id == NAME_ERROR || (id >= 0 && !push(numbers, id))) return 0;
    }
    return 1;
}

/* View v gives word w the numbers from ends[v * words + w] up to the next end. A view at a time, so
 * that its vocabulary stays in the cache. */
static int number_values(Views *all, PyObject *strings, PyObject *given, Bytes *numbers, Bytes *ends) {
    const Py_ssize_t count = PyTuple_Size(strings);
    Bytes scratch = {0};
    Word *words = PyMem_New(Word, count + 1);
    int sound = words ? push(ends, 0) : (PyErr_NoMemory(), 0);
    for (Py_ssize_t w = 0; sound && w < count; w++) sound = open_word(words + w, PyTuple_GetItem(strings, w), all->lower);
    for (Py_ssize_t v = 0; sound && v < all->count; v++) {
        View *view = all->views + v;
        PyObject *own = PyList_GetItem(given, v);
        PyObject *values = !own ? NULL : own == Py_None && view->rule.function ? Py_NewRef(own) : PySequence_Tuple(own);
        sound = values != NULL;
        for (Py_ssize_t w = 0; sound && w < count; w++) {
            PyObject *value = values == Py_None ? NULL : PyTuple_GetItem(values, w);
            sound = values == Py_None ? push_built_in(numbers, view, words + w, &scratch) : value && push_known(numbers, view->vocabulary, value);
            sound = sound && push(ends, (int32_t)(numbers->size / sizeof(int32_t)));
        }
        Py_XDECREF(values);
    }
    PyMem_Free(words);
    free(scratch.data);
    return sound;
}

/* As a Reading of kernels.h, but of a view's values for one word, into one of that word's rows. */
typedef struct {
    int32_t view, row, slots, first;
} WordReading;

/* The attributes of each row of each word, as `offsets` and the bytes of the ids. `values` has a
 * list for each view, or None to have it worked out. `keys` gets each word's number in the first
 * views, or -1. The readings are in the order of their rows. */
static PyObject *word_attributes(PyObject *self, PyObject *args) {
    PyObject *capsule, *strings, *values, *reading_object, *out[2];
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(args, "OO!O!OnOO", &capsule, &PyTuple_Type, &strings, &PyList_Type, &values, &reading_object, &rows, out, out + 1)) return NULL;
    Views *all = PyCapsule_GetPointer(capsule, "views");
    if (!all) return NULL;
    OPEN_LOANS(loans);
    const Py_ssize_t words = PyTuple_Size(strings);
    const Array table = borrow(&loans, reading_object, I32), keys = borrow(&loans, out[1], I32 | WRITABLE);
    require(&loans, keys.columns <= all->count && keys.size == words * keys.columns, "the views do not fit their keys");
    if (!require(&loans, table.columns == 4 && rows > 0 && rows < 4096, "a reading is four numbers, for one of a few rows")) return repay_none(&loans);
    int64_t *offsets = borrow_sized(&loans, out[0], I64 | WRITABLE, words * rows + 1);
    const WordReading *readings = table.data, *last = readings + table.size / 4;
    for (const WordReading *reading = readings; reading < last; reading++) require(&loans, reading->view >= 0 && reading->view < all->count, "no such view");
    Bytes found = {0}, bounds = {0}, ids = {0};
    loans.failed = loans.failed || !number_values(all, strings, values, &found, &bounds);
    const int32_t *numbers = (int32_t *)found.data, *ends = (int32_t *)bounds.data;
    if (!loans.failed) offsets[0] = 0;
    for (Py_ssize_t w = 0; !loans.failed && w < words; w++) {
        for (Py_ssize_t v = 0; v < keys.columns; v++) {
            const int32_t *own = ends + v * words + w;
            ((int32_t *)keys.data)[w * keys.columns + v] = own[0] < own[1] ? numbers[own[0]] : -1;
        }
        const WordReading *reading = readings;
        for (Py_ssize_t row = 0; row < rows; row++) {
            for (; reading < last && reading->row == row; reading++) {
                const int32_t *own = ends + reading->view * words + w;
                for (int32_t k = own[0]; k < own[1]; k++) loans.failed |= !push(&ids, (int32_t)(reading->first + (int64_t)numbers[k] * reading->slots));
            }
            offsets[w * rows + row + 1] = ids.size / sizeof(int32_t);
        }
    }
    PyObject *result = loans.failed ? NULL : PyBytes_FromStringAndSize(ids.data, ids.size);
    free(found.data);
    free(bounds.data);
    free(ids.data);
    return repay(&loans, result);
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {FUNCTION(describe), FUNCTION(open_views), FUNCTION(word_attributes), {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_views", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__views(void) {
    make_tables();
    return PyModule_Create(&module);
}
