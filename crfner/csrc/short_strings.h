/* A table from short strings to numbers. A slot holds the string's own bytes, so a look-up reads one
 * place in memory where a dict reads four. Longer strings are left to a dict. */

#define SHORT_BYTES 11

/* The first 8 bytes, then 3 more with the size + 1. A tail of 0 marks an empty slot. */
typedef struct {
    uint64_t head;
    uint32_t tail;
    int32_t number;
} ShortSlot;

typedef struct {
    ShortSlot *slots;
    int bits;
    uint64_t salt; /* unforeseeable, where the text being tagged chooses the keys */
} ShortTable;

/* With room for `count` strings. Returns 0 after an error. */
static inline int open_short_table(ShortTable *table, Py_ssize_t count) {
    for (table->bits = 1; (Py_ssize_t)1 << table->bits <= count + count / 2;) table->bits++;
    if (!(table->slots = PyMem_New(ShortSlot, (size_t)1 << table->bits))) return PyErr_NoMemory(), 0;
    /* Not calloc: a fresh page that is read before it is written takes two page faults. */
    memset(table->slots, 0, sizeof(ShortSlot) << table->bits);
    return 1;
}

static inline uint64_t four_bytes(const char *bytes) {
    uint32_t value;
    memcpy(&value, bytes, 4);
    return value;
}

/* Reads overlap, and so cover every byte without a loop or a read beyond the end. Of a string that
 * is longer, but under 255 bytes, the key leaves out the middle. */
static inline ShortSlot short_key(const char *bytes, Py_ssize_t size) {
    const unsigned char *at = (const unsigned char *)bytes;
    ShortSlot key = {0, (uint32_t)(size + 1) << 24, -1};
    if (size >= 4) key.head = four_bytes(bytes) | four_bytes(bytes + (size < 8 ? size - 4 : 4)) << 32;
    if (size) key.tail |= (uint32_t)(at[size > 3 ? size - 3 : 0] | at[size > 2 ? size - 2 : 0] << 8 | at[size - 1] << 16);
    return key;
}

static inline int same_key(ShortSlot a, ShortSlot b) { return (a.head == b.head) & (a.tail == b.tail); }

static inline size_t short_home(const ShortTable *table, ShortSlot key) {
    const uint64_t head = (key.head ^ table->salt) * 0x9E3779B97F4A7C15u;
    return (size_t)((head + key.tail * 0xC2B2AE3D27D4EB4Fu) >> (64 - table->bits));
}

/* The key's slot, or the empty one where it belongs. */
static inline ShortSlot *short_slot(const ShortTable *table, ShortSlot key) {
    size_t at = short_home(table, key);
    while ((table->slots[at].tail != 0) & !same_key(table->slots[at], key)) at = (at + 1) & (((size_t)1 << table->bits) - 1);
    return table->slots + at;
}

/* NULL if the string has more than `most` bytes, or holds a lone surrogate. */
static inline const char *short_utf8(PyObject *string, Py_ssize_t most, Py_ssize_t *size) {
    const Py_ssize_t length = PyUnicode_GetLength(string);
    const char *text = length >= 0 && length <= most ? PyUnicode_AsUTF8AndSize(string, size) : NULL;
    if (!text) PyErr_Clear();
    return text && *size <= most ? text : NULL;
}
