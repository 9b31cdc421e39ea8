/* crfner.features._views: the built-in views of words in ASCII. _views.pyi has the signature.
 *
 * handcrafted.py defines each view. Its function is called for any word that is not dealt with here. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <string.h>

/* In the order of _RULE_NAMES in handcrafted.py. */
enum { BIAS, WORD, LOWER, SHAPE, LONG_SHAPE, DIGITS, LENGTH, CASE, TWEET, HUMPS, PREFIX, SUFFIX };

#define LONGEST 128 /* longer words are left to Python */

typedef struct {
    PyObject *string, *lower; /* `lower` is NULL until it is needed */
    const char *ascii;        /* NULL if it is not in ASCII */
    Py_ssize_t length;
} Word;

/* Values that come up again and again are made once, so that they are also hashed once. */
enum { UPPER_CASE, TITLE_CASE, OTHER_CASE, HANDLE, HASHTAG, URL, RETWEET, LINK, SMALL_WORD, CAPITALISED, NUMBERS };
static const char *const fixed_texts[] = {
    "upper", "title", "other", "handle", "hashtag", "url", "retweet", "http://", "x", "Xx",
    "0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12",
};
#define FIXED_COUNT (sizeof fixed_texts / sizeof *fixed_texts)
static PyObject *fixed_values[FIXED_COUNT];
#define FIXED(index) Py_NewRef(fixed_values[index])
#define NOTHING Py_NewRef(Py_None)

static inline int is_capital(char c) { return c >= 'A' && c <= 'Z'; }
static inline int is_small(char c) { return c >= 'a' && c <= 'z'; }
static inline int is_digit(char c) { return c >= '0' && c <= '9'; }
static inline int is_space(char c) { return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' '); }
static inline char small(char c) { return is_capital(c) ? (char)(c + 'a' - 'A') : c; }
static inline Py_ssize_t least(Py_ssize_t a, Py_ssize_t b) { return a < b ? a : b; }

static inline int has(const Word *word, int (*test)(char)) {
    for (Py_ssize_t k = 0; k < word->length; k++)
        if (test(word->ascii[k])) return 1;
    return 0;
}

/* The opening, in either case, and then something other than white space. */
static inline int goes_on_from(const Word *word, const char *opening) {
    Py_ssize_t k = 0;
    for (; opening[k]; k++)
        if (small(word->ascii[k]) != opening[k]) return 0;
    return k < word->length && !is_space(word->ascii[k]);
}

static inline int is_url(const Word *word) { return goes_on_from(word, "http://") || goes_on_from(word, "https://") || goes_on_from(word, "www."); }
static inline int is_long_url(const Word *word) { return word->length > 8 && is_url(word); }
static inline int is_marked(const Word *word) { return word->ascii[0] == '@' || word->ascii[0] == '#'; }

static PyObject *lower_case(const char *text, Py_ssize_t length, int zero_digits) {
    char made[LONGEST];
    for (Py_ssize_t k = 0; k < length; k++) made[k] = zero_digits && is_digit(text[k]) ? '0' : small(text[k]);
    return PyUnicode_FromStringAndSize(made, length);
}

/* A borrowed reference. */
static PyObject *lower_of(Word *word, PyObject *lower) {
    if (word->lower) return word->lower;
    if (!word->ascii) return word->lower = PyObject_CallFunctionObjArgs(lower, word->string, NULL);
    if (is_long_url(word)) return word->lower = FIXED(LINK);
    const int as_it_is = PyUnicode_CheckExact(word->string) && !has(word, is_capital);
    return word->lower = as_it_is ? Py_NewRef(word->string) : lower_case(word->ascii, word->length, 0);
}

static PyObject *affix(Word *word, PyObject *lower, int view, Py_ssize_t size) {
    if (word->length < size) return NOTHING;
    PyObject *whole = lower_of(word, lower);
    const Py_ssize_t length = whole ? PyUnicode_GetLength(whole) : -1;
    if (length < 0) return NULL;
    size = least(size, length);
    return view == PREFIX ? PyUnicode_Substring(whole, 0, size) : PyUnicode_Substring(whole, length - size, length);
}

/* The classes of the first `read` characters, with runs cut at `run`, and at most `most` in all. */
static PyObject *shape(const Word *word, Py_ssize_t read, int run, int most) {
    char made[LONGEST];
    int length = 0, repeats = 0;
    for (Py_ssize_t k = 0; k < least(word->length, read) && length < most; k++) {
        const char c = word->ascii[k], class = is_small(c) ? 'x' : is_capital(c) ? 'X' : is_digit(c) ? 'd' : c;
        repeats = length && made[length - 1] == class ? repeats + 1 : 0;
        if (repeats < run) made[length++] = class;
    }
    if (length == 1 && made[0] == 'x') return FIXED(SMALL_WORD);
    return length == 2 && !memcmp(made, "Xx", 2) ? FIXED(CAPITALISED) : PyUnicode_FromStringAndSize(made, length);
}

static PyObject *tweet(const Word *word) {
    if (word->length > 1 && is_marked(word)) return FIXED(word->ascii[0] == '@' ? HANDLE : HASHTAG);
    return is_url(word) ? FIXED(URL) : word->length == 2 && !memcmp(word->ascii, "RT", 2) ? FIXED(RETWEET) : NOTHING;
}

