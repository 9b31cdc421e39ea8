/* Finding the sentences whose case says nothing. Part of lookup_module.c; see features/casing.py. */

/* What is known of each word type, in this order. 0 means that Python has not been asked yet. */
enum { LETTERS, EVIDENCE, GUESS, FACTS };
/* The bits of LETTERS, and what makes an EVIDENCE positive. As in casing.py. */
enum { HAS_CAPITAL = 2, HAS_SMALL = 4, IS_PROSE = 8, EVIDENCE_ZERO = 128, LONGEST_SMALL_WORD = 4 };

typedef struct {
    int32_t *facts;
    PyObject *owner, *words; /* the WordTypes, and its list of them */
    PyObject *find_out; /* (owner, which fact, the word) gives the fact */
    int failed;
} Types;

/* As _letters, for the usual word: one of ASCII with no : or . that could make it a link. Otherwise 0. */
static int32_t plain_letters(PyObject *word) {
    Py_ssize_t size, smalls = 0;
    const char *text = short_utf8(word, 64, &size);
    int32_t letters = 1;
    for (Py_ssize_t k = 0; text && k < size; k++) {
        if ((text[k] & 0x80) || (k > 2 && (text[k] == ':' || text[k] == '.'))) return 0;
        smalls += text[k] >= 'a' && text[k] <= 'z';
        letters |= text[k] >= 'A' && text[k] <= 'Z' ? HAS_CAPITAL : 0;
    }
    return text ? letters | (smalls ? HAS_SMALL : 0) | (smalls == size && size > LONGEST_SMALL_WORD ? IS_PROSE : 0) : 0;
}

static int32_t found_out(Types *types, int which, int32_t id) {
    PyObject *word = types->failed ? NULL : PyList_GetItem(types->words, id);
    const int32_t letters = word && which == LETTERS && PyUnicode_Check(word) ? plain_letters(word) : 0;
    if (letters) return letters;
    PyObject *found = word ? PyObject_CallFunction(types->find_out, "OiO", types->owner, which, word) : NULL;
    const long value = found ? PyLong_AsLong(found) : -1;
    Py_XDECREF(found);
    types->failed = value == -1 && PyErr_Occurred();
    return types->failed ? 0 : (int32_t)value;
}

static inline int32_t fact(Types *types, int which, int32_t id) {
    int32_t *known = types->facts + (Py_ssize_t)id * FACTS + which;
    return *known ? *known : (*known = found_out(types, which, id));
}

/* A capital and two long words in lower case settle that a sentence is ordinary. Types that were
 * met before are tried first, since they nearly always settle it without a call into Python. */
static int is_caseless(Types *types, const int32_t *ids, int32_t length, int enough) {
    int capitals = 0, smalls = 0;
    for (int asks = 0; asks < 2; asks++) {
        capitals = smalls = 0;
        for (int32_t t = 0, prose = 0; t < length; t++) {
            const int32_t letters = asks ? fact(types, LETTERS, ids[t]) : types->facts[(Py_ssize_t)ids[t] * FACTS + LETTERS];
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
    while (first < length && !(fact(types, LETTERS, ids[first]) & (HAS_CAPITAL | HAS_SMALL))) first++;
    int64_t evidence = 0;
    /* Only capitals speak for Title Case, so the other words matter only if those are enough. */
    for (int wanted = HAS_CAPITAL; wanted >= 0 && (wanted || evidence >= enough); wanted -= HAS_CAPITAL)
        for (int32_t t = first + 1; t < length; t++)
            if ((fact(types, LETTERS, ids[t]) & HAS_CAPITAL) == wanted) evidence += fact(types, EVIDENCE, ids[t]) - EVIDENCE_ZERO;
    return evidence >= enough;
}

/* Replace the ids of each such sentence, and of all from `forced` on, by those of their guesses.
 * Returns whether there were any. */
static PyObject *guess_case(PyObject *self, PyObject *args) {
    PyObject *in[3];
    Types types = {0};
    int enough, any = 0;
    Py_ssize_t forced;
    if (!PyArg_ParseTuple(args, "OOOOO!Oin", in, in + 1, in + 2, &types.owner, &PyList_Type, &types.words, &types.find_out, &enough, &forced)) return NULL;
    OPEN_LOANS(loans);
    const Array lengths = borrow(&loans, in[0], I32), tokens = borrow(&loans, in[1], I32 | WRITABLE), facts = borrow(&loans, in[2], I32 | WRITABLE);
    const int32_t *length = lengths.data;
    int32_t *ids = tokens.data;
    types.facts = facts.data;
    require(&loans, facts.data != tokens.data, "the facts must be apart from the ids");
    for (Py_ssize_t s = 0, left = tokens.size; !loans.failed && s < lengths.size; s++) {
        const int32_t count = length[s];
        if (!require(&loans, count >= 0 && count <= left, "more tokens than ids")) break;
        require_below(&loans, ids, count, facts.size / FACTS, "no such word");
        if (!loans.failed && (s >= forced || is_caseless(&types, ids, count, enough))) {
            any = 1;
            for (int32_t t = 0; t < count; t++) ids[t] = fact(&types, GUESS, ids[t]);
        }
        loans.failed |= types.failed;
        ids += count;
        left -= count;
    }
    return repay(&loans, PyBool_FromLong(any));
}
