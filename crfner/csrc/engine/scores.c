/* From a stream of words to its tokens' scores.
 *
 *   scores[t] = what Python's views give it, if the model has any
 *             + the sum over offsets o of the row for o of the word at position[t] + o
 *             + the sum over readings of the weights of keys[source][position[t] + offset]
 *             + likewise for the vectors of phrases, whose products with the weights are ready
 *             + the sum over its other occurrences u of what is read elsewhere at position[u]
 *
 * There is a row of keys, as long as the stream, for each view that is read by key and for each
 * step of each conjunction. */
#include "predictor.h"

static inline int32_t *row_of_keys(const Worker *worker, ptrdiff_t row) {
    return worker->keys.at + row * worker->stream.padded.count;
}

/* `count` of the words' keys from `column` on, each as a row that is as long as the stream. */
static inline void spread_keys(const Job *job, ptrdiff_t column, ptrdiff_t count, int32_t *out) {
    const int32_t *words = job->worker->stream.padded.at,
                  *keys = job->worker->cache.keys.at + column;
    const ptrdiff_t places = job->worker->stream.padded.count, columns = job->model->columns;
    for (; count >= 2; count -= 2) {
        for (ptrdiff_t p = 0; p < places; p++) {
            const int32_t *own = keys + words[p] * columns;
            out[p] = own[0];
            out[places + p] = own[1];
        }
        keys += 2;
        out += 2 * places;
    }
    for (ptrdiff_t p = 0; count && p < places; p++) out[p] = keys[words[p] * columns];
}

static inline int32_t number_of(const Numbering *numbering, int32_t code) {
    return in_range(code, numbering->codes) ? numbering->numbers[code * numbering->width] : -1;
}

static void fill_lexicon_keys(const Job *job, ptrdiff_t lexicon) {
    const Predictor *model = job->model;
    Worker *worker = job->worker;
    const ptrdiff_t places = worker->stream.padded.count;
    RESERVE(job->call, worker->marks, (1 + TAG + 1) * places);
    int32_t *symbols = worker->marks.at, *marks = symbols + places;
    spread_keys(job, model->keyed + 2 * lexicon, 2, symbols); /* and the first steps */
    mark_phrases(&model->lexicons.at[lexicon].trie, symbols, places, marks);
    for (ptrdiff_t v = 0; v < model->place_views.count; v++) {
        const PlaceView view = model->place_views.at[v];
        if (view.lexicon != lexicon) continue;
        int32_t *codes = marks + view.side * places, *keys = row_of_keys(worker, view.row);
        if (view.side == TAG) tag_phrases(marks, places, codes);
        for (ptrdiff_t p = 0; p < places; p++) keys[p] = number_of(&view.numbering, codes[p]);
    }
}

static void fill_recurrence_keys(const Job *job, const PlaceView *view) {
    Worker *worker = job->worker;
    const Stream *stream = &worker->stream;
    int32_t *keys = row_of_keys(worker, view->row);
    memset(keys, -1, stream->padded.count * sizeof *keys);
    if (!stream->documents) return;
    RESERVE(job->call, worker->codes, stream->ids.count);
    code_recurrence(stream, &worker->repeats, worker->codes.at);
    for (ptrdiff_t t = 0; t < stream->ids.count; t++)
        keys[stream->positions.at[t]] = number_of(&view->numbering, worker->codes.at[t]);
}

static void fill_joined_keys(const Job *job) {
    const ptrdiff_t places = job->worker->stream.padded.count;
    for (ptrdiff_t j = 0; j < job->model->joins.count; j++) {
        const Join *join = job->model->joins.at + j;
        int32_t *row = row_of_keys(job->worker, job->model->view_rows + j);
        const ptrdiff_t reached = most(0, places - join->distance);
        const int32_t *right = row_of_keys(job->worker, join->right + 1) - reached;
        grid_ids(&join->grid, row_of_keys(job->worker, join->left), right, row, reached);
        for (ptrdiff_t p = reached; p < places; p++) row[p] = -1;
    }
}

/* Copy a Python array over as many items. */
static void take_array(Call *call, PyObject *object, int element, void *out, ptrdiff_t count) {
    OPEN_LOANS(loans);
    const void *given = borrow_sized(&loans, object, element, count);
    if (!loans.failed && count) memcpy(out, given, count * 4);
    repay(&loans, NULL);
    if (loans.failed) fail(call);
}

