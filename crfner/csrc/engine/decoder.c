#include "decoder.h"

#include "../arguments.h"
#include "bindings.h"

void read_decoder(Call *call, PyObject *spec, Decoder *decoder) {
    PyObject *chain = field(call, spec, "chain"), *task = field(call, spec, "task");
    OPEN_LOANS(loans);
    decoder->chain = borrow_chain(&loans, chain, 0);
    hold_loans(call, &loans);
    const int labels = decoder->chain.labels;
    decoder->kernels = kernels_for(call, decoder->chain.stride);
    decoder->has_outside = flag_field(call, task, "has_outside");
    decoder->types = PyTuple_Size(tuple_field(call, task, "types"));
    const Array type_of = array_field(call, task, "type_of", I64);
    const Array closes = array_field(call, task, "closes", U8);
    expect(call, type_of.size == labels && closes.size == labels, "a chain does not fit its task");
    expect(call, !decoder->has_outside || labels == 1 + PLACES * decoder->types,
           "a chain does not fit its types");
    if (decoder->has_outside) {
        float *odds = NEW(call, float, size_of_odds(&decoder->chain));
        decoder->kernels->pack_odds(&decoder->chain, odds);
        decoder->chain.odds = odds;
    }
    int32_t *types = NEW(call, int32_t, labels);
    for (int label = 0; label < labels; label++) {
        const int64_t type = ((const int64_t *)type_of.data)[label];
        types[label] = in_range(type, decoder->types) ? (int32_t)type : -1;
    }
    decoder->type_of = types;
    decoder->closes = closes.data;
}

void read_inner_chain(Call *call, PyObject *spec, InnerChain *inner) {
    read_decoder(call, field(call, spec, "decoder"), &inner->decoder);
    const ptrdiff_t types = inner->decoder.types;
    inner->least_threshold = (float)float_field(call, field(call, spec, "decoder"), "threshold");
    inner->lengths = int_field(call, spec, "lengths", 1, INT16_MAX);
    inner->depth = int_field(call, spec, "depth", PTRDIFF_MIN, PTRDIFF_MAX);
    const Array context = array_field(call, spec, "context", F32);
    const Array doubles = array_field(call, spec, "doubles", U8);
    expect(call,
           context.size == PLACES * (inner->lengths + types) * inner->decoder.chain.stride &&
               doubles.size == types * types,
           "an inner chain does not fit its types");
    inner->context = context.data;
    inner->doubles = doubles.data;
}

static Sentences sentences_of(ScoredText text) {
    Sentences sentences = {.starts = text.starts, .count = text.count};
    for (ptrdiff_t s = 0; s < text.count; s++)
        sentences.longest = most(sentences.longest, text.starts[s + 1] - text.starts[s]);
    return sentences;
}

void find_labels(Call *call, const Decoder *decoder, ScoredText text, float threshold,
                 int32_t *labels) {
    const Sentences sentences = sentences_of(text);
    const Chain *chain = &decoder->chain;
    const Kernels *kernels = decoder->kernels;
    if (threshold > 0 && decoder->has_outside)
        had_memory(call,
                   kernels->likely_spans(chain, &sentences, text.scores, &threshold, 1, labels));
    else
        had_memory(call, kernels->viterbi(chain, &sentences, text.scores, labels));
}

/* Into the rows of `work->marginals` that the sentences' tokens have. */
static void find_marginals(Call *call, const Decoder *decoder, ScoredText text, DecoderWork *work) {
    const Sentences sentences = sentences_of(text);
    RESERVE(call, work->chances, text.count);
    had_memory(call, decoder->kernels->marginals(&decoder->chain, &sentences, text.scores, NULL,
                                                 work->marginals.at, NULL, work->chances.at));
}

/* Without an outside label, a span is as sure as its first label. */
void find_spans(Call *call, const Decoder *decoder, ScoredText text, float threshold, Spans *spans,
                DecoderWork *work) {
    const ptrdiff_t tokens = text.starts[text.count], stride = decoder->chain.stride;
    RESERVE(call, work->labels, tokens);
    int32_t *labels = work->labels.at;
    if (decoder->has_outside) {
        const Sentences sentences = sentences_of(text);
        RESERVE(call, work->chances, tokens);
        had_memory(call, decoder->kernels->confident_spans(&decoder->chain, &sentences, text.scores,
                                                           threshold, labels, work->chances.at));
    } else {
        find_labels(call, decoder, text, 0, labels);
        RESERVE(call, work->marginals, tokens * stride);
        find_marginals(call, decoder, text, work);
    }
    spans->count = 0;
    for (int32_t s = 0; s < text.count; s++)
        for (int32_t t = text.starts[s], first = t; t < text.starts[s + 1]; t++) {
            const int32_t type = decoder->type_of[labels[t]];
            if (type < 0) first = t + 1;
            if (type < 0 || !decoder->closes[labels[t]]) continue;
            Span span = {.sentence = s, .begin = first, .end = t + 1, .type = type};
            if (decoder->has_outside)
                span.chance = work->chances.at[t];
            else
                span.chance = fmin(1, fmax(0, work->marginals.at[first * stride + labels[first]]));
            span.chance = rint(span.chance * 1e6) / 1e6;
            PUSH(call, *spans, span);
            first = t + 1;
        }
}

