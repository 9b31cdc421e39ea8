/* From scores to labels and spans, inner ones included. A Decoder of model/decoder.py, and an
 * InnerChain of model/inner.py. */
#ifndef CRFNER_DECODER_H
#define CRFNER_DECODER_H

#include "documents.h"

typedef struct {
    Chain chain;
    const Kernels *kernels;
    int has_outside;
    const int32_t *type_of; /* each label's; -1 if it is in no span */
    const uint8_t *closes;  /* whether a span ends with the label */
    ptrdiff_t types;
} Decoder;

typedef struct {
    Decoder decoder;
    float least_threshold;
    const float *context; /* a row for each place together with each length, then with each type */
    ptrdiff_t lengths, depth;
    const uint8_t *doubles; /* by (outer, inner) type: whether the two may have one extent */
} InnerChain;

/* `begin` and `end` count the tokens of all the sentences. */
typedef struct {
    int32_t sentence, begin, end, type;
    double chance;
    int32_t around, depth, first_row; /* these serve the inner chain */
} Span;
typedef LIST(Span) Spans;

/* That of token k in a span. */
static inline int place_in(ptrdiff_t k, ptrdiff_t length) {
    return length == 1 ? SINGLE : k == 0 ? BEGIN : k + 1 < length ? INSIDE : END;
}

/* Some sentences' scores: a row for each token. */
typedef struct {
    float *scores;
    const int32_t *starts;
    ptrdiff_t count;
} ScoredText;

/* It starts as zeros. */
typedef struct {
    Ints labels, starts;
    Floats marginals, scores;
    LIST(double) chances;
    Spans within;
} DecoderWork;

void read_decoder(Call *call, PyObject *spec, Decoder *decoder);
void read_inner_chain(Call *call, PyObject *spec, InnerChain *inner);

/* Entities likelier than the threshold are found; 0 takes the single best path. */
void find_labels(Call *call, const Decoder *decoder, ScoredText text, float threshold,
                 int32_t *labels);
void find_spans(Call *call, const Decoder *decoder, ScoredText text, float threshold, Spans *spans,
                DecoderWork *work);
/* Make a first pass over the sentences that have repeats, and add its votes to the scores. */
void revise_scores(Call *call, const Decoder *decoder, ScoredText text, const Repeats *repeats,
                   double weight, DecoderWork *work, DocumentWork *documents);
/* Add all that lies within the spans. `covered` has a row of scores for each of their tokens. */
void find_inner_spans(Call *call, const InnerChain *inner, const float *covered, float threshold,
                      Spans *spans, DecoderWork *work);

PyObject *list_of_spans(Call *call, const Spans *spans);

#endif
