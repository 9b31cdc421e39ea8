/* crfner.features._lookup: tokens to integers, pairs of integers to ids, and phrase matching.
 * _lookup.pyi has the signatures. */
#include "buffers.h"

#if defined(_MSC_VER)
#define PREFETCH(address) ((void)0)
#else
#define PREFETCH(address) __builtin_prefetch(address)
#endif

/* An open-addressing table that keeps both halves of each key, so no two keys are ever confused. */
typedef struct {
    int32_t left, right, id; /* id -1: empty */
} Slot;

typedef struct {
    Slot *slots;
    size_t mask;
} Table;

static Table borrow_table(Loans *loans, PyObject *object, int access) {
    const Array array = borrow(loans, object, I32 | access);
    const size_t capacity = (size_t)array.size / 3;
    require(loans, array.columns == 3 && capacity > 0 && !(capacity & (capacity - 1)), "a table has a power of two of slots");
    return (Table){array.data, capacity - 1};
}

/* Multiply-add-shift. The two products are independent, so they overlap. */
static inline size_t home(const Table *table, int32_t left, int32_t right) {
    return (size_t)(((uint32_t)left * 0x9E3779B97F4A7C15u + (uint32_t)right * 0xC2B2AE3D27D4EB4Fu) >> 32) & table->mask;
}

/* The key's slot, or the empty one where it belongs; NULL only in a full table. */
static inline Slot *probe(const Table *table, int32_t left, int32_t right) {
    size_t at = home(table, left, right);
    for (size_t tried = 0; tried <= table->mask; tried++, at = (at + 1) & table->mask) {
        Slot *slot = table->slots + at;
        if ((slot->id < 0) | ((slot->left == left) & (slot->right == right))) return slot;
    }
    return NULL;
}

static inline int32_t find(const Table *table, int32_t left, int32_t right) {
    const Slot *slot = (left | right) < 0 ? NULL : probe(table, left, right);
    return slot ? slot->id : -1;
}

/* With count >= 0, unknown pairs get the ids from `count` on. Returns the new count. */
static int32_t look_up(const Table *table, const int32_t *left, const int32_t *right, int32_t *ids, Py_ssize_t n, int32_t count) {
    const Py_ssize_t prefetched = table->mask >> 14 ? n - 16 : 0; /* a small table is in the cache */
    for (Py_ssize_t k = 0; k < n; k++) {
        if (k < prefetched) PREFETCH(table->slots + home(table, left[k + 16], right[k + 16]));
        Slot *slot = (left[k] | right[k]) < 0 ? NULL : probe(table, left[k], right[k]);
        if (count >= 0 && count < INT32_MAX && slot && slot->id < 0) *slot = (Slot){left[k], right[k], count++};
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
    RUN_UNLOCKED(loans, (count = look_up(&table, left, right, ids.data, ids.size, count), 1))
    return repay(&loans, PyLong_FromLong(count));
}

#define LENGTH_CLASSES 8 /* lengths beyond 7 count as 7 */

/* The table is a trie: (node, symbol) gives a child, and node = id + 1, the root being 0. `kinds` is
 * above 0 for each child that ends a phrase. For the longest phrase that begins at, lies around
 * and ends at each position, `marks` gets kind * LENGTH_CLASSES + length. */
static void mark_phrases(const Table *trie, const int32_t *kinds, Py_ssize_t nodes, const int32_t *symbols, Py_ssize_t n, int32_t *marks) {
    int32_t *begins = marks, *insides = marks + n, *ends = marks + 2 * n;
    memset(ends, 0, n * sizeof *ends);
    /* `begins` arrives with the first step from every start, which depends on one word alone. The
     * second steps are independent look-ups that overlap in memory, and wait in `insides`. The rest
     * is walked from the right. */
    for (Py_ssize_t k = 0; k < n; k++) insides[k] = begins[k] < 0 || begins[k] >= nodes || k + 1 == n ? -1 : begins[k] + 1;
    if (n) look_up(trie, insides, symbols + 1, insides, n - 1, -1);
    for (Py_ssize_t start = n - 1; start >= 0; start--) {
        int32_t child = begins[start], second = insides[start], mark = 0;
        Py_ssize_t last = start, longest = start;
        while (child >= 0 && child < nodes) {
            if (kinds[child] > 0) {
                const Py_ssize_t length = last - start + 1;
                mark = (int32_t)((uint32_t)kinds[child] * LENGTH_CLASSES + (length < LENGTH_CLASSES ? (uint32_t)length : LENGTH_CLASSES - 1));
                ends[longest = last] = mark;
            }
            if (++last == n) break;
            child = last == start + 1 ? second : find(trie, child + 1, symbols[last]);
        }
        begins[start] = mark;
        insides[start] = 0;
        for (Py_ssize_t k = start + 1; k < longest; k++)
            if (mark % LENGTH_CLASSES >= insides[k] % LENGTH_CLASSES) insides[k] = mark;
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

/* The token's id in `known`. A new token gets the next id, counting from 1, and joins `fresh`. */
static long token_id(PyObject *known, PyObject *fresh, PyObject *token) {
    if (!PyUnicode_CheckExact(token) && !PyUnicode_Check(token)) {
        PyErr_SetString(PyExc_TypeError, "a token is not a string");
        return -1;
    }
    PyObject *id = PyDict_GetItemWithError(known, token);
    if (id) return PyLong_AsLong(id);
    if (PyErr_Occurred()) return -1;
    const long next = (long)PyDict_Size(known) + 1;
    if (!(id = PyLong_FromLong(next))) return -1;
    const int failed = PyList_Append(fresh, token) < 0 || PyDict_SetItem(known, token, id) < 0;
    Py_DECREF(id);
    return failed ? -1 : next;
}

static PyObject *intern(PyObject *self, PyObject *args) {
    PyObject *sentences, *known, *fresh, *out;
    if (!PyArg_ParseTuple(args, "O!O!O!O", &PyList_Type, &sentences, &PyDict_Type, &known, &PyList_Type, &fresh, &out)) return NULL;
    OPEN_LOANS(loans);
    const Array array = borrow(&loans, out, I32 | WRITABLE);
    int32_t *ids = array.data;
    Py_ssize_t filled = 0;
    for (Py_ssize_t s = 0; !loans.failed && s < PyList_Size(sentences); s++) {
        PyObject *tokens = PySequence_Tuple(PyList_GetItem(sentences, s));
        if ((loans.failed = !tokens)) break;
        const Py_ssize_t length = PyTuple_Size(tokens);
        require(&loans, length <= array.size - filled, "more tokens than room for their ids");
        for (Py_ssize_t t = 0; !loans.failed && t < length; t++)
            loans.failed = (ids[filled++] = (int32_t)token_id(known, fresh, PyTuple_GetItem(tokens, t))) < 0;
        Py_DECREF(tokens);
    }
    require(&loans, filled == array.size, "fewer tokens than ids");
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

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {
    FUNCTION(pair_ids), FUNCTION(match_phrases), FUNCTION(intern), FUNCTION(name_lists),
    FUNCTION(lay_out), FUNCTION(fill_keys),
    FUNCTION(word_lists), {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_lookup", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__lookup(void) { return PyModule_Create(&module); }
