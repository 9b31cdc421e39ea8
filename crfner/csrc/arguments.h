/* Borrowing the kernels' structures from Python, with their shapes checked. */
#ifndef CRFNER_ARGUMENTS_H
#define CRFNER_ARGUMENTS_H

#include "weight_arguments.h"
#include "cells.h"

static inline int checked_stride(Loans *loans, Py_ssize_t stride) {
    const int valid = stride == 4 || (stride > 0 && stride % 8 == 0 && stride <= MAX_STRIDE);
    return require(loans, valid, "rows must hold 4 floats or a multiple of 8") ? (int)stride : 4;
}

static inline Chain borrow_chain(Loans *loans, PyObject *object, int access) {
    const Array array = borrow(loans, object, F32 | access);
    const int stride = checked_stride(loans, array.columns);
    const Py_ssize_t labels = array.size / stride - 2;
    const int narrower = stride <= 8 ? stride - 4 : stride - 8; /* the next stride down, or 0 */
    require(loans, labels > narrower && labels <= stride,
            "a chain must have two more rows than labels, padded no further than needed");
    return (Chain){
        .labels = loans->failed ? 1 : (int)labels,
        .stride = stride,
        .transitions = array.data,
    };
}

/* `chosen` may be NULL. `all` and `tokens` get the size of the whole corpus, chosen or not. */
static inline Sentences borrow_sentences(Loans *loans, PyObject *starts, PyObject *chosen,
                                         Py_ssize_t *all, Py_ssize_t *tokens) {
    Sentences sentences = {.starts = borrow_starts(loans, starts, all, tokens)};
    sentences.count = *all;
    if (chosen) {
        const Array array = borrow(loans, chosen, I32);
        require_below(loans, array.data, array.size, *all, "no such sentence");
        sentences.chosen = array.data;
        sentences.count = array.size;
    }
    for (Py_ssize_t k = 0; !loans->failed && k < sentences.count; k++) {
        const ptrdiff_t s = sentence_at(&sentences, k);
        const ptrdiff_t length = sentences.starts[s + 1] - sentences.starts[s];
        if (length > sentences.longest) sentences.longest = length;
    }
    return sentences;
}

typedef struct {
    PyObject *offsets, *ids, *values;
} SparseObjects;

/* The caller checks the offsets that it will use. */
static inline Sparse borrow_sparse(Loans *loans, const SparseObjects *given, Py_ssize_t tokens,
                                   Py_ssize_t *entries) {
    const int64_t *offsets = borrow_sized(loans, given->offsets, I64, tokens + 1);
    const Array ids = borrow(loans, given->ids, I32);
    const float *values = borrow_sized(loans, given->values, F32 | OPTIONAL_ARRAY, ids.size);
    *entries = ids.size;
    return (Sparse){.offsets = offsets, .ids = ids.data, .values = values};
}

typedef struct {
    PyObject *values, *sets;
} GoldObjects;

/* The caller checks the values that it will use. */
static inline Gold borrow_gold(Loans *loans, const GoldObjects *given, Py_ssize_t tokens,
                               int labels) {
    const int32_t *values = borrow_sized(loans, given->values, I32, tokens);
    const Array sets = borrow(loans, given->sets, U8 | OPTIONAL_ARRAY);
    require(loans, given->sets == Py_None || sets.columns == labels, "a set must mark every label");
    return (Gold){
        .values = values,
        .sets = sets.data,
        .set_count = sets.size / labels,
        .labels = labels,
    };
}

static inline void check_gold(Loans *loans, const Gold *gold, Py_ssize_t from, Py_ssize_t to) {
    int32_t lowest = 0, highest = 0;
    if (loans->failed) return;
    for (Py_ssize_t t = from; t < to; t++) {
        lowest = gold->values[t] < lowest ? gold->values[t] : lowest;
        highest = gold->values[t] > highest ? gold->values[t] : highest;
    }
    require(loans, highest < gold->labels, "no such label");
    require(loans, lowest >= -gold->set_count, "no such set of labels");
}

/* Only the chosen sentences are checked, so a call costs only its own share of the corpus. */
static inline void check_chosen(Loans *loans, const Sentences *sentences, const Sparse *sparse,
                                Py_ssize_t entries, const Gold *gold) {
    for (Py_ssize_t k = 0; !loans->failed && k < sentences->count; k++) {
        const ptrdiff_t s = sentence_at(sentences, k);
        const ptrdiff_t from = sentences->starts[s], to = sentences->starts[s + 1];
        require_rising(loans, sparse->offsets, from, to, entries);
        check_gold(loans, gold, from, to);
    }
}

/* A Cells of weights.py. */
static inline Cells borrow_cells(Loans *loans, PyObject *object, int access) {
    const Cells nothing = {.labels = 1};
    PyObject *bits;
    int attributes, labels;
    if (!require(loans, PyTuple_Check(object), "cells must be a tuple")) return nothing;
    loans->failed = !PyArg_ParseTuple(object, "iiO", &attributes, &labels, &bits);
    if (loans->failed) return nothing;
    const int valid = attributes >= 0 && labels > 0 && labels <= MAX_STRIDE;
    if (!require(loans, valid, "cells need attributes and labels")) return nothing;
    const Py_ssize_t bytes = ((Py_ssize_t)attributes * labels + 7) / 8;
    return (Cells){
        .bits = borrow_sized(loans, bits, U8 | access, bytes),
        .attributes = attributes,
        .labels = labels,
    };
}

/* What every function over ready-made scores starts from. */
typedef struct {
    Chain chain;
    Sentences sentences;
    Py_ssize_t tokens;
    const float *scores;
} Scored;

typedef struct {
    PyObject *chain, *starts, *scores;
} ScoredObjects;

static inline Scored borrow_scored(Loans *loans, const ScoredObjects *given) {
    Scored scored;
    Py_ssize_t all;
    scored.chain = borrow_chain(loans, given->chain, 0);
    scored.sentences = borrow_sentences(loans, given->starts, NULL, &all, &scored.tokens);
    scored.scores = borrow_sized(loans, given->scores, F32, scored.tokens * scored.chain.stride);
    return scored;
}

#endif
