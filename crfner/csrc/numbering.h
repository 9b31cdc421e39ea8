/* From tokens and their views' values to the numbers that the kernels read. Part of lookup_module.c. */

/* Sentences end to end, with `gap` zeros around each: where each starts among the tokens, each
 * token's place in the stream, and the stream. */
static PyObject *lay_out(PyObject *self, PyObject *args) {
    PyObject *in[2], *out[3];
    int gap;
    if (!PyArg_ParseTuple(args, "OOiOOO", in, in + 1, &gap, out, out + 1, out + 2)) return NULL;
    OPEN_LOANS(loans);
    const Array lengths = borrow(&loans, in[0], I32), ids = borrow(&loans, in[1], I32);
    const int32_t *length = lengths.data;
    const int64_t size = ids.size + (int64_t)gap * (lengths.size + 1);
    require(&loans, gap >= 0 && size <= INT32_MAX, "the stream is too long");
    int32_t *starts = borrow_sized(&loans, out[0], I32 | WRITABLE, lengths.size + 1);
    int32_t *positions = borrow_sized(&loans, out[1], I32 | WRITABLE, ids.size), *stream = borrow_sized(&loans, out[2], I32 | WRITABLE, size);
    if (loans.failed) return repay_none(&loans);
    memset(stream, 0, size * sizeof *stream);
    int32_t token = starts[0] = 0, place = 0;
    for (Py_ssize_t s = 0; s < lengths.size && require(&loans, length[s] >= 0 && length[s] <= ids.size - token, "more tokens than ids"); s++) {
        place += gap;
        for (const int32_t end = starts[s + 1] = token + length[s]; token < end; token++, place++)
            stream[positions[token] = place] = ((int32_t *)ids.data)[token];
    }
    require(&loans, token == ids.size, "fewer tokens than ids");
    return repay_none(&loans);
}

/* Fill rows of `keys`, each as long as the stream. The first rows are the columns of `word_keys`,
 * by the word at each place. A join, (table, left row, right row, distance), fills one of the last:
 * with the id of the pair (left[place], right[place + distance]). */
static PyObject *fill_keys(PyObject *self, PyObject *args) {
    PyObject *in[2], *joins, *out;
    if (!PyArg_ParseTuple(args, "OOO!O", in, in + 1, &PyTuple_Type, &joins, &out)) return NULL;
    OPEN_LOANS(loans);
    const Array stream = borrow(&loans, in[0], I32), word_keys = borrow(&loans, in[1], I32), keys = borrow(&loans, out, I32 | WRITABLE);
    const Py_ssize_t size = stream.size, width = word_keys.columns, join_count = PyTuple_Size(joins);
    if (!require(&loans, size > 0 && keys.columns == size && keys.size / size >= width + join_count, "too few rows of keys")) return repay_none(&loans);
    const int32_t *words = stream.data, *by_word = word_keys.data;
    int32_t *rows = keys.data;
    if (width) require_below(&loans, words, size, word_keys.size / width, "no such word");
    for (Py_ssize_t column = 0; !loans.failed && column < width; column++)
        for (Py_ssize_t place = 0; place < size; place++) rows[column * size + place] = by_word[words[place] * width + column];
    for (Py_ssize_t j = 0, row = keys.size / size - join_count; !loans.failed && j < join_count; j++, row++) {
        PyObject *join = PyTuple_GetItem(joins, j), *slots;
        Py_ssize_t left, right, distance;
        if (!require(&loans, PyTuple_Check(join), "a join must be a tuple")) break;
        if ((loans.failed = !PyArg_ParseTuple(join, "Onnn", &slots, &left, &right, &distance))) break;
        OPEN_LOANS(own); /* there may be more tables than can be on loan at once */
        const Table table = borrow_table(&own, slots, 0);
        require(&own, left >= 0 && left < row && right >= 0 && right < row && distance >= 0 && distance <= size, "a join reads outside the keys");
        RUN_UNLOCKED(own, (look_up(&table, rows + left * size, rows + right * size + distance, rows + row * size, size - distance, -1), 1))
        for (Py_ssize_t k = 1; !own.failed && k <= distance; k++) rows[(row + 1) * size - k] = -1;
        repay(&own, NULL);
        loans.failed = own.failed;
    }
    return repay_none(&loans);
}

typedef struct {
    int32_t *items;
    Py_ssize_t count, room;
} Numbers;

static inline int push(Numbers *numbers, int32_t number) {
    if (numbers->count == numbers->room) {
        int32_t *items = PyMem_Realloc(numbers->items, (numbers->room = 2 * numbers->room + 1024) * sizeof *items);
        if (!items) return PyErr_NoMemory(), 0;
        numbers->items = items;
    }
    numbers->items[numbers->count++] = number;
    return 1;
}

