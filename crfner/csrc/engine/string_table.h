/* Strings, numbered in the order in which they were added.
 *
 * A slot holds a short string's own bytes, so a look-up reads one place in memory where a dict
 * reads four. A longer string's slot has its hash, and its text is then compared. */
#ifndef CRFNER_STRING_TABLE_H
#define CRFNER_STRING_TABLE_H

#include "text.h"

#define SHORT_BYTES 11
#define LONG_TAIL 0xFF000000u

/* The first 8 bytes; then 3 more, and the size + 1. A tail of 0 marks an empty slot. */
typedef struct {
    uint64_t head;
    uint32_t tail;
    int32_t entry; /* the string's number + 1 */
} Key;

typedef struct {
    Pool *pool;
    Key *slots;
    int bits;
    uint64_t salt; /* a copy, which is quicker to reach */
    Bytes text;
    LIST(ptrdiff_t) starts; /* of each in `text`, and then its end */
} StringTable;

/* Unforeseeable, since the text that is being tagged chooses the keys. */
extern uint64_t salt;

uint64_t hash_of(Slice text);

static inline Key key_of(Slice text) {
    if (text.size > SHORT_BYTES) return (Key){.head = hash_of(text), .tail = LONG_TAIL};
    static const uint8_t ones[2 * SHORT_BYTES + 1] = {255, 255, 255, 255, 255, 255,
                                                      255, 255, 255, 255, 255};
    Key key = {0}, mask;
    memcpy(&key.head, text.at, 8);
    memcpy(&key.tail, text.at + 8, 4);
    memcpy(&mask.head, ones + SHORT_BYTES - text.size, 8);
    memcpy(&mask.tail, ones + SHORT_BYTES - text.size + 8, 4);
    key.head &= mask.head;
    key.tail = (key.tail & mask.tail) | (uint32_t)(text.size + 1) << 24;
    return key;
}

static inline size_t home_of(const StringTable *table, Key key) {
    const uint64_t head = (key.head ^ table->salt) * 0x9E3779B97F4A7C15u;
    return (size_t)((head + key.tail * 0xC2B2AE3D27D4EB4Fu) >> (64 - table->bits));
}

/* Returns the slot that it asked for, which is the first to try. */
static inline const Key *prefetch_key(const StringTable *table, Key key) {
    const Key *home = table->slots + home_of(table, key);
    PREFETCH(home);
    return home;
}

static inline int matches(const Key *slot, Key key) {
    return !((slot->head ^ key.head) | (slot->tail ^ key.tail));
}

static inline ptrdiff_t string_count(const StringTable *table) { return table->starts.count - 1; }

static inline Slice string_at(const StringTable *table, ptrdiff_t number) {
    const ptrdiff_t *start = table->starts.at + number;
    return (Slice){table->text.at + start[0], start[1] - start[0]};
}

/* The string's slot, or the empty one where it belongs. Only a long string's text is read. */
static inline Key *slot_of(const StringTable *table, Key key, Slice text) {
    const size_t mask = ((size_t)1 << table->bits) - 1;
    for (size_t at = home_of(table, key);; at = (at + 1) & mask) {
        Key *slot = table->slots + at;
        const int is_found = matches(slot, key);
        if (!(is_found | !slot->tail)) continue;
        if (key.tail != LONG_TAIL || !is_found) return slot;
        if (same(string_at(table, slot->entry - 1), text)) return slot;
    }
}

/* Its first number, or -1. */
static inline int32_t find_key(const StringTable *table, Key key, Slice text) {
    return slot_of(table, key, text)->entry - 1;
}

/* The same for a short string, given its first slot. */
static inline int32_t find_from(const StringTable *table, const Key *slot, Key key) {
    while (!(matches(slot, key) | !slot->tail))
        slot = slot + 1 < table->slots + ((size_t)1 << table->bits) ? slot + 1 : table->slots;
    return slot->entry - 1;
}

static inline int32_t find_string(const StringTable *table, Slice text) {
    return find_key(table, key_of(text), text);
}

/* In the call's pool, with room for so many before it must grow. */
void open_table(Call *call, StringTable *table, ptrdiff_t room);
/* Of an iterable of Python's strings. */
void open_table_of(Call *call, StringTable *table, PyObject *strings);
/* It gets the next number, even if it has one already. `text` must not lie in the table. */
int32_t add_string(Call *call, StringTable *table, Key key, Slice text);

#endif