static PyObject *humps(const Word *word) {
    const char *text = word->ascii;
    const Py_ssize_t length = is_url(word) ? 0 : least(word->length, 60);
    Py_ssize_t starts[6], ends[6], count = 0;
    for (Py_ssize_t start = 0, end; start < length && count < 6; start = end + (end == start)) {
        for (end = start; end < length && is_digit(text[end]);) end++;
        if (end == start) {
            while (end < length && is_capital(text[end])) end++;
            if (end - start > 1) end -= end < length && is_small(text[end]); /* that capital opens the next */
            else while (end < length && is_small(text[end])) end++;
        }
        if (end > start) starts[count] = start, ends[count++] = end;
    }
    if (count < 2 && word->length && !is_marked(word)) return NOTHING;
    PyObject *parts = PyList_New(count);
    for (Py_ssize_t k = 0; parts && k < count; k++) {
        PyObject *part = lower_case(text + starts[k], ends[k] - starts[k], 0);
        if (part) PyList_SetItem(parts, k, part);
        else Py_CLEAR(parts);
    }
    return parts;
}

typedef struct {
    int view;
    Py_ssize_t size;
    PyObject *function;
} Rule;

static PyObject *value_of(Word *word, const Rule *rule, PyObject *lower) {
    switch (rule->view) {
    case BIAS: return FIXED(NUMBERS + 1);
    case WORD: return Py_NewRef(word->string);
    case LOWER: return Py_XNewRef(lower_of(word, lower));
    case LENGTH: return FIXED(NUMBERS + least(word->length, 12));
    case PREFIX:
    case SUFFIX: return affix(word, lower, rule->view, rule->size);
    }
    if (word->ascii) switch (rule->view) {
        case SHAPE: return shape(word, 40, 1, 8);
        case LONG_SHAPE: return shape(word, 16, 4, 16);
        case DIGITS: return !has(word, is_digit) ? NOTHING : is_long_url(word) ? FIXED(LINK) : lower_case(word->ascii, word->length, 1);
        case CASE: return FIXED(has(word, is_capital) && !has(word, is_small) ? UPPER_CASE : is_capital(word->ascii[0]) ? TITLE_CASE : OTHER_CASE);
        case TWEET: return tweet(word);
        case HUMPS: return humps(word);
    }
    return PyObject_CallFunctionObjArgs(rule->function, word->string, NULL);
}

/* Unicode counts ^ and ` as symbols, whose class is not in ASCII. */
static inline int is_symbol(char c) { return c == '^' || c == '`'; }

static int open_word(Word *word, PyObject *string) {
    *word = (Word){string, NULL, NULL, PyUnicode_GetLength(string)};
    if (word->length < 0) return 0;
    if (word->length > LONGEST) return 1;
    Py_ssize_t bytes;
    if (!(word->ascii = PyUnicode_AsUTF8AndSize(string, &bytes))) PyErr_Clear(); /* a lone surrogate */
    else if (bytes != word->length || has(word, is_symbol)) word->ascii = NULL;
    return 1;
}

static int read_rule(Rule *rule, PyObject *given) {
    if (!PyTuple_Check(given)) return PyErr_SetString(PyExc_TypeError, "a rule must be a tuple"), 0;
    if (!PyArg_ParseTuple(given, "inO", &rule->view, &rule->size, &rule->function)) return 0;
    return rule->size >= 0 || (PyErr_SetString(PyExc_ValueError, "a size cannot be negative"), 0);
}

static int fill(PyObject **lists, const Rule *rules, Py_ssize_t count, PyObject *words, PyObject *lower) {
    int failed = 0;
    for (Py_ssize_t w = 0; !failed && w < PyTuple_Size(words); w++) {
        Word word;
        failed = !open_word(&word, PyTuple_GetItem(words, w));
        for (Py_ssize_t r = 0; !failed && r < count; r++) {
            PyObject *value = value_of(&word, rules + r, lower);
            if (!(failed = !value)) PyList_SetItem(lists[r], w, value);
        }
        Py_XDECREF(word.lower);
    }
    return !failed;
}

static PyObject *describe(PyObject *self, PyObject *args) {
    PyObject *given, *words, *lower;
    if (!PyArg_ParseTuple(args, "O!O!O", &PyTuple_Type, &given, &PyTuple_Type, &words, &lower)) return NULL;
    const Py_ssize_t count = PyTuple_Size(given);
    Rule *rules = PyMem_New(Rule, count + 1);
    PyObject **lists = PyMem_New(PyObject *, count + 1), *result = rules && lists ? PyList_New(count) : PyErr_NoMemory();
    for (Py_ssize_t r = 0; result && r < count; r++) {
        if (read_rule(rules + r, PyTuple_GetItem(given, r)) && (lists[r] = PyList_New(PyTuple_Size(words)))) PyList_SetItem(result, r, lists[r]);
        else Py_CLEAR(result);
    }
    if (result && !fill(lists, rules, count, words, lower)) Py_CLEAR(result);
    PyMem_Free(rules);
    PyMem_Free(lists);
    return result;
}

static PyMethodDef functions[] = {{"describe", describe, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_views", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__views(void) {
    for (size_t k = 0; k < FIXED_COUNT; k++)
        if (!(fixed_values[k] = PyUnicode_InternFromString(fixed_texts[k]))) return NULL;
    return PyModule_Create(&module);
}
