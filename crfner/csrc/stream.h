/* From tokens to a stream of word-type ids. Part of lookup_module.c; see features/stream.py. */

/* The tables of a WordTypes. */
typedef struct {
    PyObject *known, *words; /* a dict of ids, and the list of words by id */
    ShortTable recent;       /* each slot keeps the last short token that hashed to it */
    Py_ssize_t characters;   /* of the words that this call has added */
} Types;

static void borrow_recent(Loans *loans, Types *types, PyObject *object) {
    const Array slots = borrow(loans, object, I64 | WRITABLE);
    require(loans, slots.size >= 4, "too few slots");
    types->recent = (ShortTable){.slots = slots.data, .bits = 1};
    while ((Py_ssize_t)4 << types->recent.bits <= slots.size) types->recent.bits++; /* two a slot */
}

/* Give a string the next id, counting from 1, under that key. Returns -1 after an error. */
static int32_t add_type(Types *types, PyObject *key, PyObject *word) {
    const long next = (long)PyDict_Size(types->known) + 1;
    PyObject *id = PyLong_FromLong(next);
    const int failed =
        !id || PyList_Append(types->words, word) < 0 || PyDict_SetItem(types->known, key, id) < 0;
    Py_XDECREF(id);
    if (failed) return -1;
    types->characters += PyUnicode_GetLength(word);
    return (int32_t)next;
}

/* The id under that key; 0 if there is none, and -1 after an error. */
static int32_t known_id(const Types *types, PyObject *key) {
    PyObject *id = PyDict_GetItemWithError(types->known, key);
    const long number = id ? PyLong_AsLong(id) : 0;
    if (number > 0 && number <= INT32_MAX) return (int32_t)number;
    if (id && !PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "ids count from 1");
    return PyErr_Occurred() ? -1 : 0;
}

/* Of a new reference, which is NULL after an error. Returns -1 after any error. */
static int32_t token_id(Types *types, PyObject *token) {
    if (!token) return -1;
    int32_t id = -1;
    if (!PyUnicode_CheckExact(token) && !PyUnicode_Check(token))
        PyErr_SetString(PyExc_TypeError, "a token is not a string");
    else if (!(id = known_id(types, token)))
        id = add_type(types, token, token);
    Py_DECREF(token);
    return id;
}

/* A token that is long, or odd in some other way, has no key and is always left to the dict. */
static const ShortSlot NO_KEY = {.tail = 0};