/* Python's views fill their rows of keys, and give each chain's scores their first values. */
static void ask_for_extras(const Job *job) {
    Call *call = job->call;
    Worker *worker = job->worker;
    const Stream *stream = &worker->stream;
    const Visit visit = visit_python(call);
    const size_t document_bytes = sentence_count(stream) * sizeof(int32_t);
    PyObject *documents =
        stream->documents ? bytearray_of(call, stream->documents, document_bytes) : Py_None;
    PyObject *arrays = arrays_of_stream(call, stream);
    PyObject *answer =
        keep(call, PyObject_CallFunction(job->model->extras, "OOnOO", worker->shared, job->context,
                                         job->first_sentence, arrays, documents));
    PyObject *keys = tuple_field(call, answer, "keys"),
             *scores = tuple_field(call, answer, "scores");
    expect(call,
           PyTuple_Size(keys) == job->model->view_rows &&
               PyTuple_Size(scores) == job->model->layer_count,
           "the extras do not fit the model");
    for (ptrdiff_t row = 0; row < job->model->view_rows; row++)
        if (PyTuple_GetItem(keys, row) != Py_None)
            take_array(call, PyTuple_GetItem(keys, row), I32, row_of_keys(worker, row),
                       stream->padded.count);
    for (int layer = 0; layer < job->model->layer_count; layer++)
        take_array(call, PyTuple_GetItem(scores, layer), F32, worker->scores[layer].at,
                   worker->scores[layer].count);
    end_visit(call, visit);
}

static void add_readings(const Job *job, float *scores, const Ints *positions, const int32_t *keys,
                         const ReadingList *list, const Weights *weights) {
    const Readings readings = {
        .positions = positions->at,
        .tokens = positions->count,
        .keys = keys,
        .places = job->worker->stream.padded.count,
        .each = list->at,
        .count = list->count,
    };
    job->model->decoder.kernels->add_readings(scores, &readings, weights);
}

/* Each token's readings are summed once, into a row that its other occurrences add. */
static void add_from_elsewhere(const Job *job, const Weights *weights, const int32_t *tokens,
                               ptrdiff_t count, float *scores) {
    Worker *worker = job->worker;
    const ptrdiff_t all = worker->stream.ids.count;
    const int stride = job->model->stride;
    RESIZE(job->call, worker->elsewhere, all * stride);
    FILL(worker->elsewhere, 0);
    add_readings(job, worker->elsewhere.at, &worker->stream.positions, worker->keys.at,
                 &job->model->elsewhere, weights);
    for (ptrdiff_t k = 0; k < count; k++)
        for (ptrdiff_t step = 0; step < NEAREST; step++) {
            const ptrdiff_t other =
                worker->repeats.others.at[step * all + (tokens ? tokens[k] : k)];
            if (other < 0) break;
            add_times(scores + k * stride, 1, worker->elsewhere.at + other * stride, stride);
        }
}

/* For the tokens at the positions. They are those of `tokens`, or with NULL all. */
static void add_scores(const Job *job, int layer, const int32_t *tokens, const Ints *positions,
                       float *scores) {
    const Predictor *model = job->model;
    const Worker *worker = job->worker;
    const Weights *weights = &model->layers[layer].weights;
    const Weights of_words =
        whole_rows(worker->cache.rows[layer].at, worker->cache.row_count, model->stride);
    add_readings(job, scores, positions, worker->word_rows.at, &model->by_word, &of_words);
    add_readings(job, scores, positions, worker->keys.at, &model->by_key, weights);
    if (model->by_product.count)
        add_readings(job, scores, positions, worker->keys.at, &model->by_product,
                     &model->layers[layer].products);
    if (worker->stream.documents && model->elsewhere.count)
        add_from_elsewhere(job, weights, tokens, positions->count, scores);
}

