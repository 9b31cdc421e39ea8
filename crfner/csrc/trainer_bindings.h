/* The functions of _core that go over a labelled corpus, for either trainer. */

static PyObject *count_uses(PyObject *self, PyObject *args) {
    SparseObjects given;
    GoldObjects gold_objects;
    PyObject *related_object, *seen_object, *use_object, *square_object;
    if (!PyArg_ParseTuple(args, "OOO(OO)OOOO", &given.offsets, &given.ids, &given.values,
                          &gold_objects.values, &gold_objects.sets, &related_object, &seen_object,
                          &use_object, &square_object))
        return NULL;
    OPEN_LOANS(loans);
    const Py_ssize_t tokens = borrow(&loans, gold_objects.values, I32).size;
    const Array related = borrow(&loans, related_object, I32);
    const Cells seen = borrow_cells(&loans, seen_object, WRITABLE);
    const Gold gold = borrow_gold(&loans, &gold_objects, tokens, seen.labels);
    Py_ssize_t entries;
    const Sparse sparse = borrow_sparse(&loans, &given, tokens, &entries);
    int64_t *uses = borrow_sized(&loans, use_object, I64 | WRITABLE, seen.attributes);
    double *squares = borrow_sized(&loans, square_object, F64 | WRITABLE, seen.attributes);

    const int32_t *related_labels = related.data;
    require(&loans, related.columns <= seen.labels, "more related labels than labels");
    require(&loans, related.size == related.columns * gold_rows(&gold),
            "each label and each set needs a row of related labels");
    for (Py_ssize_t k = 0; k < related.size; k++)
        require(&loans, related_labels[k] < seen.labels, "no such label");
    require_rising(&loans, sparse.offsets, 0, tokens, entries);
    check_gold(&loans, &gold, 0, tokens);
    require_below(&loans, sparse.ids, entries, seen.attributes, "no such attribute");
    CALL_UNLOCKED(loans, tally(&sparse, &gold, tokens, related_labels, (int)related.columns, &seen,
                               uses, squares))
    return repay_none(&loans);
}

/* The arrays of a Pairs. */
typedef struct {
    PyObject *offsets, *cells, *indices, *values;
} PairObjects;

static Packing borrow_packing(Loans *loans, const SparseObjects *dense, const PairObjects *pairs,
                              Py_ssize_t sentences, Py_ssize_t tokens) {
    const int optional_floats = F32 | WRITABLE | OPTIONAL_ARRAY;
    const Array ids = borrow(loans, dense->ids, I32 | WRITABLE);
    const Array cells = borrow(loans, pairs->cells, I32 | WRITABLE);
    return (Packing){
        .dense_offsets = borrow_sized(loans, dense->offsets, I64 | WRITABLE, tokens + 1),
        .dense_ids = ids.data,
        .dense_values = borrow_sized(loans, dense->values, optional_floats, ids.size),
        .dense_room = ids.size,
        .pair_offsets = borrow_sized(loans, pairs->offsets, I64 | WRITABLE, sentences + 1),
        .cells = cells.data,
        .indices = borrow_sized(loans, pairs->indices, I32 | WRITABLE, cells.size),
        .pair_values = borrow_sized(loans, pairs->values, optional_floats, cells.size),
        .pair_room = cells.size,
    };
}

static PyObject *pack(PyObject *self, PyObject *args) {
    PyObject *starts, *layout_object;
    SparseObjects given, dense;
    PairObjects pairs;
    if (!PyArg_ParseTuple(args, "O(OOO)O(OOO)(OOOO)", &starts, &given.offsets, &given.ids,
                          &given.values, &layout_object, &dense.offsets, &dense.ids, &dense.values,
                          &pairs.offsets, &pairs.cells, &pairs.indices, &pairs.values))
        return NULL;
    OPEN_LOANS(loans);
    Py_ssize_t all, tokens, entries;
    const Sentences sentences = borrow_sentences(&loans, starts, NULL, &all, &tokens);
    const Sparse sparse = borrow_sparse(&loans, &given, tokens, &entries);
    const Layout layout = borrow_layout(&loans, layout_object);
    const Py_ssize_t weight_count = layout.row_count * layout.stride + layout.pair_count;
    require(&loans, sentences.longest < INT32_MAX / layout.stride, "a sentence is too long");
    require(&loans, weight_count < INT32_MAX, "too many weights");
    require_rising(&loans, sparse.offsets, 0, tokens, entries);
    require_below(&loans, sparse.ids, entries, layout.attributes, "no such attribute");
    const Packing packing = borrow_packing(&loans, &dense, &pairs, all, tokens);
    int fitted = 0;
    CALL_UNLOCKED(loans, fitted = pack_entries(&sentences, &sparse, &layout, &packing))
    require(&loans, fitted, "the packed entries do not fit their arrays");
    return repay_none(&loans);
}

static Pairs borrow_packed_pairs(Loans *loans, const PairObjects *given, Py_ssize_t sentences) {
    const Array cells = borrow(loans, given->cells, I32);
    const Pairs pairs = {
        .offsets = borrow_sized(loans, given->offsets, I64, sentences + 1),
        .cells = cells.data,
        .indices = borrow_sized(loans, given->indices, I32, cells.size),
        .values = borrow_sized(loans, given->values, F32 | OPTIONAL_ARRAY, cells.size),
    };
    require_rising(loans, pairs.offsets, 0, sentences, cells.size);
    return pairs;
}

