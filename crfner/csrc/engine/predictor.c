/* Reading a predictor from its plan, and lending it workers. */
#include "predictor.h"

#include "../weight_arguments.h"
#include "bindings.h"

#define MOST_ROWS 4096

/* For each of the plan's items under a name, give the list a zeroed LAST. */
#define EACH_PLANNED(call, plan, name, list, item)                                         \
    for (PyObject *all = tuple_field(call, plan, name), *item;                             \
         (list).count < PyTuple_Size(all) &&                                               \
         (RESIZE(call, list, (list).count + 1), memset(&LAST(list), 0, sizeof LAST(list)), \
          item = PyTuple_GetItem(all, (list).count - 1));)
#define LAST(list) (list).at[(list).count - 1]

static Numbering read_numbering(Call *call, PyObject *view) {
    const Array table = array_field(call, view, "numbers", I32);
    expect(call, table.columns > 0, "a numbering needs a column");
    return (Numbering){
        .numbers = table.data, .codes = table.size / table.columns, .width = table.columns};
}

/* They are copied, so that they stay as they were checked. */
static ReadingList read_readings(Call *call, PyObject *plan, const char *name, ptrdiff_t sources,
                                 ptrdiff_t lowest, ptrdiff_t highest) {
    const Array table = array_field(call, plan, name, I32);
    expect(call, table.columns == 4, "a reading is four numbers");
    ReadingList list = {0};
    RESERVE(call, list, 0);
    for (ptrdiff_t k = 0; k < table.size / 4; k++) {
        const Reading own = ((const Reading *)table.data)[k];
        expect(call, in_range(own.source, sources), "no such source of keys");
        expect(call, own.slots > 0 && own.first >= 0, "a reading lies outside the attributes");
        expect(call, own.offset >= lowest && own.offset <= highest, "a reading is too far away");
        PUSH(call, list, own);
    }
    return list;
}

static void read_views(Call *call, PyObject *plan, Predictor *model) {
    EACH_PLANNED(call, plan, "word_views", model->word_views, spec) {
        WordView *view = &LAST(model->word_views);
        read_rule(call, field(call, spec, "rule"), &view->rule);
        open_table_of(call, &view->vocabulary, field(call, spec, "vocabulary"));
        view->numbering = read_numbering(call, spec);
        view->edge = (int32_t)int_field(call, spec, "edge", -1, INT32_MAX);
        expect(call, view->numbering.codes == view->rule.code_count, "each code needs its numbers");
        model->most_numbers += MOST_VALUES + most(view->rule.columns, 2) * view->numbering.width;
        expect(call, model->most_numbers < INT32_MAX / WORDS_AT_ONCE, "a word has too many values");
    }
    EACH_PLANNED(call, plan, "lexicons", model->lexicons, spec) {
        read_phrases(call, spec, &LAST(model->lexicons));
    }
    model->keyed = int_field(call, plan, "keyed", 0, model->word_views.count);
    model->columns = model->keyed + 2 * model->lexicons.count + ROW_KEYS;
    model->view_rows = int_field(call, plan, "view_rows", model->keyed, MOST_ROWS);
    EACH_PLANNED(call, plan, "place_views", model->place_views, spec) {
        PlaceView *view = &LAST(model->place_views);
        view->row = int_field(call, spec, "row", 0, model->view_rows - 1);
        view->lexicon = int_field(call, spec, "lexicon", -1, model->lexicons.count - 1);
        view->side = int_field(call, spec, "side", 0, TAG);
        view->numbering = read_numbering(call, spec);
    }
    EACH_PLANNED(call, plan, "joins", model->joins, spec) {
        const ptrdiff_t row = model->view_rows + model->joins.count - 1;
        Join *join = &LAST(model->joins);
        join->grid = packed_grid(call, table_of(call, field(call, spec, "slots"), 0));
        join->left = int_field(call, spec, "left", 0, row - 1);
        join->right = int_field(call, spec, "right", 0, row - 1);
        join->distance = int_field(call, spec, "distance", 0, INT32_MAX);
    }
}

