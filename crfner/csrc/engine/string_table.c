#include "string_table.h"

uint64_t salt;

static inline uint64_t mixed(uint64_t hash, uint64_t bytes) {
    hash = (hash ^ bytes) * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 32) * 0xC2B2AE3D27D4EB4Fu;
    return hash ^ hash >> 29;
}

uint64_t hash_of(Slice text) {
    uint64_t hash = mixed(salt, text.size), bytes;
    for (; text.size > 8; text = after(text, 8)) {
        memcpy(&bytes, text.at, 8);
        hash = mixed(hash, bytes);
    }
    return mixed(hash, key_of(text).head);
}

/* At most half full: most look-ups of a new word are misses, which probe until a gap. */
static void resize(Call *call, StringTable *table, ptrdiff_t room) {
    const size_t before = table->slots ? (size_t)1 << table->bits : 0;
    int bits = 2;
    while ((ptrdiff_t)1 << bits <= 2 * room) bits++;
    Key *old = table->slots;
    table->slots = zeros(call, table->pool, (size_t)1 << bits, sizeof(Key));
    table->bits = bits;
    /* A fresh page that is read before it is written takes two page faults. */
    for (size_t at = 0; at < (size_t)1 << bits; at += 256) table->slots[at].entry = 0;
    for (size_t k = 0; k < before; k++) {
        if (!old[k].tail) continue;
        size_t at = home_of(table, old[k]);
        while (table->slots[at].tail) at = (at + 1) & (((size_t)1 << bits) - 1);
        table->slots[at] = old[k];
    }
    release(table->pool, old);
}

void open_table(Call *call, StringTable *table, ptrdiff_t room) {
    *table = (StringTable){.pool = call->pool, .salt = salt};
    resize(call, table, room);
    RESERVE(call, table->text, 8 * room + SPARE);
    RESERVE(call, table->starts, room + 1);
    PUSH(call, table->starts, 0);
}

void open_table_of(Call *call, StringTable *table, PyObject *given) {
    enum { AHEAD = 16 }; /* strings, whose slots are being fetched */
    PyObject *strings = keep(call, PySequence_Tuple(given));
    const ptrdiff_t count = PyTuple_Size(strings);
    expect(call, count < INT32_MAX, "too many strings");
    open_table(call, table, count);
    for (ptrdiff_t k = 0; k < count; k++) {
        add_utf8_of(call, &table->text, PyTuple_GetItem(strings, k));
        PUSH(call, table->starts, table->text.count);
    }
    for (ptrdiff_t k = 0; k < count; k++) {
        if (k + AHEAD < count) prefetch_key(table, key_of(string_at(table, k + AHEAD)));
        Key key = key_of(string_at(table, k)), *slot = slot_of(table, key, string_at(table, k));
        key.entry = (int32_t)k + 1;
        if (!slot->tail) *slot = key;
    }
}

int32_t add_string(Call *call, StringTable *table, Key key, Slice text) {
    const ptrdiff_t number = string_count(table);
    had_memory(call, number < INT32_MAX - 1);
    if (2 * (number + 1) >= (ptrdiff_t)1 << table->bits) resize(call, table, 2 * (number + 1));
    RESERVE_IN(call, table->pool, table->text, table->text.count + text.size + SPARE);
    RESERVE_IN(call, table->pool, table->starts, number + 2);
    Key *slot = slot_of(table, key, text);
    key.entry = (int32_t)number + 1;
    if (!slot->tail) *slot = key;
    memcpy(table->text.at + table->text.count, text.at, text.size);
    table->text.count += text.size;
    table->starts.at[table->starts.count++] = table->text.count;
    return (int32_t)number;
}
