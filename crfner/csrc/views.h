/* The built-in views, as UTF-8.
 *
 * handcrafted.py defines each view. What is not worked out here is left to its function there. */

/* In the order of _RULE_NAMES in handcrafted.py. */
enum { BIAS, WORD, LOWER, SHAPE, LONG_SHAPE, DIGITS, LENGTH, CASE, TWEET, HUMPS, TOKEN_KIND, PREFIX, SUFFIX, GRAMS, LISTED };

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

#define LONGEST 128 /* bytes */
#define MOST_HUMPS 6

typedef struct {
    const char *bytes;
    Py_ssize_t size;
} Piece;

typedef struct {
    PyObject *string;
    const char *text; /* ends in a 0; NULL if all is left to Python */
    Py_ssize_t size, length, lower_size;
    int kinds; /* of its characters */
    Piece mark; /* of a Guess of stream.py; otherwise empty */
    char lower[LONGEST];
} Word;

enum { CAPITAL = 1, SMALL = 2, DIGIT = 4, BEYOND_ASCII = 8 };

/* Unicode counts ^ and ` as symbols, whose shape is not in ASCII. */
static inline int kind_of(char c) {
    return c >= 'a' && c <= 'z' ? SMALL : c >= 'A' && c <= 'Z' ? CAPITAL : c >= '0' && c <= '9' ? DIGIT : (c & 0x80) || c == '^' || c == '`' ? BEYOND_ASCII : 0;
}

/* `kind_of` and lower case, as tables: a branch on each character would be unpredictable. */
static char kinds[256], smalls[256], shapes[256];
#define KIND(c) kinds[(unsigned char)(c)]
#define LOWERED(c) smalls[(unsigned char)(c)]

static void make_tables(void) {
    for (int c = 0; c < 256; c++) {
        const int kind = kinds[c] = (char)kind_of((char)c);
        smalls[c] = (char)(kind == CAPITAL ? c + 'a' - 'A' : c);
        shapes[c] = kind == SMALL ? 'x' : kind == CAPITAL ? 'X' : kind == DIGIT ? 'd' : (char)c;
    }
}

/* None (no pieces), a string, or a list of strings. */
typedef struct {
    int count, is_list;
    Piece pieces[MOST_HUMPS];
    char made[LONGEST];
} Value;

static inline Py_ssize_t least(Py_ssize_t a, Py_ssize_t b) { return a < b ? a : b; }
static inline int is_space(char c) { return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' '); }
static inline int continues_character(char c) { return (c & 0xC0) == 0x80; }

/* The opening, in either case, and then something other than white space. */
static inline int goes_on_from(const Word *word, const char *opening) {
    Py_ssize_t k = 0;
    for (; opening[k]; k++)
        if (LOWERED(word->text[k]) != opening[k]) return 0;
    return k < word->size && !is_space(word->text[k]);
}

static inline int is_url(const Word *word) { return goes_on_from(word, "http://") || goes_on_from(word, "https://") || goes_on_from(word, "www."); }
static inline int is_marked(const Word *word) { return word->text[0] == '@' || word->text[0] == '#'; }

/* The mark belongs to the string's class, and so lives as long as the string. */
static Piece mark_of(PyObject *string) {
    Piece mark = {NULL, 0};
    if (PyUnicode_CheckExact(string)) return mark;
    PyObject *found = PyObject_GetAttrString((PyObject *)Py_TYPE(string), "case_mark");
    if (!found || !(mark.bytes = short_utf8(found, LONGEST / 2, &mark.size))) mark.size = 0;
    Py_XDECREF(found);
    PyErr_Clear();
    return mark;
}

/* `lower` is Python's, which is asked once about a word beyond ASCII. Returns 0 after an error. */
static int open_word(Word *word, PyObject *string, PyObject *lower) {
    word->string = string, word->kinds = 0;
    if ((word->length = PyUnicode_GetLength(string)) < 0) return 0;
    word->mark = mark_of(string);
    if (!(word->text = short_utf8(string, LONGEST, &word->size))) return 1;
    for (Py_ssize_t k = 0; k < word->size; k++) word->kinds |= KIND(word->text[k]), word->lower[k] = LOWERED(word->text[k]);
    word->lower_size = word->size;
    if (!(word->kinds & BEYOND_ASCII)) {
        if (word->size > 8 && is_url(word)) memcpy(word->lower, "http://", word->lower_size = 7);
        return 1;
    }
    if (word->size == 3 && (unsigned char)*word->text >= 0xE5 && (unsigned char)*word->text <= 0xE9) return 1; /* U+5000 to U+9FFF: ideographs */
    PyObject *lowered = PyObject_CallFunctionObjArgs(lower, string, NULL);
    if (!lowered) return 0;
    const char *text = short_utf8(lowered, LONGEST, &word->lower_size);
    if (text) memcpy(word->lower, text, word->lower_size);
    else word->text = NULL;
    Py_DECREF(lowered);
    return 1;
}

static inline int give(Value *value, const char *bytes, Py_ssize_t size) {
    value->pieces[value->count++] = (Piece){bytes, size};
    return 1;
}

static inline int give_name(Value *value, const char *name) { return !name || give(value, name, strlen(name)); }

static inline int prefix(const Word *word, Py_ssize_t characters, Value *value) {
    Py_ssize_t end = 0;
    for (; characters && end < word->lower_size; characters--)
        while (++end < word->lower_size && continues_character(word->lower[end])) {}
    return give(value, word->lower, end);
}

