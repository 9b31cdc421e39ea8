/* The built-in views of a word. Stored models name them, so what one gives must never change.
 * tests/features/reference_views.py has the same views in Python. */
#ifndef CRFNER_VIEWS_H
#define CRFNER_VIEWS_H

#include "types.h"

/* In the order of TEXT_RULES in features/views.py. */
typedef enum {
    BIAS,
    WORD,
    LOWER_WORD,
    SHAPE,
    LONG_SHAPE,
    DIGITS,
    LENGTH,
    CASE,
    TWEET,
    HUMPS,
    TOKEN_KIND,
    PREFIX,
    SUFFIX,
    GRAMS,
    BARE_SHAPE,
    NO_TEXT,
} TextRule;

/* It starts as zeros, and serves for one word after another. */
typedef struct {
    Slice text;
    Slice plain; /* in lower case, with compatibility forms made plain */
    Slice lower; /* the same, but every link is alike */
    ptrdiff_t length;
    int traits, is_link;
    Origin origin;
    Bytes plain_bytes, made;
} Word;

void open_word(Call *call, Word *word, Slice text, Origin origin);

static inline int in_ascii(const Word *word) { return !(word->traits & BEYOND_ASCII); }

static inline Slice prefix(const Word *word, ptrdiff_t size) {
    const Slice lower = word->lower;
    return (Slice){lower.at, in_ascii(word) ? least(size, lower.size) : size_of_first(lower, size)};
}

static inline Slice suffix(const Word *word, ptrdiff_t size) {
    if (in_ascii(word)) return after(word->lower, most(0, word->lower.size - size));
    ptrdiff_t start = word->lower.size;
    while (size && start) size -= !continues_character(word->lower.at[--start]);
    return after(word->lower, start);
}

#define MOST_VALUES 18

/* They are valid until the next view of the word. */
typedef struct {
    int count;
    Slice each[MOST_VALUES];
} Values;

void view_word(Call *call, Word *word, TextRule rule, ptrdiff_t size, Values *values);

/* An e-mail address, a link, an IP address, a date, a time or a telephone number; or empty. */
Slice token_kind(Call *call, Word *word);

#endif
