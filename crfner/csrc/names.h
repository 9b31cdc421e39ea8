/* Byte strings numbered in the order first seen. A name may hold any bytes, NUL included. */

typedef struct {
    char *data;
    size_t size, room;
} Bytes;

static int no_memory(void) {
    PyErr_NoMemory();
    return 0;
}

/* Leaves 8 bytes spare beyond the room asked for, so that hashing may read whole words. */
static inline int reserve(Bytes *bytes, size_t more) {
    if (bytes->size + more + 8 <= bytes->room) return 1;
    const size_t room = bytes->room + bytes->room / 2 + more + 256;
    char *data = realloc(bytes->data, room);
    if (!data) return no_memory();
    bytes->data = data;
    bytes->room = room;
    return 1;
}

static inline int append(Bytes *bytes, const void *data, size_t size) {
    if (!reserve(bytes, size)) return 0;
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return 1;
}

typedef struct {
    uint32_t hash, number; /* the name's id + 1; 0 marks an empty slot */
} NameSlot;

typedef struct {
    Bytes text, ends; /* name k is text[ends[k]] to text[ends[k + 1]], with ends as size_t */
    Bytes in_vector;  /* for each name, whether it has been a component of a vector */
    NameSlot *slots;
    size_t count, mask;
} Names;

enum { UNKNOWN_NAME = -1, NAME_ERROR = -2 };

/* Eight bytes at a time: mix them in, multiply by 2^64 / the golden ratio, and fold. */
static inline uint32_t hash_name(Bytes *name) {
    const uint64_t golden = 0x9E3779B97F4A7C15u;
    uint64_t hash = name->size, word;
    memset(name->data + name->size, 0, 8);
    for (size_t at = 0; at < name->size; at += 8) {
        memcpy(&word, name->data + at, 8);
        hash = (hash ^ word) * golden;
        hash ^= hash >> 32;
    }
    return (uint32_t)(hash * golden >> 32);
}

static int resize_slots(Names *names, size_t capacity) {
    NameSlot *slots = calloc(capacity, sizeof *slots);
    if (!slots) return no_memory();
    for (size_t old = 0; names->slots && old <= names->mask; old++) {
        if (!names->slots[old].number) continue;
        size_t at = names->slots[old].hash & (capacity - 1);
        while (slots[at].number) at = (at + 1) & (capacity - 1);
        slots[at] = names->slots[old];
    }
    free(names->slots);
    names->slots = slots;
    names->mask = capacity - 1;
    return 1;
}

static int open_names(Names *names) {
    const size_t zero = 0;
    return reserve(&names->text, 0) && append(&names->ends, &zero, sizeof zero) &&
           resize_slots(names, 64);
}

static void close_names(Names *names) {
    free(names->text.data);
    free(names->ends.data);
    free(names->in_vector.data);
    free(names->slots);
}

static inline const char *name_at(const Names *names, size_t id, size_t *size) {
    const size_t *ends = (const size_t *)names->ends.data;
    *size = ends[id + 1] - ends[id];
    return names->text.data + ends[id];
}

/* The slot that holds the name, or else the empty one where it belongs. */
static inline NameSlot *slot_for(const Names *names, const Bytes *name, uint32_t hash) {
    size_t at = hash & names->mask;
    for (; names->slots[at].number; at = (at + 1) & names->mask) {
        if (names->slots[at].hash != hash) continue;
        size_t size;
        const char *held = name_at(names, names->slots[at].number - 1, &size);
        if (size == name->size && !memcmp(held, name->data, size)) break;
    }
    return names->slots + at;
}

/* Gives a new name the next number. The slots stay under half full. Returns 0 if out of memory. */
static int add_name(Names *names, const Bytes *name, uint32_t hash) {
    if (names->count >= INT32_MAX / 2) return no_memory();
    const int crowded = 2 * (names->count + 1) > names->mask;
    if (crowded && !resize_slots(names, 2 * (names->mask + 1))) return 0;
    if (!reserve(&names->ends, sizeof(size_t)) || !reserve(&names->in_vector, 1)) return 0;
    if (!append(&names->text, name->data, name->size)) return 0;
    append(&names->ends, &names->text.size, sizeof(size_t));
    append(&names->in_vector, "", 1);
    names->count++;
    *slot_for(names, name, hash) = (NameSlot){.hash = hash, .number = (uint32_t)names->count};
    return 1;
}

/* Without `grow` the table is only read, so any number of callers may share it. */
static inline int32_t name_id(Names *names, Bytes *name, int grow) {
    const uint32_t hash = hash_name(name);
    const NameSlot *slot = slot_for(names, name, hash);
    if (slot->number) return (int32_t)(slot->number - 1);
    if (!grow) return UNKNOWN_NAME;
    return add_name(names, name, hash) ? (int32_t)(names->count - 1) : NAME_ERROR;
}
