/* From words to the numbers that a model has for their values. Part of scorer_module.c. */

/* A built-in view also has the values of its vocabulary in `table`, to spare making strings. A long
 * value's key has only its size and its ends, so it shows only that the vocabulary is worth asking.
 * A LISTED view has its listed words there instead, and its function is called only for those. */
typedef struct {
    Rule rule; /* without a function if the view's values are given */
    PyObject *vocabulary;
    ShortTable table;
} View;

#define AHEAD 16 /* strings, whose slots are being fetched */

static int copy_vocabulary(View *view) {
    PyObject *numbers = view->rule.view == LISTED ? view->rule.listed : view->vocabulary;
    if (!open_short_table(&view->table, PyDict_Size(numbers))) return 0;
    PyObject *name, *number;
    ShortSlot keys[AHEAD];
    Py_ssize_t at = 0, size;
    for (int count = AHEAD; count == AHEAD;) {
        for (count = 0; count < AHEAD && PyDict_Next(numbers, &at, &name, &number);) {
            const char *bytes = short_utf8(name, LONGEST, &size);
            if (!bytes) continue;
            ShortSlot key = short_key(bytes, size);
            if ((key.number = (int32_t)PyLong_AsLong(number)) == -1 && PyErr_Occurred()) return 0;
            PREFETCH(view->table.slots + short_home(&view->table, key));
            keys[count++] = key;
        }
        for (int k = 0; k < count; k++) *short_slot(&view->table, keys[k]) = keys[k];
    }
    return 1;
}

typedef struct {
    int32_t *items;
    Py_ssize_t count, room;
} Numbers;

static int grow(Numbers *numbers) {
    int32_t *items = PyMem_Realloc(numbers->items, (2 * numbers->room + 120) * sizeof *items);
    if (!items) return PyErr_NoMemory(), 0;
    numbers->items = items, numbers->room = 2 * numbers->room + 120;
    return 1;
}

/* Whether a value is known cannot be predicted, so it decides no branch. */
static inline int push_if(Numbers *numbers, int32_t number, int wanted) {
    if (numbers->count == numbers->room && !grow(numbers)) return 0;
    numbers->items[numbers->count] = number;
    numbers->count += wanted;
    return 1;
}

static inline int push(Numbers *numbers, int32_t number) { return push_if(numbers, number, 1); }

/* Push the number of a value, or those of a list of values, if the vocabulary has them. */
static int push_known(Numbers *numbers, PyObject *vocabulary, PyObject *value) {
    const int several = PyList_CheckExact(value);
    for (Py_ssize_t k = 0; value != Py_None && k < (several ? PyList_Size(value) : 1); k++) {
        PyObject *own = several ? PyList_GetItem(value, k) : value;
        PyObject *found = PyDict_GetItemWithError(vocabulary, own);
        const long number = found ? PyLong_AsLong(found) : -1;
        if (number < 0 ? PyErr_Occurred() != NULL : !push(numbers, (int32_t)number)) return 0;
    }
    return 1;
}

/* As `push_known`, for a new reference, which is NULL after an error. */
static int push_made(Numbers *numbers, PyObject *vocabulary, PyObject *value) {
    const int pushed = value && push_known(numbers, vocabulary, value);
    Py_XDECREF(value);
    return pushed;
}

/* A view's value for a word, on its way to being looked up. */
typedef struct {
    Value value;
    int in_c;
    ShortSlot keys[MOST_HUMPS]; /* of the pieces */
} Pending;

INLINE void start_look_up(Pending *own, const View *view, const Word *word) {
    own->in_c = work_out(word, view->rule.view, view->rule.size, &own->value);
    for (int k = 0; k < own->value.count; k++) {
        const Piece piece = own->value.pieces[k];
        own->keys[k] = short_key(piece.bytes, piece.size);
        PREFETCH(view->table.slots + short_home(&view->table, own->keys[k]));
    }
}

static inline int finish_look_up(const Pending *own, const View *view, const Word *word,
                                 Numbers *numbers) {
    const int may_be_listed = view->rule.view == LISTED && own->value.count;
    if (may_be_listed && !short_slot(&view->table, *own->keys)->tail) return 1;
    if (!own->in_c || may_be_listed) {
        PyObject *value = PyObject_CallFunctionObjArgs(view->rule.function, word->string, NULL);
        return push_made(numbers, view->vocabulary, value);
    }
    for (int k = 0; k < own->value.count; k++) {
        const Piece piece = own->value.pieces[k];
        const ShortSlot *slot = short_slot(&view->table, own->keys[k]);
        if (piece.size > SHORT_BYTES && slot->tail) {
            PyObject *value = PyUnicode_FromStringAndSize(piece.bytes, piece.size);
            if (!push_made(numbers, view->vocabulary, value)) return 0;
        } else if (!push_if(numbers, slot->number, slot->tail != 0)) {
            return 0;
        }
    }
    return 1;
}

static int number_built_in(const View *view, const Word *words, Py_ssize_t count, Numbers *numbers,
                           Numbers *ends) {
    Pending pending[AHEAD];
    for (Py_ssize_t w = 0; w < count && w < AHEAD; w++) start_look_up(pending + w, view, words + w);
    for (Py_ssize_t w = 0; w < count; w++) {
        if (!finish_look_up(pending + w % AHEAD, view, words + w, numbers)) return 0;
        if (!push(ends, (int32_t)numbers->count)) return 0;
        if (w + AHEAD < count) start_look_up(pending + w % AHEAD, view, words + w + AHEAD);
    }
    return 1;
}

static int number_given(const View *view, PyObject *given, Py_ssize_t count, Numbers *numbers,
                        Numbers *ends) {
    PyObject *values = PySequence_Tuple(given);
    int sound = values != NULL;
    for (Py_ssize_t w = 0; sound && w < count; w++) {
        PyObject *value = PyTuple_GetItem(values, w);
        sound = value && push_known(numbers, view->vocabulary, value) &&
                push(ends, (int32_t)numbers->count);
    }
    Py_XDECREF(values);
    return sound;
}
