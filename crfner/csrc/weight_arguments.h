/* Borrowing weights, and what reads them, from Python with their shapes checked. */

/* A tuple of (first attribute, table, each token's row of the table, the components' rows of weights). */
static void borrow_blocks(Loans *loans, Design *design, PyObject *blocks, Py_ssize_t tokens, const Layout *layout, int access) {
    design->block_count = 0;
    require(loans, PyTuple_Size(blocks) <= MAX_DENSE_BLOCKS, "too many dense blocks");
    for (Py_ssize_t b = 0; !loans->failed && b < PyTuple_Size(blocks); b++) {
        PyObject *table_object, *rows, *weights, *block = PyTuple_GetItem(blocks, b);
        Py_ssize_t first;
        if (!require(loans, PyTuple_Check(block), "a dense block must be a tuple")) return;
        if ((loans->failed = !PyArg_ParseTuple(block, "nOOO", &first, &table_object, &rows, &weights))) return;
        const Array table = borrow(loans, table_object, F32 | OR_F16);
        if (!require(loans, table.columns > 0 && first >= 0 && first <= layout->attributes - table.columns, "a dense block lies outside the weights")) return;
        design->blocks[design->block_count++] = (DenseBlock){
            table.data, borrow_sized(loans, rows, I32, tokens), borrow_sized(loans, weights, F32 | access, table.columns * layout->stride),
            table.size / table.columns, table.columns, first, table.in_halves,
        };
    }
}

/* A Layout of weights.py. Kernels check its rows, offsets and labels as they use them. */
static Layout borrow_layout(Loans *loans, PyObject *object) {
    const Layout nothing = {.stride = 4};
    PyObject *row_of, *offsets, *labels;
    int attributes, row_count, label_count;
    if (!require(loans, PyTuple_Check(object), "a layout must be a tuple")) return nothing;
    if ((loans->failed = !PyArg_ParseTuple(object, "iiiOOO", &attributes, &label_count, &row_count, &row_of, &offsets, &labels))) return nothing;
    const int whole = row_of == Py_None;
    require(loans, attributes >= 0 && label_count > 0 && label_count <= MAX_STRIDE, "a layout needs attributes and labels");
    if (!require(loans, whole ? row_count == attributes : row_count >= 0, "a layout has the wrong number of rows")) return nothing;
    Layout layout = {.attributes = attributes, .row_count = row_count, .stride = label_count <= 4 ? 4 : (label_count + 7) / 8 * 8};
    if (whole) return layout;
    const Array pairs = borrow(loans, labels, U16);
    layout.row_of = borrow_sized(loans, row_of, I32, attributes);
    layout.pair_offsets = borrow_sized(loans, offsets, I32, layout.attributes + 1);
    layout.pair_labels = pairs.data;
    layout.pair_count = pairs.size;
    return layout;
}

/* (layout, values) */
static Weights borrow_weights(Loans *loans, PyObject *const parts[2], int access) {
    const Layout layout = borrow_layout(loans, parts[0]);
    float *values = borrow_sized(loans, parts[1], F32 | access, layout.row_count * layout.stride + layout.pair_count);
    return (Weights){layout, values, loans->failed ? NULL : values + layout.row_count * layout.stride};
}

/* (positions, a row of keys for each source, a row for each Reading). */
static Readings borrow_readings(Loans *loans, PyObject *const parts[3]) {
    const Array positions = borrow(loans, parts[0], I32), keys = borrow(loans, parts[1], I32), table = borrow(loans, parts[2], I32);
    Readings readings = {positions.data, keys.data, table.data, positions.size, keys.columns, 0};
    if (!require(loans, table.columns == 4 && keys.columns > 0, "a reading is four numbers, and needs keys")) return readings;
    int32_t lowest = INT32_MAX, highest = INT32_MIN;
    for (Py_ssize_t t = 0; t < readings.tokens; t++) {
        lowest = readings.positions[t] < lowest ? readings.positions[t] : lowest;
        highest = readings.positions[t] > highest ? readings.positions[t] : highest;
    }
    readings.count = table.size / 4;
    for (const Reading *each = readings.each; each < readings.each + readings.count; each++) {
        require(loans, in_range(each->source, keys.size / keys.columns), "no such source of keys");
        require(loans, each->slots > 0 && each->first >= 0, "a reading lies outside the attributes");
        require(loans, !readings.tokens || ((int64_t)lowest + each->offset >= 0 && (int64_t)highest + each->offset < keys.columns), "a reading lies outside the keys");
    }
    return readings;
}
