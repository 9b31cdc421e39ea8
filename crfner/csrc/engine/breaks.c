#include "breaks.h"

enum {
    NEAR = 12,         /* tokens */
    WIDEST_WRAP = 120, /* characters */
    LONGEST_ABBREVIATED = 8,
};
/* Of the widest line. Proportional type fills a line with more characters or fewer. */
#define FULL 0.8

void read_breaks(Call *call, PyObject *spec, Breaks *breaks) {
    breaks->lines = flag_field(call, spec, "lines");
    breaks->stops = flag_field(call, spec, "stops");
    breaks->any_case = flag_field(call, spec, "any_case");
    open_table_of(call, &breaks->abbreviated, field(call, spec, "abbreviated"));
}

static inline ptrdiff_t token_length(const Cut *cut, ptrdiff_t t) {
    return cut->tokens[t].end - cut->tokens[t].start;
}

static inline const uint32_t *token_at(const Cut *cut, ptrdiff_t t) {
    return cut->at + cut->tokens[t].start;
}

/* Its character, or 0 if it has several. */
static inline uint32_t sole_character(const Cut *cut, ptrdiff_t t) {
    return token_length(cut, t) == 1 ? *token_at(cut, t) : 0;
}

static inline int repeats(const Cut *cut, ptrdiff_t t, uint32_t c, ptrdiff_t times) {
    if (token_length(cut, t) != times) return 0;
    while (times && token_at(cut, t)[times - 1] == c) times--;
    return !times;
}

static int is_stop(const Cut *cut, ptrdiff_t t) {
    static const uint32_t stops[] = U".!?\u3002\uFF01\uFF1F\u061F\u0964\u1362\u2026";
    const uint32_t c = sole_character(cut, t);
    for (const uint32_t *stop = stops; c && *stop; stop++)
        if (c == *stop) return 1;
    return repeats(cut, t, '.', 3);
}

static int is_closer(const Cut *cut, ptrdiff_t t) {
    static const uint32_t closers[] = U"\"')]\u201D\u2019\u300D\u300F\uFF09";
    const uint32_t c = sole_character(cut, t);
    for (const uint32_t *closer = closers; c && *closer; closer++)
        if (c == *closer) return 1;
    return repeats(cut, t, '\'', 2);
}

static int traits_of_tokens(Call *call, const Cut *cut, ptrdiff_t first, ptrdiff_t last) {
    int traits = 0;
    for (ptrdiff_t t = most(first, 0); t < least(last, cut->count); t++)
        for (ptrdiff_t k = 0; k < token_length(cut, t); k++)
            traits |= traits_of(call, token_at(cut, t)[k]);
    return traits;
}

/* As str.istitle. */
static int is_title(Call *call, const Cut *cut, ptrdiff_t t) {
    int any = 0, after_cased = 0;
    for (ptrdiff_t k = 0; k < token_length(cut, t); k++) {
        const int traits = traits_of(call, token_at(cut, t)[k]);
        const int capital = traits & (IS_UPPER | IS_TITLE), small = traits & IS_LOWER;
        if (capital ? after_cased : small && !after_cased) return 0;
        after_cased = capital || small;
        any |= after_cased;
    }
    return any;
}

static int is_abbreviated(const Breaks *breaks, const Cut *cut, ptrdiff_t t) {
    enum { KELVIN_SIGN = 0x212A };
    char lower[LONGEST_ABBREVIATED + SPARE] = {0};
    if (token_length(cut, t) > LONGEST_ABBREVIATED) return 0;
    for (ptrdiff_t k = 0; k < token_length(cut, t); k++) {
        const uint32_t c = token_at(cut, t)[k];
        lower[k] = c < 0x80 ? ascii_lower[c] : c == KELVIN_SIGN ? 'k' : 0;
    }
    return find_string(&breaks->abbreviated, (Slice){lower, token_length(cut, t)}) >= 0;
}

/* Not after St or J with its full stop, nor before a number, nor before a small letter unless the
 * text has no capitals there. */
