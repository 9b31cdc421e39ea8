#include "casing.h"

#include "bindings.h"

/* The bits of a word's letters. */
enum {
    KNOWN = 1 << 0,
    HAS_CAPITAL = 1 << 1,
    HAS_SMALL = 1 << 2,
    IS_PROSE = 1 << 3,
    ALL_SMALL = 1 << 4,
    OPENS_WITH_CAPITAL = 1 << 5,
    GOES_ON_IN_CAPITALS = 1 << 6,
};

enum {
    LONGEST_SMALL_WORD = 4, /* titles seldom leave a longer one in lower case */
    SMALL_WORDS = 40,       /* the corpus's commonest, which a title may leave in lower case */
    /* Evidence for Title Case is summed over a sentence's words, in tenths of a nat. No one word is
     * enough, since a name may hold any word. */
    ENOUGH = 45,
    AGAINST_SHORT = 25,
    AGAINST_LONG = 60,
    SHARP_S = 0xDF, /* which is often kept among capitals */
};

PyObject *open_casing(Call *call, PyObject *args) {
    PyObject *forms, *keys, *surprises;
    PARSE(call, args, "OOO", &forms, &keys, &surprises);
    Casing *casing;
    PyObject *capsule = open_capsule(call, "casing", sizeof *casing, (void **)&casing);
    open_table_of(call, &casing->forms, forms);
    open_table_of(call, &casing->keys, keys);
    const ptrdiff_t count = string_count(&casing->forms);
    expect(call, count == string_count(&casing->keys), "each form needs a key");
    const Array given = array_of(call, surprises, U8);
    expect(call, given.size == count, "each form needs its evidence");
    casing->surprises = given.data;
    return capsule;
}

typedef struct {
    Call *call;
    const Casing *casing;
    Types *types;
} Guesser;

static int work_out_letters(Call *call, Slice word) {
    int first = 0, rest = 0, length = 0;
    EACH_CHARACTER(c, word) {
        const int traits = traits_of(call, c) & ~(c == SHARP_S ? HAS_UPPER_FORM : 0);
        *(length ? &rest : &first) |= traits;
        length += length <= LONGEST_SMALL_WORD;
    }
    const int all = first | rest, is_long = length > LONGEST_SMALL_WORD;
    if (all_alpha(all) && all_lower(all))
        return KNOWN | ALL_SMALL | IS_PROSE * is_long |
               HAS_SMALL * !same(word, LITERAL("\xC3\x9F"));
    int letters = KNOWN;
    if (first & IS_UPPER) letters |= OPENS_WITH_CAPITAL | GOES_ON_IN_CAPITALS * all_upper(rest);
    if (is_long && link_opening(word)) return letters;
    return letters | (all & HAS_LOWER_FORM ? HAS_CAPITAL : 0) |
           (all & HAS_UPPER_FORM ? HAS_SMALL : 0);
}

static inline int letters_of(const Guesser *guesser, int32_t id) {
    CaseFacts *facts = guesser->types->case_facts.at + id;
    if (!facts->letters)
        facts->letters = (uint8_t)work_out_letters(guesser->call, text_of_type(guesser->types, id));
    return facts->letters;
}

/* Into the types' spare bytes, after one for an Origin. */
static Slice respelt(const Guesser *guesser, Slice word, Spelling spelling) {
    Call *call = guesser->call;
    Bytes *spare = &guesser->types->spare;
    Pool *before = call->pool;
    call->pool = &guesser->types->pool;
    clear_bytes(call, spare);
    spare->count = 1;
    if (spelling == SPELLINGS)
        add_bytes(call, spare, word);
    else
        add_respelt(call, spare, word, spelling);
    call->pool = before;
    return after(slice_of(spare), 1);
}

/* Of the word's usual form, or -1 if it has none. */
static int32_t row_of(const Guesser *guesser, int32_t id) {
    const Slice key = respelt(guesser, text_of_type(guesser->types, id), CASE_KEY);
    return find_string(&guesser->casing->keys, key);
}

/* Ask for the memory that `row_of` will read, so that a sentence's words do not wait in turn. */
static void anticipate_row_of(const Guesser *guesser, int32_t id) {
    const Slice key = respelt(guesser, text_of_type(guesser->types, id), CASE_KEY);
    prefetch_key(&guesser->casing->keys, key_of(key));
}

