/* From new words to their rows of scores.
 *
 *   rows[word][r] = the sum of the weights that the word's values have at the r-th offset
 *
 * Affixes, shapes, clusters and vectors then cost nothing more for each token. Nearly all the time
 * would go to waiting for memory, so a few words take each step together, and each step asks for
 * what the next will read. */
#include "predictor.h"

/* The ends of a WordWork's lists, which already have room. */
typedef struct {
    int32_t *numbers, *ends;
    Pending *pending;
    int32_t count;
} Output;

static inline void add_numbers(Output *out, const Numbering *numbering, int32_t code) {
    const int32_t *own = numbering->numbers + code * numbering->width;
    for (ptrdiff_t k = 0; k < numbering->width && (!k || own[k] >= 0); k++)
        out->numbers[out->count++] = own[k];
}

/* Its number is filled in later, once its slot has been fetched. */
static inline void add_text(Output *out, const StringTable *table, Slice text) {
    if (text.size > SHORT_BYTES) {
        out->numbers[out->count++] = find_string(table, text);
        return;
    }
    Pending *own = out->pending++;
    const Key key = key_of(text);
    own->table = table;
    own->home = prefetch_key(table, key);
    own->key = (Key){.head = key.head, .tail = key.tail, .entry = out->count++};
}

static void anticipate_rows(Call *call, const Index *index, Finder finder, WordWork *work,
                            ptrdiff_t words) {
    for (int step = 0; step < 2; step++)
        for (Viewer *own = work->viewers; own < work->viewers + words; own++)
            anticipate_row(call, index, finder, &own->word, &own->others, step);
}

/* Affixes are many of the views, and little work each. So they have a loop of their own. */
static inline void number_affixes(Output *out, const WordView *view, const TextRule rule,
                                  const Viewer *viewers, ptrdiff_t words) {
    const ptrdiff_t size = view->rule.size;
    for (const Viewer *own = viewers; own < viewers + words; own++) {
        if (own->word.length >= size)
            add_text(out, &view->vocabulary,
                     rule == PREFIX ? prefix(&own->word, size) : suffix(&own->word, size));
        else
            out->numbers[out->count++] = -1;
        *out->ends++ = out->count;
    }
}

static inline void number_values(Call *call, Output *out, const WordView *view, Viewer *viewers,
                                 ptrdiff_t words) {
    for (Viewer *own = viewers; own < viewers + words; own++) {
        const int32_t before = out->count;
        out->numbers[before] = -1;
        apply_rule(call, own, &view->rule);
        for (ptrdiff_t k = 0; k < own->codes.count; k++)
            add_numbers(out, &view->numbering, own->codes.at[k]);
        for (int k = 0; k < own->texts.count; k++)
            add_text(out, &view->vocabulary, own->texts.each[k]);
        *out->ends++ = out->count += out->count == before;
    }
}

static inline void number_view(Call *call, Output *out, const WordView *view, WordWork *work,
                               ptrdiff_t words) {
    const Rule *rule = &view->rule;
    Viewer *viewers = work->viewers;
    const int is_listed = rule->finder != NOT_FOUND;
    if (is_listed && rule->choice != ITS_END_PARTS && viewers->last_index != rule->index) {
        anticipate_rows(call, rule->index, rule->finder, work, words);
        for (ptrdiff_t w = 0; w < words; w++) find_word(call, viewers + w, rule);
    }
    if (!is_listed && rule->text == PREFIX)
        number_affixes(out, view, PREFIX, viewers, words);
    else if (!is_listed && rule->text == SUFFIX)
        number_affixes(out, view, SUFFIX, viewers, words);
    else
        number_values(call, out, view, viewers, words);
}

/* Every view gives every word at least one number, which is -1 for no value or an unknown one.
 * View v of word w has those from ends[v * words + w] up to the next end. The edge comes alone. */
static void number_views(Call *call, const Predictor *model, WordWork *work, ptrdiff_t words) {
    const ptrdiff_t views = model->word_views.count;
    RESERVE(call, work->numbers, words * model->most_numbers);
    RESERVE(call, work->pending, words * views * MOST_VALUES);
    RESERVE(call, work->ends, views * words + 1);
    Output out = {.numbers = work->numbers.at, .pending = work->pending.at, .ends = work->ends.at};
    *out.ends++ = 0;
    for (const WordView *view = model->word_views.at; view < model->word_views.at + views; view++) {
        if (work->viewers->word.origin != THE_EDGE) {
            number_view(call, &out, view, work, words);
        } else {
            out.numbers[out.count++] = view->edge;
            *out.ends++ = out.count;
        }
    }
    for (const Pending *own = work->pending.at; own < out.pending; own++)
        out.numbers[own->key.entry] = find_from(own->table, own->home, own->key);
}

static void write_keys(const Predictor *model, const WordWork *work, ptrdiff_t words,
                       int32_t *keys) {
    for (ptrdiff_t w = 0; w < words; w++) {
        const Word *word = &work->viewers[w].word;
        for (ptrdiff_t v = 0; v < model->keyed; v++)
            *keys++ = work->numbers.at[work->ends.at[v * words + w]];
        for (ptrdiff_t k = 0; k < model->lexicons.count; k++) {
            const Phrases *lexicon = model->lexicons.at + k;
            const int32_t symbol = word->origin == THE_EDGE ? -1 : symbol_of(lexicon, word);
            *keys++ = symbol;
            *keys++ = grid_id(&lexicon->trie.steps, 0, symbol);
        }
        keys += ROW_KEYS;
    }
}