/* Push the number of a value, or those of a list of values, if the vocabulary has them. */
static int push_known(Numbers *numbers, PyObject *vocabulary, PyObject *value) {
    const int several = PyList_CheckExact(value);
    for (Py_ssize_t k = 0; value != Py_None && k < (several ? PyList_Size(value) : 1); k++) {
        PyObject *found = PyDict_GetItemWithError(vocabulary, several ? PyList_GetItem(value, k) : value);
        const long number = found ? PyLong_AsLong(found) : -1;
        if (number < 0 ? PyErr_Occurred() != NULL : !push(numbers, (int32_t)number)) return 0;
    }
    return 1;
}

/* The numbers that view v gives word w are numbers[ends[v * words + w]] up to the next end. */
static int number_values(Loans *loans, PyObject *values, PyObject *vocabularies, Py_ssize_t words, Numbers *numbers, Numbers *ends) {
    loans->failed |= !push(ends, 0);
    for (Py_ssize_t v = 0; !loans->failed && v < PyTuple_Size(values); v++) {
        PyObject *own = PyTuple_GetItem(values, v), *vocabulary = PyTuple_GetItem(vocabularies, v);
        require(loans, PyList_Check(own) && PyDict_Check(vocabulary), "each view needs a list of values and a dict");
        for (Py_ssize_t w = 0; !loans->failed && w < words; w++) {
            PyObject *value = PyList_GetItem(own, w);
            loans->failed = !value || !push_known(numbers, vocabulary, value) || !push(ends, (int32_t)numbers->count);
        }
    }
    return !loans->failed;
}

/* As a Reading of kernels.h, but of a view's values for one word, into one of that word's rows. */
typedef struct {
    int32_t view, row, slots, first;
} WordReading;

/* The attributes of each row of each word, as `offsets` and the bytes of the ids. `keys` gets each
 * word's number in the first views, or -1. The readings are in the order of their rows. */
static PyObject *word_attributes(PyObject *self, PyObject *args) {
    PyObject *values, *vocabularies, *reading_object, *out[2];
    Py_ssize_t words, rows;
    if (!PyArg_ParseTuple(args, "O!O!OnnOO", &PyTuple_Type, &values, &PyTuple_Type, &vocabularies, &reading_object, &words, &rows, out, out + 1)) return NULL;
    OPEN_LOANS(loans);
    const Py_ssize_t views = PyTuple_Size(values);
    const Array table = borrow(&loans, reading_object, I32), keys = borrow(&loans, out[1], I32 | WRITABLE);
    require(&loans, words >= 0 && words < INT32_MAX && rows > 0 && rows < 4096, "too many words or rows");
    require(&loans, PyTuple_Size(vocabularies) == views && keys.columns <= views && keys.size == words * keys.columns, "the views do not fit their keys");
    if (!require(&loans, table.columns == 4, "a reading is four numbers")) return repay_none(&loans);
    int64_t *offsets = borrow_sized(&loans, out[0], I64 | WRITABLE, words * rows + 1);
    const WordReading *readings = table.data, *last = readings + table.size / 4;
    for (const WordReading *reading = readings; reading < last; reading++) require(&loans, reading->view >= 0 && reading->view < views, "no such view");
    Numbers numbers = {0}, ends = {0}, ids = {0};
    if (!loans.failed && number_values(&loans, values, vocabularies, words, &numbers, &ends)) offsets[0] = 0;
    for (Py_ssize_t w = 0; !loans.failed && w < words; w++) {
        for (Py_ssize_t v = 0; v < keys.columns; v++) {
            const int32_t *own = ends.items + v * words + w;
            ((int32_t *)keys.data)[w * keys.columns + v] = own[0] < own[1] ? numbers.items[own[0]] : -1;
        }
        const WordReading *reading = readings;
        for (Py_ssize_t row = 0; row < rows; row++) {
            for (; reading < last && reading->row == row; reading++) {
                const int32_t *own = ends.items + reading->view * words + w;
                for (int32_t k = own[0]; k < own[1]; k++) loans.failed |= !push(&ids, (int32_t)(reading->first + (int64_t)numbers.items[k] * reading->slots));
            }
            offsets[w * rows + row + 1] = ids.count;
        }
    }
    PyObject *result = loans.failed ? NULL : PyBytes_FromStringAndSize((char *)ids.items, ids.count * sizeof *ids.items);
    PyMem_Free(numbers.items);
    PyMem_Free(ends.items);
    PyMem_Free(ids.items);
    return repay(&loans, result);
}
