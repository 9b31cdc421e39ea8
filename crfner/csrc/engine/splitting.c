#include "splitting.h"

static Forms forms_for(const Tokenizer *tokenizer) {
    return tokenizer->keep.by_character ? NO_LONGER : ANY_LENGTH;
}

int clean_text(Call *call, const Tokenizer *tokenizer, Cleaner *cleaner, const uint32_t *text,
               ptrdiff_t length) {
    if (!tokenizer->keep.cleans) return clean_marks(call, cleaner, text, length, AS_WRITTEN);
    const int changed = clean_marks(call, cleaner, text, length, forms_for(tokenizer));
    return mend_words(call, cleaner, tokenizer->mend) || changed;
}

int clean_token(Call *call, const Tokenizer *tokenizer, Cleaner *cleaner, const uint32_t *token,
                ptrdiff_t length) {
    return clean_marks(call, cleaner, token, length, forms_for(tokenizer)) && cleaner->text.count;
}

static Cut clean_cut(const Split *split) {
    return (Cut){
        .at = split->cleaner.text.at,
        .length = split->cleaner.text.count,
        .tokens = split->tokens.at,
        .count = split->tokens.count,
    };
}

static char *cleared(Call *call, Bytes *opens, ptrdiff_t count) {
    RESIZE(call, *opens, count);
    return FILL(*opens, 0);
}

static ptrdiff_t newlines_in(const Cut *cut) {
    ptrdiff_t count = 0;
    for (ptrdiff_t p = 0; p < cut->length; p++)
        count += (cut->at[p] == '\n') | (cut->at[p] == '\r');
    return count;
}

void finish_split(Call *call, const Breaks *breaks, Split *split, const uint32_t *text,
                  ptrdiff_t length) {
    move_back(call, &split->cleaner, &split->tokens, &split->written);
    expect(call, split->tokens.count < INT32_MAX / 2, "a text has too many tokens");
    const Cut cut = clean_cut(split);
    char *opens = cleared(call, &split->opens, cut.count);
    if (!breaks) return;
    if (has_line_end(cut.at, cut.length)) {
        mark_lines(call, breaks, &cut, &split->spare, opens);
        const Cut written = {
            .at = text, .length = length, .tokens = split->written.at, .count = cut.count};
        /* Mending a word joins two lines, which hides that the text was wrapped. */
        if (split->cleaner.of_words.count && newlines_in(&written) != newlines_in(&cut)) {
            char *as_written = cleared(call, &split->spare_opens, cut.count);
            mark_lines(call, breaks, &written, &split->spare, as_written);
            for (ptrdiff_t t = 0; t < cut.count; t++) opens[t] &= as_written[t];
        }
    }
    if (breaks->stops) mark_stops(call, breaks, breaks->any_case, &cut, opens);
}

int has_several_sentences(Call *call, const Breaks *breaks, Split *split) {
    const Cut cut = clean_cut(split);
    char *opens = cleared(call, &split->spare_opens, cut.count);
    mark_stops(call, breaks, 1, &cut, opens);
    return memchr(opens, 1, cut.count) != NULL;
}