static inline int suffix(const Word *word, Py_ssize_t characters, Value *value) {
    Py_ssize_t start = word->lower_size;
    while (characters && start) characters -= !continues_character(word->lower[--start]);
    return give(value, word->lower + start, word->lower_size - start);
}

/* The shapes of the first `read` characters, with runs cut at `run`, and at most `most` in all. */
static inline int shape(const Word *word, Py_ssize_t read, int run, int most, Value *value) {
    int size = 0, repeats = 0, last = 256;
    for (Py_ssize_t k = 0; k < least(word->size, read); k++) {
        const char own = value->made[size] = shapes[(unsigned char)word->text[k]];
        repeats = (repeats + 1) * (own == last);
        size += repeats < run;
        last = own;
    }
    size = (int)least(size, most);
    if (word->mark.size) memcpy(value->made + size, word->mark.bytes, word->mark.size);
    return give(value, value->made, size + word->mark.size);
}

static inline int digits(const Word *word, Value *value) {
    for (Py_ssize_t k = 0; k < word->lower_size; k++) value->made[k] = KIND(word->lower[k]) == DIGIT ? '0' : word->lower[k];
    return give(value, value->made, word->lower_size);
}

static inline const char *tweet(const Word *word) {
    if (word->size > 1 && is_marked(word)) return word->text[0] == '@' ? "handle" : "hashtag";
    return is_url(word) ? "url" : word->size == 2 && !memcmp(word->text, "RT", 2) ? "retweet" : NULL;
}

/* Whether it has what one of the _KINDS in handcrafted.py cannot do without. */
static inline int may_have_kind(const Word *word) {
    const char *text = word->text;
    const Py_ssize_t size = word->size;
    if (size < 3) return 0;
    if ((word->kinds & BEYOND_ASCII) && (memchr(text, '.', size) || memchr(text, ':', size)))
        return 1;
    const int has_ending = size > 4 && text[size - 4] == '.'; /* such as .com */
    if (has_ending) return 1;
    if (memchr(text, '.', size) && (memchr(text, '@', size) || memchr(text, '/', size))) return 1;
    if (KIND(text[0]) != DIGIT && text[0] != '+' && text[0] != '(') return 0;
    int digits = 0;
    for (Py_ssize_t k = 0; k < size; k++) digits += KIND(text[k]) == DIGIT;
    if (digits >= 7) return 1; /* a telephone number */
    const int is_time = LOWERED(text[size - 1]) == 'm' || memchr(text, ':', size);
    return is_time || (digits >= 4 && size - digits >= 2);
}

static inline int humps(const Word *word, Value *value) {
    const char *text = word->text;
    const Py_ssize_t size = is_url(word) ? 0 : least(word->size, 60);
    for (Py_ssize_t start = 0, end; start < size && value->count < MOST_HUMPS; start = end + (end == start)) {
        for (end = start; end < size && KIND(text[end]) == DIGIT;) end++;
        if (end == start) {
            while (end < size && KIND(text[end]) == CAPITAL) end++;
            if (end - start > 1) end -= end < size && KIND(text[end]) == SMALL; /* that capital opens the next */
            else while (end < size && KIND(text[end]) == SMALL) end++;
        }
        if (end > start) give(value, word->lower + start, end - start);
    }
    value->is_list = value->count > 1 || !word->size || is_marked(word);
    if (!value->is_list) value->count = 0;
    return 1;
}

/* The form that word lists are searched for, unless it is longer than `longest`. A link's is unknown. */
static inline int bare(const Word *word, Py_ssize_t longest, Value *value) {
    Py_ssize_t size = word->lower_size;
    if (size == 7 && !memcmp(word->lower, "http://", 7)) return 0;
    while (size && word->lower[size - 1] == '.') size--;
    return size > longest || give(value, word->lower, size);
}

/* Returns 0 if the value is left to Python. */
static inline int work_out(const Word *word, int view, Py_ssize_t size, Value *value) {
    static const char *const lengths[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11", "12"};
    value->count = value->is_list = 0;
    if (!word->text) return 0;
    switch (view) {
    case BIAS: return give_name(value, "1");
    case WORD: return word->mark.size ? give(value, word->mark.bytes, word->mark.size) : give(value, word->text, word->size);
    case LOWER: return give(value, word->lower, word->lower_size);
    case LENGTH: return give_name(value, lengths[least(word->length, 12)]);
    case PREFIX: return word->length < size || prefix(word, size, value);
    case SUFFIX: return word->length < size || suffix(word, size, value);
    case LISTED: return bare(word, size, value);
    case TWEET: return (!(word->kinds & BEYOND_ASCII) || !strchr("hHwW", *word->text)) && give_name(value, tweet(word));
    case TOKEN_KIND: return !(word->kinds & BEYOND_ASCII) && is_url(word) ? give_name(value, "link") : !may_have_kind(word);
    case HUMPS: return (!(word->kinds & BEYOND_ASCII) || word->kinds == BEYOND_ASCII) && humps(word, value);
    }
    if (word->kinds & BEYOND_ASCII) return 0;
    switch (view) {
    case SHAPE: return shape(word, 40, 1, 8, value);
    case LONG_SHAPE: return shape(word, 16, 4, 16, value);
    case DIGITS: return !(word->kinds & DIGIT) || digits(word, value);
    case CASE: return !word->mark.size && give_name(value, (word->kinds & (CAPITAL | SMALL)) == CAPITAL ? "upper" : KIND(word->text[0]) == CAPITAL ? "title" : "other");
    }
    return 0;
}
