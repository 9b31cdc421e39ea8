/* From new words to their rows of scores.
 *
 *   rows[word][r] = the sum of the weights that the word's values have at the r-th offset
 *
 * Affixes, shapes, clusters and vectors then cost nothing more for each token. Words are taken a
 * few at a time, in three steps, each of which asks for the memory that the next will read. */
#include "predictor.h"

#define WORDS_AT_ONCE 32

static inline void add_numbers(Call *call, WordWork *work, const Numbering *numbering,
                               int32_t code) {
    const int32_t *own = numbering->numbers + code * numbering->width;
    for (ptrdiff_t k = 0; k < numbering->width && (!k || own[k] >= 0); k++)
        PUSH(call, work->numbers, own[k]);
}

static inline void add_text(Call *call, WordWork *work, const StringTable *table, Slice text) {
    const Key key = key_of(text);
    if (key.tail == LONG_TAIL) {
        PUSH(call, work->numbers, find_key(table, key, text));
        return;
    }
    prefetch_key(table, key);
    PUSH(call, work->pending, (Pending){.key = key, .table = table, .index = work->numbers.count});
    PUSH(call, work->numbers, -1);
}

/* Every view gives at least one number, which is -1 for no value or an unknown one. View v of word
 * w has those from ends[w * views + v] up to the next end. */
static void view_new_word(Call *call, const Predictor *model, WordWork *work, Slice stored,
                          int32_t *keys) {
    Viewer *viewer = &work->viewer;
    const int is_edge = origin_of(stored) == THE_EDGE;
    next_word(call, viewer, without_origin(stored), origin_of(stored));
    for (ptrdiff_t v = 0; v < model->word_views.count; v++) {
        const WordView *view = model->word_views.at + v;
        const ptrdiff_t before = work->numbers.count;
        if (!is_edge) {
            apply_rule(call, viewer, &view->rule);
            for (ptrdiff_t k = 0; k < viewer->codes.count; k++)
                add_numbers(call, work, &view->numbering, viewer->codes.at[k]);
            for (int k = 0; k < viewer->texts.count; k++)
                add_text(call, work, &view->vocabulary, viewer->texts.each[k]);
        }
        if (work->numbers.count == before) PUSH(call, work->numbers, is_edge ? view->edge : -1);
        PUSH(call, work->ends, (int32_t)work->numbers.count);
    }
    int32_t *steps = keys + model->keyed;
    for (ptrdiff_t k = 0; k < model->lexicons.count; k++) {
        const Phrases *lexicon = model->lexicons.at + k;
        steps[2 * k] = is_edge ? -1 : symbol_of(lexicon, &viewer->word);
        steps[2 * k + 1] = pair_id(&lexicon->trie.steps, 0, steps[2 * k]);
    }
    for (int layer = 0; layer < model->layer_count; layer++)
        for (ptrdiff_t k = 0; k < model->layers[layer].vectors.count; k++) {
            list_vector_rows(call, model->layers[layer].vectors.at + k, viewer, &work->vectors);
            PUSH(call, work->vector_ends, (int32_t)work->vectors.rows.count);
        }
}

/* Those of each row of each word. Whether a value is known cannot be predicted, so it decides no
 * branch. */
static Sparse list_attributes(Call *call, const Predictor *model, WordWork *work, ptrdiff_t words) {
    RESERVE(call, work->offsets, words * model->rows);
    RESERVE(call, work->attributes, work->numbers.count * model->of_words.count);
    const int32_t *numbers = work->numbers.at;
    int32_t *attributes = work->attributes.at;
    int64_t *offsets = work->offsets.at, count = *offsets++ = 0;
    const Reading *last = model->of_words.at + model->of_words.count;
    for (ptrdiff_t w = 0; w < words; w++) {
        const int32_t *ends = work->ends.at + w * model->word_views.count;
        const Reading *reading = model->of_words.at;
        for (ptrdiff_t row = 0; row < model->rows; row++) {
            for (; reading < last && reading->offset == row; reading++) {
                int32_t k = ends[reading->source];
                do {
                    attributes[count] =
                        (int32_t)(reading->first + reading->slots * (int64_t)numbers[k]);
                    count += numbers[k] >= 0;
                } while (++k < ends[reading->source + 1]);
            }
            *offsets++ = count;
        }
    }
    return (Sparse){.offsets = work->offsets.at, .ids = attributes};
}

static void fill_some(Call *call, const Predictor *model, WordCache *cache, WordWork *work,
                      ptrdiff_t words) {
    const ptrdiff_t floats = model->rows * model->stride, first = cache->filled;
    int32_t *keys = cache->keys.at + first * model->columns;
    work->pending.count = work->numbers.count = work->vectors.rows.count = 0;
    work->ends.count = work->vector_ends.count = 0;
    PUSH(call, work->ends, 0);
    PUSH(call, work->vector_ends, 0);
    for (ptrdiff_t w = 0; w < words; w++) {
        const Slice stored = string_at(&cache->types->words, first + w);
        view_new_word(call, model, work, stored, keys + w * model->columns);
    }

    for (ptrdiff_t k = 0; k < work->pending.count; k++) {
        const Pending *own = work->pending.at + k;
        work->numbers.at[own->index] = find_key(own->table, own->key, LITERAL(""));
    }
    for (ptrdiff_t w = 0; w < words; w++)
        for (ptrdiff_t v = 0; v < model->keyed; v++)
            keys[w * model->columns + v] =
                work->numbers.at[work->ends.at[w * model->word_views.count + v]];

    Design design;
    design.sparse = list_attributes(call, model, work, words);
    design.block_count = 0;
    for (int layer = 0; layer < model->layer_count; layer++)
        model->decoder.kernels->emissions(&design, &model->layers[layer].weights,
                                          words * model->rows,
                                          cache->rows[layer].at + first * floats);
    const int32_t *ends = work->vector_ends.at;
    for (ptrdiff_t w = first; w < first + words; w++)
        for (int layer = 0; layer < model->layer_count; layer++)
            for (ptrdiff_t k = 0; k < model->layers[layer].vectors.count; k++, ends++) {
                if (ends[0] == ends[1]) continue;
                add_mean_product(call, model->layers[layer].vectors.at + k,
                                 work->vectors.rows.at + ends[0], ends[1] - ends[0], &work->vectors,
                                 cache->rows[layer].at + w * floats, model->stride);
            }
    cache->filled += words;
}

void fill_words(Call *call, const Predictor *model, WordCache *cache, WordWork *work) {
    const ptrdiff_t count = type_count(cache->types);
    Pool *pool = &cache->types->pool;
    expect(call, count * model->rows < INT32_MAX, "a text has too many distinct words");
    for (int layer = 0; layer < model->layer_count; layer++)
        RESERVE_IN(call, pool, cache->rows[layer], (count * model->rows + 1) * model->stride);
    RESERVE_IN(call, pool, cache->keys, count * model->columns);
    while (cache->filled < count)
        fill_some(call, model, cache, work, least(WORDS_AT_ONCE, count - cache->filled));
}
