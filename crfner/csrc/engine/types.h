/* Numbering distinct tokens, and laying sentences out as a stream of those numbers.
 * A WordTypes and a Stream of features/stream.py. */
#ifndef CRFNER_TYPES_H
#define CRFNER_TYPES_H

#include "string_table.h"

/* A word whose case was guessed is a type apart from the word that was so written. Its text opens
 * with one of these bytes, which UTF-8 never uses. Type 0 is the edge. */
typedef enum { WRITTEN = 0, THE_EDGE = 0xFD, USUAL_GUESS = 0xFE, NEW_GUESS = 0xFF } Origin;

/* What has been worked out about a type. It starts as zeros. */
typedef struct {
    int32_t guess; /* the type that it is read as, in a sentence whose case says nothing */
    int16_t evidence;
    uint8_t letters, is_weighed;
} CaseFacts;

typedef struct {
    uint64_t folded; /* a hash of the word in any case; 0 if it has no letter */
    uint8_t is_known, letter_case, is_telling;
} RepeatFacts;

typedef struct {
    Pool pool;
    StringTable words;
    LIST(CaseFacts) case_facts;
    LIST(RepeatFacts) repeat_facts;
    int32_t *of_character; /* for those below 0x10000; 0 until one is met */
    Bytes spare;
} Types;

PyObject *new_types(Call *call, ptrdiff_t room, Types **types);

static inline ptrdiff_t type_count(const Types *types) { return string_count(&types->words); }

static inline Origin origin_of(Slice stored) {
    const int first = stored.size ? (unsigned char)*stored.at : 0;
    return first >= THE_EDGE ? (Origin)first : WRITTEN;
}

static inline Slice without_origin(Slice stored) {
    return after(stored, origin_of(stored) != WRITTEN);
}

static inline Slice text_of_type(const Types *types, int32_t id) {
    return without_origin(string_at(&types->words, id));
}

/* Give a list of facts an entry for every type. */
#define COVER_TYPES(call, types, list)                                  \
    do {                                                                \
        const ptrdiff_t added = type_count(types) - (list).count;       \
        RESERVE_IN(call, &(types)->pool, list, type_count(types));      \
        memset((list).at + (list).count, 0, added * sizeof *(list).at); \
        (list).count += added;                                          \
    } while (0)

int32_t type_of(Call *call, Types *types, Slice stored);
/* Token t is `tokens[t]` of the UTF-8 `text`. */
void number_tokens(Call *call, Types *types, const char *text, const Extent *tokens,
                   ptrdiff_t count, int32_t *ids);
void number_characters(Call *call, Types *types, const uint32_t *characters, ptrdiff_t count,
                       int32_t *ids);

/* Sentence s is `ids` from starts[s] up to starts[s + 1]. In `padded` the sentences have edges
 * around them, so that no window reaches from one into the next. Token t is at positions[t]. */
typedef struct {
    Ints ids, starts, positions, padded;
    const int32_t *documents; /* each sentence's, or -1 if it is alone; NULL if all are */
} Stream;

static inline ptrdiff_t sentence_count(const Stream *stream) { return stream->starts.count - 1; }

/* From `ids` and `starts`, with `gap` edges between sentences. */
void lay_out_stream(Call *call, Stream *stream, ptrdiff_t gap);
/* A tuple of its four lists, for Python. */
PyObject *arrays_of_stream(Call *call, const Stream *stream);

#endif
