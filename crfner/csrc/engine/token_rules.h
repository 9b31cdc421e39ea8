/* The rules that find tokens. Part of tokens.c.
 *
 * A rule is given the place where a token starts, and returns where that token ends, or 0 if the
 * rule does not apply. tests/corpus/test_token_rules.py has the same rules as regular
 * expressions. */

enum {
    /* One bit for each of _CLASSES in characters.py, in that order. */
    LETTER = 1 << 0,
    DIGIT = 1 << 1,
    MARK = 1 << 2,
    SPACE = 1 << 3,
    UNSPACED = 1 << 4,
    KATAKANA = 1 << 5,
    IN_KATAKANA = 1 << 6,
    EXTENDER = 1 << 7,
    PICTURE = 1 << 8,
    FLAG_HALF = 1 << 9,
    ALPHABETIC = 1 << 10,
    COMBINING = 1 << 11,
    UPPER_CASE = 1 << 12,
    LOWER_CASE = 1 << 13,
    ANY_LETTER = 1 << 14,
    WORD_CHARACTER = 1 << 15,
    /* These are of ASCII alone. */
    SMALL = 1 << 16,
    CAPITAL = 1 << 17,
    ASCII_DIGIT = 1 << 18,
    UNDERSCORE = 1 << 19,
    CLASSIFIED = 1 << 20,
    ASCII_LETTER = SMALL | CAPITAL,
    IN_WORD = LETTER | DIGIT | MARK | UNDERSCORE,
};

static uint32_t classes[CODE_POINTS]; /* 0 until Python has been asked */

/* `at` ends in a 0, which is of no class, so a rule that stops at a mismatch stays within it. */
typedef struct {
    const uint32_t *at;
    ptrdiff_t length;
    Switches keep;
    const Tokenizer *tokenizer;
} Text;

typedef ptrdiff_t Place;
#define RULE(name) static inline Place name(const Text *text, Place p)
#define AT(place) (text->at[place])
#define IS(place, class) (classes[AT(place)] & (class))
#define WORD_ENDS(place) (!IS(place, IN_WORD))

static inline Place run_of(const Text *text, Place p, int class) {
    while (IS(p, class)) p++;
    return p;
}

static inline int is_one_of(uint32_t character, const char *set) {
    for (; *set; set++)
        if (character == (uint32_t)*set) return 1;
    return 0;
}

/* Past at most `most` characters that are of the class or in the set. */
static inline Place short_run(const Text *text, Place p, ptrdiff_t most, int class,
                              const char *set) {
    for (; most && (IS(p, class) || is_one_of(AT(p), set)); most--) p++;
    return p;
}

static inline int is_apostrophe(uint32_t character) {
    return character == '\'' || character == 0x2019;
}

static inline Place literal(const Text *text, Place p, const char *word) {
    for (; *word; word++, p++)
        if (AT(p) != (uint32_t)*word) return 0;
    return p;
}

/* As `literal`, in either case. U+017F is the long s. */
static inline Place caseless(const Text *text, Place p, const char *word) {
    for (; *word; word++, p++)
        if ((IS(p, CAPITAL) ? AT(p) + 'a' - 'A' : AT(p) == 0x17F ? 's' : AT(p)) != (uint32_t)*word)
            return 0;
    return p;
}

/* It gives back any punctuation at its end, which is likelier to be the sentence's. */
static inline Place url(const Text *text, Place p, int letters) {
    Place rest = caseless(text, p, "http://");
    if (!rest) rest = caseless(text, p, "https://");
    if (!rest) rest = caseless(text, p, "www.");
    if (!rest) return 0;
    for (Place end = 0;; rest++) {
        if (IS(rest, letters | ASCII_DIGIT) || is_one_of(AT(rest), "#/=_~"))
            end = rest + 1;
        else if (!is_one_of(AT(rest), "!$%&'()*+,-.:;?@"))
            return end;
    }
}

