/* The stages that read documents and find spans, one at a time, for training. */
#include "bindings.h"
#include "decoder.h"

/* Copy an array into a list, which must then have `size` items unless that is negative. */
#define COPY_IN(call, list, object, element, wanted)                                         \
    do {                                                                                     \
        const Array given = array_of(call, object, element);                                 \
        expect(call, (wanted) < 0 || given.size == (wanted), "an array has the wrong size"); \
        RESIZE(call, list, given.size);                                                      \
        if (given.size) memcpy((list).at, given.data, given.size * sizeof *(list).at);       \
    } while (0)

static Stream stream_from(Call *call, PyObject *object, PyObject *documents) {
    Stream stream = {.starts = starts_from(call, field(call, object, "starts"))};
    const ptrdiff_t count = sentence_count(&stream);
    COPY_IN(call, stream.ids, field(call, object, "ids"), I32, stream.starts.at[count]);
    stream.documents = sized_array(call, documents, I32, count);
    return stream;
}

static Repeats repeats_from(Call *call, PyObject *object, ptrdiff_t tokens) {
    Repeats own = {0};
    COPY_IN(call, own.words, field(call, object, "words"), I32, tokens);
    tokens = own.words.count;
    COPY_IN(call, own.cases, field(call, object, "cases"), U8, tokens);
    COPY_IN(call, own.telling, field(call, object, "telling"), U8, tokens);
    COPY_IN(call, own.definitions, field(call, object, "definitions"), U8, tokens);
    for (ptrdiff_t t = 0; t < tokens; t++) {
        expect(call, own.words.at[t] >= -1 && own.words.at[t] < tokens, "no such repeated word");
        expect(call, in_range(own.cases.at[t], OPENING_CASE + 1), "no such case");
        own.word_count = most(own.word_count, own.words.at[t] + 1);
    }
    return own;
}

PyObject *repeats(Call *call, PyObject *args) {
    PyObject *capsule, *stream_object, *documents;
    Py_ssize_t written;
    PARSE(call, args, "OOOn", &capsule, &stream_object, &documents, &written);
    Types *types = in_capsule(call, capsule, "types");
    const Stream stream = stream_from(call, stream_object, documents);
    for (ptrdiff_t t = 0; t < stream.ids.count; t++)
        expect(call, in_range(stream.ids.at[t], type_count(types)), "no such word");
    Repeats own = {0};
    find_repeats(call, types, &stream, written, &own, &(DocumentWork){0});
    return keep(call,
                PyTuple_Pack(4, AS_BYTEARRAY(call, own.words), AS_BYTEARRAY(call, own.cases),
                             AS_BYTEARRAY(call, own.telling), AS_BYTEARRAY(call, own.definitions)));
}

PyObject *nearest(Call *call, PyObject *args) {
    PyObject *object;
    PARSE(call, args, "O", &object);
    Repeats own = repeats_from(call, object, -1);
    find_nearest(call, &own, &(DocumentWork){0});
    return AS_BYTEARRAY(call, own.others);
}

PyObject *recurrence(Call *call, PyObject *args) {
    PyObject *stream_object, *documents, *object, *others;
    PARSE(call, args, "OOOO", &stream_object, &documents, &object, &others);
    const Stream stream = stream_from(call, stream_object, documents);
    Repeats own = repeats_from(call, object, stream.ids.count);
    COPY_IN(call, own.others, others, I32, NEAREST * stream.ids.count);
    Ints codes = {0};
    RESIZE(call, codes, stream.ids.count);
    code_recurrence(&stream, &own, codes.at);
    return AS_BYTEARRAY(call, codes);
}

static ScoredText scored_from(Call *call, const Decoder *decoder, PyObject *scores, int access,
                              PyObject *start_object) {
    const Ints starts = starts_from(call, start_object);
    const ptrdiff_t floats = starts.at[starts.count - 1] * (ptrdiff_t)decoder->chain.stride;
    return (ScoredText){
        .scores = sized_array(call, scores, F32 | access, floats),
        .starts = starts.at,
        .count = starts.count - 1,
    };
}

PyObject *revise(Call *call, PyObject *args) {
    PyObject *spec, *scores, *starts, *object;
    double weight;
    PARSE(call, args, "OOOOd", &spec, &scores, &starts, &object, &weight);
    Decoder decoder;
    read_decoder(call, spec, &decoder);
    const ScoredText text = scored_from(call, &decoder, scores, WRITABLE, starts);
    const Repeats own = repeats_from(call, object, text.starts[text.count]);
    unlock(call);
    revise_scores(call, &decoder, text, &own, weight, &(DecoderWork){0}, &(DocumentWork){0});
    return Py_None;
}

PyObject *spans(Call *call, PyObject *args) {
    PyObject *spec, *scores, *starts;
    float threshold;
    PARSE(call, args, "OOOf", &spec, &scores, &starts, &threshold);
    Decoder decoder;
    read_decoder(call, spec, &decoder);
    const ScoredText text = scored_from(call, &decoder, scores, 0, starts);
    Spans found = {0};
    unlock(call);
    find_spans(call, &decoder, text, threshold, &found, &(DecoderWork){0});
    return list_of_spans(call, &found);
}

PyObject *inner_spans(Call *call, PyObject *args) {
    PyObject *spec, *outer, *covered;
    float threshold;
    PARSE(call, args, "OO!Of", &spec, &PyTuple_Type, &outer, &covered, &threshold);
    InnerChain inner;
    read_inner_chain(call, spec, &inner);
    Spans found = {0};
    ptrdiff_t tokens = 0;
    for (int32_t k = 0, done = 0; k < PyTuple_Size(outer); k++) {
        Span own = {0};
        PyObject *span = PyTuple_GetItem(outer, k);
        expect(call, PyTuple_Check(span), "a span must be a tuple");
        PARSE(call, span, "iiiid", &own.sentence, &own.begin, &own.end, &own.type, &own.chance);
        expect(call,
               done <= own.begin && own.begin < own.end && in_range(own.type, inner.decoder.types),
               "a span is out of order, or of no type");
        PUSH(call, found, own);
        tokens += own.end - own.begin;
        done = own.end;
    }
    const float *scores = sized_array(call, covered, F32, tokens * inner.decoder.chain.stride);
    unlock(call);
    find_inner_spans(call, &inner, scores, threshold, &found, &(DecoderWork){0});
    return list_of_spans(call, &found);
}
