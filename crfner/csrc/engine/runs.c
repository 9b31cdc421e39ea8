/* Labelling a batch, a run of sentences at a time, so that a run's scores stay in the processor's
 * cache. A run never ends inside a document, and no result depends on where it does end. */
#include "predictor.h"

#define TOKENS_BETWEEN_SIGNALS 100000

static ptrdiff_t end_of_run(const Batch *batch, ptrdiff_t first, ptrdiff_t tokens) {
    const int32_t *starts = batch->starts.at, *documents = batch->documents.at;
    const ptrdiff_t count = batch->starts.count - 1;
    ptrdiff_t last = first + 1;
    /* Empty sentences take room too, for the edges between them. */
    while (last < count && starts[last] - starts[first] + last - first < tokens) last++;
    if (batch->documents.count && documents[last - 1] >= 0)
        while (last < count && documents[last] == documents[last - 1]) last++;
    return last;
}

static void read_run(const Job *job, ptrdiff_t first, ptrdiff_t last) {
    Call *call = job->call;
    Worker *worker = job->worker;
    const Batch *batch = &worker->batch;
    Stream *stream = &worker->stream;
    renew_cache_if_full(job);
    Types *types = worker->cache.types;
    const int32_t shift = batch->starts.at[first], tokens = batch->starts.at[last] - shift;
    RESIZE(call, stream->starts, last - first + 1);
    RESIZE(call, stream->ids, tokens);
    stream->documents = NULL;
    for (ptrdiff_t s = first; s <= last; s++)
        stream->starts.at[s - first] = batch->starts.at[s] - shift;
    for (ptrdiff_t s = first; batch->documents.count && s < last; s++)
        if (batch->documents.at[s] >= 0) stream->documents = batch->documents.at + first;

    if (job->model->segments)
        number_characters(call, types, batch->characters.at + shift, tokens, stream->ids.at);
    else
        number_tokens(call, types, batch->text.at, batch->tokens.at + shift, tokens,
                      stream->ids.at);
    if (job->model->casing) guess_case(call, job->model->casing, types, stream, PTRDIFF_MAX);
    lay_out_stream(call, stream, job->model->gap);
    fill_words(call, job->model, &worker->cache, &worker->words);
}

static void add_spans(const Job *job, ScoredText text, int32_t shift) {
    Worker *worker = job->worker;
    Spans *found = &worker->found;
    find_spans(job->call, &job->model->decoder, text, job->threshold, found, &worker->decoding);
    if (job->model->layer_count > INNER && found->count) {
        score_covered(job);
        find_inner_spans(job->call, &job->model->inner, worker->inner_scores.at, job->threshold,
                         found, &worker->decoding);
    }
    for (ptrdiff_t k = 0; k < found->count; k++) {
        Span span = found->at[k];
        span.sentence += (int32_t)job->first_sentence;
        span.begin += shift;
        span.end += shift;
        PUSH(job->call, worker->spans, span);
    }
}

static void label_run(const Job *job, Wanted wanted) {
    const Predictor *model = job->model;
    Worker *worker = job->worker;
    const int32_t shift = worker->batch.starts.at[job->first_sentence];
    score_stream(job);
    const Floats *scores = &worker->scores[OUTER];
    const ScoredText text = {
        .scores = scores->at,
        .starts = worker->stream.starts.at,
        .count = sentence_count(&worker->stream),
    };
    if (model->segments) limit_segments(job, worker->batch.limits.at + shift);
    if (worker->stream.documents)
        revise_scores(job->call, &model->decoder, text, &worker->repeats, model->votes,
                      &worker->decoding, &worker->documents);
    if (wanted == SPANS) add_spans(job, text, shift);
    if (wanted == LABELS)
        find_labels(job->call, &model->decoder, text, job->threshold, worker->labels.at + shift);
    if (wanted == SCORES)
        memcpy(worker->all_scores.at + shift * (ptrdiff_t)model->stride, scores->at,
               scores->count * sizeof(float));
}

void label_batch(Job *job, Wanted wanted) {
    Call *call = job->call;
    Worker *worker = job->worker;
    const Ints *starts = &worker->batch.starts;
    const ptrdiff_t count = starts->count - 1, tokens = starts->at[count];
    worker->spans.count = 0;
    if (wanted == LABELS) RESIZE(call, worker->labels, tokens);
    if (wanted == SCORES) RESIZE(call, worker->all_scores, tokens * job->model->stride);
    for (ptrdiff_t first = 0, last, checked = 0; first < count; first = last) {
        if (starts->at[first] - checked > TOKENS_BETWEEN_SIGNALS) {
            lock(call);
            if (PyErr_CheckSignals() < 0) fail(call);
            unlock(call);
            checked = starts->at[first];
        }
        last = end_of_run(&worker->batch, first, job->model->run_tokens);
        job->first_sentence = first;
        read_run(job, first, last);
        label_run(job, wanted);
    }
}
