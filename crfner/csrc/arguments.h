/* Borrowing the kernels' structures from Python, with their shapes checked. */

#include "weight_arguments.h"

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