static void read_layer(Call *call, PyObject *spec, const Predictor *model, Layer *layer) {
    PyObject *weights = field(call, spec, "weights");
    const WeightObjects given = {.layout = field(call, weights, "layout"),
                                 .values = field(call, weights, "values")};
    OPEN_LOANS(loans);
    layer->weights = borrow_weights(&loans, &given, 0);
    hold_loans(call, &loans);
    expect(call, layer->weights.layout.stride == model->stride,
           "weights and chain differ in stride");
    const Array products = array_field(call, spec, "products", F32);
    layer->products = whole_rows(products.data, products.size / model->stride, model->stride);
    EACH_PLANNED(call, spec, "vectors", layer->vectors, vectors) {
        read_vectors(call, vectors, &LAST(layer->vectors), model->rows, model->stride);
    }
}

static void read_features(Call *call, PyObject *plan, Predictor *model) {
    read_views(call, plan, model);
    const ptrdiff_t gap = model->gap = int_field(call, plan, "gap", 1, MOST_ROWS);
    const ptrdiff_t sources = model->view_rows + model->joins.count;
    model->rows = int_field(call, plan, "rows", 1, MOST_ROWS);
    model->of_words =
        read_readings(call, plan, "of_words", model->word_views.count, 0, model->rows);
    model->by_word = read_readings(call, plan, "by_word", ROW_KEYS, -gap, gap);
    model->by_key = read_readings(call, plan, "by_key", sources, -gap, gap);
    model->by_product = read_readings(call, plan, "by_product", sources, -gap, gap);
    model->elsewhere = read_readings(call, plan, "elsewhere", sources, -gap, gap);
    PyObject *layers = tuple_field(call, plan, "layers");
    expect(call, PyTuple_Size(layers) == model->layer_count, "each chain needs its weights");
    for (int k = 0; k < model->layer_count; k++)
        read_layer(call, PyTuple_GetItem(layers, k), model, model->layers + k);
    int has_vectors = 0;
    for (int k = 0; k < model->layer_count; k++) has_vectors |= model->layers[k].vectors.count > 0;
    for (int32_t v = 0; !has_vectors && v < model->word_views.count; v++) {
        int is_read = 0;
        for (ptrdiff_t k = 0; k < model->of_words.count; k++)
            is_read |= model->of_words.at[k].source == v && model->of_words.at[k].offset > 0;
        if (is_read) PUSH(call, model->sharing, v);
    }
    PyObject *casing = hold(call, field(call, plan, "casing"));
    if (casing != Py_None) model->casing = in_capsule(call, casing, "casing");
    PyObject *extras = hold(call, field(call, plan, "extras"));
    if (extras != Py_None) model->extras = extras;
    model->word_bytes = int_field(call, plan, "word_bytes", 1, INT32_MAX);
}

/* The first worker starts with the rows of the words that the model knows best. */
static void meet_words(Call *call, PyObject *predictor, PyObject *words) {
    const Job job = start_job(call, predictor, 0);
    Batch *batch = &job.worker->batch;
    Ints *ids = &job.worker->stream.ids;
    add_given_tokens(call, words, &batch->text, &batch->tokens);
    RESIZE(call, *ids, batch->tokens.count);
    number_tokens(call, job.worker->cache.types, batch->text.at, batch->tokens.at, ids->count,
                  ids->at);
    if (job.model->casing) weigh_types(call, job.model->casing, job.worker->cache.types);
    fill_words(call, job.model, &job.worker->cache, &job.worker->words);
    end_job(&job);
}

