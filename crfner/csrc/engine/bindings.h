/* The functions that Python calls, and what they share. crfner/_engine.pyi has their signatures. */
#ifndef CRFNER_BINDINGS_H
#define CRFNER_BINDINGS_H

#include "types.h"

// clang-format off
#define EACH_BINDING(DO)                                                                         \
    DO(open_predictor) DO(extract) DO(predict) DO(segment) DO(label)                             \
    DO(open_tokenizer) DO(clean) DO(cut) DO(split) DO(tokens) DO(find_breaks) DO(word_places)    \
    DO(open_types) DO(words_of) DO(open_casing) DO(read_stream) DO(open_index) DO(find_rows)     \
    DO(describe) DO(number_values) DO(pair_ids) DO(match_phrases)                                \
    DO(repeats) DO(nearest) DO(recurrence) DO(revise) DO(spans) DO(inner_spans)
// clang-format on

#define DECLARE_BINDING(name) Binding name;
EACH_BINDING(DECLARE_BINDING)

/* Give a new list its item, a new reference that is NULL after an error. Returns the item. */
static inline PyObject *put(Call *call, PyObject *list, ptrdiff_t index, PyObject *item) {
    if (!item || PyList_SetItem(list, index, item) < 0) fail(call);
    return item;
}

/* A list that is filled over time. Other threads run meanwhile, so it never has a gap. */
static inline PyObject *new_results(Call *call, ptrdiff_t count) {
    PyObject *results = keep(call, PyList_New(count));
    for (ptrdiff_t k = 0; k < count; k++) put(call, results, k, Py_NewRef(Py_None));
    return results;
}

/* A Cut of corpus/cut.py, whose tokens are taken a sentence at a time. */
typedef struct {
    PyObject *texts;
    const int32_t *lengths;
    const Extent *rest;
    ptrdiff_t count, left;
} GivenCut;

GivenCut read_cut(Call *call, PyObject *object);
/* Those of the next sentence, whose text has that length. */
void take_tokens(Call *call, GivenCut *cut, ptrdiff_t index, ptrdiff_t length, Extents *tokens);

/* Append tokens to some UTF-8: all those of a Cut, or those of a sequence of strings. */
void add_cut_tokens(Call *call, GivenCut *cut, Characters *spare_text, Extents *spare, Bytes *text,
                    Extents *tokens);
void add_given_tokens(Call *call, PyObject *sentence, Bytes *text, Extents *tokens);

#endif
