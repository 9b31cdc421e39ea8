/* From tokens to a stream of word-type ids. Part of lookup_module.c; see features/stream.py. */

/* What has been worked out about a word type's case (casing.h). It starts as zeros. */
typedef struct {
    int32_t guess; /* the id of the type that it is read as */
    uint8_t letters, is_weighed;
    int16_t evidence;
} Facts;

/* The tables of a WordTypes, whose lock is held while they are used. */
typedef struct {
    PyObject *words; /* the list of them by id, which opens with the edge */
    ShortTable short_ids;
    PyObject *other_ids; /* a dict */
    Facts *facts;
    Py_ssize_t count, room; /* of the types, and for them in `short_ids` and `facts` */
    Py_ssize_t characters;
} Types;

static void close_types(PyObject *capsule) {
    Types *types = PyCapsule_GetPointer(capsule, "types");
    Py_XDECREF(types->words);
    Py_XDECREF(types->other_ids);
    PyMem_Free(types->short_ids.slots);
    PyMem_Free(types->facts);
    PyMem_Free(types);
}

/* Double the room, and keep the table at most five eighths full. Returns 0 after an error. */
static int grow_types(Types *types) {
    const Py_ssize_t room = types->room ? 2 * types->room : 40;
    Facts *facts = room < INT32_MAX ? PyMem_Realloc(types->facts, room * sizeof *facts) : NULL;
    if (!facts) return PyErr_NoMemory(), 0;
    memset(facts + types->room, 0, (room - types->room) * sizeof *facts);
    types->facts = facts;
    const ShortTable old = types->short_ids;
    ShortTable larger = {.salt = old.salt};
    if (!open_short_table(&larger, room)) return 0;
    for (size_t at = 0; old.slots && at < (size_t)1 << old.bits; at++)
        if (old.slots[at].tail) *short_slot(&larger, old.slots[at]) = old.slots[at];
    PyMem_Free(old.slots);
    types->short_ids = larger;
    types->room = room;
    return 1;
}

/* From a list that has just the edge, and to which new words will be added. */
static PyObject *open_types(PyObject *self, PyObject *args) {
    PyObject *words;
    long long salt;
    if (!PyArg_ParseTuple(args, "O!L", &PyList_Type, &words, &salt)) return NULL;
    Types *types = PyMem_Calloc(1, sizeof *types);
    if (!types) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(types, "types", close_types);
    if (!capsule) return PyMem_Free(types), NULL;
    types->words = Py_NewRef(words);
    types->short_ids.salt = (uint64_t)salt;
    types->count = 1;
    if (!(types->other_ids = PyDict_New()) || !grow_types(types)) Py_CLEAR(capsule);
    return capsule;
}

static int read_types(PyObject *capsule, Types **types) {
    return (*types = PyCapsule_GetPointer(capsule, "types")) != NULL;
}

/* Give a string the next id. This may move the tables. Returns -1 after an error. */
static int32_t add_type(Types *types, PyObject *word) {
    const Py_ssize_t length = PyUnicode_GetLength(word);
    if (length < 0 || (types->count == types->room && !grow_types(types))) return -1;
    if (PyList_Append(types->words, word) < 0) return -1;
    types->characters += length;
    return (int32_t)types->count++;
}

/* The id under a key of the dict; 0 if there is none, and -1 after an error. */
static int32_t other_id(const Types *types, PyObject *key) {
    PyObject *id = PyDict_GetItemWithError(types->other_ids, key);
    return id ? (int32_t)PyLong_AsLong(id) : PyErr_Occurred() ? -1 : 0;
}

/* As `add_type`, under such a key. */
static int32_t add_other_type(Types *types, PyObject *key, PyObject *word) {
    const int32_t id = add_type(types, word);
    PyObject *number = id < 0 ? NULL : PyLong_FromLong(id);
    const int failed = !number || PyDict_SetItem(types->other_ids, key, number) < 0;
    Py_XDECREF(number);
    return failed ? -1 : id;
}

/* A token that is long, or holds a lone surrogate, has no key and is left to the dict. */
static const ShortSlot NO_KEY = {.tail = 0};

/* Of a token that `short_ids` lacks: a new reference, or NULL after an error. Returns -1 after any
 * error. */
