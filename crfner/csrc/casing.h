/* Finding the sentences whose case says nothing. Part of lookup_module.c; see features/casing.py. */

/* What is known of each word type, in this order. 0 means that Python has not been asked yet. */
enum { LETTERS, EVIDENCE, GUESS, FACTS };
/* The bits of LETTERS, and what makes an EVIDENCE positive. As in casing.py. */
enum { HAS_CAPITAL = 2, HAS_SMALL = 4, IS_PROSE = 8, EVIDENCE_ZERO = 128 };

typedef struct {
    int32_t *facts;
    PyObject *find_out; /* (which fact, the type's id) gives the fact */
    int failed;
} Types;

static inline int32_t fact(Types *types, int which, int32_t id) {
    int32_t *known = types->facts + (Py_ssize_t)id * FACTS + which;
    if (*known || types->failed) return *known;
    PyObject *found = PyObject_CallFunction(types->find_out, "ii", which, (int)id);
    const long value = found ? PyLong_AsLong(found) : -1;
    Py_XDECREF(found);
    types->failed = value == -1 && PyErr_Occurred();
    return *known = types->failed ? 0 : (int32_t)value;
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
    for (int32_t t = first + 1; t < length; t++) evidence += fact(types, EVIDENCE, ids[t]) - EVIDENCE_ZERO;
    return evidence >= enough;
}

/* Replace the ids of each such sentence, and of all from `forced` on, by those of their guesses.
 * Returns whether there were any. */
static PyObject *guess_case(PyObject *self, PyObject *args) {
    PyObject *in[3];
    Types types = {NULL, NULL, 0};
    int enough, any = 0;
    Py_ssize_t forced;
    if (!PyArg_ParseTuple(args, "OOOOin", in, in + 1, in + 2, &types.find_out, &enough, &forced)) return NULL;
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