void score_stream(const Job *job) {
    Call *call = job->call;
    const Predictor *model = job->model;
    Worker *worker = job->worker;
    const Stream *stream = &worker->stream;
    if (stream->documents) {
        find_repeats(call, worker->cache.types, stream, PTRDIFF_MAX, &worker->repeats,
                     &worker->documents);
        find_nearest(call, &worker->repeats, &worker->documents);
        keep_telling(&worker->repeats);
    }
    RESERVE(call, worker->keys, (model->view_rows + model->joins.count) * stream->padded.count);
    spread_keys(job, 0, model->keyed, worker->keys.at);
    RESERVE(call, worker->word_rows, ROW_KEYS * stream->padded.count);
    spread_keys(job, model->columns - ROW_KEYS, ROW_KEYS, worker->word_rows.at);
    for (ptrdiff_t lexicon = 0; lexicon < model->lexicons.count; lexicon++)
        if (lexicon != model->dictionary) fill_lexicon_keys(job, lexicon);
    for (ptrdiff_t v = 0; v < model->place_views.count; v++)
        if (model->place_views.at[v].lexicon < 0)
            fill_recurrence_keys(job, model->place_views.at + v);

    for (int layer = 0; layer < (model->extras ? model->layer_count : 1); layer++)
        RESIZE(call, worker->scores[layer], stream->ids.count * model->stride);
    if (model->extras)
        ask_for_extras(job);
    else
        FILL(worker->scores[OUTER], 0);
    fill_joined_keys(job);
    add_scores(job, OUTER, NULL, &stream->positions, worker->scores[OUTER].at);
}

/*   inner_scores[t] = the inner chain's own + its share of the outer chain's   */
void score_covered(const Job *job) {
    Call *call = job->call;
    Worker *worker = job->worker;
    const int stride = job->model->stride;
    Ints *tokens = &worker->covered, *positions = &worker->codes;
    tokens->count = positions->count = 0;
    for (ptrdiff_t k = 0; k < worker->found.count; k++)
        for (int32_t t = worker->found.at[k].begin; t < worker->found.at[k].end; t++) {
            PUSH(call, *tokens, t);
            PUSH(call, *positions, worker->stream.positions.at[t]);
        }
    RESIZE(call, worker->inner_scores, tokens->count * stride);
    float *scores = FILL(worker->inner_scores, 0);
    add_scores(job, INNER, tokens->at, positions, scores);
    for (ptrdiff_t k = 0; k < tokens->count; k++) {
        const ptrdiff_t row = tokens->at[k] * (ptrdiff_t)stride;
        if (job->model->extras)
            add_times(scores + k * stride, 1, worker->scores[INNER].at + row, stride);
        add_times(scores + k * stride, job->model->inner_share, worker->scores[OUTER].at + row,
                  stride);
    }
}

/* That of the longest entry at character t that would cut no run; or 0. */
static ptrdiff_t entry_length(const Job *job, const char *limits, ptrdiff_t t, ptrdiff_t end) {
    const Predictor *model = job->model;
    const Trie *trie = &model->lexicons.at[model->dictionary].trie;
    const int32_t *symbols = job->worker->cache.keys.at + model->keyed + 2 * model->dictionary;
    ptrdiff_t longest = 0;
    int32_t child = -1;
    for (ptrdiff_t last = t; last < end; last++) {
        const int32_t symbol = symbols[job->worker->stream.ids.at[last] * model->columns];
        child = grid_id(&trie->steps, child + 1, symbol);
        if (!in_range(child, trie->nodes)) break;
        if (trie->kinds[child] > 0 && (last + 1 == end || limits[last + 1] != GOES_ON))
            longest = last + 1 - t;
    }
    return longest;
}

/* The leftmost entries of the dictionary become words, and of those the longest. */
static void force_words(const Job *job, char *limits) {
    const Stream *stream = &job->worker->stream;
    for (ptrdiff_t s = 0; s < sentence_count(stream); s++)
        for (ptrdiff_t t = stream->starts.at[s], end = stream->starts.at[s + 1]; t < end;) {
            const ptrdiff_t length = limits[t] == GOES_ON ? 0 : entry_length(job, limits, t, end);
            for (ptrdiff_t k = 0; k < length; k++)
                limits[t + k] = (char)(EXACTLY + place_in(k, length));
            t += most(length, 1);
        }
}

void limit_segments(const Job *job, char *limits) {
    static const uint8_t allowed[EXACTLY + PLACES] = {
        [GOES_ON] = 1 << INSIDE | 1 << END, [OPENS] = 1 << BEGIN | 1 << SINGLE,
        [EXACTLY + BEGIN] = 1 << BEGIN,     [EXACTLY + INSIDE] = 1 << INSIDE,
        [EXACTLY + END] = 1 << END,         [EXACTLY + SINGLE] = 1 << SINGLE,
    };
    if (job->model->dictionary >= 0) force_words(job, limits);
    float *scores = job->worker->scores[OUTER].at;
    for (ptrdiff_t t = 0; t < job->worker->stream.ids.count; t++)
        for (int place = 0; limits[t] != ANY_PLACE && place < PLACES; place++)
            if (!(allowed[(int)limits[t]] >> place & 1)) scores[t * PLACES + place] = -INFINITY;
}