/* Most new words are unknown to the model, and tell their neighbours only their shape and the like.
 * Words that tell them the same share those rows. Returns the first, which is `fresh` for a word
 * that needs its own. */
static int32_t other_rows(Call *call, const Predictor *model, WordCache *cache, WordWork *work,
                          ptrdiff_t words, ptrdiff_t w, int32_t fresh) {
    if (!model->sharing.count) return fresh;
    RESERVE(call, work->kind, model->sharing.count + SPARE);
    for (ptrdiff_t k = 0; k < model->sharing.count; k++) {
        const int32_t *own = work->ends.at + model->sharing.at[k] * words + w;
        const int32_t number = work->numbers.at[own[0]];
        if (own[1] - own[0] > 1 || number != (int16_t)number) return fresh;
        work->kind.at[k] = (int16_t)number;
    }
    const Slice kind = {(char *)work->kind.at, model->sharing.count * sizeof(int16_t)};
    const Key key = key_of(kind);
    const int32_t known = find_key(&cache->kinds, key, kind);
    if (known >= 0) return cache->rows_of_kinds.at[known];
    const int32_t number = add_string(call, &cache->kinds, key, kind);
    RESERVE_IN(call, &cache->types->pool, cache->rows_of_kinds, number + 1);
    return cache->rows_of_kinds.at[number] = fresh;
}

/* Those of each new row. Whether a value is known cannot be predicted, so it decides no
 * branch. */
static Sparse list_attributes(Call *call, const Predictor *model, WordCache *cache, WordWork *work,
                              ptrdiff_t words) {
    const Reading *last = model->of_words.at + model->of_words.count;
    const int32_t *numbers = work->numbers.at, *ends = work->ends.at;
    ptrdiff_t room = 0;
    for (const Reading *reading = model->of_words.at; reading < last; reading++)
        room += ends[(reading->source + 1) * words] - ends[reading->source * words];
    RESERVE(call, work->offsets, words * model->rows);
    RESERVE(call, work->attributes, room);
    int32_t *restrict attributes = work->attributes.at;
    int64_t *restrict offsets = work->offsets.at, count = *offsets++ = 0;
    for (ptrdiff_t w = 0; w < words; w++) {
        int32_t *where = cache->keys.at + (cache->filled + w + 1) * model->columns - ROW_KEYS;
        const int32_t fresh = (int32_t)cache->row_count + 1;
        where[OWN_ROW] = fresh - 1;
        where[OTHER_ROWS] = other_rows(call, model, cache, work, words, w, fresh);
        const ptrdiff_t rows = where[OTHER_ROWS] == fresh ? model->rows : 1;
        cache->row_count += rows;
        const Reading *reading = model->of_words.at;
        for (ptrdiff_t row = 0; row < rows; row++) {
            for (; reading < last && reading->offset == row; reading++) {
                const int32_t *own = ends + reading->source * words + w;
                int32_t k = own[0];
                do {
                    attributes[count] =
                        (int32_t)(reading->first + reading->slots * (int64_t)numbers[k]);
                    count += numbers[k] >= 0;
                } while (++k < own[1]);
            }
            *offsets++ = count;
        }
    }
    return (Sparse){.offsets = work->offsets.at, .ids = work->attributes.at};
}

static void add_vectors(Call *call, const Predictor *model, const Vectors *vectors, WordWork *work,
                        ptrdiff_t words, float *rows) {
    ptrdiff_t ends[WORDS_AT_ONCE + 1] = {0};
    Ints *listed = &work->vectors.rows;
    listed->count = 0;
    anticipate_rows(call, vectors->index, NEAREST_SPELLING, work, words);
    for (ptrdiff_t w = 0; w < words; w++) {
        list_vector_rows(call, vectors, work->viewers + w, &work->vectors);
        ends[w + 1] = listed->count;
    }
    for (ptrdiff_t w = 0; listed->count && w < words; w++)
        add_mean_product(call, vectors, listed->at + ends[w], ends[w + 1] - ends[w], &work->vectors,
                         rows + w * model->rows * model->stride, model->stride);
}

static void fill_some(Call *call, const Predictor *model, WordCache *cache, WordWork *work,
                      ptrdiff_t words) {
    for (ptrdiff_t w = 0; w < words; w++) {
        const Slice stored = string_at(&cache->types->words, cache->filled + w);
        next_word(call, work->viewers + w, without_origin(stored), origin_of(stored));
    }
    number_views(call, model, work, words);
    write_keys(model, work, words, cache->keys.at + cache->filled * model->columns);
    Design design;
    const ptrdiff_t first_row = cache->row_count;
    design.sparse = list_attributes(call, model, cache, work, words);
    design.block_count = 0;
    for (int k = 0; k < model->layer_count; k++) {
        const Layer *layer = model->layers + k;
        float *rows = cache->rows[k].at + first_row * model->stride;
        model->decoder.kernels->emissions(&design, &layer->weights, cache->row_count - first_row,
                                          rows);
        for (ptrdiff_t v = 0; v < layer->vectors.count; v++)
            add_vectors(call, model, layer->vectors.at + v, work, words, rows);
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
        fill_some(call, model, cache, work,
                  cache->filled ? least(WORDS_AT_ONCE, count - cache->filled) : 1);
}
