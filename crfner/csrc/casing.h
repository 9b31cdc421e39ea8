/* Finding the sentences whose case says nothing, and the guesses that they are read as. Part of
 * lookup_module.c; see features/casing.py. */

/* The bits of a word's letters. As in casing.py. */
enum {
    KNOWN = 1, HAS_CAPITAL = 2, HAS_SMALL = 4, IS_PROSE = 8,
    ALL_SMALL = 16, OPENS_WITH_CAPITAL = 32, GOES_ON_IN_CAPITALS = 64,
};

enum {
    LONGEST_SMALL_WORD = 4, /* as in casing.py */
    SMALL_WORDS = 40,       /* the corpus's commonest, which a title may leave in lower case */
    /* Evidence for Title Case is summed over a sentence's words, in tenths of a nat. No one word is
     * enough, since a name may hold any word. */
    ENOUGH = 45, AGAINST_SHORT = 25, AGAINST_LONG = 60,
    LONGEST_PLAIN = 64, /* bytes; a longer word is left to Python */
};

typedef struct {
    Types *types;
    PyObject *forms, *rows; /* the list of usual forms, and a dict of their rows by key */
    const uint8_t *surprises;
    Py_ssize_t row_count;
    PyObject *usual, *unseen;      /* the two kinds of Guess */
    PyObject *key_of, *letters_of; /* Python's functions, for the words beyond ASCII */
    int failed;
} Guesser;

/* A short word of ASCII, in lower case too. */
typedef struct {
    const char *text;
    Py_ssize_t size;
    char lower[LONGEST_PLAIN];
} Plain;

static inline int is_capital(char c) { return c >= 'A' && c <= 'Z'; }
static inline int is_small(char c) { return c >= 'a' && c <= 'z'; }

/* Returns 0 for any other word. */
static int read_plain(Plain *plain, PyObject *word) {
    plain->text = short_utf8(word, LONGEST_PLAIN, &plain->size);
    if (!plain->text || plain->size != PyUnicode_GetLength(word)) return 0;
    for (Py_ssize_t k = 0; k < plain->size; k++)
        plain->lower[k] = (char)(plain->text[k] + is_capital(plain->text[k]) * ('a' - 'A'));
    return 1;
}

static inline int opens_with(const Plain *word, const char *opening) {
    const size_t size = strlen(opening);
    return (size_t)word->size >= size && !memcmp(word->lower, opening, size);
}

/* As _letters in casing.py. */
static int plain_letters(const Plain *word) {
    Py_ssize_t capitals = 0, smalls = 0;
    for (Py_ssize_t k = 0; k < word->size; k++) {
        capitals += is_capital(word->text[k]);
        smalls += is_small(word->text[k]);
    }
    if (smalls && smalls == word->size)
        return KNOWN | HAS_SMALL | ALL_SMALL | IS_PROSE * (word->size > LONGEST_SMALL_WORD);
    int letters = KNOWN;
    if (is_capital(word->text[0]))
        letters |= OPENS_WITH_CAPITAL | GOES_ON_IN_CAPITALS * (capitals > 1 && !smalls);
    const int is_link = opens_with(word, "http://") || opens_with(word, "https://") ||
                        (opens_with(word, "www.") && word->size > 4);
    return is_link ? letters : letters | HAS_CAPITAL * (capitals > 0) | HAS_SMALL * (smalls > 0);
}

/* NULL after any error, now or earlier. */
static PyObject *word_of(Guesser *guesser, int32_t id) {
    PyObject *word = guesser->failed ? NULL : PyList_GetItem(guesser->types->words, id);
    guesser->failed = !word || PyUnicode_GetLength(word) < 0;
    return guesser->failed ? NULL : word;
}

static int letters_of(Guesser *guesser, int32_t id) {
    Facts *facts = guesser->types->facts + id;
    PyObject *word = facts->letters ? NULL : word_of(guesser, id);
    if (!word) return facts->letters;
    Plain plain;
    if (read_plain(&plain, word)) return facts->letters = (uint8_t)plain_letters(&plain);
    PyObject *answer = PyObject_CallFunctionObjArgs(guesser->letters_of, word, NULL);
    const long letters = answer ? PyLong_AsLong(answer) : -1;
    Py_XDECREF(answer);
    guesser->failed = letters == -1 && PyErr_Occurred();
    return facts->letters = guesser->failed ? 0 : (uint8_t)letters;
}

/* The row of the word's usual form, or -1 if it has none. */
static Py_ssize_t row_of(Guesser *guesser, int32_t id) {
    PyObject *word = word_of(guesser, id);
    if (!word) return -1;
    Plain plain;
    PyObject *key = read_plain(&plain, word)
                        ? PyUnicode_FromStringAndSize(plain.lower, plain.size)
                        : PyObject_CallFunctionObjArgs(guesser->key_of, word, NULL);
    PyObject *found = key ? PyDict_GetItemWithError(guesser->rows, key) : NULL;
    const Py_ssize_t row = found ? PyLong_AsSsize_t(found) : -1;
    Py_XDECREF(key);
    guesser->failed = PyErr_Occurred() != NULL;
    return row >= 0 && row < guesser->row_count ? row : -1;
}

