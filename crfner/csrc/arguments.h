/* Borrowing the kernels' structures from Python, with their shapes checked. */

static int checked_stride(Loans *loans, Py_ssize_t stride) {
    const int valid = stride == 4 || (stride > 0 && stride % 8 == 0 && stride <= MAX_STRIDE);
    return require(loans, valid, "rows must hold 4 floats or a multiple of 8") ? (int)stride : 4;
}

static Chain borrow_chain(Loans *loans, PyObject *object, int access) {
    const Array array = borrow(loans, object, F32 | access);
    const int stride = checked_stride(loans, array.columns);
    const Py_ssize_t labels = array.size / stride - 2;
    require(loans, labels > 0 && labels <= stride && labels > stride - (stride == 4 ? 4 : 8) + (stride == 8 ? 4 : 0),
            "a chain must have two more rows than labels, padded no further than needed");
    return (Chain){loans->failed ? 1 : (int)labels, stride, array.data};
}

static Sentences borrow_sentences(Loans *loans, PyObject *starts, PyObject *chosen, Py_ssize_t *all, Py_ssize_t *tokens) {
    Sentences sentences = {borrow_starts(loans, starts, all, tokens), NULL, 0, 0};
    sentences.count = *all;
    if (chosen) {
        const Array array = borrow(loans, chosen, I32);
        require_below(loans, array.data, array.size, *all, "no such sentence");
        sentences.chosen = array.data;
        sentences.count = array.size;
    }
    for (Py_ssize_t k = 0; !loans->failed && k < sentences.count; k++) {
        const int32_t *ends = sentences.starts + (chosen ? sentences.chosen[k] : k);
        if (ends[1] - ends[0] > sentences.longest) sentences.longest = ends[1] - ends[0];
    }
    return sentences;
}

/* (offsets, ids, values) for `tokens` tokens. The caller checks the offsets that it will use. */
static Sparse borrow_sparse(Loans *loans, PyObject *const parts[3], Py_ssize_t tokens, Py_ssize_t *entries) {
    const int64_t *offsets = borrow_sized(loans, parts[0], I64, tokens + 1);
    const Array ids = borrow(loans, parts[1], I32);
    *entries = ids.size;
    return (Sparse){offsets, ids.data, borrow_sized(loans, parts[2], F32 | OPTIONAL_ARRAY, ids.size)};
}

/* (a value for each token, the sets or None). The caller checks the values that it will use. */
static Gold borrow_gold(Loans *loans, PyObject *const parts[2], Py_ssize_t tokens, int labels) {
    const int32_t *values = borrow_sized(loans, parts[0], I32, tokens);
    const Array sets = borrow(loans, parts[1], U8 | OPTIONAL_ARRAY);
    require(loans, parts[1] == Py_None || sets.columns == labels, "a set must mark every label");
    return (Gold){
        .values = values,
        .sets = sets.data,
        .set_count = sets.size / labels,
        .labels = labels,
    };
}

static void check_gold(Loans *loans, const Gold *gold, Py_ssize_t from, Py_ssize_t to) {
    int32_t lowest = 0, highest = 0;
    if (loans->failed) return;
    for (Py_ssize_t t = from; t < to; t++) {
        lowest = gold->values[t] < lowest ? gold->values[t] : lowest;
        highest = gold->values[t] > highest ? gold->values[t] : highest;
    }
    require(loans, highest < gold->labels, "no such label");
    require(loans, lowest >= -gold->set_count, "no such set of labels");
}

/* Only the chosen sentences are checked, so a call costs no more than its own share of the corpus. */
static void check_chosen(Loans *loans, const Sentences *sentences, const Sparse *sparse, Py_ssize_t entries,
                         const Gold *gold) {
    for (Py_ssize_t k = 0; !loans->failed && k < sentences->count; k++) {
        const int32_t *ends = sentences->starts + sentences->chosen[k];
        require_rising(loans, sparse->offsets, ends[0], ends[1], entries);
        check_gold(loans, gold, ends[0], ends[1]);
    }
}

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

/* A Cells of weights.py. */
static Cells borrow_cells(Loans *loans, PyObject *object, int access) {
    const Cells nothing = {NULL, 0, 1};
    PyObject *bits;
    int attributes, labels;
    if (!require(loans, PyTuple_Check(object), "cells must be a tuple")) return nothing;
    if ((loans->failed = !PyArg_ParseTuple(object, "iiO", &attributes, &labels, &bits))) return nothing;
    if (!require(loans, attributes >= 0 && labels > 0 && labels <= MAX_STRIDE, "cells need attributes and labels")) return nothing;
    return (Cells){borrow_sized(loans, bits, U8 | access, ((Py_ssize_t)attributes * labels + 7) / 8), attributes, labels};
}

/* What every function over ready-made scores starts from. */
typedef struct {
    Chain chain;
    Sentences sentences;
    Py_ssize_t tokens;
    const float *scores;
} Scored;

static Scored borrow_scored(Loans *loans, PyObject *const parts[3]) {
    Scored scored;
    Py_ssize_t all;
    scored.chain = borrow_chain(loans, parts[0], 0);
    scored.sentences = borrow_sentences(loans, parts[1], NULL, &all, &scored.tokens);
    scored.scores = borrow_sized(loans, parts[2], F32, scored.tokens * scored.chain.stride);
    return scored;
}
