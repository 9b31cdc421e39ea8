/* From new words to their rows of scores. Part of scorer_module.c; see features/word_rows.py. */

#define MOST_ROWS 4096

typedef struct {
    PyObject *held; /* a list, which keeps the functions, vocabularies and weights alive */
    PyObject *lower;
    Weights weights;
    /* The source of each is a view, and its offset is one of a word's `rows`. They are in the order
     * of those. */
    ReadingList readings;
    Py_ssize_t rows, view_count;
    View views[];
} WordScorer;

static void close_words(PyObject *capsule) {
    WordScorer *scorer = PyCapsule_GetPointer(capsule, "words");
    for (Py_ssize_t v = 0; v < scorer->view_count; v++) PyMem_Free(scorer->views[v].table.slots);
    PyMem_Free(scorer->readings.each);
    Py_XDECREF(scorer->held);
    PyMem_Free(scorer);
}

/* From (a Rule or None, a vocabulary). Returns 0 after an error. */
static int open_view(View *view, PyObject *pair) {
    PyObject *rule;
    if (!PyTuple_Check(pair)) return PyErr_SetString(PyExc_TypeError, "a view must be a tuple"), 0;
    if (!PyArg_ParseTuple(pair, "OO!", &rule, &PyDict_Type, &view->vocabulary)) return 0;
    return rule == Py_None || (read_rule(rule, &view->rule) && copy_vocabulary(view));
}

static PyObject *open_words(PyObject *self, PyObject *args) {
    PyObject *views, *lower, *readings, *weight_parts[2];
    Py_ssize_t rows;
    if (!PyArg_ParseTuple(args, "O!OOn(OO)", &PyTuple_Type, &views, &lower, &readings, &rows,
                          weight_parts, weight_parts + 1))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(views);
    WordScorer *scorer = PyMem_Calloc(1, sizeof *scorer + count * sizeof(View));
    if (!scorer) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(scorer, "words", close_words);
    if (!capsule) return PyMem_Free(scorer), NULL;
    scorer->lower = lower;
    scorer->rows = rows;
    scorer->view_count = count;
    OPEN_LOANS(loans);
    loans.failed = !(scorer->held = Py_BuildValue("[O]", args));
    require(&loans, rows > 0 && rows < MOST_ROWS, "a word has one row or a few");
    scorer->readings = copy_readings(&loans, readings, count);
    scorer->weights = borrow_weights(&loans, weight_parts, 0);
    for (Py_ssize_t v = 0; !loans.failed && v < count; v++)
        loans.failed = !open_view(scorer->views + v, PyTuple_GetItem(views, v));
    if (!hold(&loans, scorer->held)) Py_CLEAR(capsule);
    return capsule;
}

/* View v gives word w the `numbers` from ends[v * words + w] up to the next end. */
typedef struct {
    Numbers numbers, ends;
    Py_ssize_t words;
} Values;

/* `given` has a list of values for each view, or None to have them worked out. A view at a time,
 * so that its vocabulary stays in the cache. Returns 0 after an error. */
static int number_values(const WordScorer *scorer, PyObject *strings, PyObject *given,
                         Values *values) {
    Numbers *numbers = &values->numbers, *ends = &values->ends;
    const Py_ssize_t count = values->words;
    Word *words = PyMem_New(Word, count + 1);
    int sound = words ? push(ends, 0) : (PyErr_NoMemory(), 0);
    for (Py_ssize_t w = 0; sound && w < count; w++)
        sound = open_word(words + w, PyTuple_GetItem(strings, w), scorer->lower);
    for (Py_ssize_t v = 0; sound && v < scorer->view_count; v++) {
        const View *view = scorer->views + v;
        PyObject *own = PyList_GetItem(given, v);
        if (own == Py_None && view->rule.function)
            sound = number_built_in(view, words, count, numbers, ends);
        else
            sound = own && number_given(view, own, count, numbers, ends);
    }
    PyMem_Free(words);
    return sound && push(numbers, 0); /* a spare to read */
}

/* Each word's first number in each of the first `keyed` views, or -1. */
static void write_keys(const Values *values, Py_ssize_t keyed, int32_t *keys) {
    for (Py_ssize_t w = 0; w < values->words; w++)
        for (Py_ssize_t v = 0; v < keyed; v++) {
            const int32_t *own = values->ends.items + v * values->words + w;
            keys[w * keyed + v] = own[0] < own[1] ? values->numbers.items[own[0]] : -1;
        }
}

/* The attributes of each row of each word, as a Sparse has them. Returns 0 after an error. */
static int list_attributes(const WordScorer *scorer, const Values *values, int64_t *offsets,
                           Numbers *ids) {
    const Reading *last = scorer->readings.each + scorer->readings.count;
    int sound = 1;
    *offsets++ = 0;
    for (Py_ssize_t w = 0; sound && w < values->words; w++) {
        const Reading *reading = scorer->readings.each;
        for (Py_ssize_t row = 0; row < scorer->rows; row++) {
            for (; reading < last && reading->offset == row; reading++) {
                const int32_t *own = values->ends.items + reading->source * values->words + w;
                int32_t k = own[0];
                do {
                    const int64_t key = values->numbers.items[k];
                    const int32_t attribute = (int32_t)(reading->first + reading->slots * key);
                    sound &= push_if(ids, attribute, k < own[1]);
                } while (++k < own[1]);
            }
            *offsets++ = ids->count;
        }
    }
    return sound;
}

/* Write the words' `rows`, which end with a spare, and their `keys`. `blocks` are their vectors. */
static PyObject *fill_words(PyObject *self, PyObject *args) {
    PyObject *capsule, *strings, *given, *blocks, *row_object, *key_object;
    if (!PyArg_ParseTuple(args, "OO!O!O!OO", &capsule, &PyTuple_Type, &strings, &PyList_Type,
                          &given, &PyTuple_Type, &blocks, &row_object, &key_object))
        return NULL;
    const WordScorer *scorer = PyCapsule_GetPointer(capsule, "words");
    if (!scorer) return NULL;
    const Layout *layout = &scorer->weights.layout;
    Values values = {.words = PyTuple_Size(strings)};
    const Py_ssize_t row_count = values.words * scorer->rows;
    OPEN_LOANS(loans);
    float *rows =
        borrow_sized(&loans, row_object, F32 | WRITABLE, (row_count + 1) * layout->stride);
    const Array keys = borrow(&loans, key_object, I32 | WRITABLE);
    require(&loans, keys.columns <= scorer->view_count && keys.size == values.words * keys.columns,
            "the views do not fit their keys");
    Design design;
    borrow_blocks(&loans, &design, blocks, row_count, layout, 0);
    Numbers ids = {0};
    int64_t *offsets = PyMem_New(int64_t, row_count + 1);
    if (!offsets && !loans.failed) loans.failed = !PyErr_NoMemory();
    loans.failed = loans.failed || !number_values(scorer, strings, given, &values) ||
                   !list_attributes(scorer, &values, offsets, &ids);
    if (!loans.failed) write_keys(&values, keys.columns, keys.data);
    design.sparse = (Sparse){.offsets = offsets, .ids = ids.items};
    const Kernels *own = kernels->for_stride(layout->stride);
    RUN_UNLOCKED(loans, (own->emissions(&design, &scorer->weights, row_count, rows), 1))
    PyMem_Free(values.numbers.items);
    PyMem_Free(values.ends.items);
    PyMem_Free(ids.items);
    PyMem_Free(offsets);
    return repay_none(&loans);
}