static int32_t rare_id(Types *types, ShortSlot key, PyObject *token) {
    int32_t id = -1;
    if (token && !PyUnicode_Check(token)) {
        PyErr_SetString(PyExc_TypeError, "a token is not a string");
    } else if (token && key.tail) {
        key.number = id = add_type(types, token);
        if (id > 0) *short_slot(&types->short_ids, key) = key;
    } else if (token && !(id = other_id(types, token))) {
        id = add_other_type(types, token, token);
    }
    Py_XDECREF(token);
    return id;
}

static inline ShortSlot key_of_string(PyObject *token) {
    Py_ssize_t size;
    const char *bytes = short_utf8(token, SHORT_BYTES, &size);
    return bytes ? short_key(bytes, size) : NO_KEY;
}

/* The same key, from the token's characters. */
static inline ShortSlot key_of_characters(const Py_UCS4 *at, int64_t length) {
    if (length > SHORT_BYTES) return NO_KEY;
    char bytes[4 * SHORT_BYTES];
    int size = 0;
    for (const Py_UCS4 *end = at + length; at < end; at++) {
        if (*at < 0x80) {
            bytes[size++] = (char)*at;
            continue;
        }
        if (*at >= 0xD800 && *at <= 0xDFFF) return NO_KEY;
        int more = *at < 0x800 ? 1 : *at < 0x10000 ? 2 : 3; /* bytes of six bits, after the first */
        bytes[size++] = (char)(0xFF80 >> more | *at >> 6 * more);
        while (more--) bytes[size++] = (char)(0x80 | (*at >> 6 * more & 0x3F));
    }
    return size <= SHORT_BYTES ? short_key(bytes, size) : NO_KEY;
}

#define TOKENS_AT_ONCE 32

/* One sentence's tokens: a tuple of strings, or else those of a Cut from its token `first` on. */
typedef struct {
    PyObject *tuple;
    const Cut *cut;
    const Py_UCS4 *characters;
    Py_ssize_t text, first, count;
} Tokens;

static inline ShortSlot key_at(const Tokens *tokens, Py_ssize_t t) {
    if (tokens->tuple) return key_of_string(PyTuple_GetItem(tokens->tuple, t));
    const int64_t *edges = tokens->cut->edges + 2 * (tokens->first + t);
    return key_of_characters(tokens->characters + edges[0], edges[1] - edges[0]);
}

static inline PyObject *string_at(const Tokens *tokens, Py_ssize_t t) {
    if (tokens->tuple) return Py_NewRef(PyTuple_GetItem(tokens->tuple, t));
    return token_at(tokens->cut, tokens->text, tokens->first + t);
}

/* Slots are asked for ahead of their use. Only a token that they lack needs a string. Returns 0
 * after an error. */
static int token_ids(Types *types, const Tokens *tokens, int32_t *ids) {
    const ShortTable *table = &types->short_ids;
    ShortSlot keys[TOKENS_AT_ONCE];
    for (Py_ssize_t from = 0, left; (left = tokens->count - from) > 0; from += TOKENS_AT_ONCE) {
        const int count = left < TOKENS_AT_ONCE ? (int)left : TOKENS_AT_ONCE;
        for (int k = 0; k < count; k++) {
            keys[k] = key_at(tokens, from + k);
            PREFETCH(table->slots + short_home(table, keys[k]));
        }
        for (int k = 0; k < count; k++) {
            int32_t id = keys[k].tail ? short_slot(table, keys[k])->number : 0;
            if (!id && (id = rare_id(types, keys[k], string_at(tokens, from + k))) < 0) return 0;
            ids[from + k] = id;
        }
    }
    return 1;
}

/* Write the id of each token of the sentences. Returns how many characters all the words have. */
static PyObject *intern(PyObject *self, PyObject *args) {
    PyObject *sentences, *out;
    Types *types;
    if (!PyArg_ParseTuple(args, "O&O!O", read_types, &types, &PyList_Type, &sentences, &out))
        return NULL;
    OPEN_LOANS(loans);
    const Array ids = borrow(&loans, out, I32 | WRITABLE);
    Py_ssize_t filled = 0;
    for (Py_ssize_t s = 0; !loans.failed && s < PyList_Size(sentences); s++) {
        Tokens tokens = {.tuple = PySequence_Tuple(PyList_GetItem(sentences, s))};
        if ((loans.failed = !tokens.tuple)) break;
        tokens.count = PyTuple_Size(tokens.tuple);
        if (require(&loans, tokens.count <= ids.size - filled, "more tokens than ids"))
            loans.failed = !token_ids(types, &tokens, (int32_t *)ids.data + filled);
        filled += tokens.count;
        Py_DECREF(tokens.tuple);
    }
    require(&loans, filled == ids.size, "fewer tokens than ids");
    return repay(&loans, PyLong_FromSsize_t(types->characters));
}

