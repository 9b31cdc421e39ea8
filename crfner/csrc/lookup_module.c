/* crfner.features._lookup: tokens to integers, pairs of integers to ids, and phrase matching.
 * _lookup.pyi has the signatures. */
#include "buffers.h"

#include "pairs.h"
#include "short_strings.h"
#include "texts.h"

/* The key's slot, or the empty one where it belongs; NULL only in a full table. */
static inline Slot *probe(const Table *table, int32_t left, int32_t right) {
    size_t at = home(table, left, right);
    for (size_t tried = 0; tried <= table->mask; tried++, at = (at + 1) & table->mask) {
        Slot *slot = table->slots + at;
        if ((slot->id < 0) | ((slot->left == left) & (slot->right == right))) return slot;
    }
    return NULL;
}

/* Unknown pairs get the ids from `count` on. Returns the new count. */
static int32_t insert(const Table *table, const int32_t *left, const int32_t *right, int32_t *ids, Py_ssize_t n, int32_t count) {
    const Py_ssize_t prefetched = table->mask >> 14 ? n - 16 : 0; /* a small table is in the cache */
    for (Py_ssize_t k = 0; k < n; k++) {
        if (k < prefetched) PREFETCH(table->slots + home(table, left[k + 16], right[k + 16]));
        Slot *slot = (left[k] | right[k]) < 0 ? NULL : probe(table, left[k], right[k]);
        if (count < INT32_MAX && slot && slot->id < 0) *slot = (Slot){left[k], right[k], count++};
        ids[k] = slot ? slot->id : -1;
    }
    return count;
}

static PyObject *pair_ids(PyObject *self, PyObject *args) {
    PyObject *in[4];
    int count;
    if (!PyArg_ParseTuple(args, "OOOOi", in, in + 1, in + 2, in + 3, &count)) return NULL;
    OPEN_LOANS(loans);
    const Table table = borrow_table(&loans, in[0], count >= 0 ? WRITABLE : 0);
    const Array ids = borrow(&loans, in[3], I32 | WRITABLE);
    const int32_t *left = borrow_sized(&loans, in[1], I32, ids.size), *right = borrow_sized(&loans, in[2], I32, ids.size);
    RUN_UNLOCKED(loans, count < 0 ? (look_up(&table, left, right, ids.data, ids.size), 1) : (count = insert(&table, left, right, ids.data, ids.size, count), 1))
    return repay(&loans, PyLong_FromLong(count));
}

#define LENGTH_CLASSES 8 /* lengths beyond 7 count as 7 */

#define STARTS_AT_ONCE 1024

/* The table is a trie: (node, symbol) gives a child, and node = id + 1, the root being 0. `kinds` is
 * above 0 for each child that ends a phrase. For the longest phrase that begins at, lies around
 * and ends at each position, `marks` gets kind * LENGTH_CLASSES + length. It arrives with the first
 * step from each position, which depends on one word alone.
 *
 * The walks from many starts take their steps together, so that their look-ups overlap in memory.
 * A longer phrase is met later, and so has the last word. */