/* The bounds are the standard's, and keep a failed search for the @ from being quadratic. */
RULE(email) {
    const int letters = text->keep.international_emails ? LETTER | COMBINING : ASCII_LETTER;
    if (!IS(p, (letters & ~COMBINING) | ASCII_DIGIT)) return 0;
    p = short_run(text, p, 64, letters | ASCII_DIGIT, "._+-");
    if (AT(p++) != '@') return 0;
    Place end = 0;
    for (int labels = 0; labels < 8; labels++) {
        const Place dot = short_run(text, p, 63, letters | ASCII_DIGIT, "-");
        if (dot == p || AT(dot) != '.') break;
        p = dot + 1;
        /* A top-level domain is in one script, so a Korean particle after .com is no part of it. */
        const Place last = short_run(text, p, 24, IS(p, ASCII_LETTER) ? ASCII_LETTER : letters, "");
        if (last - p >= 2) end = last;
    }
    return end;
}

RULE(stem) { return IS(p, LETTER | DIGIT) ? run_of(text, p, IN_WORD) : 0; }

RULE(handle) {
    return AT(p) == '@' && IS(p + 1, LETTER | ASCII_DIGIT | UNDERSCORE)
               ? run_of(text, p + 1, IN_WORD)
               : 0;
}

RULE(hashtag) { return AT(p) == '#' ? stem(text, p + 1) : 0; }

/* &amp; and &#39; */
RULE(html_entity) {
    if (AT(p) != '&') return 0;
    const int numeric = AT(p + 1) == '#';
    const Place end = short_run(text, p + 1 + numeric, 6, numeric ? DIGIT : SMALL, "");
    return end > p + 2 && AT(end) == ';' ? end + 1 : 0;
}

/* a.m. and U.S. or, without the last stop, U.S */
RULE(acronym) {
    Place end = p;
    while (end < p + 16 && IS(end, ASCII_LETTER) && AT(end + 1) == '.') end += 2;
    if (end >= p + 4 && WORD_ENDS(end)) return end;
    for (end = p; end < p + 14 && IS(end, CAPITAL) && AT(end + 1) == '.';) end += 2;
    for (; end > p; end -= 2)
        if (IS(end, CAPITAL) && WORD_ENDS(end + 1)) return end + 1;
    return 0;
}

RULE(lone_stop) { return AT(p) == '.' && AT(p + 1) != '.' && WORD_ENDS(p + 1) ? p + 1 : 0; }

#define NEAR 40 /* characters */

/* Whether the text here seems to be written without capitals. */
static inline int lacks_capitals(const Text *text, Place p) {
    if (!text->keep.any_case) return 0;
    for (Place near = p > NEAR ? p - NEAR : 0; near < p + NEAR && near < text->length; near++)
        if (IS(near, UPPER_CASE)) return 0;
    return 1;
}

/* "I." ends a sentence. */
RULE(initial) {
    if (!IS(p, ASCII_LETTER) || is_one_of(AT(p), "Ii") || !lone_stop(text, p + 1)) return 0;
    return IS(p, CAPITAL) || lacks_capitals(text, p) ? p + 2 : 0;
}

static inline int is_listed(const WordList *list, const uint32_t *word, ptrdiff_t length) {
    if (length > list->longest) return 0;
    char bytes[4 * LONGEST_LISTED + SPARE];
    const Slice text = {bytes, encode(bytes, word, length)};
    return find_string(&list->table, text) >= 0;
}

#define LONGEST_RECASED 8

/* ST and st for St, and VS and Vs for vs. Among capitals, "no." ends a sentence although "No." is
 * listed. */
static inline int is_listed_in_another_case(const Text *text, Place p, Place stop) {
    uint32_t word[LONGEST_RECASED];
    if (!text->keep.any_case || stop - p > LONGEST_RECASED || run_of(text, p, ASCII_LETTER) != stop)
        return 0;
    for (Place k = p; k < stop; k++) word[k - p] = IS(k, CAPITAL) ? AT(k) + 'a' - 'A' : AT(k);
    const WordList *abbreviations = &text->tokenizer->abbreviations;
    if (is_listed(abbreviations, word, stop - p)) return 1;
    word[0] -= 'a' - 'A';
    return is_listed(abbreviations, word, stop - p) && (IS(p, CAPITAL) || lacks_capitals(text, p));
}

