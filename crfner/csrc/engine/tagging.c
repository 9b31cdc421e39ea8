/* The calls that tag: from Python's inputs to a Batch, and from its labels to Python's results.
 *
 * Inputs are taken a load at a time. The GIL is held to copy a load in and to make its results,
 * which is also when Ctrl-C is heard. Everything between runs without it. */
#include "bindings.h"
#include "predictor.h"

#define CHARACTERS_IN_A_LOAD 24000
#define TOKENS_IN_A_LOAD 4000
#define TEXTS_AHEAD 4 /* Python's objects lie all over memory, so they are asked for in advance */

static void clear_batch(const Job *job) {
    Worker *worker = job->worker;
    Batch *batch = &worker->batch;
    batch->starts.count = batch->documents.count = batch->tokens.count = 0;
    batch->characters.count = worker->offsets.count = worker->owners.count = 0;
    clear_bytes(job->call, &batch->text);
    RESERVE(job->call, batch->tokens, 0);
    RESERVE(job->call, batch->characters, 0);
    RESERVE(job->call, batch->limits, 0);
    PUSH(job->call, batch->starts, 0);
}

void end_sentence(Call *call, Batch *batch, ptrdiff_t tokens) {
    expect(call, tokens < INT32_MAX / 2, "there are too many tokens for one call");
    PUSH(call, batch->starts, (int32_t)tokens);
}

/* Python's views are slow to start, so they get runs that are longer than a load. */
static inline ptrdiff_t load_of(const Job *job, ptrdiff_t usual) {
    return job->model->extras ? 4 * usual : usual;
}

ptrdiff_t load_texts(const Job *job, PyObject *texts, ptrdiff_t first) {
    Worker *worker = job->worker;
    if (first && PyErr_CheckSignals() < 0) fail(job->call);
    worker->written.count = worker->texts.count = 0;
    const ptrdiff_t load =
        load_of(job, job->model->segments ? TOKENS_IN_A_LOAD : CHARACTERS_IN_A_LOAD);
    const ptrdiff_t count = PyTuple_Size(texts);
    for (ptrdiff_t k = first; k < count && worker->written.count + k - first < load; k++) {
        const char *later = (const char *)PyTuple_GetItem(texts, least(k + TEXTS_AHEAD, count - 1));
        for (int line = 0; line < 3; line++) PREFETCH(later + 64 * line);
        PyObject *text = PyTuple_GetItem(texts, k);
        PUSH(job->call, worker->texts, add_characters_of(job->call, &worker->written, text));
    }
    clear_batch(job);
    return worker->texts.count;
}

/* The text is copied a byte for each character, which serves for all its tokens in ASCII. */
static void add_tokens(Call *call, Batch *batch, const Characters *text, const Extents *tokens) {
    const ptrdiff_t base = batch->text.count, length = text->count;
    RESERVE(call, batch->text, base + length + SPARE);
    RESERVE(call, batch->tokens, batch->tokens.count + tokens->count);
    const uint32_t *restrict wide = text->at;
    char *restrict narrow = batch->text.at + base;
    uint32_t all = 0;
    for (ptrdiff_t p = 0; p < length; p++) {
        narrow[p] = (char)wide[p];
        all |= wide[p];
    }
    batch->text.count += length;
    for (ptrdiff_t t = 0; t < tokens->count; t++) {
        const Extent own = tokens->at[t];
        Extent bytes = {.start = base + own.start, .end = base + own.end};
        uint32_t bits = 0;
        for (int64_t p = own.start; all >= 0x80 && p < own.end; p++) bits |= wide[p];
        if (bits >= 0x80) {
            bytes.start = batch->text.count;
            add_utf8(call, &batch->text, wide + own.start, own.end - own.start);
            bytes.end = batch->text.count;
        }
        batch->tokens.at[batch->tokens.count++] = bytes;
    }
}

