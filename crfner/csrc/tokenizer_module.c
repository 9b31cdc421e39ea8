/* crfner.corpus._tokenizer: where the tokens of texts lie. _tokenizer.pyi has the signatures.
 * Finding tokens runs without the GIL, on a copy of the characters. */
#include "buffers.h"

#include "marks.h"
#include "texts.h"
#include "token_rules.h"

static int classify_all(const Texts *texts, PyObject *classify) {
    for (Py_ssize_t k = 0; k < texts->count; k++) {
        const Py_UCS4 *at = texts->at + texts->firsts[k];
        Py_UCS4 all = 0;
        for (Place p = 0; p < texts->lengths[k]; p++) all |= at[p];
        for (Place p = 0; all >= 128 && p < texts->lengths[k]; p++) {
            if (classes[at[p]]) continue;
            PyObject *bits = PyObject_CallFunction(classify, "C", (int)at[p]);
            const long value = bits ? PyLong_AsLong(bits) : -1;
            Py_XDECREF(bits);
            if (value == -1 && PyErr_Occurred()) return 0;
            classes[at[p]] = (uint32_t)((value & (SMALL - 1)) | CLASSIFIED);
        }
    }
    return 1;
}

/* Where each token starts and ends. */
typedef struct {
    int64_t *edges;
    Py_ssize_t count, room;
} Bounds;

static inline int add_bounds(Bounds *bounds, Place start, Place end) {
    if (bounds->count == bounds->room) {
        int64_t *edges = realloc(bounds->edges, (bounds->room = 2 * bounds->room + 128) * sizeof *edges);
        if (!edges) return 0;
        bounds->edges = edges;
    }
    bounds->edges[bounds->count++] = start;
    bounds->edges[bounds->count++] = end;
    return 1;
}

/* `text` brings the rules. Returns 0 if out of memory. */
static int find_bounds(Text *text, const Texts *texts, Py_ssize_t most, int32_t *counts, Bounds *bounds) {
    for (Py_ssize_t k = 0; k < texts->count; k++) {
        text->at = texts->at + texts->firsts[k], text->length = texts->lengths[k];
        counts[k] = 0;
        for (Place p = 0; p < text->length && counts[k] < most;) {
            if (is_blank(text, p)) {
                p++;
                continue;
            }
            const Place start = p;
            if (!add_bounds(bounds, start, p = extensions(text, token(text, p)))) return 0;
            counts[k]++;
        }
    }
    return 1;
}

/* The bytes of how many tokens each text has (int32), and of their edges (int64). */
static PyObject *cut(PyObject *self, PyObject *args) {
    PyObject *strings, *classify, *abbreviations;
    const char *switches;
    Py_ssize_t switch_count, most;
    Text text;
    if (!PyArg_ParseTuple(args, "O!(y#OnO)n", &PyTuple_Type, &strings, &switches, &switch_count, &abbreviations,
                          &text.longest_abbreviation, &classify, &most)) return NULL;
    OPEN_LOANS(loans);
    const Array listed = borrow(&loans, abbreviations, I32);
    if (!require(&loans, switch_count == sizeof text.keep, "the wrong number of switches")) return repay_none(&loans);
    memcpy(&text.keep, switches, sizeof text.keep);
    text.abbreviations = listed.data;
    text.abbreviation_count = text.longest_abbreviation > 0 ? listed.size / text.longest_abbreviation : 0;
    Texts texts;
    Bounds bounds = {NULL, 0, 0};
    PyObject *counts = open_texts(&texts, strings) && classify_all(&texts, classify) ? PyBytes_FromStringAndSize(NULL, texts.count * sizeof(int32_t)) : NULL;
    int32_t *out = counts ? (int32_t *)PyBytes_AsString(counts) : NULL;
    loans.failed = !counts;
    RUN_UNLOCKED(loans, find_bounds(&text, &texts, most < INT32_MAX ? most : INT32_MAX, out, &bounds))
    PyObject *result = loans.failed ? NULL : Py_BuildValue("Oy#", counts, bounds.edges ? (char *)bounds.edges : "", bounds.count * (Py_ssize_t)sizeof(int64_t));
    Py_XDECREF(counts);
    free(bounds.edges);
    close_texts(&texts);
    return repay(&loans, result);
}

