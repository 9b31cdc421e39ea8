#include "documents.h"

enum {
    SHORTEST_TELLING = 4, /* of the words in small letters */
    LONGEST_ABBREVIATION = 10,
};

static inline Slice after_first(Slice word) { return after(word, size_of_first(word, 1)); }

static const RepeatFacts *facts_of(Call *call, Types *types, int32_t id, DocumentWork *work) {
    RepeatFacts *facts = types->repeat_facts.at + id;
    if (facts->is_known) return facts;
    const Slice word = text_of_type(types, id);
    const int traits = traits_in(call, word);
    if (traits & HAS_LOWER_FORM)
        facts->letter_case = all_upper(traits_in(call, after_first(word))) ? CAPITALS : TITLE_CASE;
    if (traits & IS_ALPHA) {
        clear_bytes(call, &work->text);
        add_respelt(call, &work->text, word, FOLDED);
        facts->folded = hash_of(slice_of(&work->text)) | 1;
        facts->is_telling = facts->letter_case != SMALL_CASE || word.size >= SHORTEST_TELLING ||
                            (traits & BEYOND_ASCII);
    }
    if (origin_of(string_at(&types->words, id)) != WRITTEN) facts->letter_case = GUESSED_CASE;
    facts->is_known = 1;
    return facts;
}

static void add_lower(Call *call, Characters *out, Slice word, DocumentWork *work) {
    clear_bytes(call, &work->text);
    add_respelt(call, &work->text, word, LOWER);
    add_decoded(call, out, slice_of(&work->text));
}

/* Whether token t abbreviates the words before its bracket, as in "Wilson disease (WD)": whether
 * its letters come in order in the last few, the first at the start of one. That is the test of
 * Schwartz and Hearst (2003), but one capital is not enough: in "Sanchez (Spain)" the brackets say
 * where someone is from. */
static int abbreviates(Call *call, const Types *types, const int32_t *ids, ptrdiff_t t,
                       DocumentWork *work) {
    const Slice word = text_of_type(types, ids[t]);
    const ptrdiff_t length = length_of(word);
    if (length < 2 || length > LONGEST_ABBREVIATION) return 0;
    if (!(traits_in(call, word) & HAS_LOWER_FORM)) return 0;
    if (all_lower(traits_in(call, after_first(word)))) return 0;
    Characters *letters = &work->letters, *text = &work->full_form;
    letters->count = text->count = 0;
    add_lower(call, letters, word, work);
    for (ptrdiff_t k = most(0, t - 1 - least(length + 5, 2 * length)); k < t - 1; k++) {
        PUSH(call, *text, ' ');
        add_lower(call, text, text_of_type(types, ids[k]), work);
    }
    ptrdiff_t p = 1, matched = 0;
    for (ptrdiff_t k = 0; k < letters->count; k++) {
        if (!(traits_of(call, letters->at[k]) & IS_ALPHA)) continue;
        for (; p < text->count; p++) {
            const int opens_word = text->at[p - 1] == ' ' || text->at[p - 1] == '-';
            if (text->at[p] == letters->at[k] && (matched || opens_word)) break;
        }
        if (p++ >= text->count) return 0;
        matched++;
    }
    return matched > 0;
}

static inline int is_sign(const Types *types, int32_t id, const char *signs) {
    const Slice word = text_of_type(types, id);
    return word.size == 1 && *word.at && strchr(signs, *word.at);
}

void find_repeats(Call *call, Types *types, const Stream *stream, ptrdiff_t written,
                  Repeats *repeats, DocumentWork *work) {
    const ptrdiff_t tokens = stream->ids.count;
    COVER_TYPES(call, types, types->repeat_facts);
    RESIZE(call, repeats->words, tokens);
    RESIZE(call, repeats->cases, tokens);
    RESIZE(call, repeats->telling, tokens);
    RESIZE(call, repeats->definitions, tokens);
    FILL(repeats->words, -1);
    FILL(repeats->cases, 0);
    FILL(repeats->telling, 0);
    FILL(repeats->definitions, 0);
    repeats->word_count = 0;
    int bits = 1;
    while ((ptrdiff_t)1 << bits <= tokens + tokens / 4) bits++;
    RESIZE(call, work->slots, (ptrdiff_t)1 << bits);
    FILL(work->slots, 0);

    for (ptrdiff_t s = 0; s < sentence_count(stream); s++) {
        if (stream->documents[s] < 0) continue;
        const ptrdiff_t first = stream->starts.at[s], length = stream->starts.at[s + 1] - first;
        const int32_t *ids = stream->ids.at + first;
        for (ptrdiff_t t = 0; t < length; t++) {
            const RepeatFacts *facts = facts_of(call, types, ids[t], work);
            repeats->cases.at[first + t] = facts->letter_case;
            repeats->telling.at[first + t] = facts->is_telling;
            if (!facts->folded) continue;
            if (facts->letter_case != SMALL_CASE && t && t + 1 < length &&
                is_sign(types, ids[t - 1], "(") && is_sign(types, ids[t + 1], "),;"))
                repeats->definitions.at[first + t] = (char)abbreviates(call, types, ids, t, work);
            if (s >= written) continue;
            const uint64_t key = facts->folded + stream->documents[s] * 0x9E3779B97F4A7C15u;
            WordSlot *slot = work->slots.at + (key >> (64 - bits));
            while (slot->entry && slot->key != key)
                if (++slot == work->slots.at + work->slots.count) slot = work->slots.at;
            if (!slot->entry)
                *slot = (WordSlot){.key = key, .entry = (int32_t)++repeats->word_count};
            repeats->words.at[first + t] = slot->entry - 1;
        }
    }
}

