#include "cleaning.h"

/* As in marks.py. ASK is a character whose reading depends on its neighbours, or is not one
 * character. ATTACHED is a combining mark that composes with nothing, but may have to change places
 * with another. Both are doubtful. */
enum { ASK = -1, ATTACHED = -2 };
enum { SOFT_HYPHEN = 0xAD };

static int32_t known_forms[CODE_POINTS]; /* 0 until Python has been asked */

static int32_t learn_form(Call *call, uint32_t c) {
    const Visit visit = visit_python(call);
    PyObject *answer = keep(call, PyObject_CallFunction(definition(call, "form_of"), "C", (int)c));
    const long form = PyLong_AsLong(answer);
    if (PyErr_Occurred()) fail(call);
    expect(call, form >= ATTACHED && form < CODE_POINTS, "a form must be a code point");
    end_visit(call, visit);
    return known_forms[c] = (int32_t)form;
}

static inline int32_t form_of(Call *call, uint32_t c) {
    if (c < 0x80 || is_common_ideograph(c)) return (int32_t)c;
    const int32_t form = known_forms[c];
    return form ? form : learn_form(call, c);
}

/* From Python's (start, end, plain), in order, for a text of that length. */
static void read_changes(Call *call, Cleaner *cleaner, PyObject *given, ptrdiff_t length,
                         Changes *out) {
    PyObject *each = keep(call, PySequence_Tuple(given)), *plain;
    Py_ssize_t start, end, done = 0;
    for (ptrdiff_t k = 0; k < PyTuple_Size(each); k++, done = end) {
        PyObject *change = PyTuple_GetItem(each, k);
        expect(call, PyTuple_Check(change), "a change must be a tuple");
        PARSE(call, change, "nnU", &start, &end, &plain);
        expect(call, done <= start && start <= end && end <= length, "changes must be in order");
        const Extent replacement = add_characters_of(call, &cleaner->plain, plain);
        PUSH(call, *out, (Change){.written = {.start = start, .end = end}, .plain = replacement});
    }
}

/* Its number. The last character of a stretch is there only to show what follows. */
static int32_t remembered_stretch(Call *call, Cleaner *cleaner, const uint32_t *stretch,
                                  ptrdiff_t length, Forms forms) {
    if (!cleaner->stretches.slots) {
        open_table(call, &cleaner->stretches, 16);
        PUSH(call, cleaner->firsts, 0);
    }
    clear_bytes(call, &cleaner->key);
    cleaner->key.at[cleaner->key.count++] = (char)forms;
    add_utf8(call, &cleaner->key, stretch, length);
    const Slice key = slice_of(&cleaner->key);
    const int32_t number = find_string(&cleaner->stretches, key);
    if (number >= 0) return number;

    const Visit visit = visit_python(call);
    PyObject *function = definition(call, "changes_to"), *text = string_of(call, after(key, 1));
    PyObject *expands = forms == ANY_LENGTH ? Py_True : Py_False;
    PyObject *changes = keep(call, PyObject_CallFunctionObjArgs(function, text, expands, NULL));
    read_changes(call, cleaner, changes, length - 1, &cleaner->remembered);
    end_visit(call, visit);
    PUSH(call, cleaner->firsts, (int32_t)cleaner->remembered.count);
    return add_string(call, &cleaner->stretches, key_of(key), key);
}

/* A stretch is a run of doubtful characters, with the one before and the one after. */
static void list_changes(Call *call, Cleaner *cleaner, Forms forms) {
    const uint32_t *at = cleaner->text.at;
    for (ptrdiff_t p = 0; p < cleaner->text.count; p++) {
        if (form_of(call, at[p]) >= 0) continue;
        const ptrdiff_t first = p, start = most(0, p - 1);
        while (form_of(call, at[p]) < 0) p++;
        if (p == first + 1 && form_of(call, at[first]) == ATTACHED) continue;
        const int32_t number = remembered_stretch(call, cleaner, at + start, p + 1 - start, forms);
        for (int32_t k = cleaner->firsts.at[number]; k < cleaner->firsts.at[number + 1]; k++) {
            Change change = cleaner->remembered.at[k];
            change.written.start += start;
            change.written.end += start;
            PUSH(call, cleaner->of_marks, change);
        }
    }
}

static void add_run(Call *call, Characters *out, const Characters *from, Extent run) {
    const ptrdiff_t length = run.end - run.start;
    RESERVE(call, *out, out->count + length + 1);
    if (length) memcpy(out->at + out->count, from->at + run.start, length * sizeof *out->at);
    out->count += length;
}

static void apply(Call *call, Cleaner *cleaner, const Changes *changes) {
    Characters *out = &cleaner->spare;
    int64_t done = out->count = 0;
    for (ptrdiff_t k = 0; k < changes->count; k++) {
        const Change change = changes->at[k];
        add_run(call, out, &cleaner->text, (Extent){.start = done, .end = change.written.start});
        add_run(call, out, &cleaner->plain, change.plain);
        done = change.written.end;
    }
    add_run(call, out, &cleaner->text, (Extent){.start = done, .end = cleaner->text.count});
    out->at[out->count] = 0;
    const Characters before = cleaner->text;
    cleaner->text = *out;
    cleaner->spare = before;
}

