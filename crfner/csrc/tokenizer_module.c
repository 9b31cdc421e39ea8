/* crfner.corpus._tokenizer: where the tokens of texts lie, and which of them are equal.
 * _tokenizer.pyi has the signatures. Finding and comparing tokens runs without the GIL, on a copy
 * of the characters. */
#include "buffers.h"

#include "marks.h"
#include "token_rules.h"

/* Text k is `lengths[k]` characters from `at + firsts[k]`, and then a 0. */
typedef struct {
    Py_UCS4 *at;
    Py_ssize_t *firsts, *lengths, count;
} Texts;

static void close_texts(Texts *texts) {
    PyMem_Free(texts->at);
    PyMem_Free(texts->firsts);
}

/* A document is listed once for each of its sentences, and is copied once. Returns 0 after an error. */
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
        if (!PyUnicode_AsUCS4(PyTuple_GetItem(strings, k), texts->at + texts->firsts[k], texts->lengths[k] + 1, 1)) return 0;
    }
    return 1;
}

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

/* Text k has the next counts[k] tokens. A Cut of cut.py. */
typedef struct {
    PyObject *strings;
    const int32_t *counts;
    const int64_t *edges;
    Py_ssize_t tokens;
} Cut;

static Cut borrow_cut(Loans *loans, PyObject *args) {
    Cut cut = {0};
    PyObject *in[2];
    if ((loans->failed = !PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &cut.strings, in, in + 1))) return cut;
    cut.counts = borrow_sized(loans, in[0], I32, PyTuple_Size(cut.strings));
    const Array edges = borrow(loans, in[1], I64);
    cut.edges = edges.data, cut.tokens = edges.size / 2;
    Py_ssize_t t = 0;
    for (Py_ssize_t k = 0; !loans->failed && k < PyTuple_Size(cut.strings); k++) {
        const Py_ssize_t length = PyUnicode_GetLength(PyTuple_GetItem(cut.strings, k));
        if ((loans->failed = length < 0) || !require(loans, cut.counts[k] >= 0 && cut.counts[k] <= cut.tokens - t, "more tokens than edges")) break;
        int outside = 0;
        for (const Py_ssize_t last = t + cut.counts[k]; t < last; t++)
            outside |= (cut.edges[2 * t] < 0) | (cut.edges[2 * t + 1] < cut.edges[2 * t]) | (cut.edges[2 * t + 1] > length);
        require(loans, !outside, "a token lies outside its text");
    }
    require(loans, t == cut.tokens && t < INT32_MAX / 2, "fewer tokens than edges, or too many");
    return cut;
}

static inline PyObject *token_at(const Cut *cut, Py_ssize_t text, Py_ssize_t t) {
    return PyUnicode_Substring(PyTuple_GetItem(cut->strings, text), (Place)cut->edges[2 * t], (Place)cut->edges[2 * t + 1]);
}

static PyObject *tokens(PyObject *self, PyObject *args) {
    OPEN_LOANS(loans);
    const Cut cut = borrow_cut(&loans, args);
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

/* The first of some equal tokens. */
typedef struct {
    const Py_UCS4 *at;
    uint64_t hash;
    Py_ssize_t length;
    int32_t text, token;
} Distinct;

/* `slots` holds 1 + an index in `found`, or 0, and is never full. Returns how many were found. */
static int32_t number_tokens(const Cut *cut, const Texts *texts, int32_t *slots, int bits, Distinct *found, int32_t *ids) {
    const size_t mask = ((size_t)1 << bits) - 1;
    int32_t distinct = 0;
    for (int32_t k = 0, t = 0; k < texts->count; k++)
        for (const int32_t last = t + cut->counts[k]; t < last; t++) {
            Distinct own = {texts->at + texts->firsts[k] + cut->edges[2 * t], 1, (Py_ssize_t)(cut->edges[2 * t + 1] - cut->edges[2 * t]), k, t};
            for (Place p = 0; p < own.length; p++) own.hash = ((own.hash >> 32 | own.hash << 32) + own.at[p]) * 0x9E3779B97F4A7C15u;
            size_t at = (size_t)(own.hash >> (64 - bits));
            for (; slots[at]; at = (at + 1) & mask) {
                const Distinct *other = found + slots[at] - 1;
                if (other->hash == own.hash && other->length == own.length && !memcmp(other->at, own.at, own.length * sizeof *own.at)) break;
            }
            if (!slots[at]) found[distinct] = own, slots[at] = ++distinct;
            ids[t] = slots[at] - 1;
        }
    return distinct;
}

/* The distinct tokens, and the bytes of each token's index among them (int32). In much text, most
 * tokens repeat an earlier one, and so need no string. */
static PyObject *distinct(PyObject *self, PyObject *args) {
    OPEN_LOANS(loans);
    const Cut cut = borrow_cut(&loans, args);
    if (loans.failed) return repay_none(&loans);
    int bits = 1;
    while ((Py_ssize_t)1 << bits <= cut.tokens + cut.tokens / 4) bits++;
    Texts texts;
    int32_t *slots = PyMem_Calloc((size_t)1 << bits, sizeof *slots), count = 0;
    Distinct *found = PyMem_New(Distinct, cut.tokens + 1);
    PyObject *ids = !open_texts(&texts, cut.strings) ? NULL : slots && found ? PyBytes_FromStringAndSize(NULL, cut.tokens * sizeof(int32_t)) : PyErr_NoMemory();
    int32_t *out = ids ? (int32_t *)PyBytes_AsString(ids) : NULL;
    loans.failed = !ids;
    RUN_UNLOCKED(loans, (count = number_tokens(&cut, &texts, slots, bits, found, out), 1))
    PyObject *words = loans.failed ? NULL : PyList_New(count);
    for (int32_t w = 0; words && w < count; w++) {
        PyObject *word = token_at(&cut, found[w].text, found[w].token);
        if (word) PyList_SetItem(words, w, word);
        else Py_CLEAR(words);
    }
    PyObject *result = words ? Py_BuildValue("NO", words, ids) : NULL;
    Py_XDECREF(ids);
    PyMem_Free(slots);
    PyMem_Free(found);
    close_texts(&texts);
    return repay(&loans, result);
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
    FUNCTION(cut), FUNCTION(tokens), FUNCTION(distinct), FUNCTION(within_runs), FUNCTION(plain), FUNCTION(unusual),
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