/* As `document_numbers` in text/documents.py, for the text whose sentences are from `first` on. */
static void number_document(const Job *job, ptrdiff_t first) {
    const Predictor *model = job->model;
    Batch *batch = &job->worker->batch;
    Split *split = &job->worker->split;
    const ptrdiff_t count = batch->starts.count - 1;
    const int is_document =
        count - first > 1 || (split->tokens.count > model->longest_message &&
                              has_several_sentences(job->call, &model->breaks, split));
    for (ptrdiff_t s = first, stretch = -1, number = -1; s < count; s++) {
        const ptrdiff_t own = (batch->starts.at[s] - batch->starts.at[first]) / model->stretch;
        if (is_document && own != stretch) number = s;
        stretch = own;
        PUSH(job->call, batch->documents, (int32_t)number);
    }
}

static void split_text(const Job *job, ptrdiff_t index) {
    Call *call = job->call;
    const Predictor *model = job->model;
    Worker *worker = job->worker;
    Batch *batch = &worker->batch;
    Split *split = &worker->split;
    const uint32_t *text = worker->written.at + worker->texts.at[index].start;
    const ptrdiff_t length = worker->texts.at[index].end - worker->texts.at[index].start;
    clean_text(call, model->tokenizer, &split->cleaner, text, length);
    cut_text(call, model->tokenizer, &split->cleaner.text, PTRDIFF_MAX, &split->tokens);
    finish_split(call, &model->breaks, split, text, length);

    const ptrdiff_t before = batch->tokens.count, first = batch->starts.count - 1;
    const ptrdiff_t count = split->tokens.count;
    add_tokens(call, batch, &split->cleaner.text, &split->tokens);
    RESIZE(call, worker->offsets, before + count);
    memcpy(worker->offsets.at + before, split->written.at, count * sizeof(Extent));
    for (ptrdiff_t t = 0; t <= count; t++) {
        const char *next = memchr(split->opens.at + t, 1, count - t);
        t = next ? next - split->opens.at : count;
        end_sentence(call, batch, before + t);
        PUSH(call, worker->owners, (int32_t)index);
    }
    if (model->stretch) number_document(job, first);
}

static PyObject *new_entity(const Job *job, PyObject *text, const Span *span) {
    const int64_t start = job->worker->offsets.at[span->begin].start;
    const int64_t end = job->worker->offsets.at[span->end - 1].end;
    PyObject *name = PyTuple_GetItem(job->model->type_names, span->type);
    PyObject *fields = Py_BuildValue("((NOLLd))", PyUnicode_Substring(text, start, end), name,
                                     (long long)start, (long long)end, span->chance);
    const newfunc new_tuple = (newfunc)PyType_GetSlot(&PyTuple_Type, Py_tp_new);
    PyObject *entity =
        fields ? new_tuple((PyTypeObject *)job->model->entity_class, fields, NULL) : NULL;
    Py_XDECREF(fields);
    return entity;
}

static Job start_tagger(Call *call, PyObject *predictor, float threshold) {
    const Job job = start_job(call, predictor, threshold);
    expect(call, !job.model->segments, "this is a segmenter");
    return job;
}

PyObject *extract(Call *call, PyObject *args) {
    PyObject *predictor, *texts;
    float threshold;
    PARSE(call, args, "OO!f", &predictor, &PyTuple_Type, &texts, &threshold);
    Job job = start_tagger(call, predictor, threshold);
    const Worker *worker = job.worker;
    PyObject *results = new_results(call, PyTuple_Size(texts));
    for (ptrdiff_t first = 0, count; first < PyTuple_Size(texts); first += count) {
        count = load_texts(&job, texts, first);
        unlock(call);
        for (ptrdiff_t k = 0; k < count; k++) split_text(&job, k);
        label_batch(&job, SPANS);
        start_results(call);
        for (ptrdiff_t k = 0, done = 0; k < count; k++) {
            const Span *spans = worker->spans.at;
            ptrdiff_t end = done;
            while (end < worker->spans.count && worker->owners.at[spans[end].sentence] == k) end++;
            PyObject *entities = put(call, results, first + k, PyList_New(end - done));
            for (ptrdiff_t own = 0; done < end; own++)
                put(call, entities, own,
                    new_entity(&job, PyTuple_GetItem(texts, first + k), spans + done++));
        }
        end_results(call);
    }
    end_job(&job);
    return results;
}