RULE(abbreviation) {
    const WordList *abbreviations = &text->tokenizer->abbreviations;
    Place stop = p;
    while (stop - p < abbreviations->longest && AT(stop) && AT(stop) != '.' && AT(stop) != ' ')
        stop++;
    if (stop == p || !lone_stop(text, stop)) return 0;
    if (is_listed(abbreviations, &AT(p), stop - p)) return stop + 1;
    return is_listed_in_another_case(text, p, stop) ? stop + 1 : 0;
}

/* The 9 of 9pm. */
RULE(hour) {
    if (!IS(p, ASCII_DIGIT) || AT(p) == '0') return 0;
    p += 1 + (AT(p) == '1' && is_one_of(AT(p + 1), "012"));
    return is_one_of(AT(p), "ap") && AT(p + 1) == 'm' && WORD_ENDS(p + 2) ? p : 0;
}

/* The do of don't, and then its n't. */
RULE(negation) {
    const Place mark = run_of(text, p, ASCII_LETTER);
    if (mark == p || !is_apostrophe(AT(mark)) || !is_one_of(AT(mark - 1), "nN") ||
        !is_one_of(AT(mark + 1), "tT") || !WORD_ENDS(mark + 2))
        return 0;
    return mark - 1 > p ? mark - 1 : mark + 2;
}

/* 's, 're and the like, if the corpus sets them apart. */
RULE(clitic) {
    static const char *const endings[] = {"s", "re", "ve", "ll", "d", "m"};
    if (!is_apostrophe(AT(p))) return 0;
    for (int k = text->keep.possessives ? 1 : 0; k < (text->keep.contractions ? 1 : 6); k++) {
        const Place end = caseless(text, p + 1, endings[k]);
        if (end && WORD_ENDS(end)) return end;
    }
    return 0;
}

/* The l' of l'Orvanie. A word in small letters needs no listing if a capital follows it. */
RULE(elision) {
    const Place mark = run_of(text, p, LETTER);
    if (mark == p || AT(mark) != '\'' || !IS(mark + 1, LETTER | DIGIT) || clitic(text, mark))
        return 0;
    if (is_listed(&text->tokenizer->elisions, &AT(p), mark - p)) return mark + 1;
    return run_of(text, p, SMALL) == mark && IS(mark + 1, UPPER_CASE) ? mark + 1 : 0;
}

static inline int is_domain(const Text *text, Place p) {
    static const char *const domains[] = {"com", "org", "gov", "net", "edu", "info",
                                          "co",  "io",  "ly",  "tv",  "uk"};
    const int in_capitals =
        text->keep.any_case && IS(p - 2, CAPITAL) && IS(p, CAPITAL) && IS(p + 1, CAPITAL);
    for (size_t k = 0; (in_capitals || IS(p, SMALL)) && k < sizeof domains / sizeof *domains; k++) {
        const Place end =
            in_capitals ? caseless(text, p, domains[k]) : literal(text, p, domains[k]);
        if (end && WORD_ENDS(end)) return 1;
    }
    return 0;
}

