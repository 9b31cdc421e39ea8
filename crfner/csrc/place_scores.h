/* From a stream of words to its tokens' scores. Part of scorer_module.c; see features/compiled.py.
 *
 *   scores[t] += the sum over offsets o of the row for o of the word at position[t] + o
 *              + the sum over readings of the weights of keys[source][position[t] + offset]
 *
 * There is a row of keys, as long as the stream, for each source. The first rows go by the word at
 * each place, the caller fills the next, and the joins fill the last. */

/* Its key at a place is the id of the pair (keys[left][place], keys[right][place + distance]). */
typedef struct {
    Table table;
    Py_ssize_t left, right, distance;
} Join;

typedef struct {
    PyObject *held; /* a list, which keeps the tables and the weights alive */
    Weights weights;
    ReadingList by_word, by_key;
    Py_ssize_t view_count, join_count; /* the rows of keys */
    Join joins[];
} PlaceScorer;

static void close_places(PyObject *capsule) {
    PlaceScorer *scorer = PyCapsule_GetPointer(capsule, "places");
    PyMem_Free(scorer->by_word.each);
    PyMem_Free(scorer->by_key.each);
    Py_XDECREF(scorer->held);
    PyMem_Free(scorer);
}

/* From (table, left, right, distance), to fill that row of keys. Returns 0 after an error. */
static int open_join(Join *join, PyObject *given, Py_ssize_t row, PyObject *held) {
    PyObject *slots;
    if (!PyTuple_Check(given)) return PyErr_SetString(PyExc_TypeError, "a join must be a tuple"), 0;
    if (!PyArg_ParseTuple(given, "Onnn", &slots, &join->left, &join->right, &join->distance))
        return 0;
    OPEN_LOANS(loans);
    join->table = borrow_table(&loans, slots, 0);
    require(&loans, in_range(join->left, row) && in_range(join->right, row) && join->distance >= 0,
            "a join reads outside the keys");
    return hold(&loans, held);
}

static PyObject *open_places(PyObject *self, PyObject *args) {
    PyObject *joins, *by_word, *by_key, *weight_parts[2];
    int view_count;
    if (!PyArg_ParseTuple(args, "iO!OO(OO)", &view_count, &PyTuple_Type, &joins, &by_word, &by_key,
                          weight_parts, weight_parts + 1))
        return NULL;
    const Py_ssize_t count = PyTuple_Size(joins);
    PlaceScorer *scorer = PyMem_Calloc(1, sizeof *scorer + count * sizeof(Join));
    if (!scorer) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(scorer, "places", close_places);
    if (!capsule) return PyMem_Free(scorer), NULL;
    scorer->view_count = view_count;
    scorer->join_count = count;
    OPEN_LOANS(loans);
    loans.failed = !(scorer->held = PyList_New(0));
    require(&loans, view_count >= 0, "fewer than no views");
    scorer->by_word = copy_readings(&loans, by_word, 1);
    scorer->by_key = copy_readings(&loans, by_key, view_count + count);
    scorer->weights = borrow_weights(&loans, weight_parts, 0);
    for (Py_ssize_t j = 0; !loans.failed && j < count; j++) {
        PyObject *given = PyTuple_GetItem(joins, j);
        loans.failed = !open_join(scorer->joins + j, given, view_count + j, scorer->held);
    }
    if (!hold(&loans, scorer->held)) Py_CLEAR(capsule);
    return capsule;
}

/* `word_keys` has a row for each word type, and a column for each of the first rows of `keys`. */
static void fill_keys(const PlaceScorer *scorer, const int32_t *words, Py_ssize_t places,
                      const Array *word_keys, int32_t *keys) {
    const int32_t *by_word = word_keys->data;
    const Py_ssize_t width = word_keys->columns;
    for (Py_ssize_t column = 0; column < width; column++)
        for (Py_ssize_t place = 0; place < places; place++)
            keys[column * places + place] = by_word[words[place] * width + column];
    for (Py_ssize_t j = 0; j < scorer->join_count; j++) {
        const Join *join = scorer->joins + j;
        int32_t *row = keys + (scorer->view_count + j) * places;
        const Py_ssize_t reached = join->distance < places ? places - join->distance : 0;
        const int32_t *right = keys + (join->right + 1) * places - reached;
        look_up(&join->table, keys + join->left * places, right, row, reached);
        for (Py_ssize_t place = reached; place < places; place++) row[place] = -1;
    }
}