static PyObject *packed_gradient(PyObject *self, PyObject *args) {
    PyObject *chain_object, *starts, *chosen, *sentence_weights, *parameter_object;
    PyObject *gradient_object, *transition_object;
    SparseObjects dense;
    PairObjects pairs;
    GoldObjects gold;
    Py_ssize_t dense_rows;
    if (!PyArg_ParseTuple(args, "OOO(OOO)(OOOO)(OO)OOnOO", &chain_object, &starts, &chosen,
                          &dense.offsets, &dense.ids, &dense.values, &pairs.offsets, &pairs.cells,
                          &pairs.indices, &pairs.values, &gold.values, &gold.sets,
                          &sentence_weights, &parameter_object, &dense_rows, &gradient_object,
                          &transition_object))
        return NULL;
    OPEN_LOANS(loans);
    Py_ssize_t all, tokens, entries;
    const Chain chain = borrow_chain(&loans, chain_object, 0);
    const Sentences sentences = borrow_sentences(&loans, starts, chosen, &all, &tokens);
    const Array parameters = borrow(&loans, parameter_object, F32);
    const Packed data = {
        .dense = borrow_sparse(&loans, &dense, tokens, &entries),
        .pairs = borrow_packed_pairs(&loans, &pairs, all),
        .gold = borrow_gold(&loans, &gold, tokens, chain.labels),
        .sentence_weights = borrow_sized(&loans, sentence_weights, F32 | OPTIONAL_ARRAY, all),
        .parameters = parameters.data,
        .parameter_count = parameters.size,
        .dense_rows = dense_rows,
    };
    require(&loans, dense_rows >= 0 && dense_rows <= parameters.size / chain.stride,
            "more dense rows than parameters");
    const Py_ssize_t moves = chain.labels * chain.stride;
    float *gradient = borrow_sized(&loans, gradient_object, F32 | WRITABLE, parameters.size);
    double *transitions = borrow_sized(&loans, transition_object, F64 | WRITABLE, moves);
    check_chosen(&loans, &sentences, &data.dense, entries, &data.gold);

    double loss = 0;
    const Kernels *kernels = kernels_for(chain.stride);
    RUN_UNLOCKED(loans,
                 kernels->packed_gradient(&chain, &sentences, &data, gradient, transitions, &loss))
    return repay(&loans, PyFloat_FromDouble(loss));
}

static PyObject *online_pass(PyObject *self, PyObject *args) {
    PyObject *chain_object, *starts, *chosen, *blocks;
    PyObject *squares, *transition_squares, *kinds, *paces, *costs, *tying;
    SparseObjects sparse;
    GoldObjects gold_objects;
    WeightObjects weight_objects;
    float transition_rate;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "OOO(OOOO!)(OO)(OO)(OO)(OOOOf)K", &chain_object, &starts, &chosen,
                          &sparse.offsets, &sparse.ids, &sparse.values, &PyTuple_Type, &blocks,
                          &gold_objects.values, &gold_objects.sets, &weight_objects.layout,
                          &weight_objects.values, &squares, &transition_squares, &kinds, &paces,
                          &costs, &tying, &transition_rate, &seed))
        return NULL;
    OPEN_LOANS(loans);
    Py_ssize_t all, tokens, entries;
    const Chain chain = borrow_chain(&loans, chain_object, WRITABLE);
    const Sentences sentences = borrow_sentences(&loans, starts, chosen, &all, &tokens);
    const Weights weights = borrow_weights(&loans, &weight_objects, WRITABLE);
    require(&loans, weights.layout.stride == chain.stride, "weights and chain differ in stride");
    const Gold gold = borrow_gold(&loans, &gold_objects, tokens, chain.labels);
    const Py_ssize_t attributes = weights.layout.attributes, moves = chain.labels * chain.stride;
    const Online online = {
        .weights = weights,
        .squares = borrow_sized(&loans, squares, F32 | WRITABLE, attributes),
        .transition_squares = borrow_sized(&loans, transition_squares, F32 | WRITABLE, moves),
        .kinds = borrow_sized(&loans, kinds, U8, attributes),
        .paces = borrow_sized(&loans, paces, F32, PACE_COUNT * sizeof(Pace) / sizeof(float)),
        .costs = borrow_sized(&loans, costs, F32, gold_rows(&gold) * chain.stride),
        .tying = borrow_sized(&loans, tying, F32, moves),
        .transition_rate = transition_rate,
        .seed = seed,
    };
    Design design;
    design.sparse = borrow_sparse(&loans, &sparse, tokens, &entries);
    borrow_blocks(&loans, &design, blocks, tokens, &weights.layout, WRITABLE);
    check_chosen(&loans, &sentences, &design.sparse, entries, &gold);

    double loss = 0;
    const Kernels *kernels = kernels_for(chain.stride);
    RUN_UNLOCKED(loans, kernels->online_pass(&chain, &sentences, &design, &gold, &online, &loss))
    return repay(&loans, PyFloat_FromDouble(loss));
}
