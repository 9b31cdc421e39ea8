/* Where the tokens of a clean text lie. A Tokenizer of corpus/tokenizer.py. */
#ifndef CRFNER_TOKENS_H
#define CRFNER_TOKENS_H

#include "string_table.h"

// clang-format off
#define EACH_SWITCH(DO)                                                                       \
    DO(by_character) DO(by_space) DO(cleans) DO(any_case) DO(urls) DO(international_emails)   \
    DO(handles) DO(hashtags) DO(html_entities) DO(word_hyphens) DO(mixed_hyphens)             \
    DO(number_hyphens) DO(word_slashes) DO(number_slashes) DO(ampersands) DO(decimals)        \
    DO(times) DO(hours) DO(currency) DO(percentages) DO(apostrophes) DO(possessives)          \
    DO(contractions) DO(acronyms) DO(initials) DO(domains) DO(ellipses) DO(dashes)            \
    DO(exclamations) DO(emoticons) DO(ideographic_words) DO(underscores) DO(humps)            \
    DO(numbered_words) DO(elisions)
// clang-format on

typedef struct {
#define DECLARE(name) char name;
    EACH_SWITCH(DECLARE)
} Switches;

/* A few short words, such as the abbreviations. */
typedef struct {
    StringTable table;
    ptrdiff_t longest; /* in characters */
} WordList;
#define LONGEST_LISTED 64

typedef struct {
    Pool pool;
    Switches keep;
    WordList abbreviations, elisions, prefixes, suffixes;
    PyObject *mend;
} Tokenizer;

PyObject *open_tokenizer(Call *call, PyObject *args);

/* The first `limit` tokens, which cover all but the white space. */
void cut_text(Call *call, const Tokenizer *tokenizer, const Characters *text, ptrdiff_t limit,
              Extents *tokens);

/* For each character, which of its places in a word a segmenter may give it. The rows of _PLACES
 * in model/allowed.py; EXACTLY + p allows place p alone. */
enum { ANY_PLACE, GOES_ON, OPENS, EXACTLY };
/* `text[length]` must be 0. */
void limit_places(Call *call, const uint32_t *text, ptrdiff_t length, char *limits);

void prepare_classes(void);

#endif
