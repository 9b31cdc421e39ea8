/* The stages that split text, one at a time, for training and for the readers. */
#include "bindings.h"
#include "splitting.h"

static PyObject *pair_with_clean_text(Call *call, ptrdiff_t index, const Cleaner *cleaner) {
    PyObject *text = string_of_characters(call, cleaner->text.at, cleaner->text.count);
    return keep(call, Py_BuildValue("nO", index, text));
}

/* Append (index, clean text), and keep nothing. */
static void note_change(Call *call, PyObject *changed, ptrdiff_t index, const Cleaner *cleaner) {
    const ptrdiff_t kept = call->kept_count;
    if (PyList_Append(changed, pair_with_clean_text(call, index, cleaner)) < 0) fail(call);
    keep_only(call, kept);
}

static void read_text(Call *call, Characters *text, PyObject *texts, ptrdiff_t index) {
    text->count = 0;
    add_characters_of(call, text, PyTuple_GetItem(texts, index));
}

PyObject *clean(Call *call, PyObject *args) {
    PyObject *capsule, *texts;
    const char *kind;
    PARSE(call, args, "OO!s", &capsule, &PyTuple_Type, &texts, &kind);
    const Tokenizer *tokenizer = in_capsule(call, capsule, "tokenizer");
    const int of_tokens = !strcmp(kind, "tokens"), of_characters = !strcmp(kind, "characters");
    PyObject *changed = keep(call, PyList_New(0));
    Cleaner cleaner = {0};
    Characters text = {0};
    for (ptrdiff_t k = 0; k < PyTuple_Size(texts); k++) {
        read_text(call, &text, texts, k);
        int differs;
        if (of_tokens)
            differs = clean_token(call, tokenizer, &cleaner, text.at, text.count);
        else if (of_characters)
            differs = clean_marks(call, &cleaner, text.at, text.count, ONE_FOR_ONE);
        else
            differs = clean_text(call, tokenizer, &cleaner, text.at, text.count);
        if (differs) note_change(call, changed, k, &cleaner);
    }
    return changed;
}

static void add_extents(Call *call, Extents *out, const Extent *each, ptrdiff_t count) {
    RESERVE(call, *out, out->count + count);
    if (count) memcpy(out->at + out->count, each, count * sizeof *each);
    out->count += count;
}

PyObject *cut(Call *call, PyObject *args) {
    PyObject *capsule, *texts;
    Py_ssize_t limit;
    PARSE(call, args, "OO!n", &capsule, &PyTuple_Type, &texts, &limit);
    const Tokenizer *tokenizer = in_capsule(call, capsule, "tokenizer");
    Characters text = {0};
    Extents own = {0}, all = {0};
    Ints lengths = {0};
    for (ptrdiff_t k = 0; k < PyTuple_Size(texts); k++) {
        read_text(call, &text, texts, k);
        cut_text(call, tokenizer, &text, least(limit, INT32_MAX), &own);
        add_extents(call, &all, own.at, own.count);
        PUSH(call, lengths, (int32_t)own.count);
    }
    return keep(call, PyTuple_Pack(2, AS_BYTEARRAY(call, lengths), AS_BYTEARRAY(call, all)));
}

GivenCut read_cut(Call *call, PyObject *object) {
    GivenCut cut = {.texts = tuple_field(call, object, "texts")};
    cut.count = PyTuple_Size(cut.texts);
    cut.lengths = sized_array(call, field(call, object, "lengths"), I32, cut.count);
    const Array edges = array_field(call, object, "edges", I64);
    cut.rest = edges.data;
    cut.left = edges.size / 2;
    return cut;
}

void take_tokens(Call *call, GivenCut *cut, ptrdiff_t index, ptrdiff_t length, Extents *tokens) {
    const ptrdiff_t count = cut->lengths[index];
    expect(call, count >= 0 && count <= cut->left, "more tokens than edges");
    tokens->count = 0;
    add_extents(call, tokens, cut->rest, count);
    int outside = 0;
    for (ptrdiff_t t = 0; t < count; t++) {
        const Extent own = tokens->at[t];
        outside |= (own.start < 0) | (own.end < own.start) | (own.end > length);
    }
    expect(call, !outside, "a token lies outside its text");
    if (count) cut->rest += count;
    cut->left -= count;
}

