/* crfner.features._views: words' values in the built-in views, as strings for training, or straight
 * to a model's attributes for tagging. _views.pyi has the signatures. */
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

/* A Rule of handcrafted.py. */
typedef struct {
    int view;
    Py_ssize_t size;
    PyObject *function, *listed;
} Rule;

static int read_rule(PyObject *given, Rule *rule) {
    if (!PyTuple_Check(given)) return PyErr_SetString(PyExc_TypeError, "a rule must be a tuple"), 0;
    return PyArg_ParseTuple(given, "inOO!", &rule->view, &rule->size, &rule->function, &PyDict_Type, &rule->listed);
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

/* A built-in view also has the short values of its vocabulary in `table`, to spare making strings.
 * A LISTED view has its listed words there instead, and its function is called only for those. */
typedef struct {
    Rule rule; /* without a function if the view's values are given */
    PyObject *vocabulary;
    ShortTable table;
} View;

typedef struct {
    PyObject *given; /* keeps the functions and vocabularies alive */
    PyObject *lower;
    Py_ssize_t count;
    View views[];
} Views;

static void close_views(PyObject *capsule) {
    Views *all = PyCapsule_GetPointer(capsule, "views");
    for (Py_ssize_t v = 0; v < all->count; v++) PyMem_Free(all->views[v].table.slots);
    Py_DECREF(all->given);
    PyMem_Free(all);
}

static int copy_vocabulary(View *view) {
    PyObject *name, *number, *numbers = view->rule.view == LISTED ? view->rule.listed : view->vocabulary;
    if (!open_short_table(&view->table, PyDict_Size(numbers))) return 0;
    for (Py_ssize_t at = 0, size; PyDict_Next(numbers, &at, &name, &number);) {
        const char *bytes = short_utf8(name, SHORT_BYTES, &size);
        if (!bytes) continue;
        ShortSlot key = short_key(bytes, size);
        if ((key.number = (int32_t)PyLong_AsLong(number)) == -1 && PyErr_Occurred()) return 0;
        *short_slot(&view->table, key) = key;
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
    for (Py_ssize_t v = 0; capsule && v < all->count; v++) {
        View *view = all->views + v;
        PyObject *pair = PyTuple_GetItem(pairs, v), *rule;
        if (!PyTuple_Check(pair)) PyErr_SetString(PyExc_TypeError, "a view must be a tuple");
        const int read = PyTuple_Check(pair) && PyArg_ParseTuple(pair, "OO!", &rule, &PyDict_Type, &view->vocabulary);
        if (!read || (rule != Py_None && !(read_rule(rule, &view->rule) && copy_vocabulary(view)))) Py_CLEAR(capsule);
    }
    return capsule;
}

typedef struct {
    int32_t *items;
    Py_ssize_t count, room;
} Numbers;

static int grow(Numbers *numbers) {
    int32_t *items = PyMem_Realloc(numbers->items, (2 * numbers->room + 120) * sizeof *items);
    if (!items) return PyErr_NoMemory(), 0;
    numbers->items = items, numbers->room = 2 * numbers->room + 120;
    return 1;
}

/* Whether a value is known cannot be predicted, so it decides no branch. */
static inline int push_if(Numbers *numbers, int32_t number, int wanted) {
    if (numbers->count == numbers->room && !grow(numbers)) return 0;
    numbers->items[numbers->count] = number;
    numbers->count += wanted;
    return 1;
}

static inline int push(Numbers *numbers, int32_t number) { return push_if(numbers, number, 1); }

/* Push the number of a value, or those of a list of values, if the vocabulary has them. */
static int push_known(Numbers *numbers, PyObject *vocabulary, PyObject *value) {
    const int several = PyList_CheckExact(value);
    for (Py_ssize_t k = 0; value != Py_None && k < (several ? PyList_Size(value) : 1); k++) {
        PyObject *found = PyDict_GetItemWithError(vocabulary, several ? PyList_GetItem(value, k) : value);
        const long number = found ? PyLong_AsLong(found) : -1;
        if (number < 0 ? PyErr_Occurred() != NULL : !push(numbers, (int32_t)number)) return 0;
    }
    return 1;
}

/* As `push_known`, for a new reference, which is NULL after an error. */
static int push_made(Numbers *numbers, PyObject *vocabulary, PyObject *value) {
    const int pushed = value && push_known(numbers, vocabulary, value);
    Py_XDECREF(value);
    return pushed;
}

/* A view's value for a word, on its way to being looked up. */
typedef struct {
    Value value;
    int in_c;
    ShortSlot keys[MOST_HUMPS]; /* of the pieces that are short */
} Pending;

static inline void start_look_up(Pending *own, const View *view, const Word *word) {
    own->in_c = work_out(word, view->rule.view, view->rule.size, &own->value);
    for (int k = 0; k < own->value.count; k++) {
        const Piece piece = own->value.pieces[k];
        if (piece.size <= SHORT_BYTES) PREFETCH(view->table.slots + short_home(&view->table, own->keys[k] = short_key(piece.bytes, piece.size)));
    }
}

static inline int finish_look_up(const Pending *own, const View *view, const Word *word, Numbers *numbers) {
    const int may_be_listed = view->rule.view == LISTED && own->value.count;
    if (may_be_listed && own->value.pieces->size <= SHORT_BYTES && !short_slot(&view->table, *own->keys)->tail) return 1;
    if (!own->in_c || may_be_listed) return push_made(numbers, view->vocabulary, PyObject_CallFunctionObjArgs(view->rule.function, word->string, NULL));
    for (int k = 0; k < own->value.count; k++) {
        const Piece piece = own->value.pieces[k];
        const ShortSlot *slot = piece.size <= SHORT_BYTES ? short_slot(&view->table, own->keys[k]) : NULL;
        if (!(slot ? push_if(numbers, slot->number, slot->tail != 0)
                   : push_made(numbers, view->vocabulary, PyUnicode_FromStringAndSize(piece.bytes, piece.size)))) return 0;
    }
    return 1;
}

#define AHEAD 16 /* words, whose slots are being fetched */

static int number_built_in(const View *view, const Word *words, Py_ssize_t count, Numbers *numbers, Numbers *ends) {
    Pending pending[AHEAD];
    for (Py_ssize_t w = 0; w < count && w < AHEAD; w++) start_look_up(pending + w, view, words + w);
    for (Py_ssize_t w = 0; w < count; w++) {
        if (!finish_look_up(pending + w % AHEAD, view, words + w, numbers) || !push(ends, (int32_t)numbers->count)) return 0;
        if (w + AHEAD < count) start_look_up(pending + w % AHEAD, view, words + w + AHEAD);
    }
    return 1;
}

static int number_given(const View *view, PyObject *given, Py_ssize_t count, Numbers *numbers, Numbers *ends) {
    PyObject *values = PySequence_Tuple(given);
    int sound = values != NULL;
    for (Py_ssize_t w = 0; sound && w < count; w++) {
        PyObject *value = PyTuple_GetItem(values, w);
        sound = value && push_known(numbers, view->vocabulary, value) && push(ends, (int32_t)numbers->count);
    }
    Py_XDECREF(values);
    return sound;
}

/* View v gives word w the numbers from ends[v * words + w] up to the next end. A view at a time, so
 * that its vocabulary stays in the cache. */
static int number_values(Views *all, PyObject *strings, PyObject *given, Numbers *numbers, Numbers *ends) {
    const Py_ssize_t count = PyTuple_Size(strings);
    Word *words = PyMem_New(Word, count + 1);
    int sound = words ? push(ends, 0) : (PyErr_NoMemory(), 0);
    for (Py_ssize_t w = 0; sound && w < count; w++) sound = open_word(words + w, PyTuple_GetItem(strings, w), all->lower);
    for (Py_ssize_t v = 0; sound && v < all->count; v++) {
        const View *view = all->views + v;
        PyObject *own = PyList_GetItem(given, v);
        if (own == Py_None && view->rule.function) sound = number_built_in(view, words, count, numbers, ends);
        else sound = own && number_given(view, own, count, numbers, ends);
    }
    PyMem_Free(words);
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
    Numbers found = {0}, bounds = {0}, ids = {0};
    loans.failed = loans.failed || !number_values(all, strings, values, &found, &bounds) || !push(&found, 0); /* a spare to read */
    const int32_t *numbers = found.items, *ends = bounds.items;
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
                int32_t k = own[0];
                do loans.failed |= !push_if(&ids, (int32_t)(reading->first + (int64_t)numbers[k] * reading->slots), k < own[1]);
                while (++k < own[1]);
            }
            offsets[w * rows + row + 1] = ids.count;
        }
    }
    PyObject *result = loans.failed ? NULL : PyBytes_FromStringAndSize((char *)ids.items, ids.count * sizeof *ids.items);
    PyMem_Free(found.items);
    PyMem_Free(bounds.items);
    PyMem_Free(ids.items);
    return repay(&loans, result);
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {FUNCTION(describe), FUNCTION(open_views), FUNCTION(word_attributes), {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_views", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__views(void) {
    make_tables();
    return PyModule_Create(&module);
}
