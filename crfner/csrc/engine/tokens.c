#include "tokens.h"

#include "token_rules.h"

static void open_list(Call *call, WordList *list, PyObject *spec, const char *name) {
    open_table_of(call, &list->table, field(call, spec, name));
    for (ptrdiff_t k = 0; k < string_count(&list->table); k++)
        list->longest = most(list->longest, length_of(string_at(&list->table, k)));
    expect(call, list->longest <= LONGEST_LISTED, "a tokenizer's listed word is too long");
}

PyObject *open_tokenizer(Call *call, PyObject *args) {
    PyObject *spec, *mend;
    PARSE(call, args, "OO", &spec, &mend);
    Tokenizer *tokenizer;
    PyObject *capsule = open_capsule(call, "tokenizer", sizeof *tokenizer, (void **)&tokenizer);
#define READ(name) tokenizer->keep.name = (char)flag_field(call, spec, #name);
    EACH_SWITCH(READ)
    open_list(call, &tokenizer->abbreviations, spec, "abbreviations");
    open_list(call, &tokenizer->elisions, spec, "elisions");
    open_list(call, &tokenizer->prefixes, spec, "prefixes");
    open_list(call, &tokenizer->suffixes, spec, "suffixes");
    tokenizer->mend = hold(call, mend);
    return capsule;
}

static void learn_classes(Call *call, uint32_t c) {
    const Visit visit = visit_python(call);
    PyObject *bits = keep(call, PyObject_CallFunction(definition(call, "classes_of"), "C", (int)c));
    const long value = PyLong_AsLong(bits);
    if (PyErr_Occurred()) fail(call);
    classes[c] = (uint32_t)((value & (SMALL - 1)) | CLASSIFIED);
    end_visit(call, visit);
}

static void classify(Call *call, const uint32_t *text, ptrdiff_t length) {
    uint32_t all = 0;
    for (Place p = 0; p < length; p++) all |= text[p];
    for (Place p = 0; all >= 0x80 && p < length; p++)
        if (!classes[text[p]]) learn_classes(call, text[p]);
}

static int has_scheme(const Text *text, Place start, Place end) {
    for (Place p = start; p + 3 <= end; p++)
        if (literal(text, p, "://")) return 1;
    return 0;
}

static int cuts_within(const Tokenizer *tokenizer) {
    const Switches *keep = &tokenizer->keep;
    if (keep->by_space) return 0;
    if (tokenizer->prefixes.longest || tokenizer->suffixes.longest) return 1;
    return !(keep->underscores && keep->humps && keep->numbered_words);
}

void cut_text(Call *call, const Tokenizer *tokenizer, const Characters *characters, ptrdiff_t limit,
              Extents *tokens) {
    const Text own = {
        .at = characters->at,
        .length = characters->count,
        .keep = tokenizer->keep,
        .tokenizer = tokenizer,
    };
    const Text *text = &own;
    tokens->count = 0;
    if (own.keep.by_character) {
        for (Place p = 0; p < own.length && tokens->count < limit; p++)
            if (!is_space(AT(p))) PUSH(call, *tokens, (Extent){.start = p, .end = p + 1});
        return;
    }
    classify(call, own.at, own.length);
    const int finer = cuts_within(tokenizer);
    for (Place p = 0; p < own.length && tokens->count < limit;) {
        if (is_blank(text, p)) {
            p++;
            continue;
        }
        const Place start = p, end = extensions(text, token(text, p));
        if (finer && !has_scheme(text, start, end)) {
            for (Place cut = start + 1; cut < end; cut++) {
                if (!is_cut_within(text, start, cut, end)) continue;
                PUSH(call, *tokens, (Extent){.start = p, .end = cut});
                p = cut;
            }
        }
        PUSH(call, *tokens, (Extent){.start = p, .end = end});
        p = end + (AT(end) == ' ');
    }
    tokens->count = least(tokens->count, most(limit, 0));
}

static inline int is_emoji(uint32_t c) {
    return (c >= 0x2600 && c < 0x27C0) || (c >= 0x1F000 && c < 0x1FB00);
}

/* No run that must stay whole is cut. Each emoji, link and address is also a word by itself, since
 * training text has few or none. */
void limit_places(Call *call, const uint32_t *characters, ptrdiff_t length, char *limits) {
    const Text own = {.at = characters, .length = length}, *text = &own;
    classify(call, characters, length);
    int follows_word = 0;
    for (Place p = 0, end; p < length; p = end) {
        const int may_go_on = IS(p, ALPHABETIC | DIGIT | FLAG_HALF) | IS(p + 1, EXTENDER);
        end = may_go_on ? unbreakable(text, p) : p + 1;
        int is_word = is_emoji(AT(p));
        for (Place k = p + 1; k < end; k++) {
            limits[k] = GOES_ON;
            is_word |= is_emoji(AT(k)) || is_one_of(AT(k), "/@");
        }
        limits[p] = is_word || follows_word ? OPENS : ANY_PLACE;
        follows_word = is_word;
    }
}

void prepare_classes(void) {
    const uint32_t letter = LETTER | ALPHABETIC | ANY_LETTER | WORD_CHARACTER;
    for (int c = 0; c < 128; c++) classes[c] = CLASSIFIED | is_one_of(c, " \t\n\v\f\r") * SPACE;
    for (int c = 'a'; c <= 'z'; c++) classes[c] |= letter | SMALL | LOWER_CASE;
    for (int c = 'A'; c <= 'Z'; c++) classes[c] |= letter | CAPITAL | UPPER_CASE;
    for (int c = '0'; c <= '9'; c++) classes[c] |= DIGIT | ASCII_DIGIT | WORD_CHARACTER;
    classes['_'] |= UNDERSCORE | WORD_CHARACTER;
    for (int c = 0x4E00; is_common_ideograph(c); c++)
        classes[c] = CLASSIFIED | UNSPACED | ANY_LETTER | WORD_CHARACTER;
}