/* One that has no UTF-8: it has a lone surrogate, or is no string at all. */
static void add_unusual_token(Call *call, Bytes *text, PyObject *token) {
    PyErr_Clear();
    if (!PyUnicode_Check(token)) {
        keep(call, PyObject_CallFunctionObjArgs(definition(call, "refuse_token"), token, NULL));
        refuse(call, "a token is not a string");
    }
    add_utf8_of(call, text, token);
}

void add_given_tokens(Call *call, PyObject *sentence, Bytes *text, Extents *tokens) {
    const ptrdiff_t kept = call->kept_count;
    const int is_list = PyList_CheckExact(sentence);
    if (!is_list) sentence = keep(call, PySequence_Tuple(sentence));
    const ptrdiff_t count = is_list ? PyList_Size(sentence) : PyTuple_Size(sentence);
    RESERVE(call, *tokens, tokens->count + count);
    Extent *out = tokens->at + tokens->count;
    for (ptrdiff_t t = 0; t < count; t++) {
        PyObject *token = is_list ? PyList_GetItem(sentence, t) : PyTuple_GetItem(sentence, t);
        if (!token) fail(call);
        Py_ssize_t size;
        const char *bytes = PyUnicode_AsUTF8AndSize(token, &size);
        out[t].start = text->count;
        if (bytes)
            add_bytes(call, text, (Slice){bytes, size});
        else
            add_unusual_token(call, text, token);
        out[t].end = text->count;
    }
    tokens->count += count;
    keep_only(call, kept);
}

static void clean_tokens(const Job *job) {
    Call *call = job->call;
    Batch *batch = &job->worker->batch;
    Characters *token = &job->worker->written;
    Cleaner *cleaner = &job->worker->split.cleaner;
    enum { AT_ONCE = 16 }; /* tokens, which lie side by side and are mostly all in ASCII */
    for (ptrdiff_t first = 0; first < batch->tokens.count; first += AT_ONCE) {
        Extent *own = batch->tokens.at + first;
        const Extent *last = batch->tokens.at + least(first + AT_ONCE, batch->tokens.count) - 1;
        if (is_ascii((Slice){batch->text.at + own->start, last->end - own->start})) continue;
        for (; own <= last; own++) {
            const Slice text = {batch->text.at + own->start, own->end - own->start};
            if (is_ascii(text)) continue;
            token->count = 0;
            add_decoded(call, token, text);
            if (!clean_token(call, job->model->tokenizer, cleaner, token->at, token->count))
                continue;
            own->start = batch->text.count;
            add_utf8(call, &batch->text, cleaner->text.at, cleaner->text.count);
            own->end = batch->text.count;
        }
    }
}

/* Into `results`, from `first` on. Most labels are the first, so each list starts full of it. */
static void list_tags(const Job *job, PyObject *results, ptrdiff_t first) {
    Call *call = job->call;
    const Ints *starts = &job->worker->batch.starts;
    start_results(call);
    const ptrdiff_t kept = call->kept_count;
    PyObject *usual = keep(call, Py_BuildValue("[O]", job->model->tags[0]));
    for (ptrdiff_t s = 0; s < starts->count - 1; s++) {
        const int32_t *labels = job->worker->labels.at + starts->at[s];
        const ptrdiff_t length = starts->at[s + 1] - starts->at[s];
        PyObject *tags = put(call, results, first + s, PySequence_Repeat(usual, length));
        for (ptrdiff_t t = 0; t < length; t++)
            if (labels[t]) PyList_SetItem(tags, t, Py_NewRef(job->model->tags[labels[t]]));
    }
    keep_only(call, kept);
    end_results(call);
}