/* Whether the character that follows one stem ties it to the next. */
static inline int joins(const Text *text, Place p) {
    if (p == text->length || !IS(p + 1, LETTER | DIGIT)) return 0;
    const Switches *keep = &text->keep;
    const int after_letter = IS(p - 1, LETTER | MARK), after_digit = IS(p - 1, DIGIT);
    const int in_word = after_letter && IS(p + 1, LETTER);
    const int in_number = after_digit && IS(p + 1, DIGIT);
    switch (AT(p)) {
        case '-':
            return in_word     ? keep->word_hyphens
                   : in_number ? keep->number_hyphens
                               : (after_letter || after_digit) && keep->mixed_hyphens;
        case '/':
            return in_word ? keep->word_slashes : in_number && keep->number_slashes;
        case '&':
            return keep->ampersands && ((IS(p - 1, CAPITAL) && IS(p + 1, CAPITAL)) ||
                                        (keep->any_case && in_word && WORD_ENDS(p + 2)));
        case '.':
            return in_number ? keep->decimals : keep->domains && is_domain(text, p + 1);
        case 0xFF0E:
            return keep->decimals && in_number; /* the full-width stop */
        case ',':
            return keep->decimals && in_number && short_run(text, p + 1, 4, DIGIT, "") == p + 4;
        case ':':
            return keep->times && in_number;
        default:
            return keep->apostrophes && is_apostrophe(AT(p)) && IS(p + 1, LETTER) &&
                   !clitic(text, p);
    }
}

RULE(joined_stems) {
    for (p = stem(text, p); p && joins(text, p);) p = stem(text, p + 1);
    return p;
}

/* In dollars, pounds or euros. */
RULE(price) {
    return (AT(p) == '$' || AT(p) == 0xA3 || AT(p) == 0x20AC) && IS(p + 1, DIGIT)
               ? joined_stems(text, p + 1)
               : 0;
}

RULE(word) {
    p = joined_stems(text, p);
    return p + (p && text->keep.percentages && AT(p) == '%' && IS(p - 1, DIGIT));
}

/* A run of at least `least` characters of a set. */
static inline Place repeated(const Text *text, Place p, const char *set, int least) {
    const Place end = short_run(text, p, PTRDIFF_MAX, 0, set);
    return end - p >= least ? end : 0;
}

RULE(emoticon) {
    if (literal(text, p, "<3")) return WORD_ENDS(p + 2) ? p + 2 : 0;
    if (!is_one_of(AT(p), ":;")) return 0;
    p += 1 + (AT(p + 1) == '-');
    return is_one_of(AT(p), "DPp") && WORD_ENDS(p + 1) ? p + 1 : repeated(text, p, "()", 1);
}

/* Ideographs that white space sets off, though not a whole text of them. */
RULE(ideographic_word) {
    if (!IS(p, UNSPACED) || (p && !IS(p - 1, SPACE))) return 0;
    const Place end = run_of(text, p, UNSPACED);
    return IS(end, SPACE) || (p && end == text->length) ? end : 0;
}

/* Python counts the separators U+001C to U+001F as white space, and Unicode does not. */
static inline int is_blank(const Text *text, Place p) {
    return IS(p, SPACE) || (AT(p) >= 0x1C && AT(p) <= 0x1F);
}

RULE(up_to_space) {
    while (p < text->length && !is_blank(text, p)) p++;
    return p;
}

/* The rules in order of precedence. */
RULE(token) {
    const Switches *keep = &text->keep;
    Place end = run_of(text, p, ASCII_LETTER);
    /* Most tokens are found without trying the rules: plain words, and lone punctuation. */
    if (end > p && (AT(end) == ' ' || !AT(end))) return end;
    if (AT(p) < 0x80 && (AT(p + 1) == ' ' || p + 1 == text->length)) return p + 1;
    if (keep->by_space) return up_to_space(text, p);
    /* So is a word before one mark of punctuation, unless that may be an abbreviation's stop. */
    if (end > p && AT(end + 1) == ' ' && AT(end) != '.' && AT(end) < 0x80 && WORD_ENDS(end))
        return end;
#define TRY(condition, found) \
    if ((condition) && (end = (found))) return end
    TRY(keep->urls && is_one_of(AT(p) | 0x20, "hw"), url(text, p, LETTER));
    TRY(keep->urls, email(text, p));
    TRY(keep->handles, handle(text, p));
    TRY(keep->html_entities, html_entity(text, p));
    TRY(keep->hashtags, hashtag(text, p));
    TRY(keep->acronyms, acronym(text, p));
    TRY(keep->initials, initial(text, p));
    TRY(1, abbreviation(text, p));
    TRY(!keep->hours, hour(text, p));
    TRY(keep->elisions, elision(text, p));
    TRY(keep->apostrophes && !keep->contractions, negation(text, p));
    if (keep->apostrophes && (end = clitic(text, p)) && !is_apostrophe(AT(end))) return end;
    TRY(keep->currency, price(text, p));
    TRY(1, word(text, p));
    TRY(keep->emoticons, emoticon(text, p));
    TRY(keep->ellipses, repeated(text, p, ".", 2));
    TRY(keep->dashes, repeated(text, p, "-", 2));
    TRY(keep->exclamations, repeated(text, p, "!?", 1));
    /* The Penn Treebank's quotation marks. */
    TRY(is_one_of(AT(p), "`'") && AT(p + 1) == AT(p), p + 2);
    TRY(keep->ideographic_words, ideographic_word(text, p));
    TRY(IS(p, KATAKANA), run_of(text, p + 1, IN_KATAKANA));
    TRY(IS(p, FLAG_HALF) && IS(p + 1, FLAG_HALF), p + 2);
    return p + 1;
}