PyObject *split(Call *call, PyObject *args) {
    PyObject *capsule, *break_spec, *texts, *cut_object;
    PARSE(call, args, "OOO!O", &capsule, &break_spec, &PyTuple_Type, &texts, &cut_object);
    const Tokenizer *tokenizer = in_capsule(call, capsule, "tokenizer");
    Breaks breaks;
    if (break_spec != Py_None) read_breaks(call, break_spec, &breaks);
    GivenCut given = {0};
    if (cut_object != Py_None) given = read_cut(call, cut_object);
    expect(call, !given.texts || given.count == PyTuple_Size(texts), "the cut is of other texts");

    PyObject *changed = keep(call, PyList_New(0));
    Split own = {0};
    Characters text = {0};
    Ints lengths = {0}, owners = {0};
    Extents edges = {0}, written = {0};
    for (ptrdiff_t k = 0; k < PyTuple_Size(texts); k++) {
        read_text(call, &text, texts, k);
        if (clean_text(call, tokenizer, &own.cleaner, text.at, text.count))
            note_change(call, changed, k, &own.cleaner);
        if (given.texts)
            take_tokens(call, &given, k, own.cleaner.text.count, &own.tokens);
        else
            cut_text(call, tokenizer, &own.cleaner.text, PTRDIFF_MAX, &own.tokens);
        finish_split(call, break_spec == Py_None ? NULL : &breaks, &own, text.at, text.count);
        add_extents(call, &edges, own.tokens.at, own.tokens.count);
        add_extents(call, &written, own.written.at, own.written.count);
        for (ptrdiff_t first = 0, t = 0; t <= own.tokens.count; t++) {
            if (t < own.tokens.count && !own.opens.at[t]) continue;
            PUSH(call, lengths, (int32_t)(t - first));
            PUSH(call, owners, (int32_t)k);
            first = t;
        }
    }
    return keep(call,
                PyTuple_Pack(5, changed, AS_BYTEARRAY(call, owners), AS_BYTEARRAY(call, lengths),
                             AS_BYTEARRAY(call, edges), AS_BYTEARRAY(call, written)));
}

PyObject *tokens(Call *call, PyObject *args) {
    PyObject *object;
    PARSE(call, args, "O", &object);
    GivenCut given = read_cut(call, object);
    PyObject *lists = keep(call, PyList_New(given.count));
    Extents own = {0};
    for (ptrdiff_t k = 0; k < given.count; k++) {
        PyObject *text = PyTuple_GetItem(given.texts, k);
        if (PyUnicode_GetLength(text) < 0) fail(call);
        take_tokens(call, &given, k, PyUnicode_GetLength(text), &own);
        PyObject *list = put(call, lists, k, PyList_New(own.count));
        for (ptrdiff_t t = 0; t < own.count; t++)
            put(call, list, t, PyUnicode_Substring(text, own.at[t].start, own.at[t].end));
    }
    return lists;
}

PyObject *find_breaks(Call *call, PyObject *args) {
    PyObject *spec, *words, *cut_object;
    PARSE(call, args, "OO!O", &spec, &PyTuple_Type, &words, &cut_object);
    Breaks breaks;
    read_breaks(call, spec, &breaks);
    const ptrdiff_t count = PyTuple_Size(words);
    char *opens = NEW(call, char, count + 1);
    Characters text = {0};
    Extents own = {0};
    if (breaks.stops) {
        for (ptrdiff_t t = 0; t < count; t++)
            PUSH(call, own, add_characters_of(call, &text, PyTuple_GetItem(words, t)));
        const Cut joined = {.at = text.at, .length = text.count, .tokens = own.at, .count = count};
        mark_stops(call, &breaks, breaks.any_case, &joined, opens);
    }
    if (cut_object != Py_None) {
        GivenCut given = read_cut(call, cut_object);
        expect(call, given.count == 1 && *given.lengths == count, "the cut is of other tokens");
        read_text(call, &text, given.texts, 0);
        take_tokens(call, &given, 0, text.count, &own);
        const Cut raw = {.at = text.at, .length = text.count, .tokens = own.at, .count = count};
        mark_lines(call, &breaks, &raw, &(Ints){0}, opens);
    }
    return bytearray_of(call, opens, count);
}

PyObject *word_places(Call *call, PyObject *args) {
    PyObject *texts;
    PARSE(call, args, "O!", &PyTuple_Type, &texts);
    Characters text = {0};
    Bytes limits = {0};
    for (ptrdiff_t k = 0; k < PyTuple_Size(texts); k++) {
        read_text(call, &text, texts, k);
        RESERVE(call, limits, limits.count + text.count);
        limit_places(call, text.at, text.count, limits.at + limits.count);
        limits.count += text.count;
    }
    return AS_BYTEARRAY(call, limits);
}