PyObject *open_predictor(Call *call, PyObject *args) {
    PyObject *plan;
    PARSE(call, args, "O", &plan);
    Predictor *model;
    PyObject *capsule = open_capsule(call, "predictor", sizeof *model, (void **)&model);
    model->idle = hold(call, keep(call, PyList_New(0)));
    model->tokenizer = in_capsule(call, hold(call, field(call, plan, "tokenizer")), "tokenizer");
    read_breaks(call, field(call, plan, "breaks"), &model->breaks);
    model->longest_message = int_field(call, plan, "longest_message", 0, INT32_MAX);
    model->stretch = int_field(call, plan, "stretch", 0, INT32_MAX);
    model->votes = float_field(call, plan, "votes");

    read_decoder(call, field(call, plan, "decoder"), &model->decoder);
    model->stride = model->decoder.chain.stride;
    PyObject *inner = field(call, plan, "inner");
    model->layer_count = inner == Py_None ? 1 : 2;
    if (inner != Py_None) {
        read_inner_chain(call, inner, &model->inner);
        model->inner_share = (float)float_field(call, inner, "share");
        const Decoder *own = &model->inner.decoder;
        expect(call, own->chain.stride == model->stride && own->types == model->decoder.types,
               "the two chains differ in their labels");
    }
    read_features(call, field(call, plan, "features"), model);

    model->segments = flag_field(call, plan, "segments");
    expect(call, !model->segments || model->stride == PLACES, "a segmenter has four labels");
    model->dictionary = int_field(call, plan, "dictionary", -1, model->lexicons.count - 1);
    model->type_names = hold(call, tuple_field(call, plan, "types"));
    PyObject *tags = hold(call, tuple_field(call, plan, "tags"));
    expect(call,
           PyTuple_Size(model->type_names) == model->decoder.types &&
               PyTuple_Size(tags) == model->decoder.chain.labels,
           "each type and label needs a name");
    model->tags = NEW(call, PyObject *, PyTuple_Size(tags));
    for (ptrdiff_t k = 0; k < PyTuple_Size(tags); k++) model->tags[k] = PyTuple_GetItem(tags, k);
    model->entity_class = hold(call, field(call, plan, "entity"));
    expect(call,
           PyType_Check(model->entity_class) &&
               PyType_IsSubtype((PyTypeObject *)model->entity_class, &PyTuple_Type),
           "an entity must be a kind of tuple");
    model->run_tokens = int_field(call, plan, "run_tokens", 1, INT32_MAX);
    model->cache_bytes = int_field(call, plan, "cache_bytes", 0, INT32_MAX);
    meet_words(call, capsule, field(call, plan, "known_words"));
    return capsule;
}

/* The room for all the words that it may hold is touched only when it is used. */
static void renew_cache(const Job *job) {
    Call *call = job->call;
    const Predictor *model = job->model;
    WordCache *cache = &job->worker->cache;
    const Visit visit = visit_python(call);
    PyDict_Clear(job->worker->shared);
    *cache = (WordCache){0};
    PyObject *types = new_types(call, 16000, &cache->types);
    if (PyDict_SetItemString(job->worker->shared, "types", types) < 0) fail(call);
    end_visit(call, visit);
    call->pool = &cache->types->pool;
    open_table(call, &cache->kinds, 1000);
    call->pool = &job->worker->pool;
    const ptrdiff_t room = model->cache_bytes / model->word_bytes * 9 / 8;
    for (int k = 0; k < model->layer_count; k++)
        RESERVE_IN(call, &cache->types->pool, cache->rows[k], room * model->rows * model->stride);
}

void renew_cache_if_full(const Job *job) {
    const Types *types = job->worker->cache.types;
    const ptrdiff_t bytes = type_count(types) * job->model->word_bytes + types->words.text.count;
    if (bytes > job->model->cache_bytes) renew_cache(job);
}

Job start_job(Call *call, PyObject *predictor, float threshold) {
    const Predictor *model = in_capsule(call, predictor, "predictor");
    Job job = {.call = call, .model = model, .context = Py_None, .threshold = threshold};
    const ptrdiff_t idle = PyList_Size(model->idle);
    if (idle) {
        job.capsule = keep(call, Py_NewRef(PyList_GetItem(model->idle, idle - 1)));
        if (PyList_SetSlice(model->idle, idle - 1, idle, NULL) < 0) fail(call);
        job.worker = in_capsule(call, job.capsule, "worker");
        call->pool = &job.worker->pool;
        return job;
    }
    job.capsule = open_capsule(call, "worker", sizeof(Worker), (void **)&job.worker);
    job.worker->shared = hold(call, keep(call, PyDict_New()));
    renew_cache(&job);
    return job;
}

/* A worker that a huge text has swollen is not kept, nor are more than a few threads would use. */
void end_job(const Job *job) {
    enum { MOST_IDLE = 8, MOST_BYTES = 64 << 20 };
    lock(job->call);
    job->call->pool = &job->call->own;
    if (job->worker->pool.bytes > MOST_BYTES || PyList_Size(job->model->idle) >= MOST_IDLE) return;
    if (PyList_Append(job->model->idle, job->capsule) < 0) fail(job->call);
}