PyObject *predict(Call *call, PyObject *args) {
    PyObject *predictor, *sentences;
    float threshold;
    PARSE(call, args, "OO!f", &predictor, &PyTuple_Type, &sentences, &threshold);
    Job job = start_tagger(call, predictor, threshold);
    Batch *batch = &job.worker->batch;
    const ptrdiff_t count = PyTuple_Size(sentences);
    PyObject *results = new_results(call, count);
    for (ptrdiff_t first = 0, last = 0; first < count; first = last) {
        if (first && PyErr_CheckSignals() < 0) fail(call);
        clear_batch(&job);
        while (last < count &&
               batch->tokens.count + last - first < load_of(&job, TOKENS_IN_A_LOAD)) {
            PREFETCH(PyTuple_GetItem(sentences, least(last + TEXTS_AHEAD, count - 1)));
            add_given_tokens(call, PyTuple_GetItem(sentences, last++), &batch->text,
                             &batch->tokens);
            end_sentence(call, batch, batch->tokens.count);
        }
        unlock(call);
        if (job.model->tokenizer->keep.cleans) clean_tokens(&job);
        label_batch(&job, LABELS);
        list_tags(&job, results, first);
    }
    end_job(&job);
    return results;
}

/* Those of a Batch of text/batch.py: a Cut, or sequences of tokens, or for a segmenter strings. */
static void load_sentences(const Job *job, PyObject *sentences) {
    Call *call = job->call;
    Batch *batch = &job->worker->batch;
    Characters *text = &job->worker->written;
    clear_batch(job);
    if (!job->model->segments && PyObject_HasAttrString(sentences, "edges")) {
        call->pool = &call->own; /* so that the worker does not hold the arrays for ever */
        GivenCut cut = read_cut(call, sentences);
        call->pool = &job->worker->pool;
        add_cut_tokens(call, &cut, text, &job->worker->offsets, &batch->text, &batch->tokens);
        for (ptrdiff_t s = 0; s < cut.count; s++)
            end_sentence(call, batch, batch->starts.at[s] + (ptrdiff_t)cut.lengths[s]);
        return;
    }
    PyObject *each = keep(call, PySequence_Tuple(sentences));
    for (ptrdiff_t s = 0; s < PyTuple_Size(each); s++) {
        if (job->model->segments) {
            text->count = 0;
            add_characters_of(call, text, PyTuple_GetItem(each, s));
            add_piece(call, batch, text);
        } else {
            add_given_tokens(call, PyTuple_GetItem(each, s), &batch->text, &batch->tokens);
            end_sentence(call, batch, batch->tokens.count);
        }
    }
}

PyObject *label(Call *call, PyObject *args) {
    PyObject *predictor, *sentences, *document_object, *context;
    const char *wanted;
    float threshold;
    PARSE(call, args, "OOOOfs", &predictor, &sentences, &document_object, &context, &threshold,
          &wanted);
    const Array documents = array_of(call, document_object, I32 | OPTIONAL_ARRAY);
    Job job = start_job(call, predictor, threshold);
    job.context = context;
    Worker *worker = job.worker;
    load_sentences(&job, sentences);
    const ptrdiff_t count = worker->batch.starts.count - 1;
    expect(call, !documents.size || documents.size == count, "each sentence needs a document");
    for (ptrdiff_t s = 0; s < documents.size; s++)
        PUSH(call, worker->batch.documents, ((const int32_t *)documents.data)[s]);
    PyObject *result = new_results(call, strcmp(wanted, "tags") ? 0 : count);
    unlock(call);
    if (!strcmp(wanted, "spans")) {
        label_batch(&job, SPANS);
        result = list_of_spans(call, &worker->spans);
    } else if (!strcmp(wanted, "scores")) {
        label_batch(&job, SCORES);
        result = AS_BYTEARRAY(call, worker->all_scores);
    } else {
        label_batch(&job, LABELS);
        if (strcmp(wanted, "tags"))
            result = AS_BYTEARRAY(call, worker->labels);
        else
            list_tags(&job, result, 0);
    }
    end_job(&job);
    return result;
}
