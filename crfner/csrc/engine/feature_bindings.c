/* The stages from tokens to features, one at a time, for training. */
#include "bindings.h"
#include "casing.h"
#include "phrases.h"
#include "rules.h"

PyObject *open_types(Call *call, PyObject *args) {
    Types *types;
    return new_types(call, 32, &types);
}

PyObject *words_of(Call *call, PyObject *args) {
    PyObject *capsule, *usual, *unseen;
    Py_ssize_t first;
    PARSE(call, args, "OnOO", &capsule, &first, &usual, &unseen);
    const Types *types = in_capsule(call, capsule, "types");
    const ptrdiff_t count = type_count(types);
    expect(call, first >= 1 && first <= count, "no such word");
    PyObject *words = new_results(call, count - first);
    for (ptrdiff_t id = first, kept = call->kept_count; id < count; id++) {
        const Origin origin = origin_of(string_at(&types->words, id));
        PyObject *word = string_of(call, text_of_type(types, (int32_t)id));
        PyObject *kind = origin == USUAL_GUESS ? usual : unseen;
        put(call, words, id - first,
            origin == WRITTEN ? Py_NewRef(word) : PyObject_CallFunctionObjArgs(kind, word, NULL));
        keep_only(call, kept);
    }
    return words;
}

void add_cut_tokens(Call *call, GivenCut *cut, Characters *own_text, Extents *own, Bytes *text,
                    Extents *tokens) {
    for (ptrdiff_t s = 0; s < cut->count; s++) {
        PyObject *string = PyTuple_GetItem(cut->texts, s);
        /* A document is listed for each of its sentences, and is copied once. */
        if (!s || string != PyTuple_GetItem(cut->texts, s - 1)) {
            own_text->count = 0;
            add_characters_of(call, own_text, string);
        }
        take_tokens(call, cut, s, own_text->count, own);
        for (const Extent *token = own->at; token < own->at + own->count; token++) {
            const ptrdiff_t start = text->count;
            add_utf8(call, text, own_text->at + token->start, token->end - token->start);
            PUSH(call, *tokens, (Extent){.start = start, .end = text->count});
        }
    }
}

/* The ids and starts of a Cut, or of sequences of tokens. A string is a sequence of characters. */
static void number_sentences(Call *call, Types *types, PyObject *sentences, Stream *stream) {
    Characters characters = {0};
    Bytes text = {0};
    Extents each = {0};
    PUSH(call, stream->starts, 0);
    RESERVE(call, stream->ids, 0);
    if (PyObject_HasAttrString(sentences, "edges")) {
        GivenCut given = read_cut(call, sentences);
        expect(call, given.left < INT32_MAX, "too many tokens");
        add_cut_tokens(call, &given, &characters, &(Extents){0}, &text, &each);
        RESIZE(call, stream->ids, each.count);
        number_tokens(call, types, text.at, each.at, each.count, stream->ids.at);
        for (ptrdiff_t s = 0; s < given.count; s++)
            PUSH(call, stream->starts, stream->starts.at[s] + given.lengths[s]);
        return;
    }
    PyObject *all = keep(call, PySequence_Tuple(sentences));
    for (ptrdiff_t s = 0; s < PyTuple_Size(all); s++) {
        PyObject *sentence = PyTuple_GetItem(all, s);
        const ptrdiff_t before = stream->ids.count;
        characters.count = text.count = each.count = 0;
        if (PyUnicode_Check(sentence))
            add_characters_of(call, &characters, sentence);
        else
            add_given_tokens(call, sentence, &text, &each);
        expect(call, before + characters.count + each.count < INT32_MAX, "too many tokens");
        RESIZE(call, stream->ids, before + characters.count + each.count);
        if (characters.count)
            number_characters(call, types, characters.at, characters.count,
                              stream->ids.at + before);
        number_tokens(call, types, text.at, each.at, each.count, stream->ids.at + before);
        PUSH(call, stream->starts, (int32_t)stream->ids.count);
    }
}

PyObject *read_stream(Call *call, PyObject *args) {
    PyObject *capsule, *sentences, *casing;
    Py_ssize_t forced;
    int gap;
    PARSE(call, args, "OOiOn", &capsule, &sentences, &gap, &casing, &forced);
    Types *types = in_capsule(call, capsule, "types");
    Stream stream = {0};
    number_sentences(call, types, sentences, &stream);
    int guessed = 0;
    if (casing != Py_None)
        guessed = guess_case(call, in_capsule(call, casing, "casing"), types, &stream, forced);
    lay_out_stream(call, &stream, gap);
    return keep(call, Py_BuildValue("Oi", arrays_of_stream(call, &stream), guessed));
}

/* A word whose case was guessed is of a subclass of str, which names its mark. */
static void next_given_word(Call *call, Viewer *viewer, Bytes *text, PyObject *word) {
    Origin origin = WRITTEN;
    if (!PyUnicode_CheckExact(word) && PyObject_HasAttrString(word, "case_mark")) {
        PyObject *mark = field(call, word, "case_mark");
        expect(call, PyUnicode_Check(mark), "a mark must be a string");
        origin = PyUnicode_CompareWithASCIIString(mark, "(usual)") ? NEW_GUESS : USUAL_GUESS;
    }
    clear_bytes(call, text);
    add_utf8_of(call, text, word);
    next_word(call, viewer, slice_of(text), origin);
}

