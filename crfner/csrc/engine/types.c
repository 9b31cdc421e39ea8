#include "types.h"

PyObject *new_types(Call *call, ptrdiff_t room, Types **types) {
    Pool *before = call->pool;
    PyObject *capsule = open_capsule(call, "types", sizeof **types, (void **)types);
    open_table(call, &(*types)->words, room);
    type_of(call, *types, LITERAL("\xFD"));
    call->pool = before;
    return capsule;
}

static inline int32_t type_of_key(Call *call, Types *types, Key key, Slice stored) {
    const int32_t id = find_key(&types->words, key, stored);
    return id >= 0 ? id : add_string(call, &types->words, key, stored);
}

int32_t type_of(Call *call, Types *types, Slice stored) {
    return type_of_key(call, types, key_of(stored), stored);
}

#define TOKENS_AT_ONCE 128 /* whose slots are fetched together */

/* Most tokens are short, were met before, and lie in their first slot. They are numbered with no
 * branch, and the rest are listed in `others`. Returns how many those are. */
static inline int number_usual_tokens(const StringTable *shared, const char *text,
                                      const Extent *tokens, int count, Key *keys, int32_t *ids,
                                      int *others) {
    const StringTable words = *shared; /* a copy, which no store to the ids can change */
    const Key *homes[TOKENS_AT_ONCE];
    for (int k = 0; k < count; k++) {
        const Key key = key_of((Slice){text + tokens[k].start, tokens[k].end - tokens[k].start});
        homes[k] = prefetch_key(&words, key);
        keys[k].head = key.head;
        keys[k].tail = key.tail;
    }
    int left = 0;
    for (int k = 0; k < count; k++) {
        ids[k] = homes[k]->entry - 1;
        others[left] = k;
        left += !matches(homes[k], keys[k]) | (keys[k].tail == LONG_TAIL);
    }
    return left;
}

void number_tokens(Call *call, Types *types, const char *text, const Extent *tokens,
                   ptrdiff_t count, int32_t *ids) {
    Key keys[TOKENS_AT_ONCE];
    int others[TOKENS_AT_ONCE];
    for (ptrdiff_t done = 0; done < count; done += TOKENS_AT_ONCE) {
        const int size = (int)least(count - done, TOKENS_AT_ONCE);
        const int left =
            number_usual_tokens(&types->words, text, tokens + done, size, keys, ids + done, others);
        for (const int *k = others; k < others + left; k++) {
            const Extent own = tokens[done + *k];
            const Slice token = {text + own.start, own.end - own.start};
            ids[done + *k] = type_of_key(call, types, keys[*k], token);
        }
    }
}

void number_characters(Call *call, Types *types, const uint32_t *characters, ptrdiff_t count,
                       int32_t *ids) {
    enum { TABLED = 0x10000 };
    if (!types->of_character) types->of_character = zeros(call, &types->pool, TABLED, sizeof *ids);
    for (ptrdiff_t t = 0; t < count; t++) {
        const uint32_t c = characters[t];
        if (c < TABLED && (ids[t] = types->of_character[c])) continue;
        char bytes[4 + SPARE] = {0};
        ids[t] = type_of(call, types, (Slice){bytes, encode(bytes, &c, 1)});
        if (c < TABLED) types->of_character[c] = ids[t];
    }
}

void lay_out_stream(Call *call, Stream *stream, ptrdiff_t gap) {
    const int64_t places = stream->ids.count + (int64_t)gap * stream->starts.count;
    expect(call, gap >= 0 && places <= INT32_MAX, "the stream is too long");
    RESIZE(call, stream->positions, stream->ids.count);
    RESIZE(call, stream->padded, places);
    FILL(stream->padded, 0);
    for (ptrdiff_t s = 0; s < sentence_count(stream); s++) {
        const int32_t first = stream->starts.at[s], last = stream->starts.at[s + 1];
        const int32_t shift = (int32_t)(gap * (s + 1));
        memcpy(stream->padded.at + first + shift, stream->ids.at + first,
               (last - first) * sizeof(int32_t));
        for (int32_t t = first; t < last; t++) stream->positions.at[t] = t + shift;
    }
}

PyObject *arrays_of_stream(Call *call, const Stream *stream) {
    return keep(call,
                PyTuple_Pack(4, AS_BYTEARRAY(call, stream->ids), AS_BYTEARRAY(call, stream->starts),
                             AS_BYTEARRAY(call, stream->positions),
                             AS_BYTEARRAY(call, stream->padded)));
}
