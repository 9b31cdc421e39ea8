/* Copies of the characters of texts, and where their tokens lie. */

/* Text k is `lengths[k]` characters from `at + firsts[k]`, and then a 0. */
typedef struct {
    Py_UCS4 *at;
    Py_ssize_t *firsts, *lengths, count;
} Texts;

static void close_texts(Texts *texts) {
    PyMem_Free(texts->at);
    PyMem_Free(texts->firsts);
}

/* A document is listed for each of its sentences, and is copied once. Returns 0 after an error. */
static int open_texts(Texts *texts, PyObject *strings) {
    const Py_ssize_t count = PyTuple_Size(strings);
    *texts = (Texts){NULL, PyMem_New(Py_ssize_t, 2 * count + 1), NULL, count};
    if (!texts->firsts) return PyErr_NoMemory(), 0;
    texts->lengths = texts->firsts + count;
    Py_ssize_t size = 0;
    for (Py_ssize_t k = 0; k < count; k++) {
        PyObject *string = PyTuple_GetItem(strings, k);
        const int again = k && string == PyTuple_GetItem(strings, k - 1);
        if ((texts->lengths[k] = PyUnicode_GetLength(string)) < 0) return 0;
        texts->firsts[k] = again ? texts->firsts[k - 1] : size;
        if (!again) size += texts->lengths[k] + 1;
    }
    if (!(texts->at = PyMem_New(Py_UCS4, size + 1))) return PyErr_NoMemory(), 0;
    for (Py_ssize_t k = 0; k < count; k++) {
        if (k && texts->firsts[k] == texts->firsts[k - 1]) continue;
        Py_UCS4 *own = texts->at + texts->firsts[k];
        if (!PyUnicode_AsUCS4(PyTuple_GetItem(strings, k), own, texts->lengths[k] + 1, 1)) return 0;
    }
    return 1;
}

/* Text k has the next counts[k] tokens. A Cut of cut.py. */
typedef struct {
    PyObject *strings;
    const int32_t *counts;
    const int64_t *edges;
    Py_ssize_t tokens;
} Cut;

/* `strings` is a tuple. */
static Cut borrow_cut(Loans *loans, PyObject *strings, PyObject *counts, PyObject *edge_object) {
    Cut cut = {.strings = strings};
    cut.counts = borrow_sized(loans, counts, I32, PyTuple_Size(strings));
    const Array edges = borrow(loans, edge_object, I64);
    cut.edges = edges.data;
    cut.tokens = edges.size / 2;
    Py_ssize_t t = 0;
    for (Py_ssize_t k = 0; !loans->failed && k < PyTuple_Size(strings); k++) {
        const Py_ssize_t length = PyUnicode_GetLength(PyTuple_GetItem(strings, k));
        const int32_t count = cut.counts[k];
        loans->failed = length < 0;
        if (!require(loans, count >= 0 && count <= cut.tokens - t, "more tokens than edges")) break;
        int outside = 0;
        for (const Py_ssize_t last = t + count; t < last; t++) {
            const int64_t start = cut.edges[2 * t], end = cut.edges[2 * t + 1];
            outside |= (start < 0) | (end < start) | (end > length);
        }
        require(loans, !outside, "a token lies outside its text");
    }
    require(loans, t == cut.tokens && t < INT32_MAX / 2, "fewer tokens than edges, or too many");
    return cut;
}

static inline PyObject *token_at(const Cut *cut, Py_ssize_t text, Py_ssize_t t) {
    const Py_ssize_t start = (Py_ssize_t)cut->edges[2 * t], end = (Py_ssize_t)cut->edges[2 * t + 1];
    return PyUnicode_Substring(PyTuple_GetItem(cut->strings, text), start, end);
}