static int ends_sentence(Call *call, const Breaks *breaks, int any_case, const Cut *cut,
                         ptrdiff_t gap) {
    const ptrdiff_t last = gap - 1 - (gap > 1 && is_closer(cut, gap - 1));
    if (!is_stop(cut, last) || is_stop(cut, gap) || is_closer(cut, gap)) return 0;
    if (sole_character(cut, last) != '.') return 1;
    const int next = token_length(cut, gap) ? traits_of(call, *token_at(cut, gap)) : 0;
    if (next & IS_DIGIT) return 0;
    if (last && token_length(cut, last - 1) <= 3 && is_title(call, cut, last - 1)) return 0;
    const int small = next & IS_LOWER;
    if (!any_case) return !small;
    if (last && is_abbreviated(breaks, cut, last - 1))
        if (small || all_upper(traits_of_tokens(call, cut, last - 1, last))) return 0;
    return !small || all_lower(traits_of_tokens(call, cut, gap - NEAR, gap + NEAR));
}

void mark_stops(Call *call, const Breaks *breaks, int any_case, const Cut *cut, char *opens) {
    for (ptrdiff_t gap = 1; gap < cut->count; gap++) {
        const ptrdiff_t length = token_length(cut, gap - 1);
        const uint32_t c = length && length <= 3 ? *token_at(cut, gap - 1) : 'a';
        const int is_word = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        if (!is_word && ends_sentence(call, breaks, any_case, cut, gap)) opens[gap] = 1;
    }
}

static inline int ends_paragraph(uint32_t c) { return (c == '\f') | (c == 0x2029); }

static inline int ends_line(uint32_t c) {
    return (c - '\n' <= '\r' - '\n') | (c == 0x85) | ((c | 1) == 0x2029);
}

int has_line_end(const uint32_t *text, ptrdiff_t length) {
    int any = 0;
    for (ptrdiff_t p = 0; p < length; p++) any |= ends_line(text[p]);
    return any;
}

typedef enum { SAME_LINE, NEW_LINE, NEW_PARAGRAPH } Gap;

/* Searched from the start of the token before, since a broken word holds a line end too. */
static Gap gap_before(const Cut *cut, ptrdiff_t t) {
    Gap gap = SAME_LINE;
    const int64_t start = cut->tokens[t - 1].start;
    for (int64_t p = start; p < cut->tokens[t].start; p++) {
        const uint32_t c = cut->at[p];
        if (!ends_line(c) || (c == '\n' && p > start && cut->at[p - 1] == '\r')) continue;
        if (gap == NEW_LINE || ends_paragraph(c)) return NEW_PARAGRAPH;
        gap = NEW_LINE;
    }
    return gap;
}

/* Whether the line would have had room for the next one's first token. */
static int is_short(const Cut *cut, const int32_t *line, int64_t width) {
    const int32_t first = line[0], next = line[1];
    return next - first < 3 || cut->tokens[next].end - cut->tokens[first].start <= FULL * width;
}

/* All of a paragraph's line ends but those made by wrapping, as in an e-mail or a PDF file. Text is
 * wrapped if most lines end only because the next token would not have fitted. `lines` has the
 * first token of each, and then the paragraph's end. */
static void mark_meant_line_ends(const Cut *cut, const Ints *lines, char *opens) {
    const ptrdiff_t ends = lines->count - 2;
    int64_t width = 0, shorts = 0;
    for (ptrdiff_t k = 0; k <= ends; k++)
        width =
            most(width, cut->tokens[lines->at[k + 1] - 1].end - cut->tokens[lines->at[k]].start);
    for (ptrdiff_t k = 0; k < ends; k++) shorts += is_short(cut, lines->at + k, width);
    const int wrapped = width <= WIDEST_WRAP && 3 * shorts <= ends;
    for (ptrdiff_t k = 0; k < ends; k++)
        if (!wrapped || is_short(cut, lines->at + k, width)) opens[lines->at[k + 1]] = 1;
}

void mark_lines(Call *call, const Breaks *breaks, const Cut *cut, Ints *lines, char *opens) {
    lines->count = 0;
    PUSH(call, *lines, 0);
    for (ptrdiff_t t = 1; t <= cut->count; t++) {
        const Gap gap = t < cut->count ? gap_before(cut, t) : NEW_PARAGRAPH;
        if (gap != SAME_LINE) PUSH(call, *lines, (int32_t)t);
        if (gap != NEW_PARAGRAPH) continue;
        if (breaks->lines) mark_meant_line_ends(cut, lines, opens);
        if (t < cut->count) opens[t] = 1;
        lines->count = 0;
        PUSH(call, *lines, (int32_t)t);
    }
}
