/* The functions of _core that turn features into scores, or move weights in and out of cells. */

static PyObject *emissions(PyObject *self, PyObject *args) {
    SparseObjects sparse;
    WeightObjects weight_objects;
    PyObject *blocks, *score_object;
    if (!PyArg_ParseTuple(args, "OOOO!(OO)O", &sparse.offsets, &sparse.ids, &sparse.values,
                          &PyTuple_Type, &blocks, &weight_objects.layout, &weight_objects.values,
                          &score_object))
        return NULL;
    OPEN_LOANS(loans);
    const Weights weights = borrow_weights(&loans, &weight_objects, 0);
    const Array scores = borrow(&loans, score_object, F32 | WRITABLE);
    const int stride = weights.layout.stride;
    const Py_ssize_t tokens = scores.size / stride - 1;
    require(&loans, scores.columns == stride && tokens >= 0,
            "scores must have a row for each token and a spare");
    Py_ssize_t entries;
    Design design;
    design.sparse = borrow_sparse(&loans, &sparse, tokens, &entries);
    require_rising(&loans, design.sparse.offsets, 0, tokens, entries);
    borrow_blocks(&loans, &design, blocks, tokens, &weights.layout, 0);
    CALL_UNLOCKED(loans, kernels_for(stride)->emissions(&design, &weights, tokens, scores.data))
    return repay_none(&loans);
}

static PyObject *add_readings(PyObject *self, PyObject *args) {
    ReadingObjects given;
    WeightObjects weight_objects;
    PyObject *score_object;
    if (!PyArg_ParseTuple(args, "OOO(OO)O", &given.positions, &given.keys, &given.table,
                          &weight_objects.layout, &weight_objects.values, &score_object))
        return NULL;
    OPEN_LOANS(loans);
    const Readings readings = borrow_readings(&loans, &given);
    const Weights weights = borrow_weights(&loans, &weight_objects, 0);
    const int stride = weights.layout.stride;
    float *scores = borrow_sized(&loans, score_object, F32 | WRITABLE, readings.tokens * stride);
    CALL_UNLOCKED(loans, kernels_for(stride)->add_readings(scores, &readings, &weights))
    return repay_none(&loans);
}

/* Token t gets ids[offsets[t]] up to ids[offsets[t + 1]]. `ids` has room for all readings. */
static void list_attributes(const Readings *readings, int64_t *offsets, int32_t *ids) {
    int64_t count = 0;
    offsets[0] = 0;
    for (ptrdiff_t t = 0; t < readings->tokens; t++) {
        for (ptrdiff_t r = 0; r < readings->count; r++) {
            const Reading *reading = readings->each + r;
            const int64_t key = key_read(readings, reading, t);
            ids[count] = (int32_t)(reading->first + reading->slots * key);
            count += key >= 0;
        }
        offsets[t + 1] = count;
    }
}

static PyObject *list_readings(PyObject *self, PyObject *args) {
    ReadingObjects given;
    PyObject *offset_object, *id_object;
    if (!PyArg_ParseTuple(args, "OOOOO", &given.positions, &given.keys, &given.table,
                          &offset_object, &id_object))
        return NULL;
    OPEN_LOANS(loans);
    const Readings readings = borrow_readings(&loans, &given);
    int64_t *offsets = borrow_sized(&loans, offset_object, I64 | WRITABLE, readings.tokens + 1);
    int32_t *ids =
        borrow_sized(&loans, id_object, I32 | WRITABLE, readings.tokens * readings.count);
    CALL_UNLOCKED(loans, list_attributes(&readings, offsets, ids))
    return repay_none(&loans);
}

static PyObject *count_cells(PyObject *self, PyObject *args) {
    PyObject *cell_object, *count_object;
    if (!PyArg_ParseTuple(args, "OO", &cell_object, &count_object)) return NULL;
    OPEN_LOANS(loans);
    const Cells cells = borrow_cells(&loans, cell_object, 0);
    int32_t *counts = borrow_sized(&loans, count_object, I32 | WRITABLE, cells.attributes);
    CALL_UNLOCKED(loans, count_labels(&cells, counts))
    return repay_none(&loans);
}

static PyObject *list_cells(PyObject *self, PyObject *args) {
    PyObject *cell_object, *offset_object, *label_object;
    if (!PyArg_ParseTuple(args, "OOO", &cell_object, &offset_object, &label_object)) return NULL;
    OPEN_LOANS(loans);
    const Cells cells = borrow_cells(&loans, cell_object, 0);
    const int32_t *offsets = borrow_sized(&loans, offset_object, I32, cells.attributes + 1);
    const Array labels = borrow(&loans, label_object, U16 | WRITABLE);
    int fitted = 0;
    CALL_UNLOCKED(loans, fitted = list_labels(&cells, offsets, labels.data, labels.size))
    require(&loans, fitted, "the offsets do not fit the cells");
    return repay_none(&loans);
}