/* Past the marks, skin tones and joined emoji that belong to the token which ends here. */
RULE(extensions) {
    while (IS(p, EXTENDER)) p += 1 + (AT(p) == 0x200D && IS(p + 1, PICTURE));
    return p;
}

/* In text without spaces, what follows one part of a Latin word or a number and ties it to the
 * next. */
static inline int joins_in_run(const Text *text, Place p) {
    if (AT(p) == '.' || AT(p) == 0xFF0E) return IS(p - 1, DIGIT) && IS(p + 1, DIGIT);
    if (AT(p) == ',') return IS(p - 1, DIGIT) && short_run(text, p + 1, 4, DIGIT, "") == p + 4;
    return (is_apostrophe(AT(p)) || AT(p) == '_') && IS(p - 1, ALPHABETIC) && IS(p + 1, ALPHABETIC);
}

/* What a word segmenter must not cut, if only one character. */
RULE(unbreakable) {
    Place end = p + 1;
    if (IS(p, ASCII_LETTER | ASCII_DIGIT)) {
        Place address = url(text, p, ASCII_LETTER);
        if (!address) address = email(text, p);
        if (address) return extensions(text, address);
    }
    if (IS(p, ALPHABETIC | DIGIT)) {
        for (end = p;
             joins_in_run(text, end = run_of(text, end + 1, ALPHABETIC | DIGIT | COMBINING));)
            end++;
    } else if (IS(p, FLAG_HALF) && IS(p + 1, FLAG_HALF))
        end++;
    return is_blank(text, p) ? end : extensions(text, end);
}

/* Whether a corpus of raw text has taught that the token from `start` up to `end` is cut again. */
static inline int is_cut_within(const Text *text, Place start, Place p, Place end) {
    const Switches *keep = &text->keep;
    if (IS(p, EXTENDER)) return 0;
    if (!keep->underscores && (IS(p - 1, UNDERSCORE) || IS(p, UNDERSCORE))) return 1;
    if (!keep->humps && IS(p, UPPER_CASE)) { /* PrayFor|Houston, and NWS|Houston */
        const int opens_word = p + 2 < end && IS(p + 1, LOWER_CASE) && IS(p + 2, LOWER_CASE);
        if (IS(p - 1, LOWER_CASE) || (IS(p - 1, UPPER_CASE) && opens_word)) return 1;
    }
    if (!keep->numbered_words) {
        if (IS(p - 1, ANY_LETTER) && IS(p, DIGIT)) return 1;
        if (IS(p - 1, DIGIT) && IS(p, ANY_LETTER)) return 1;
    }
    const int word_follows = p + 1 < end && IS(p, WORD_CHARACTER) && IS(p + 1, WORD_CHARACTER);
    if (word_follows && is_listed(&text->tokenizer->prefixes, &AT(start), p - start)) return 1;
    return IS(p - 1, WORD_CHARACTER) && is_listed(&text->tokenizer->suffixes, &AT(p), end - p);
}