/* That a sentence which has this word after its first is in Title Case. */
static int evidence_of(Guesser *guesser, int32_t id) {
    Facts *facts = guesser->types->facts + id;
    if (facts->is_weighed) return facts->evidence;
    const int letters = letters_of(guesser, id);
    const Py_ssize_t row = letters & (OPENS_WITH_CAPITAL | ALL_SMALL) ? row_of(guesser, id) : -1;
    /* "US" and "WHO" are no common words, but a whole sentence may be in capitals but one. */
    if ((letters & OPENS_WITH_CAPITAL) && row >= 0)
        facts->evidence = guesser->surprises[row] / (letters & GOES_ON_IN_CAPITALS ? 2 : 1);
    else if ((letters & ALL_SMALL) && (row < 0 || row >= SMALL_WORDS))
        facts->evidence = letters & IS_PROSE ? -AGAINST_LONG : -AGAINST_SHORT;
    facts->is_weighed = !guesser->failed;
    return facts->evidence;
}

/* A word is read in its usual form if it has one, and otherwise in lower case. The guess is known
 * by that form's row or by those letters as bytes, since neither can equal a written word. */
static int32_t guess_of(Guesser *guesser, int32_t id) {
    if (guesser->types->facts[id].guess) return guesser->types->facts[id].guess;
    const Py_ssize_t row = row_of(guesser, id);
    PyObject *word = word_of(guesser, id);
    if (!word) return 0;
    PyObject *form = row < 0 ? PyObject_CallMethod(word, "lower", NULL)
                             : Py_XNewRef(PyList_GetItem(guesser->forms, row));
    PyObject *key = !form     ? NULL
                    : row < 0 ? PyUnicode_AsEncodedString(form, "utf-8", "surrogatepass")
                              : PyLong_FromSsize_t(row);
    int32_t found = key ? other_id(guesser->types, key) : -1;
    if (!found) {
        PyObject *kind = row < 0 ? guesser->unseen : guesser->usual;
        PyObject *guess = PyObject_CallFunctionObjArgs(kind, form, NULL);
        found = guess ? add_other_type(guesser->types, key, guess) : -1;
        Py_XDECREF(guess);
    }
    Py_XDECREF(key);
    Py_XDECREF(form);
    guesser->failed = found < 0;
    return guesser->types->facts[id].guess = guesser->failed ? 0 : found;
}

/* A capital and two long words in lower case settle that a sentence is ordinary. Types that were
 * met before are tried first, since they nearly always settle it without a look at any string. */
static int is_caseless(Guesser *guesser, const int32_t *ids, int32_t length) {
    const Facts *facts = guesser->types->facts;
    int capitals = 0, smalls = 0;
    for (int asks = 0; asks < 2; asks++) {
        capitals = smalls = 0;
        for (int32_t t = 0, prose = 0; t < length; t++) {
            const int letters = asks ? letters_of(guesser, ids[t]) : facts[ids[t]].letters;
            capitals += !!(letters & HAS_CAPITAL);
            smalls += !!(letters & HAS_SMALL);
            prose += !!(letters & IS_PROSE);
            if (capitals && prose >= 2) return 0;
        }
    }
    if (!capitals) return smalls > 0;
    if (capitals == 1) return 0; /* IBM, or Paris, may well be spelt so */
    if (!smalls) return 1;
    int32_t first = 0;
    while (first < length && !(letters_of(guesser, ids[first]) & (HAS_CAPITAL | HAS_SMALL)))
        first++;
    int64_t evidence = 0;
    for (int32_t t = first + 1; t < length; t++)
        if (letters_of(guesser, ids[t]) & HAS_CAPITAL) evidence += evidence_of(guesser, ids[t]);
    /* Only capitals speak for Title Case, so the other words matter only if those are enough. */
    if (evidence < ENOUGH) return 0;
    for (int32_t t = first + 1; t < length; t++)
        if (!(letters_of(guesser, ids[t]) & HAS_CAPITAL)) evidence += evidence_of(guesser, ids[t]);
    return evidence >= ENOUGH;
}

/* Replace the ids of each such sentence, and of all from `forced` on, by those of their guesses.
 * Returns how many characters all the words have, or None if no sentence was replaced. */
static PyObject *guess_case(PyObject *self, PyObject *args) {
    PyObject *length_object, *id_object;
    Guesser guesser = {0};
    Py_ssize_t forced;
    if (!PyArg_ParseTuple(args, "O&(O!O!y#OOOO)OOn", read_types, &guesser.types, &PyList_Type,
                          &guesser.forms, &PyDict_Type, &guesser.rows, &guesser.surprises,
                          &guesser.row_count, &guesser.usual, &guesser.unseen, &guesser.key_of,
                          &guesser.letters_of, &length_object, &id_object, &forced))
        return NULL;
    OPEN_LOANS(loans);
    const Array lengths = borrow(&loans, length_object, I32);
    const Array tokens = borrow(&loans, id_object, I32 | WRITABLE);
    int32_t *ids = tokens.data;
    int any = 0;
    for (Py_ssize_t s = 0, left = tokens.size; !loans.failed && s < lengths.size; s++) {
        const int32_t count = ((const int32_t *)lengths.data)[s];
        if (!require(&loans, count >= 0 && count <= left, "more tokens than ids")) break;
        require_below(&loans, ids, count, guesser.types->count, "no such word");
        if (!loans.failed && (s >= forced || is_caseless(&guesser, ids, count))) {
            any = 1;
            for (int32_t t = 0; t < count; t++) ids[t] = guess_of(&guesser, ids[t]);
        }
        loans.failed |= guesser.failed;
        ids += count;
        left -= count;
    }
    if (!any) return repay_none(&loans);
    return repay(&loans, PyLong_FromSsize_t(guesser.types->characters));
}