static void mark_phrases(const Table *trie, const int32_t *kinds, Py_ssize_t nodes, const int32_t *symbols, Py_ssize_t n, int32_t *marks) {
    int32_t *begins = marks, *insides = marks + n, *ends = marks + 2 * n;
    int32_t starts[STARTS_AT_ONCE], children[STARTS_AT_ONCE], next[STARTS_AT_ONCE];
    Py_ssize_t lengths[STARTS_AT_ONCE];
    memset(insides, 0, 2 * n * sizeof *marks);
    for (Py_ssize_t to = n, from; to > 0; to = from) {
        from = to > STARTS_AT_ONCE ? to - STARTS_AT_ONCE : 0;
        int count = (int)(to - from);
        for (int k = 0; k < count; k++) starts[k] = k, children[k] = begins[from + k], begins[from + k] = 0, lengths[k] = 0;
        for (Py_ssize_t length = 1; count; length++) {
            int kept = 0;
            for (int k = 0; k < count; k++) {
                const int32_t child = children[k];
                starts[kept] = starts[k], children[kept] = child;
                kept += (child >= 0) & (child < nodes);
            }
            const uint32_t length_class = length < LENGTH_CLASSES ? (uint32_t)length : LENGTH_CLASSES - 1;
            for (int k = 0; k < kept; k++) {
                const Py_ssize_t start = from + starts[k], last = start + length - 1;
                const int32_t kind = kinds[children[k]++], mark = (int32_t)((uint32_t)kind * LENGTH_CLASSES + length_class), found = -(kind > 0);
                begins[start] ^= (begins[start] ^ mark) & found;
                ends[last] ^= (ends[last] ^ mark) & found;
                lengths[starts[k]] ^= (lengths[starts[k]] ^ length) & found;
                next[k] = last + 1 < n ? symbols[last + 1] : -1;
            }
            look_up(trie, children, next, children, count = kept);
        }
        for (Py_ssize_t start = to - 1; start >= from; start--)
            for (Py_ssize_t k = start + 1; k < start + lengths[start - from] - 1; k++)
                if (begins[start] % LENGTH_CLASSES >= insides[k] % LENGTH_CLASSES) insides[k] = begins[start];
    }
}

static PyObject *match_phrases(PyObject *self, PyObject *args) {
    PyObject *in[4];
    if (!PyArg_ParseTuple(args, "OOOO", in, in + 1, in + 2, in + 3)) return NULL;
    OPEN_LOANS(loans);
    const Table trie = borrow_table(&loans, in[0], 0);
    const Array kinds = borrow(&loans, in[1], I32), symbols = borrow(&loans, in[2], I32);
    int32_t *marks = borrow_sized(&loans, in[3], I32 | WRITABLE, 3 * symbols.size);
    RUN_UNLOCKED(loans, (mark_phrases(&trie, kinds.data, kinds.size, symbols.data, symbols.size, marks), 1))
    return repay_none(&loans);
}

/* A value's number, or -1 if it has none. With `learn`, any new value but None gets the next. */
static int32_t number_of(Loans *loans, PyObject *known, PyObject *value, int learn) {
    if (value == Py_None) return -1;
    PyObject *found = PyDict_GetItemWithError(known, value);
    long number = found ? PyLong_AsLong(found) : -1;
    if (!found && learn && !PyErr_Occurred()) {
        PyObject *next = PyLong_FromLong(number = (long)PyDict_Size(known));
        if (!next || PyDict_SetItem(known, value, next) < 0) number = -1;
        Py_XDECREF(next);
    }
    loans->failed = number == -1 && PyErr_Occurred();
    return (int32_t)number;
}

/* Write a row of `table` for each value or list of values: their numbers, and then -1. */
static PyObject *number_values(PyObject *self, PyObject *args) {
    PyObject *known, *values, *out;
    int learn;
    if (!PyArg_ParseTuple(args, "O!O!pO", &PyDict_Type, &known, &PyTuple_Type, &values, &learn,
                          &out))
        return NULL;
    OPEN_LOANS(loans);
    const Array table = borrow(&loans, out, I32 | WRITABLE);
    const Py_ssize_t count = PyTuple_Size(values), width = table.columns;
    require(&loans, width > 0 && table.size == count * width, "each value needs a row");
    for (Py_ssize_t v = 0; !loans.failed && v < count; v++) {
        int32_t *row = (int32_t *)table.data + v * width;
        PyObject *value = PyTuple_GetItem(values, v);
        const int several = PyList_CheckExact(value);
        const Py_ssize_t size = several ? PyList_Size(value) : 1;
        require(&loans, size <= width, "a list is longer than its row");
        for (Py_ssize_t k = 0; !loans.failed && k < width; k++) {
            PyObject *own = k >= size ? Py_None : several ? PyList_GetItem(value, k) : value;
            if (!(loans.failed = !own)) row[k] = number_of(&loans, known, own, learn);
        }
    }
    return repay_none(&loans);
}

