/* From a raw text to sentences of tokens: clean it, cut it, break it. Training and tagging both
 * take text through here. */
#ifndef CRFNER_SPLITTING_H
#define CRFNER_SPLITTING_H

#include "breaks.h"
#include "cleaning.h"
#include "tokens.h"

/* It starts as zeros, and then holds the last text that was split. */
typedef struct {
    Cleaner cleaner;
    Extents tokens, written; /* in `cleaner.text`, and in the text as it was written */
    Bytes opens;             /* for each token after the first, whether a sentence starts there */
    Bytes spare_opens;
    Ints spare;
} Split;

/* Into `cleaner->text`. Returns whether that differs from the text. */
int clean_text(Call *call, const Tokenizer *tokenizer, Cleaner *cleaner, const uint32_t *text,
               ptrdiff_t length);

/* Once the text is clean and `split->tokens` are found. Without `breaks` it is one sentence. */
void finish_split(Call *call, const Breaks *breaks, Split *split, const uint32_t *text,
                  ptrdiff_t length);

/* Whether a reader would see several in it, whatever a model does. */
int has_several_sentences(Call *call, const Breaks *breaks, Split *split);

/* A given token is cleaned by itself. One of which nothing would be left stays as it is. Returns
 * whether it is to be read as `cleaner->text`. */
int clean_token(Call *call, const Tokenizer *tokenizer, Cleaner *cleaner, const uint32_t *token,
                ptrdiff_t length);

#endif