static inline ShortSlot key_of_string(PyObject *token) {
    Py_ssize_t size;
    const char *bytes = PyUnicode_CheckExact(token) ? short_utf8(token, SHORT_BYTES, &size) : NULL;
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

/* Slots are asked for ahead of their use. Only a token that its slot lacks needs a string and the
 * dict. Returns 0 after an error. */
static int token_ids(Types *types, const Tokens *tokens, int32_t *ids) {
    ShortSlot keys[TOKENS_AT_ONCE], *slots[TOKENS_AT_ONCE], spare = NO_KEY;
    for (Py_ssize_t from = 0, left; (left = tokens->count - from) > 0; from += TOKENS_AT_ONCE) {
        const int count = left < TOKENS_AT_ONCE ? (int)left : TOKENS_AT_ONCE;
        for (int k = 0; k < count; k++) {
            keys[k] = key_at(tokens, from + k);
            ShortSlot *slot = types->recent.slots + short_home(&types->recent, keys[k]);
            PREFETCH(slots[k] = keys[k].tail ? slot : &spare);
        }
        for (int k = 0; k < count; k++) {
            if (!keys[k].tail || !same_key(*slots[k], keys[k])) {
                if ((keys[k].number = token_id(types, string_at(tokens, from + k))) < 0) return 0;
                *slots[k] = keys[k];
            }
            ids[from + k] = slots[k]->number;
        }
    }
    return 1;
}

/* Write the id of each token of the sentences. Returns how many characters the new words have. */
static PyObject *intern(PyObject *self, PyObject *args) {
    PyObject *sentences, *recent, *out;
    Types types = {0};
    if (!PyArg_ParseTuple(args, "O!O!O!OO", &PyList_Type, &sentences, &PyDict_Type, &types.known,
                          &PyList_Type, &types.words, &recent, &out))
        return NULL;
    OPEN_LOANS(loans);
    borrow_recent(&loans, &types, recent);
    const Array ids = borrow(&loans, out, I32 | WRITABLE);
    Py_ssize_t filled = 0;
    for (Py_ssize_t s = 0; !loans.failed && s < PyList_Size(sentences); s++) {
        Tokens tokens = {.tuple = PySequence_Tuple(PyList_GetItem(sentences, s))};
        if ((loans.failed = !tokens.tuple)) break;
        tokens.count = PyTuple_Size(tokens.tuple);
        if (require(&loans, tokens.count <= ids.size - filled, "more tokens than ids"))
            loans.failed = !token_ids(&types, &tokens, (int32_t *)ids.data + filled);
        filled += tokens.count;
        Py_DECREF(tokens.tuple);
    }
    require(&loans, filled == ids.size, "fewer tokens than ids");
    return repay(&loans, PyLong_FromSsize_t(types.characters));
}

/* As `intern`, for a Cut. */
static PyObject *intern_cut(PyObject *self, PyObject *args) {
    PyObject *strings, *counts, *edges, *recent, *out;
    Types types = {0};
    if (!PyArg_ParseTuple(args, "O!OOO!O!OO", &PyTuple_Type, &strings, &counts, &edges,
                          &PyDict_Type, &types.known, &PyList_Type, &types.words, &recent, &out))
        return NULL;
    OPEN_LOANS(loans);
    const Cut cut = borrow_cut(&loans, strings, counts, edges);
    borrow_recent(&loans, &types, recent);
    int32_t *ids = borrow_sized(&loans, out, I32 | WRITABLE, cut.tokens);
    Texts texts = {0};
    loans.failed = loans.failed || !open_texts(&texts, strings);
    for (Tokens own = {.cut = &cut}; !loans.failed && own.text < texts.count; own.text++) {
        own.characters = texts.at + texts.firsts[own.text];
        own.count = cut.counts[own.text];
        loans.failed = !token_ids(&types, &own, ids + own.first);
        own.first += own.count;
    }
    close_texts(&texts);
    return repay(&loans, PyLong_FromSsize_t(types.characters));
}

/* As `intern`, with each character a token. `by_code_point` keeps the ids of those met so far. */
static PyObject *intern_characters(PyObject *self, PyObject *args) {
    PyObject *text, *table, *out;
    Types types = {0};
    if (!PyArg_ParseTuple(args, "UO!O!OO", &text, &PyDict_Type, &types.known, &PyList_Type,
                          &types.words, &table, &out))
        return NULL;
    OPEN_LOANS(loans);
    const Py_ssize_t length = PyUnicode_GetLength(text);
    int32_t *by_code_point = borrow_sized(&loans, table, I32 | WRITABLE, 0x110000);
    int32_t *ids = borrow_sized(&loans, out, I32 | WRITABLE, length);
    loans.failed = loans.failed || (length && !PyUnicode_AsUCS4(text, (Py_UCS4 *)ids, length, 0));
    for (Py_ssize_t t = 0; !loans.failed && t < length; t++) {
        int32_t *id = by_code_point + ids[t];
        if (*id <= 0) loans.failed = (*id = token_id(&types, PyUnicode_FromOrdinal(ids[t]))) < 0;
        ids[t] = *id;
    }
    return repay(&loans, PyLong_FromSsize_t(types.characters));
}

/* Sentences end to end, with `gap` zeros around each: where each starts among the tokens, each
 * token's place in the stream, and the stream. */
static PyObject *lay_out(PyObject *self, PyObject *args) {
    PyObject *in[2], *out[3];
    int gap;
    if (!PyArg_ParseTuple(args, "OOiOOO", in, in + 1, &gap, out, out + 1, out + 2)) return NULL;
    OPEN_LOANS(loans);
    const Array lengths = borrow(&loans, in[0], I32), ids = borrow(&loans, in[1], I32);
    const int32_t *length = lengths.data;
    const int64_t size = ids.size + (int64_t)gap * (lengths.size + 1);
    require(&loans, gap >= 0 && size <= INT32_MAX, "the stream is too long");
    int32_t *starts = borrow_sized(&loans, out[0], I32 | WRITABLE, lengths.size + 1);
    int32_t *positions = borrow_sized(&loans, out[1], I32 | WRITABLE, ids.size), *stream = borrow_sized(&loans, out[2], I32 | WRITABLE, size);
    if (loans.failed) return repay_none(&loans);
    memset(stream, 0, size * sizeof *stream);
    int32_t token = starts[0] = 0, place = 0;
    for (Py_ssize_t s = 0; s < lengths.size && require(&loans, length[s] >= 0 && length[s] <= ids.size - token, "more tokens than ids"); s++) {
        place += gap;
        for (const int32_t end = starts[s + 1] = token + length[s]; token < end; token++, place++)
            stream[positions[token] = place] = ((int32_t *)ids.data)[token];
    }
    require(&loans, token == ids.size, "fewer tokens than ids");
    return repay_none(&loans);
}