static PyObject *name_lists(PyObject *self, PyObject *args) {
    PyObject *start_object, *id_object, *names;
    if (!PyArg_ParseTuple(args, "OOO!", &start_object, &id_object, &PyTuple_Type, &names)) return NULL;
    OPEN_LOANS(loans);
    Py_ssize_t sentences, tokens;
    const int32_t *starts = borrow_starts(&loans, start_object, &sentences, &tokens);
    const int32_t *ids = borrow_sized(&loans, id_object, I32, tokens);
    require_below(&loans, ids, tokens, PyTuple_Size(names), "no such name");
    const int collecting = pause_collection();
    PyObject *lists = loans.failed ? NULL : PyList_New(sentences);
    loans.failed |= !lists;
    for (Py_ssize_t s = 0; !loans.failed && s < sentences; s++) {
        PyObject *list = PyList_New(starts[s + 1] - starts[s]);
        if ((loans.failed = !list)) break;
        for (int32_t t = starts[s]; t < starts[s + 1]; t++) PyList_SetItem(list, t - starts[s], Py_NewRef(PyTuple_GetItem(names, ids[t])));
        PyList_SetItem(lists, s, list);
    }
    resume_collection(collecting);
    return repay(&loans, lists);
}

/* The words of each stretch of `text`. One ends at each character that `ends` marks. */
static PyObject *word_lists(PyObject *self, PyObject *args) {
    PyObject *text, *start_object, *end_object, *id_object, *singles;
    if (!PyArg_ParseTuple(args, "UOOOO!", &text, &start_object, &end_object, &id_object, &PyList_Type, &singles)) return NULL;
    OPEN_LOANS(loans);
    Py_ssize_t stretches, characters;
    const int32_t *starts = borrow_starts(&loans, start_object, &stretches, &characters);
    const uint8_t *ends = borrow_sized(&loans, end_object, U8, characters);
    const int32_t *ids = borrow_sized(&loans, id_object, I32, characters);
    require(&loans, characters == PyUnicode_GetLength(text), "the stretches must cover the text");
    int32_t *cuts = loans.failed ? NULL : PyMem_Malloc((characters + 1) * sizeof *cuts);
    PyObject *lists = loans.failed ? NULL : cuts ? PyList_New(stretches) : PyErr_NoMemory();
    loans.failed |= !lists;
    for (Py_ssize_t s = 0; !loans.failed && s < stretches; s++) {
        /* Listed first, since a branch on each character's mark would be unpredictable. */
        Py_ssize_t count = 0;
        for (int32_t t = starts[s]; t < starts[s + 1]; t++) cuts[count] = t + 1, count += ends[t] != 0;
        PyObject *list = PyList_New(count);
        if ((loans.failed = !list)) break;
        PyList_SetItem(lists, s, list);
        for (Py_ssize_t w = 0; !loans.failed && w < count; w++) {
            /* Half of all words are one character, and singles[ids[t]] is that string already. */
            const int32_t first = w ? cuts[w - 1] : starts[s];
            PyObject *word = cuts[w] - first == 1 ? Py_XNewRef(PyList_GetItem(singles, ids[first])) : PyUnicode_Substring(text, first, cuts[w]);
            if (!(loans.failed = !word)) PyList_SetItem(list, w, word);
        }
    }
    PyMem_Free(cuts);
    return repay(&loans, lists);
}

#include "stream.h"

#include "casing.h"

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {
    FUNCTION(pair_ids), FUNCTION(match_phrases), FUNCTION(intern), FUNCTION(intern_cut),
    FUNCTION(intern_characters), FUNCTION(name_lists), FUNCTION(lay_out), FUNCTION(word_lists),
    FUNCTION(number_values), FUNCTION(open_types), FUNCTION(guess_case), {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_lookup", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__lookup(void) { return PyModule_Create(&module); }