/* Those of some tokens at the positions, over rows of keys that are `places` long. */
static Readings readings_at(Loans *loans, const ReadingList *list, const Array *positions,
                            const int32_t *keys, Py_ssize_t places) {
    const int32_t *at = positions->data;
    int outside = 0;
    for (Py_ssize_t t = 0; t < positions->size; t++)
        outside |= (at[t] < list->reach) | (at[t] + list->reach >= places);
    require(loans, !outside, "a reading lies outside the keys");
    return (Readings){
        .positions = at, .tokens = positions->size,
        .keys = keys, .places = places,
        .each = list->each, .count = list->count,
    };
}

/* A tuple of (keys, readings), from views that give a token several strings. */
static void add_further(Loans *loans, const PlaceScorer *scorer, PyObject *further,
                        PyObject *positions, float *scores) {
    const Kernels *own = kernels->for_stride(scorer->weights.layout.stride);
    for (Py_ssize_t k = 0; !loans->failed && k < PyTuple_Size(further); k++) {
        PyObject *lot = PyTuple_GetItem(further, k), *parts[3] = {positions};
        if (!require(loans, PyTuple_Check(lot), "further keys must be in a tuple")) return;
        if ((loans->failed = !PyArg_ParseTuple(lot, "OO", parts + 1, parts + 2))) return;
        OPEN_LOANS(each); /* there may be more lots than can be on loan at once */
        const Readings readings = borrow_readings(&each, parts);
        RUN_UNLOCKED(each, (own->add_readings(scores, &readings, &scorer->weights), 1))
        repay(&each, NULL);
        loans->failed = each.failed;
    }
}

/* Add to the scores of the tokens at the positions. Without `word_keys`, all of `keys` is filled
 * already. */
static PyObject *add_scores(PyObject *self, PyObject *args) {
    struct {
        PyObject *scorer, *words, *positions, *word_rows, *word_keys, *keys, *further, *scores;
    } given;
    if (!PyArg_ParseTuple(args, "OOOOOOO!O", &given.scorer, &given.words, &given.positions,
                          &given.word_rows, &given.word_keys, &given.keys, &PyTuple_Type,
                          &given.further, &given.scores))
        return NULL;
    const PlaceScorer *scorer = PyCapsule_GetPointer(given.scorer, "places");
    if (!scorer) return NULL;
    const int stride = scorer->weights.layout.stride, fills = given.word_keys != Py_None;
    OPEN_LOANS(loans);
    const Array words = borrow(&loans, given.words, I32);
    const Array positions = borrow(&loans, given.positions, I32);
    const Array rows = borrow(&loans, given.word_rows, F32);
    const Array word_keys = borrow(&loans, given.word_keys, I32 | OPTIONAL_ARRAY);
    const Py_ssize_t places = words.size, sources = scorer->view_count + scorer->join_count;
    int32_t *keys = borrow_sized(&loans, given.keys, I32 | WRITABLE, sources * places);
    float *scores = borrow_sized(&loans, given.scores, F32 | WRITABLE, positions.size * stride);
    require(&loans, word_keys.columns <= scorer->view_count, "too few rows of keys");
    const Py_ssize_t types = word_keys.columns ? word_keys.size / word_keys.columns : INT32_MAX;
    require_below(&loans, words.data, places, types, "no such word");
    const Readings by_word = readings_at(&loans, &scorer->by_word, &positions, words.data, places);
    const Readings by_key = readings_at(&loans, &scorer->by_key, &positions, keys, places);
    const Py_ssize_t row_count = rows.size / stride < INT32_MAX ? rows.size / stride : INT32_MAX;
    const Weights word_rows = {
        .layout = {.attributes = row_count, .row_count = row_count, .stride = stride},
        .rows = rows.data,
    };
    const Kernels *own = kernels->for_stride(stride);
    if (fills) {
        RUN_UNLOCKED(loans, (fill_keys(scorer, words.data, places, &word_keys, keys), 1))
    }
    RUN_UNLOCKED(loans, (own->add_readings(scores, &by_word, &word_rows), 1))
    add_further(&loans, scorer, given.further, given.positions, scores);
    RUN_UNLOCKED(loans, (own->add_readings(scores, &by_key, &scorer->weights), 1))
    return repay_none(&loans);
}
