/* A stored model, compiled. It never changes, so any number of threads may share it; what does
 * change belongs to a Worker, which serves one call at a time. features/plan.py and
 * model/predictor.py make the plan that it is read from. */
#ifndef CRFNER_PREDICTOR_H
#define CRFNER_PREDICTOR_H

#include "casing.h"
#include "decoder.h"
#include "phrases.h"
#include "splitting.h"
#include "vectors.h"

/* The numbers that the model has for a view's values: a row for each code, filled out with -1. */
typedef struct {
    const int32_t *numbers;
    ptrdiff_t codes, width;
} Numbering;

typedef struct {
    Rule rule;
    StringTable vocabulary; /* for the values that are texts */
    Numbering numbering;
    int32_t edge; /* its number beyond the end of a sentence */
} WordView;

/* A view whose code depends on more than one word. */
typedef struct {
    ptrdiff_t row;     /* of keys */
    ptrdiff_t lexicon; /* -1 for the view `recurrence` */
    Side side;
    Numbering numbering;
} PlaceView;

/* Its key at a place is the id of the pair (keys[left][place], keys[right][place + distance]). */
typedef struct {
    Grid grid;
    ptrdiff_t left, right, distance;
} Join;

typedef LIST(Reading) ReadingList;

static inline Weights whole_rows(float *rows, ptrdiff_t count, int stride) {
    const Layout layout = {.attributes = count, .row_count = count, .stride = stride};
    return (Weights){.layout = layout, .rows = rows};
}

/* The weights of the outer chain, or of the inner one. */
typedef struct {
    Weights weights;
    LIST(Vectors) vectors;
    Weights products; /* of the vectors of phrases with their weights */
} Layer;
enum { OWN_ROW, OTHER_ROWS, ROW_KEYS };
enum { OUTER, INNER, LAYERS };

typedef struct {
    Pool pool;
    PyObject *idle; /* a list of the workers that no call is using */

    const Tokenizer *tokenizer;
    Breaks breaks;
    const Casing *casing;               /* or NULL */
    ptrdiff_t longest_message, stretch; /* as in text/documents.py; no stretch means no documents */

    /* A word has `rows` rows of scores: one for its own token, and then one for each offset at
     * which a neighbour reads it. It has `columns` keys: its numbers in the first `keyed` views,
     * its symbol and first step in each lexicon, and where its own row and its other rows lie. */
    LIST(WordView) word_views;
    ptrdiff_t rows, keyed, columns;
    ptrdiff_t most_numbers; /* that a word can have in all its views */
    Ints sharing;         /* the views that decide a word's other rows; none if a vector does too */
    ReadingList of_words; /* the source of each is a view, and its offset is one of the rows */

    /* A stream has `view_rows` rows of keys, the keyed views' first, and then one for each join. */
    LIST(Phrases) lexicons;
    LIST(PlaceView) place_views;
    LIST(Join) joins;
    ptrdiff_t view_rows, gap;
    ReadingList by_word, by_key, by_product, elsewhere;
    PyObject *extras; /* works out the other views in Python; NULL if there are none */

    Layer layers[LAYERS];
    int layer_count, stride;
    Decoder decoder;
    InnerChain inner;
    float inner_share;
    double votes;

    int segments;
    ptrdiff_t dictionary; /* the lexicon of the words that a segmenter must make, or -1 */
    PyObject *type_names, *entity_class;
    PyObject **tags; /* by label */
    ptrdiff_t run_tokens, cache_bytes, word_bytes;
} Predictor;

/* The words that a worker has met. It starts afresh when it is full. */
typedef struct {
    Types *types; /* whose pool has the rest */
    Floats rows[LAYERS];
    Ints keys;
    ptrdiff_t filled, row_count;
    StringTable kinds; /* the numbers of words in the `sharing` views */
    Ints rows_of_kinds;
} WordCache;

/* A value of a view that is on its way to being looked up. */
typedef struct {
    Key key; /* whose entry is the value's place in `numbers` */
    const StringTable *table;
    const Key *home;
} Pending;

#define WORDS_AT_ONCE 32

typedef struct {
    Viewer viewers[WORDS_AT_ONCE];
    VectorWork vectors;
    LIST(Pending) pending;
    Ints numbers, ends, attributes;
    LIST(int64_t) offsets;
    LIST(int16_t) kind; /* narrow, so that it makes a short key */
} WordWork;

/* Give every type that lacks them its rows and keys. */
void fill_words(Call *call, const Predictor *model, WordCache *cache, WordWork *work);

/* Sentences that are ready to be read. Token t is `tokens[t]` of the UTF-8 `text`; or, for a
 * segmenter, it is `characters[t]`. */
typedef struct {
    Ints starts, documents; /* the second is empty if every sentence is alone */
    Bytes text;
    Extents tokens;
    Characters characters;
    Bytes limits; /* a segmenter's, for each character */
} Batch;

typedef struct {
    Pool pool;
    PyObject *shared; /* a dict: the capsule of the cache's types, and what `extras` keeps */
    WordCache cache;
    WordWork words;

    /* The inputs at hand. */
    Characters written;
    Extents texts;   /* in `written` */
    Extents offsets; /* of each token in its text */
    Ints owners;     /* each sentence's text */
    Split split;
    Batch batch;
    Ints labels;
    Spans spans;
    Floats all_scores;

    /* The run of sentences at hand. */
    Stream stream;
    Repeats repeats;
    Ints keys, word_rows, marks, codes, covered;
    Floats scores[LAYERS], elsewhere, inner_scores;
    Spans found;
    DocumentWork documents;
    DecoderWork decoding;
} Worker;

/* One call's use of a predictor. */
typedef struct {
    Call *call;
    const Predictor *model;
    Worker *worker;
    PyObject *capsule; /* the worker's */
    PyObject *context; /* is handed to `extras` */
    float threshold;
    ptrdiff_t first_sentence; /* of the run, in the batch */
} Job;

Job start_job(Call *call, PyObject *predictor, float threshold);
/* After a failure this is not reached, and the worker is dropped with all that it held. */
void end_job(const Job *job);
void renew_cache_if_full(const Job *job);

/* Empty the batch, and copy a load of the texts from `first` on. Returns how many. */
ptrdiff_t load_texts(const Job *job, PyObject *texts, ptrdiff_t first);
/* The batch now has so many tokens. */
void end_sentence(Call *call, Batch *batch, ptrdiff_t tokens);
/* A sentence for a segmenter. `text` ends in a 0. */
void add_piece(Call *call, Batch *batch, const Characters *text);

/* From `worker->stream` to `worker->scores[OUTER]`. */
void score_stream(const Job *job);
/* Into `worker->inner_scores`: the inner chain's, for the tokens of `worker->found`. */
void score_covered(const Job *job);
/* Rule out the labels that would cut a run, or defy the dictionary. */
void limit_segments(const Job *job, char *limits);

typedef enum { LABELS, SPANS, SCORES } Wanted;

/* From `worker->batch` to its `labels`, its `spans` or `all_scores`. */
void label_batch(Job *job, Wanted wanted);

#endif