static PyObject *take_cells(PyObject *self, PyObject *args) {
    WeightObjects weight_objects;
    PyObject *chosen_object, *cell_object, *value_object;
    if (!PyArg_ParseTuple(args, "(OO)OOO", &weight_objects.layout, &weight_objects.values,
                          &chosen_object, &cell_object, &value_object))
        return NULL;
    OPEN_LOANS(loans);
    const Weights weights = borrow_weights(&loans, &weight_objects, 0);
    const Cells cells = borrow_cells(&loans, cell_object, WRITABLE);
    const int32_t *chosen = borrow_sized(&loans, chosen_object, I32, cells.attributes);
    const Array values = borrow(&loans, value_object, F32 | WRITABLE);
    int fitted = 0;
    CALL_UNLOCKED(loans,
                  fitted = weights_to_cells(&weights, chosen, &cells, values.data, values.size))
    require(&loans, fitted, "there must be one weight for each cell");
    return repay_none(&loans);
}

static PyObject *put_cells(PyObject *self, PyObject *args) {
    WeightObjects weight_objects;
    PyObject *cell_object, *value_object;
    if (!PyArg_ParseTuple(args, "(OO)OO", &weight_objects.layout, &weight_objects.values,
                          &cell_object, &value_object))
        return NULL;
    OPEN_LOANS(loans);
    const Weights weights = borrow_weights(&loans, &weight_objects, WRITABLE);
    const Cells cells = borrow_cells(&loans, cell_object, 0);
    const Array values = borrow(&loans, value_object, F32);
    require(&loans,
            cells.attributes == weights.layout.attributes && cells.labels <= weights.layout.stride,
            "the cells do not fit the weights");
    int fitted = 0;
    CALL_UNLOCKED(loans, fitted = cells_to_weights(&cells, values.data, values.size, &weights))
    require(&loans, fitted, "there must be one weight for each cell");
    return repay_none(&loans);
}

/* A table of vectors, each of which is a row of codes times a scale. */
typedef struct {
    Array codes; /* int8 or float32 */
    const float *scales;
    int in_bytes;
} ScaledTable;

/* mean = sum over k of codes[rows[k]] * scales[rows[k]] / count, added in that order */
static void mean_of(const ScaledTable *table, const int32_t *rows, int32_t count, float *mean) {
    const Py_ssize_t n = table->codes.columns;
    for (Py_ssize_t d = 0; d < n; d++) mean[d] = 0;
    for (int32_t k = 0; k < count; k++) {
        const float scale = table->scales[rows[k]];
        if (table->in_bytes) {
            const int8_t *codes = (const int8_t *)table->codes.data + rows[k] * n;
            for (Py_ssize_t d = 0; d < n; d++) mean[d] += codes[d] * scale;
        } else {
            const float *codes = (const float *)table->codes.data + rows[k] * n;
            for (Py_ssize_t d = 0; d < n; d++) mean[d] += codes[d] * scale;
        }
    }
    for (Py_ssize_t d = 0; count > 1 && d < n; d++) mean[d] /= (float)count;
}

/* Mean m is of the table's rows[starts[m]] up to rows[starts[m + 1]], or zeros if it has none. */
static PyObject *mean_vectors(PyObject *self, PyObject *args) {
    PyObject *codes, *scales, *start_object, *row_object, *mean_object;
    ScaledTable table;
    if (!PyArg_ParseTuple(args, "OpOOOO", &codes, &table.in_bytes, &scales, &start_object,
                          &row_object, &mean_object))
        return NULL;
    OPEN_LOANS(loans);
    table.codes = borrow(&loans, codes, table.in_bytes ? I8 : F32);
    const Py_ssize_t n = table.codes.columns;
    if (!require(&loans, n > 0, "a vector needs components")) return repay_none(&loans);
    table.scales = borrow_sized(&loans, scales, F32, table.codes.size / n);
    Py_ssize_t count, listed;
    const int32_t *starts = borrow_starts(&loans, start_object, &count, &listed);
    const int32_t *rows = borrow_sized(&loans, row_object, I32, listed);
    require_below(&loans, rows, listed, table.codes.size / n, "no such vector");
    float *means = borrow_sized(&loans, mean_object, F32 | WRITABLE, count * n);
    for (Py_ssize_t m = 0; !loans.failed && m < count; m++)
        mean_of(&table, rows + starts[m], starts[m + 1] - starts[m], means + m * n);
    return repay_none(&loans);
}