static PyObject *tokens(PyObject *self, PyObject *args) {
    PyObject *strings, *counts, *edges;
    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &strings, &counts, &edges)) return NULL;
    OPEN_LOANS(loans);
    const Cut cut = borrow_cut(&loans, strings, counts, edges);
    PyObject *lists = loans.failed ? NULL : PyList_New(PyTuple_Size(cut.strings));
    loans.failed = !lists;
    for (Py_ssize_t k = 0, t = 0; !loans.failed && k < PyTuple_Size(cut.strings); k++) {
        PyObject *list = PyList_New(cut.counts[k]);
        if (!(loans.failed = !list)) PyList_SetItem(lists, k, list);
        for (int32_t own = 0; !loans.failed && own < cut.counts[k]; own++) {
            PyObject *token = token_at(&cut, k, t++);
            if (!(loans.failed = !token)) PyList_SetItem(list, own, token);
        }
    }
    return repay(&loans, lists);
}

static void mark_runs(const Texts *texts, char *within) {
    for (Py_ssize_t k = 0; k < texts->count; within += texts->lengths[k++]) {
        const Text own = {.at = texts->at + texts->firsts[k], .length = texts->lengths[k]}, *text = &own;
        for (Place p = 0, end; p < text->length; p = end) {
            end = IS(p, ALPHABETIC | DIGIT | FLAG_HALF) | IS(p + 1, EXTENDER) ? unbreakable(text, p) : p + 1;
            within[p] = 0;
            while (++p < end) within[p] = 1;
        }
    }
    *within = 0;
}

static PyObject *within_runs(PyObject *self, PyObject *args) {
    PyObject *strings, *classify, *marks = NULL;
    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &strings, &classify)) return NULL;
    Texts texts;
    if (open_texts(&texts, strings) && classify_all(&texts, classify)) {
        Py_ssize_t size = 1;
        for (Py_ssize_t k = 0; k < texts.count; k++) size += texts.lengths[k];
        if ((marks = PyBytes_FromStringAndSize(NULL, size))) mark_runs(&texts, PyBytes_AsString(marks));
    }
    close_texts(&texts);
    return marks;
}

/* What `list_text` gives for each text. */
static PyObject *plain(PyObject *self, PyObject *args) {
    PyObject *strings, *ask, *changes_of;
    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &strings, &ask, &changes_of)) return NULL;
    PyObject *found = PyList_New(0);
    for (Py_ssize_t k = 0; found && k < PyTuple_Size(strings); k++) {
        PyObject *string = PyTuple_GetItem(strings, k);
        const Py_ssize_t length = PyUnicode_GetLength(string);
        Py_UCS4 *at = length < 0 ? NULL : PyUnicode_AsUCS4Copy(string);
        if (!at || !list_text(k, string, at, length, ask, changes_of, found)) Py_CLEAR(found);
        PyMem_Free(at);
    }
    return found;
}

/* The indices of the sentences that `is_unusual` holds for. Each is a string, or a sequence of them. */
static PyObject *unusual(PyObject *self, PyObject *args) {
    PyObject *sentences, *ask;
    if (!PyArg_ParseTuple(args, "O!O", &PyTuple_Type, &sentences, &ask)) return NULL;
    PyObject *found = PyList_New(0);
    for (Py_ssize_t s = 0; found && s < PyTuple_Size(sentences); s++) {
        PyObject *sentence = PyTuple_GetItem(sentences, s);
        PyObject *tokens = PyUnicode_Check(sentence) ? PyTuple_Pack(1, sentence) : PySequence_Tuple(sentence);
        int odd = tokens ? 0 : -1;
        for (Py_ssize_t t = 0, count = tokens ? PyTuple_Size(tokens) : 0; !odd && t < count; t++) odd = is_unusual(PyTuple_GetItem(tokens, t), ask);
        Py_XDECREF(tokens);
        if (odd < 0 || (odd && !append_made(found, PyLong_FromSsize_t(s)))) Py_CLEAR(found);
    }
    return found;
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {
    FUNCTION(cut), FUNCTION(tokens), FUNCTION(within_runs), FUNCTION(plain), FUNCTION(unusual),
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_tokenizer", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__tokenizer(void) {
    for (int c = 0; c < 128; c++) {
        const int letter = c >= 'a' && c <= 'z' ? LETTER | SMALL : c >= 'A' && c <= 'Z' ? LETTER | CAPITAL : 0;
        const int other = c >= '0' && c <= '9' ? DIGIT | ASCII_DIGIT : c == '_' ? UNDERSCORE : is_one_of(c, " \t\n\v\f\r") ? SPACE : 0;
        classes[c] = (uint32_t)(CLASSIFIED | letter | (letter ? ALPHABETIC : 0) | other);
    }
    for (int c = 0x4E00; c <= 0x9FFF; c++) classes[c] = CLASSIFIED | UNSPACED;
    return PyModule_Create(&module);
}
