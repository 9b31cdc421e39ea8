/* The view `tokenkind`. A matcher takes the rest of a token, or NULL, and returns what is left
 * after it, or NULL if it does not match. The token is in lower case and ends in a 0. */
#include "views.h"

#define LONGEST 254 /* characters: the limit of an e-mail address */

typedef const char *Rest;

static inline int is_digit(char c) { return c >= '0' && c <= '9'; }
static inline int is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline int is_among(char c, const char *set) { return c && strchr(set, c); }
static inline int is_all(Rest rest) { return rest && !*rest; }

static inline Rest one_of(Rest rest, const char *set) {
    return rest && is_among(*rest, set) ? rest + 1 : NULL;
}

/* All the digits that are there, if they number from `fewest` to `limit`. */
static inline Rest digits(Rest rest, int fewest, int limit) {
    int count = 0;
    while (rest && is_digit(rest[count])) count++;
    return rest && count >= fewest && count <= limit ? rest + count : NULL;
}

/* Up to the first of these characters, or white space. */
static inline Rest run_without(Rest rest, const char *set) {
    while (*rest && !is_blank(*rest) && !is_among(*rest, set)) rest++;
    return rest;
}

/* One part of a host's name, with the dot after it. */
static Rest label(Rest rest) {
    const Rest end = rest ? run_without(rest, ".@/:") : NULL;
    return end != rest ? one_of(end, ".") : NULL;
}

/* Every label, since what follows them can hold no dot before a slash. */
static Rest host(Rest rest) {
    rest = label(rest);
    while (label(rest)) rest = label(rest);
    return rest;
}

static int is_email(Rest rest) {
    const Rest name_end = run_without(rest, "@");
    const Rest ending = name_end != rest ? host(one_of(name_end, "@")) : NULL;
    return ending && is_all(run_without(ending, "0123456789.@")) && strlen(ending) >= 2;
}

static int is_ip(Rest rest) {
    rest = digits(rest, 1, 3);
    for (int part = 0; part < 3; part++) rest = digits(one_of(rest, "."), 1, 3);
    return is_all(rest) || is_all(digits(one_of(rest, ":"), 1, LONGEST));
}

static int is_link(Rest rest) {
    static const char *const endings[] = {"com", "org", "net", "edu", "gov"};
    if (!(rest = host(rest))) return 0;
    for (size_t k = 0; k < sizeof endings / sizeof *endings; k++)
        if (!strcmp(rest, endings[k])) return 1;
    int letters = 0;
    while (rest[letters] >= 'a' && rest[letters] <= 'z') letters++;
    return letters >= 2 && letters <= 6 && rest[letters] == '/' && is_all(run_without(rest, ""));
}

static Rest after_month(Rest rest) { return one_of(digits(one_of(rest, "-/."), 1, 2), "-/."); }

static int is_date(Rest rest) {
    const Rest year = after_month(digits(rest, 1, 2));
    if (is_all(digits(year, 2, 2)) || is_all(digits(year, 4, 4))) return 1;
    return is_all(digits(after_month(digits(rest, 4, 4)), 1, 2));
}

static int is_time(Rest rest) {
    rest = digits(rest, 1, 2);
    for (int parts = 0; parts < 3; parts++, rest = digits(one_of(rest, ":"), 2, 2))
        if ((parts && is_all(rest)) || is_all(one_of(one_of(rest, "ap"), "m"))) return 1;
    return 0;
}

/* +1.713.555.0100 */
static int is_dotted_phone(Rest rest) {
    rest = digits(rest + (*rest == '+'), 2, 4);
    for (int parts = 1; parts <= 3; parts++) {
        rest = digits(one_of(rest, "."), 2, 4);
        if (is_all(digits(one_of(rest, "."), 4, 4))) return 1;
    }
    return 0;
}

/* (713)555-0100, but not the years 2017-2018. */
static int is_phone(Rest rest) {
    if (is_all(digits(one_of(digits(rest, 4, 4), "-"), 4, 4))) return 0;
    for (int k = 0; k < 2; k++) rest += is_among(*rest, "+(");
    for (int count = 1; is_digit(*rest); count++) {
        if (!*++rest) return count >= 7 && count <= 15;
        rest += *rest == ')';
        rest += is_among(*rest, "-/");
    }
    return 0;
}

Slice token_kind(Call *call, Word *word) {
    if (word->is_link) return LITERAL("link");
    const Slice text = word->text;
    if (!(word->traits & NOT_ALPHA) || word->length < 3 || word->length > LONGEST)
        return LITERAL("");
    const int has_dot = memchr(text.at, '.', text.size) != NULL;
    if (!has_dot && !is_digit(*text.at) && !is_among(*text.at, "+(")) return LITERAL("");
    /* No rule tells one character beyond ASCII from another, or from a 0. */
    char token[LONGEST + 1], *end = token;
    EACH_CHARACTER(c, text) *end++ = c && c < 0x80 ? ascii_lower[c] : '~';
    *end = 0;
    if (has_dot && is_email(token)) return LITERAL("email");
    if (has_dot && is_ip(token)) return LITERAL("ip");
    if (has_dot && is_link(token)) return LITERAL("link");
    if (is_date(token)) return LITERAL("date");
    if (is_time(token)) return LITERAL("time");
    return is_phone(token) || is_dotted_phone(token) ? LITERAL("phone") : LITERAL("");
}