PyObject *find_rows(Call *call, PyObject *args) {
    PyObject *capsule, *words;
    int finder;
    PARSE(call, args, "OiO!", &capsule, &finder, &PyTuple_Type, &words);
    const Index *index = index_for(call, capsule, finder);
    Viewer viewer = {0};
    Bytes text = {0};
    Ints rows = {0};
    for (ptrdiff_t w = 0; w < PyTuple_Size(words); w++) {
        next_given_word(call, &viewer, &text, PyTuple_GetItem(words, w));
        PUSH(call, rows, find_row(call, index, finder, &viewer.word, &viewer.others));
    }
    return AS_BYTEARRAY(call, rows);
}

/* None, one value, or a list of several. A code may itself stand for a list. */
static PyObject *value_of(Call *call, const Viewer *viewer, PyObject *coded) {
    const Ints *codes = &viewer->codes;
    if (!codes->count && !viewer->texts.count) return Py_None;
    if (codes->count == 1) return keep(call, PySequence_GetItem(coded, *codes->at));
    if (viewer->texts.count == 1) return string_of(call, *viewer->texts.each);
    PyObject *list = keep(call, PyList_New(0));
    for (ptrdiff_t k = 0; k < codes->count + viewer->texts.count; k++) {
        PyObject *own = codes->count ? keep(call, PySequence_GetItem(coded, codes->at[k]))
                                     : string_of(call, viewer->texts.each[k]);
        const int failed = PyList_Check(own)
                               ? PyList_SetSlice(list, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX, own)
                               : PyList_Append(list, own);
        if (failed) fail(call);
    }
    return list;
}

PyObject *describe(Call *call, PyObject *args) {
    PyObject *spec, *words;
    PARSE(call, args, "OO!", &spec, &PyTuple_Type, &words);
    Rule rule;
    read_rule(call, spec, &rule);
    PyObject *coded = rule.index ? field(call, field(call, spec, "listing"), "values") : NULL;
    PyObject *values = new_results(call, PyTuple_Size(words));
    Viewer viewer = {0};
    Bytes text = {0};
    for (ptrdiff_t w = 0, kept = call->kept_count; w < PyTuple_Size(words); w++) {
        next_given_word(call, &viewer, &text, PyTuple_GetItem(words, w));
        apply_rule(call, &viewer, &rule);
        put(call, values, w, Py_NewRef(value_of(call, &viewer, coded)));
        keep_only(call, kept);
    }
    return values;
}

/* A value's number, or -1 if it has none. With `learn`, any new value but None gets the next. */
static int32_t number_of(Call *call, PyObject *known, PyObject *value, int learn) {
    if (!value) fail(call);
    if (value == Py_None) return -1;
    PyObject *found = PyDict_GetItemWithError(known, value);
    long number = found ? PyLong_AsLong(found) : -1;
    if (number == -1 && PyErr_Occurred()) fail(call);
    if (!found && learn) {
        number = (long)PyDict_Size(known);
        if (PyDict_SetItem(known, value, keep(call, PyLong_FromLong(number))) < 0) fail(call);
        keep_only(call, call->kept_count - 1);
    }
    return (int32_t)number;
}

PyObject *number_values(Call *call, PyObject *args) {
    PyObject *known, *values, *out;
    int learn;
    PARSE(call, args, "O!O!pO", &PyDict_Type, &known, &PyTuple_Type, &values, &learn, &out);
    const Array table = array_of(call, out, I32 | WRITABLE);
    const ptrdiff_t count = PyTuple_Size(values), width = table.columns;
    expect(call, width > 0 && table.size == count * width, "each value needs a row");
    for (ptrdiff_t v = 0; v < count; v++) {
        int32_t *row = (int32_t *)table.data + v * width;
        PyObject *value = PyTuple_GetItem(values, v);
        const int several = PyList_CheckExact(value);
        const ptrdiff_t size = several ? PyList_Size(value) : 1;
        expect(call, size <= width, "a list is longer than its row");
        for (ptrdiff_t k = 0; k < width; k++)
            row[k] = k < size
                         ? number_of(call, known, several ? PyList_GetItem(value, k) : value, learn)
                         : -1;
    }
    return Py_None;
}

PyObject *pair_ids(Call *call, PyObject *args) {
    PyObject *slots, *left_object, *right_object, *out;
    int count;
    PARSE(call, args, "OOOOi", &slots, &left_object, &right_object, &out, &count);
    const Table table = table_of(call, slots, count >= 0 ? WRITABLE : 0);
    const Array ids = array_of(call, out, I32 | WRITABLE);
    const int32_t *left = sized_array(call, left_object, I32, ids.size);
    const int32_t *right = sized_array(call, right_object, I32, ids.size);
    unlock(call);
    if (count < 0)
        look_up(&table, left, right, ids.data, ids.size);
    else
        count = insert(&table, left, right, ids.data, ids.size, count);
    lock(call);
    return keep(call, PyLong_FromLong(count));
}

PyObject *match_phrases(Call *call, PyObject *args) {
    PyObject *slots, *kinds, *symbol_object, *out;
    PARSE(call, args, "OOOO", &slots, &kinds, &symbol_object, &out);
    const Trie trie = trie_of(call, slots, kinds);
    const Array symbols = array_of(call, symbol_object, I32);
    expect(call, symbols.size <= INT32_MAX, "the stream is too long");
    int32_t *marks = sized_array(call, out, I32 | WRITABLE, (TAG + 1) * symbols.size);
    unlock(call);
    mark_phrases(&trie, symbols.data, symbols.size, marks);
    tag_phrases(marks, symbols.size, marks + TAG * symbols.size);
    return Py_None;
}