int clean_marks(Call *call, Cleaner *cleaner, const uint32_t *text, ptrdiff_t length, Forms forms) {
    cleaner->of_marks.count = cleaner->of_words.count = 0;
    RESERVE(call, cleaner->text, length + 1);
    cleaner->text.count = length;
    uint32_t *at = cleaner->text.at, all = 0;
    for (ptrdiff_t p = 0; p < length; p++) all |= at[p] = text[p];
    at[length] = 0;
    if (forms == AS_WRITTEN) return 0;
    int replaced = 0, doubtful = 0;
    for (ptrdiff_t p = 0; all >= 0x80 && p < length; p++) {
        const int32_t form = form_of(call, at[p]);
        if (form == (int32_t)at[p]) continue;
        if (form >= 0) at[p] = (uint32_t)form;
        replaced |= form >= 0;
        doubtful |= form < 0;
    }
    if (doubtful && forms != ONE_FOR_ONE) list_changes(call, cleaner, forms);
    if (cleaner->of_marks.count) apply(call, cleaner, &cleaner->of_marks);
    return replaced || cleaner->of_marks.count;
}

static int has_hyphen_at_line_end(const Characters *text) {
    int any = 0;
    for (ptrdiff_t p = 0; p < text->count; p++)
        any |= (text->at[p] == '\n') | (text->at[p] == '\r');
    for (ptrdiff_t p = 0; any && p < text->count; p++) {
        if (text->at[p] != '-' && text->at[p] != SOFT_HYPHEN) continue;
        const uint32_t *next = text->at + p + 1;
        while (*next == ' ' || *next == '\t') next++;
        if (*next == '\n' || *next == '\r') return 1;
    }
    return 0;
}

int mend_words(Call *call, Cleaner *cleaner, PyObject *mend) {
    if (!has_hyphen_at_line_end(&cleaner->text)) return 0;
    const Visit visit = visit_python(call);
    const ptrdiff_t remembered = cleaner->plain.count;
    PyObject *text = string_of_characters(call, cleaner->text.at, cleaner->text.count);
    PyObject *changes = keep(call, PyObject_CallFunctionObjArgs(mend, text, NULL));
    read_changes(call, cleaner, changes, cleaner->text.count, &cleaner->of_words);
    end_visit(call, visit);
    apply(call, cleaner, &cleaner->of_words);
    cleaner->plain.count = remembered;
    return cleaner->of_words.count > 0;
}

/* Edges are the starts and ends of the tokens in turn. */
static inline int64_t *edge_at(Extents *tokens, ptrdiff_t k) {
    return k % 2 ? &tokens->at[k / 2].end : &tokens->at[k / 2].start;
}

enum { WITHIN_A_FORM = -1 }; /* an edge such as that between the stops of an ellipsis */

/* Make the edges count characters as they were before the changes. */
static void undo(const Changes *changes, Extents *tokens) {
    const ptrdiff_t edges = 2 * tokens->count;
    ptrdiff_t k = 0;
    int64_t shift = 0;
    for (ptrdiff_t c = 0; c < changes->count; c++) {
        const Change change = changes->at[c];
        const int64_t opening = change.written.start - shift;
        const int64_t length = change.plain.end - change.plain.start;
        /* What was dropped at a token's edge is no part of that token. */
        for (; k < edges && *edge_at(tokens, k) < opening + (k % 2 || length); k++)
            if (*edge_at(tokens, k) != WITHIN_A_FORM) *edge_at(tokens, k) += shift;
        for (; k < edges && *edge_at(tokens, k) < opening + length; k++)
            *edge_at(tokens, k) = WITHIN_A_FORM;
        shift += change.written.end - change.written.start - length;
    }
    for (; k < edges; k++)
        if (*edge_at(tokens, k) != WITHIN_A_FORM) *edge_at(tokens, k) += shift;
}

void move_back(Call *call, const Cleaner *cleaner, Extents *tokens, Extents *written) {
    RESIZE(call, *written, tokens->count);
    if (tokens->count) memcpy(written->at, tokens->at, tokens->count * sizeof(Extent));
    if (!cleaner->of_words.count && !cleaner->of_marks.count) return;
    undo(&cleaner->of_words, written);
    undo(&cleaner->of_marks, written);
    ptrdiff_t kept = 0;
    for (ptrdiff_t k = 0; k < 2 * tokens->count; k++) {
        if (*edge_at(written, k) == WITHIN_A_FORM) continue;
        *edge_at(written, kept) = *edge_at(written, k);
        *edge_at(tokens, kept++) = *edge_at(tokens, k);
    }
    tokens->count = written->count = kept / 2;
}
