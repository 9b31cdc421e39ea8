/* The stream of word types, and the keys along it. Part of lookup_module.c. */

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
        RUN_UNLOCKED(own, (look_up(&table, rows + left * size, rows + right * size + distance, rows + row * size, size - distance), 1))
        for (Py_ssize_t k = 1; !own.failed && k <= distance; k++) rows[(row + 1) * size - k] = -1;
        repay(&own, NULL);
        loans.failed = own.failed;
    }
    return repay_none(&loans);
}