/* As `intern`, for a Cut. */
static PyObject *intern_cut(PyObject *self, PyObject *args) {
    PyObject *strings, *counts, *edges, *out;
    Types *types;
    if (!PyArg_ParseTuple(args, "O&O!OOO", read_types, &types, &PyTuple_Type, &strings, &counts,
                          &edges, &out))
        return NULL;
    OPEN_LOANS(loans);
    const Cut cut = borrow_cut(&loans, strings, counts, edges);
    int32_t *ids = borrow_sized(&loans, out, I32 | WRITABLE, cut.tokens);
    Texts texts = {0};
    loans.failed = loans.failed || !open_texts(&texts, strings);
    for (Tokens own = {.cut = &cut}; !loans.failed && own.text < texts.count; own.text++) {
        own.characters = texts.at + texts.firsts[own.text];
        own.count = cut.counts[own.text];
        loans.failed = !token_ids(types, &own, ids + own.first);
        own.first += own.count;
    }
    close_texts(&texts);
    return repay(&loans, PyLong_FromSsize_t(types->characters));
}

/* As `intern`, with each character a token. `by_code_point` keeps the ids of those met so far. */
static PyObject *intern_characters(PyObject *self, PyObject *args) {
    PyObject *text, *table, *out;
    Types *types;
    if (!PyArg_ParseTuple(args, "O&UOO", read_types, &types, &text, &table, &out)) return NULL;
    OPEN_LOANS(loans);
    const Py_ssize_t length = PyUnicode_GetLength(text);
    int32_t *by_code_point = borrow_sized(&loans, table, I32 | WRITABLE, 0x110000);
    int32_t *ids = borrow_sized(&loans, out, I32 | WRITABLE, length);
    loans.failed = loans.failed || (length && !PyUnicode_AsUCS4(text, (Py_UCS4 *)ids, length, 0));
    for (Py_ssize_t t = 0; !loans.failed && t < length; t++) {
        const Py_UCS4 character = (Py_UCS4)ids[t];
        int32_t *id = by_code_point + character;
        if (*id <= 0) {
            const ShortSlot key = key_of_characters(&character, 1);
            *id = key.tail ? short_slot(&types->short_ids, key)->number : 0;
            if (!*id) *id = rare_id(types, key, PyUnicode_FromOrdinal((int)character));
            loans.failed = *id < 0;
        }
        ids[t] = *id;
    }
    return repay(&loans, PyLong_FromSsize_t(types->characters));
}

/* Sentences end to end, with `gap` zeros around each: where each starts among the tokens, each
 * token's place in the stream, and the stream. */
static PyObject *lay_out(PyObject *self, PyObject *args) {
    struct {
        PyObject *lengths, *ids, *starts, *positions, *stream;
    } given;
    int gap;
    if (!PyArg_ParseTuple(args, "OOiOOO", &given.lengths, &given.ids, &gap, &given.starts,
                          &given.positions, &given.stream))
        return NULL;
    OPEN_LOANS(loans);
    const Array lengths = borrow(&loans, given.lengths, I32), ids = borrow(&loans, given.ids, I32);
    const int64_t size = ids.size + (int64_t)gap * (lengths.size + 1);
    require(&loans, gap >= 0 && size <= INT32_MAX, "the stream is too long");
    int32_t *starts = borrow_sized(&loans, given.starts, I32 | WRITABLE, lengths.size + 1);
    int32_t *positions = borrow_sized(&loans, given.positions, I32 | WRITABLE, ids.size);
    int32_t *stream = borrow_sized(&loans, given.stream, I32 | WRITABLE, size);
    if (loans.failed) return repay_none(&loans);
    memset(stream, 0, size * sizeof *stream);
    int32_t token = starts[0] = 0, place = 0;
    for (Py_ssize_t s = 0; s < lengths.size; s++) {
        const int32_t length = ((const int32_t *)lengths.data)[s];
        if (!require(&loans, length >= 0 && length <= ids.size - token, "more tokens than ids"))
            break;
        place += gap;
        for (const int32_t end = starts[s + 1] = token + length; token < end; token++, place++)
            stream[positions[token] = place] = ((int32_t *)ids.data)[token];
    }
    require(&loans, token == ids.size, "fewer tokens than ids");
    return repay_none(&loans);
}
