#include "views.h"

void open_word(Call *call, Word *word, Slice text, Origin origin) {
    word->text = text;
    word->origin = origin;
    /* One pass serves a word in ASCII. */
    RESERVE(call, word->plain_bytes, text.size + SPARE);
    char *lower = word->plain_bytes.at;
    int traits = 0, bits = 0;
    for (ptrdiff_t k = 0; k < text.size; k++) {
        const unsigned char byte = (unsigned char)text.at[k];
        lower[k] = ascii_lower[byte];
        traits |= known_traits[byte & 0x7F];
        bits |= byte;
    }
    word->plain_bytes.count = word->length = text.size;
    word->traits = traits;
    if (bits & 0x80) {
        word->traits = traits_in(call, text);
        word->length = length_of(text);
        word->plain_bytes.count = 0;
        add_respelt(call, &word->plain_bytes, text, PLAIN_LOWER);
    }
    word->plain = slice_of(&word->plain_bytes);
    ptrdiff_t opening = link_opening(text);
    word->is_link = opening && opening < text.size && !is_space(next_character(text, &opening));
    word->lower = word->is_link && word->length > 8 ? LITERAL("http://") : word->plain;
}

static inline void give(Values *values, Slice value) { values->each[values->count++] = value; }

/* The views of case have values of their own for a word whose case was guessed. */
static inline Slice mark_of(const Word *word) {
    if (word->origin == WRITTEN) return LITERAL("");
    return word->origin == USUAL_GUESS ? LITERAL("(usual)") : LITERAL("(new)");
}

static inline void give_marked(Call *call, Word *word, Values *values) {
    if (word->origin != WRITTEN) add_bytes(call, &word->made, mark_of(word));
    give(values, slice_of(&word->made));
}

/* Unicode counts ^ and ` as symbols, whose shape is not in ASCII. */
static inline int has_ascii_shapes(const Word *word) {
    if (!in_ascii(word)) return 0;
    int odd = 0;
    for (ptrdiff_t k = 0; (word->traits & NOT_ALPHA) && k < least(word->text.size, 40); k++)
        odd |= (word->text.at[k] == '^') | (word->text.at[k] == '`');
    return !odd;
}

/* The shapes of the first `read` characters, with runs cut at `run`, and `longest` in all. */
static inline void ascii_shape(Call *call, Word *word, int read, int run, int longest) {
    RESERVE(call, word->made, read + SPARE);
    char *made = word->made.at, last = 0;
    int size = 0, repeats = -1;
    for (ptrdiff_t k = 0, end = least(word->text.size, read); k < end; k++) {
        const char own = made[size] = ascii_shapes[(int)word->text.at[k]];
        repeats = (repeats + 1) * (own == last);
        size += repeats < run;
        last = own;
    }
    word->made.count = least(size, longest);
}

/* I-10 is X-d, and McKinney XxXx. */
static void shape(Call *call, Word *word) {
    if (has_ascii_shapes(word)) {
        ascii_shape(call, word, 40, 1, 8);
        return;
    }
    clear_bytes(call, &word->made);
    const Slice read = {word->text.at, size_of_first(word->text, 40)};
    Slice last = LITERAL("");
    int count = 0;
    EACH_CHARACTER(c, read) {
        const Slice own = spelling_of(call, c, SHAPED);
        if (!own.size || same(own, last)) continue;
        if (count++ < 8) add_bytes(call, &word->made, own);
        last = own;
    }
}

/* I-10 is X-dd, and McKinney XxXxxxx: runs are cut at four. */
static void long_shape(Call *call, Word *word) {
    if (has_ascii_shapes(word)) {
        ascii_shape(call, word, 16, 4, 16);
        return;
    }
    clear_bytes(call, &word->made);
    const Slice read = {word->text.at, size_of_first(word->text, 16)};
    ptrdiff_t last = -1, repeats = 0;
    EACH_CHARACTER(c, read) {
        const Slice own = spelling_of(call, c, SHAPED);
        EACH_CHARACTER(part, own) {
            repeats = part == last ? repeats + 1 : 0;
            if (repeats < 4) add_character(call, &word->made, part);
            last = part;
        }
    }
}

static void letter_case(Call *call, Word *word) {
    ptrdiff_t start = 0;
    const int first = word->length ? traits_of(call, next_character(word->text, &start)) : 0;
    clear_bytes(call, &word->made);
    if (all_upper(word->traits))
        add_bytes(call, &word->made, LITERAL("upper"));
    else
        add_bytes(call, &word->made, first & IS_UPPER ? LITERAL("title") : LITERAL("other"));
}

static inline int is_marked(const Word *word) {
    return word->length && (*word->text.at == '@' || *word->text.at == '#');
}

