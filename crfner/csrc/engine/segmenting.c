/* The call that segments: from texts to their words, as tagging.c goes from texts to entities. */
#include "bindings.h"
#include "predictor.h"

void add_piece(Call *call, Batch *batch, const Characters *text) {
    const ptrdiff_t before = batch->characters.count;
    RESIZE(call, batch->characters, before + text->count);
    RESERVE(call, batch->limits, before + text->count);
    memcpy(batch->characters.at + before, text->at, text->count * sizeof *text->at);
    limit_places(call, text->at, text->count, batch->limits.at + before);
    end_sentence(call, batch, batch->characters.count);
}

/* A piece is a stretch between white space. Each of its characters gets, in `worker->offsets`,
 * where the piece starts and where a word that ended with it would end. What was not read goes with
 * the next character that was. A piece of which nothing is left gets a stand-in, to be one word. */
static void split_piece(const Job *job, const uint32_t *text, Extent piece) {
    Call *call = job->call;
    Worker *worker = job->worker;
    Cleaner *cleaner = &worker->split.cleaner;
    const Forms forms = job->model->tokenizer->keep.cleans ? NO_LONGER : AS_WRITTEN;
    clean_marks(call, cleaner, text + piece.start, piece.end - piece.start, forms);
    if (!cleaner->text.count) clean_marks(call, cleaner, text + piece.start, 1, AS_WRITTEN);
    add_piece(call, &worker->batch, &cleaner->text);
    const ptrdiff_t before = worker->offsets.count, length = cleaner->text.count;
    RESIZE(call, worker->offsets, before + length);
    Extent *offsets = worker->offsets.at + before;
    for (ptrdiff_t p = 0; p < length; p++)
        offsets[p] = (Extent){.start = piece.start, .end = piece.start + p + 1};
    int64_t shift = 0;
    for (ptrdiff_t p = 0, c = 0; cleaner->of_marks.count && p < length; p++) {
        for (; c < cleaner->of_marks.count && cleaner->of_marks.at[c].written.start - shift <= p;
             c++) {
            const Change own = cleaner->of_marks.at[c];
            shift += own.written.end - own.written.start - (own.plain.end - own.plain.start);
        }
        offsets[p].end += shift;
    }
    offsets[length - 1].end = piece.end;
}

static void split_into_pieces(const Job *job, ptrdiff_t index) {
    Worker *worker = job->worker;
    const uint32_t *text = worker->written.at + worker->texts.at[index].start;
    const ptrdiff_t length = worker->texts.at[index].end - worker->texts.at[index].start;
    for (ptrdiff_t start = 0, end = 0; start < length; start = ++end) {
        while (end < length && !is_space(text[end])) end++;
        if (end == start) continue;
        split_piece(job, text, (Extent){.start = start, .end = end});
        PUSH(job->call, worker->owners, (int32_t)index);
    }
}

/* Where each word lies in its text, and after each text how many there have been. Whether a word
 * ends at a character cannot be predicted, so it decides no branch. */
static void list_words(const Job *job, Extents *words, Ints *counts) {
    const Worker *worker = job->worker;
    const int32_t *starts = worker->batch.starts.at, *labels = worker->labels.at;
    const Extent *offsets = worker->offsets.at;
    RESERVE(job->call, *words, worker->labels.count + 1);
    RESIZE(job->call, *counts, worker->texts.count);
    Extent *out = words->at;
    for (ptrdiff_t k = 0, s = 0; k < worker->texts.count; k++) {
        for (; s < worker->owners.count && worker->owners.at[s] == k; s++) {
            const int32_t last = starts[s + 1] - 1;
            out->start = offsets[starts[s]].start;
            for (ptrdiff_t t = starts[s]; t < last; t++) {
                out[0].end = out[1].start = offsets[t].end;
                out += labels[t] >= END;
            }
            out++->end = offsets[last].end;
        }
        counts->at[k] = (int32_t)(out - words->at);
    }
}

/* Most words are one or two characters, and recur. So the last string with each hash is kept. */
#define RECENT_BITS 14
typedef struct {
    uint64_t characters;
    PyObject *string;
} RecentWord;
static RecentWord recent_words[1 << RECENT_BITS];

static inline uint64_t ends_of(const uint32_t *text, Extent word) {
    const uint64_t length = word.end - word.start;
    return length << 48 | (uint64_t)text[word.start] << 24 | text[word.end - 1];
}

static inline RecentWord *recent_word(const uint32_t *text, Extent word) {
    return recent_words + (ends_of(text, word) * 0x9E3779B97F4A7C15u >> (64 - RECENT_BITS));
}

static inline PyObject *new_word(PyObject *string, const uint32_t *text, Extent word) {
    if (word.end - word.start > 2) return PyUnicode_Substring(string, word.start, word.end);
    RecentWord *recent = recent_word(text, word);
    if (recent->characters != ends_of(text, word)) {
        PyObject *own = PyUnicode_Substring(string, word.start, word.end);
        if (!own) return NULL;
        Py_XDECREF(recent->string);
        *recent = (RecentWord){.characters = ends_of(text, word), .string = own};
    }
    return Py_NewRef(recent->string);
}

static void fill_with_words(Call *call, PyObject *list, PyObject *string, const uint32_t *text,
                            const Extent *words, ptrdiff_t count) {
    enum { AT_ONCE = 64 }; /* words, whose recent strings are fetched together */
    for (ptrdiff_t first = 0; first < count; first += AT_ONCE) {
        const ptrdiff_t last = least(first + AT_ONCE, count);
        for (ptrdiff_t w = first; w < last; w++) PREFETCH(recent_word(text, words[w])->string);
        for (ptrdiff_t w = first; w < last; w++)
            put(call, list, w, new_word(string, text, words[w]));
    }
}

PyObject *segment(Call *call, PyObject *args) {
    PyObject *predictor, *texts;
    float threshold;
    PARSE(call, args, "OO!f", &predictor, &PyTuple_Type, &texts, &threshold);
    Job job = start_job(call, predictor, threshold);
    expect(call, job.model->segments, "this is no segmenter");
    Worker *worker = job.worker;
    Extents *words = &worker->split.tokens;
    Ints *counts = &worker->split.spare;
    PyObject *results = new_results(call, PyTuple_Size(texts));
    for (ptrdiff_t first = 0, count; first < PyTuple_Size(texts); first += count) {
        count = load_texts(&job, texts, first);
        unlock(call);
        for (ptrdiff_t k = 0; k < count; k++) split_into_pieces(&job, k);
        label_batch(&job, LABELS);
        list_words(&job, words, counts);
        start_results(call);
        for (ptrdiff_t k = 0, done = 0; k < count; k++) {
            PyObject *text = PyTuple_GetItem(texts, first + k);
            const uint32_t *characters = worker->written.at + worker->texts.at[k].start;
            PyObject *own = put(call, results, first + k, PyList_New(counts->at[k] - done));
            fill_with_words(call, own, text, characters, words->at + done, counts->at[k] - done);
            done = counts->at[k];
        }
        end_results(call);
    }
    end_job(&job);
    return results;
}