static int has_repeats(const Repeats *repeats, ScoredText text, ptrdiff_t s) {
    for (ptrdiff_t t = text.starts[s]; t < text.starts[s + 1]; t++)
        if (repeats->words.at[t] >= 0) return 1;
    return 0;
}

void revise_scores(Call *call, const Decoder *decoder, ScoredText text, const Repeats *repeats,
                   double weight, DecoderWork *work, DocumentWork *documents) {
    if (!weight || !repeats->word_count || !decoder->has_outside) return;
    const int stride = decoder->chain.stride;
    RESIZE(call, work->marginals, text.starts[text.count] * (ptrdiff_t)stride);
    FILL(work->marginals, 0);
    for (ptrdiff_t first = 0, last = 0; first < text.count; first = ++last) {
        while (last < text.count && has_repeats(repeats, text, last)) last++;
        const ScoredText run = {
            .scores = text.scores, .starts = text.starts + first, .count = last - first};
        if (run.count) find_marginals(call, decoder, run, work);
    }
    add_votes(call, repeats, work->marginals.at, decoder->types, stride, weight, text.scores,
              documents);
}

/* Each span is a short sequence for the inner chain:
 *
 *   scores[t] = covered[t] + context[t's place, the length] + context[t's place, the type]      */
static ScoredText within(Call *call, const InnerChain *inner, const float *covered,
                         const Span *spans, ptrdiff_t count, DecoderWork *work) {
    const ptrdiff_t stride = inner->decoder.chain.stride;
    work->starts.count = 0;
    PUSH(call, work->starts, 0);
    for (const Span *span = spans; span < spans + count; span++) {
        const int32_t done = work->starts.at[span - spans], length = span->end - span->begin;
        PUSH(call, work->starts, done + length);
        RESERVE(call, work->scores, (done + length) * stride);
        for (ptrdiff_t k = 0; k < length; k++) {
            const int place = place_in(k, length);
            const ptrdiff_t by_length = PLACES * (least(length, inner->lengths) - 1) + place;
            const ptrdiff_t by_type = PLACES * (inner->lengths + span->type) + place;
            for (ptrdiff_t j = 0; j < stride; j++)
                work->scores.at[(done + k) * stride + j] =
                    covered[(span->first_row + k) * stride + j] +
                    (inner->context[by_length * stride + j] + inner->context[by_type * stride + j]);
        }
    }
    return (ScoredText){.scores = work->scores.at, .starts = work->starts.at, .count = count};
}

static inline int has_extent_of(const Span *a, const Span *b) {
    return a->begin == b->begin && a->end == b->end;
}

static int is_new(const InnerChain *inner, const Spans *spans, const Span *span) {
    const Span *around = spans->at + span->around;
    if (!has_extent_of(span, around)) return 1;
    if (!inner->doubles[around->type * inner->decoder.types + span->type]) return 0;
    for (; has_extent_of(span, around); around = spans->at + around->around) {
        if (around->type == span->type) return 0;
        if (!around->depth) break;
    }
    return 1;
}

/* Each comes before those within it. */
static int in_order(const void *first, const void *second) {
    const Span *a = first, *b = second;
    if (a->begin != b->begin) return a->begin - b->begin;
    return a->end != b->end ? b->end - a->end : a->depth - b->depth;
}

void find_inner_spans(Call *call, const InnerChain *inner, const float *covered, float threshold,
                      Spans *spans, DecoderWork *work) {
    const ptrdiff_t outermost = spans->count;
    for (int32_t k = 0, row = 0; k < outermost; k++) {
        spans->at[k].first_row = row;
        row += spans->at[k].end - spans->at[k].begin;
    }
    threshold = fmaxf(threshold, inner->least_threshold);
    for (ptrdiff_t depth = 1, first = 0; depth <= inner->depth && first < spans->count; depth++) {
        const ptrdiff_t last = spans->count;
        const ScoredText text = within(call, inner, covered, spans->at + first, last - first, work);
        find_spans(call, &inner->decoder, text, threshold, &work->within, work);
        for (ptrdiff_t k = 0; k < work->within.count; k++) {
            Span span = work->within.at[k];
            const int32_t start = text.starts[span.sentence];
            span.around = (int32_t)first + span.sentence;
            const Span around = spans->at[span.around];
            span.sentence = around.sentence;
            span.first_row = around.first_row + span.begin - start;
            span.begin += around.begin - start;
            span.end += around.begin - start;
            span.depth = (int32_t)depth;
            if (is_new(inner, spans, &span)) PUSH(call, *spans, span);
        }
        first = last;
    }
    if (spans->count > outermost) qsort(spans->at, spans->count, sizeof(Span), in_order);
}

PyObject *list_of_spans(Call *call, const Spans *spans) {
    lock(call);
    PyObject *list = keep(call, PyList_New(spans->count));
    for (ptrdiff_t k = 0; k < spans->count; k++) {
        const Span own = spans->at[k];
        put(call, list, k,
            Py_BuildValue("iiiid", own.sentence, own.begin, own.end, own.type, own.chance));
    }
    return list;
}