static void tweet(const Word *word, Values *values) {
    if (word->length > 1 && is_marked(word))
        give(values, *word->text.at == '@' ? LITERAL("handle") : LITERAL("hashtag"));
    else if (word->is_link)
        give(values, LITERAL("url"));
    else if (same(word->text, LITERAL("RT")))
        give(values, LITERAL("retweet"));
}

static inline ptrdiff_t run_between(Slice text, ptrdiff_t p, char low, char high) {
    while (p < text.size && text.at[p] >= low && text.at[p] <= high) p++;
    return p;
}

/* The words that are run together in a hashtag or a name: #MeyerlandFlood. */
static void humps(Call *call, Word *word, Values *values) {
    enum { READ = 60, MOST_HUMPS = 6 };
    if (word->is_link || (all_alpha(word->traits) && all_lower(word->traits))) return;
    Slice text = word->text;
    text.size = in_ascii(word) ? least(text.size, READ) : size_of_first(text, READ);
    const char *lower = word->plain.at;
    if (!in_ascii(word)) {
        RESERVE(call, word->made, text.size + SPARE);
        for (ptrdiff_t k = 0; k < text.size; k++)
            word->made.at[k] = ascii_lower[(unsigned char)text.at[k]];
        lower = word->made.at;
    }
    for (ptrdiff_t start = 0; start < text.size && values->count < MOST_HUMPS;) {
        ptrdiff_t end = run_between(text, start, '0', '9');
        if (end == start) {
            end = run_between(text, start, 'A', 'Z');
            const ptrdiff_t after_smalls = run_between(text, end, 'a', 'z');
            if (end - start <= 1)
                end = after_smalls;
            else if (after_smalls > end)
                end--; /* that capital opens the next */
        }
        if (end > start) give(values, (Slice){lower + start, end - start});
        start = most(end, start + 1);
    }
    if (values->count == 1 && !is_marked(word)) values->count = 0;
}

/* The distinct runs of so many characters, with < and > for the word's ends. */
static void grams(Call *call, Word *word, ptrdiff_t size, Values *values) {
    clear_bytes(call, &word->made);
    add_bytes(call, &word->made, LITERAL("<"));
    add_bytes(call, &word->made, (Slice){word->lower.at, size_of_first(word->lower, 16)});
    add_bytes(call, &word->made, LITERAL(">"));
    Slice rest = slice_of(&word->made);
    for (ptrdiff_t left = length_of(rest); left >= size; left--) {
        const Slice gram = {rest.at, size_of_first(rest, size)};
        int is_new = 1;
        for (int k = 0; k < values->count; k++) is_new &= !same(values->each[k], gram);
        if (is_new) give(values, gram);
        rest = after(rest, size_of_first(rest, 1));
    }
}

void view_word(Call *call, Word *word, TextRule rule, ptrdiff_t size, Values *values) {
    static const char lengths[13][2 + SPARE] = {"0", "1", "2", "3",  "4",  "5", "6",
                                                "7", "8", "9", "10", "11", "12"};
    values->count = 0;
    switch (rule) {
        case BIAS:
            give(values, LITERAL("1"));
            break;
        case WORD:
            give(values, word->origin == WRITTEN ? word->text : mark_of(word));
            break;
        case LOWER_WORD:
            give(values, word->lower);
            break;
        case SHAPE:
            shape(call, word);
            give_marked(call, word, values);
            break;
        case BARE_SHAPE:
            shape(call, word);
            give(values, slice_of(&word->made));
            break;
        case LONG_SHAPE:
            long_shape(call, word);
            give_marked(call, word, values);
            break;
        case CASE:
            letter_case(call, word);
            give_marked(call, word, values);
            break;
        case DIGITS: /* fm0000 */
            if (!(word->traits & IS_DECIMAL)) break;
            clear_bytes(call, &word->made);
            add_with_zeros(call, &word->made, word->lower);
            give(values, slice_of(&word->made));
            break;
        case LENGTH:
            give(values, (Slice){lengths[least(word->length, 12)], 1 + (word->length > 9)});
            break;
        case TWEET:
            tweet(word, values);
            break;
        case HUMPS:
            humps(call, word, values);
            break;
        case TOKEN_KIND:
            *values->each = token_kind(call, word);
            values->count = values->each->size > 0;
            break;
        case PREFIX:
            if (word->length >= size) give(values, prefix(word, size));
            break;
        case SUFFIX:
            if (word->length >= size) give(values, suffix(word, size));
            break;
        case GRAMS:
            grams(call, word, most(size, 1), values);
            break;
        case NO_TEXT:
            break;
    }
}