/* That a sentence which has this word after its first is in Title Case. */
static int evidence_of(const Guesser *guesser, int32_t id) {
    CaseFacts *facts = guesser->types->case_facts.at + id;
    if (facts->is_weighed) return facts->evidence;
    const int letters = letters_of(guesser, id);
    const int32_t row = letters & (OPENS_WITH_CAPITAL | ALL_SMALL) ? row_of(guesser, id) : -1;
    /* "US" and "WHO" are no common words, but a whole sentence may be in capitals but one. */
    if ((letters & OPENS_WITH_CAPITAL) && row >= 0)
        facts->evidence = guesser->casing->surprises[row] / (letters & GOES_ON_IN_CAPITALS ? 2 : 1);
    else if ((letters & ALL_SMALL) && (row < 0 || row >= SMALL_WORDS))
        facts->evidence = letters & IS_PROSE ? -AGAINST_LONG : -AGAINST_SHORT;
    facts->is_weighed = 1;
    return facts->evidence;
}

/* A word is read in its usual form if it has one, and otherwise in lower case. */
static int32_t guess_of(const Guesser *guesser, int32_t id) {
    Types *types = guesser->types;
    CaseFacts *facts = types->case_facts.at + id;
    if (facts->guess) return facts->guess;
    const int32_t row = row_of(guesser, id);
    if (row < 0)
        respelt(guesser, text_of_type(types, id), LOWER);
    else
        respelt(guesser, string_at(&guesser->casing->forms, row), SPELLINGS);
    types->spare.at[0] = (char)(row < 0 ? NEW_GUESS : USUAL_GUESS);
    return facts->guess = type_of(guesser->call, types, slice_of(&types->spare));
}

/* A capital and two long words in lower case settle that a sentence is ordinary. Types that were
 * met before are tried first, since they nearly always settle it without a look at any text. */
static int is_caseless(const Guesser *guesser, const int32_t *ids, int32_t length) {
    const CaseFacts *facts = guesser->types->case_facts.at;
    int capitals = 0, smalls = 0;
    for (int looks = 0; looks < 2; looks++) {
        capitals = smalls = 0;
        for (int32_t t = 0, prose = 0; t < length; t++) {
            const int letters = looks ? letters_of(guesser, ids[t]) : facts[ids[t]].letters;
            capitals += !!(letters & HAS_CAPITAL);
            smalls += !!(letters & HAS_SMALL);
            prose += !!(letters & IS_PROSE);
            if (capitals && prose >= 2) return 0;
        }
    }
    if (!capitals) return smalls > 0;
    if (capitals == 1) return 0; /* IBM, or Paris, may well be spelt so */
    if (!smalls) return 1;
    int32_t first = 0;
    while (first < length && !(facts[ids[first]].letters & (HAS_CAPITAL | HAS_SMALL))) first++;
    for (int32_t t = first + 1; t < length; t++)
        if ((facts[ids[t]].letters & OPENS_WITH_CAPITAL) && !facts[ids[t]].is_weighed)
            anticipate_row_of(guesser, ids[t]);
    int64_t evidence = 0;
    for (int32_t t = first + 1; t < length; t++)
        if (facts[ids[t]].letters & HAS_CAPITAL) evidence += evidence_of(guesser, ids[t]);
    /* Only capitals speak for Title Case, so the other words matter only if those are enough. */
    if (evidence < ENOUGH) return 0;
    for (int32_t t = first + 1; t < length; t++)
        if (!(facts[ids[t]].letters & HAS_CAPITAL)) evidence += evidence_of(guesser, ids[t]);
    return evidence >= ENOUGH;
}

int guess_case(Call *call, const Casing *casing, Types *types, Stream *stream, ptrdiff_t forced) {
    const Guesser guesser = {.call = call, .casing = casing, .types = types};
    COVER_TYPES(call, types, types->case_facts);
    const CaseFacts *facts = types->case_facts.at;
    for (ptrdiff_t t = 0; t < stream->ids.count; t++) PREFETCH(facts + stream->ids.at[t]);
    int any = 0;
    for (ptrdiff_t s = 0; s < sentence_count(stream); s++) {
        int32_t *ids = stream->ids.at + stream->starts.at[s];
        const int32_t length = stream->starts.at[s + 1] - stream->starts.at[s];
        if (s < forced && !is_caseless(&guesser, ids, length)) continue;
        for (int32_t t = 0; t < length; t++)
            if (!facts[ids[t]].guess) anticipate_row_of(&guesser, ids[t]);
        for (int32_t t = 0; t < length; t++) ids[t] = guess_of(&guesser, ids[t]);
        any = 1;
    }
    return any;
}

void weigh_types(Call *call, const Casing *casing, Types *types) {
    const Guesser guesser = {.call = call, .casing = casing, .types = types};
    COVER_TYPES(call, types, types->case_facts);
    for (int32_t id = 1; id < type_count(types); id++) evidence_of(&guesser, id);
}