/* The tokens are sorted by word, by counting. Each then reads a window of its word's run. */
void find_nearest(Call *call, Repeats *repeats, DocumentWork *work) {
    const ptrdiff_t tokens = repeats->words.count;
    const int32_t *words = repeats->words.at;
    RESIZE(call, work->ends, repeats->word_count + 1);
    RESIZE(call, work->in_order, tokens);
    RESIZE(call, repeats->others, NEAREST * tokens);
    FILL(work->ends, 0);
    FILL(repeats->others, -1);
    int32_t *ends = work->ends.at, *in_order = work->in_order.at;
    for (ptrdiff_t t = 0; t < tokens; t++) ends[words[t] + 1] += words[t] >= 0;
    for (ptrdiff_t w = 0; w < repeats->word_count; w++) ends[w + 1] += ends[w];
    for (ptrdiff_t t = 0; t < tokens; t++)
        if (words[t] >= 0) in_order[ends[words[t]]++] = (int32_t)t;
    for (ptrdiff_t w = 0, start = 0; w < repeats->word_count; start = ends[w++]) {
        for (ptrdiff_t own = start; own < ends[w]; own++) {
            const ptrdiff_t first = most(start, least(own - NEAREST / 2, ends[w] - NEAREST - 1));
            for (ptrdiff_t step = 0; step < NEAREST; step++) {
                const ptrdiff_t other = first + step + (first + step >= own);
                if (other >= ends[w]) break;
                repeats->others.at[step * tokens + in_order[own]] = in_order[other];
            }
        }
    }
}

void keep_telling(Repeats *repeats) {
    const ptrdiff_t tokens = repeats->telling.count;
    for (ptrdiff_t step = 0; step < NEAREST; step++)
        for (ptrdiff_t t = 0; t < tokens; t++)
            repeats->others.at[step * tokens + t] |= -!repeats->telling.at[t];
}

/* The case of a guessed word is unsure, as is the capital that opens a sentence. */
void code_recurrence(const Stream *stream, const Repeats *repeats, int32_t *codes) {
    enum { SEEN_SMALL = 1, SEEN_CAPITAL = 2, SEEN_UNSURE = 4, SETS = 8 };
    enum { NOT_TELLING = 1 + SETS * (OPENING_CASE + 1) };
    const ptrdiff_t tokens = stream->ids.count;
    /* Each code first holds the token's case, above the bits that the others are to set. */
    for (ptrdiff_t t = 0; t < tokens; t++) codes[t] = SETS * repeats->cases.at[t];
    for (ptrdiff_t s = 0; s < sentence_count(stream); s++) {
        const int32_t first = stream->starts.at[s];
        if (first < tokens && codes[first] == SETS * TITLE_CASE) codes[first] = SETS * OPENING_CASE;
    }
    static const int32_t seen[] = {[SMALL_CASE] = SEEN_SMALL,
                                   [TITLE_CASE] = SEEN_CAPITAL,
                                   [CAPITALS] = SEEN_CAPITAL,
                                   [GUESSED_CASE] = SEEN_UNSURE,
                                   [OPENING_CASE] = SEEN_UNSURE};
    /* Whether a token has others, or tells anything, cannot be predicted, so it takes no branch. */
    for (ptrdiff_t k = 0; k < NEAREST; k++)
        for (ptrdiff_t t = 0; t < tokens; t++) {
            const int32_t other = repeats->others.at[k * tokens + t];
            const int32_t if_any = -in_range(other, tokens);
            codes[t] |= seen[(uint32_t)codes[other & if_any] / SETS] & if_any;
        }
    for (ptrdiff_t s = 0; s < sentence_count(stream); s++) {
        const int32_t if_in_document = -(stream->documents[s] >= 0);
        for (ptrdiff_t t = stream->starts.at[s], end = stream->starts.at[s + 1]; t < end; t++) {
            const int32_t if_telling = -!!repeats->telling.at[t];
            codes[t] =
                (((1 + codes[t]) & if_telling) | (NOT_TELLING & ~if_telling)) & if_in_document;
        }
    }
}
