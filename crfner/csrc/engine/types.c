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

void number_tokens(Call *call, Types *types, const char *text, const Extent *tokens,
                   ptrdiff_t count, int32_t *ids) {
    enum { AT_ONCE = 64 }; /* tokens, whose slots are fetched together */
    Key keys[AT_ONCE];
    for (; count > 0; count -= AT_ONCE) {
        const ptrdiff_t size = least(count, AT_ONCE);
        for (ptrdiff_t k = 0; k < size; k++) {
            keys[k] = key_of((Slice){text + tokens[k].start, tokens[k].end - tokens[k].start});
            prefetch_key(&types->words, keys[k]);
        }
        for (ptrdiff_t k = 0; k < size; k++) {
            const Slice token = {text + tokens[k].start, tokens[k].end - tokens[k].start};
            ids[k] = type_of_key(call, types, keys[k], token);
        }
        tokens += size;
        ids += size;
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
