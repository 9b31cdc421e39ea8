/* Looking up pairs of integers. A PairTable of features/pairs.py.
 *
 * It is an open-addressing table that keeps both halves of each key, so no two are confused. */
#ifndef CRFNER_PAIRS_H
#define CRFNER_PAIRS_H

#include "call.h"

typedef struct {
    int32_t left, right, id; /* id -1: empty */
} Slot;

typedef struct {
    Slot *slots;
    size_t mask;
} Table;

static inline Table table_of(Call *call, PyObject *slots, int access) {
    const Array array = array_of(call, slots, I32 | access);
    const size_t capacity = (size_t)array.size / 3;
    expect(call, array.columns == 3 && capacity > 0 && !(capacity & (capacity - 1)),
           "a table has a power of two of slots");
    return (Table){.slots = array.data, .mask = capacity - 1};
}

/* Multiply-add-shift. The two products are independent, so they overlap. */
static inline size_t home(const Table *table, int32_t left, int32_t right) {
    const uint64_t sum =
        (uint32_t)left * 0x9E3779B97F4A7C15u + (uint32_t)right * 0xC2B2AE3D27D4EB4Fu;
    return (size_t)(sum >> 32) & table->mask;
}

/* The key's slot, or the empty one where it belongs; NULL only in a full table. */
static inline Slot *probe(const Table *table, int32_t left, int32_t right) {
    size_t at = home(table, left, right);
    for (size_t tried = 0; tried <= table->mask; tried++, at = (at + 1) & table->mask) {
        Slot *slot = table->slots + at;
        if ((slot->id < 0) | ((slot->left == left) & (slot->right == right))) return slot;
    }
    return NULL;
}

static inline int32_t pair_id(const Table *table, int32_t left, int32_t right) {
    const Slot *slot = (left | right) < 0 ? NULL : probe(table, left, right);
    return slot ? slot->id : -1;
}

/* Unknown pairs get the ids from `count` on. Returns the new count. */
static inline int32_t insert(const Table *table, const int32_t *left, const int32_t *right,
                             int32_t *ids, ptrdiff_t n, int32_t count) {
    const ptrdiff_t prefetched = table->mask >> 14 ? n - 16 : 0; /* a small table is in the cache */
    for (ptrdiff_t k = 0; k < n; k++) {
        if (k < prefetched) PREFETCH(table->slots + home(table, left[k + 16], right[k + 16]));
        Slot *slot = (left[k] | right[k]) < 0 ? NULL : probe(table, left[k], right[k]);
        if (count < INT32_MAX && slot && slot->id < 0)
            *slot = (Slot){.left = left[k], .right = right[k], .id = count++};
        ids[k] = slot ? slot->id : -1;
    }
    return count;
}

#define PAIRS_AT_ONCE 256

/* Each pair's id, or -1. `ids` may be `left`.
 *
 * In each round, every pair that is still sought tries one slot, with no branch on what is there,
 * so the processor reads many slots at once. Those that met another key go on to the next round. */
static inline void look_up(const Table *shared, const int32_t *left, const int32_t *right,
                           int32_t *ids, ptrdiff_t n) {
    const Table table = *shared;
    struct {
        int32_t left, right, index;
        uint32_t home;
    } sought[PAIRS_AT_ONCE];
    for (int size; n > 0; n -= size, left += size, right += size, ids += size) {
        size = n < PAIRS_AT_ONCE ? (int)n : PAIRS_AT_ONCE;
        int count = 0;
        for (int k = 0; k < size; k++) {
            const int32_t first = left[k], second = right[k];
            const int possible = (first | second) >= 0;
            const size_t at = home(&table, first, second) & -(size_t)possible;
            PREFETCH(table.slots + at);
            sought[count].left = first;
            sought[count].right = second;
            sought[count].index = k;
            sought[count].home = (uint32_t)at;
            count += possible;
            ids[k] = -1;
        }
        for (size_t round = 0; count && round <= table.mask; round++) {
            int kept = 0;
            for (int k = 0; k < count; k++) {
                const Slot slot = table.slots[(sought[k].home + round) & table.mask];
                const int differs = (slot.left != sought[k].left) | (slot.right != sought[k].right);
                ids[sought[k].index] = slot.id | -differs;
                sought[kept] = sought[k];
                kept += differs & (slot.id >= 0);
            }
            count = kept;
        }
    }
}

#endif
