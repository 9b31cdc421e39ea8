/* Characters and strings. What Unicode says of a character is asked of corpus/characters.py when
 * the character is first met, and is then known to every thread. */
#ifndef CRFNER_TEXT_H
#define CRFNER_TEXT_H

#include "call.h"

#define CODE_POINTS 0x110000

/* UTF-8, in which lone surrogates are allowed. SPARE bytes after its end may be read. */
typedef struct {
    const char *at;
    ptrdiff_t size;
} Slice;
#define SPARE 16

#define LITERAL(text) ((Slice){text "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", sizeof text - 1})

static inline Slice slice_of(const Bytes *bytes) { return (Slice){bytes->at, bytes->count}; }
static inline Slice after(Slice text, ptrdiff_t n) { return (Slice){text.at + n, text.size - n}; }

static inline int same(Slice a, Slice b) { return a.size == b.size && !memcmp(a.at, b.at, a.size); }

static inline int continues_character(char byte) { return (byte & 0xC0) == 0x80; }

/* The character at byte `*p`, which moves past it. */
static inline uint32_t next_character(Slice text, ptrdiff_t *p) {
    uint32_t character = (unsigned char)text.at[(*p)++];
    if (character < 0x80) return character;
    int more = character < 0xE0 ? 1 : character < 0xF0 ? 2 : 3;
    character &= 0x3F >> more;
    while (more--) character = character << 6 | (text.at[(*p)++] & 0x3F);
    return character;
}

#define EACH_CHARACTER(c, text)    \
    for (ptrdiff_t c, c##_end = 0; \
         c##_end < (text).size && (c = next_character(text, &c##_end), 1);)

/* The bytes of the first `n` characters. */
static inline ptrdiff_t size_of_first(Slice text, ptrdiff_t n) {
    ptrdiff_t end = 0;
    for (; n && end < text.size; n--) next_character(text, &end);
    return end;
}

static inline ptrdiff_t length_of(Slice text) {
    ptrdiff_t length = 0;
    for (ptrdiff_t k = 0; k < text.size; k++) length += !continues_character(text.at[k]);
    return length;
}

static inline int is_ascii(Slice text) {
    char all = 0;
    for (ptrdiff_t k = 0; k < text.size; k++) all |= text.at[k];
    return !(all & 0x80);
}

static inline void add_bytes(Call *call, Bytes *out, Slice text) {
    RESERVE(call, *out, out->count + text.size + SPARE);
    memcpy(out->at + out->count, text.at, text.size);
    out->count += text.size;
}

static inline void clear_bytes(Call *call, Bytes *out) {
    RESERVE(call, *out, SPARE);
    out->count = 0;
}

/* Code points. A whole text is followed by a 0. */
typedef LIST(uint32_t) Characters;

/* A stretch of a text, from `start` up to `end`. */
typedef struct {
    int64_t start, end;
} Extent;
typedef LIST(Extent) Extents;

/* Returns the number of bytes, which is at most four for each character. */
ptrdiff_t encode(char *out, const uint32_t *characters, ptrdiff_t count);
void add_utf8(Call *call, Bytes *out, const uint32_t *characters, ptrdiff_t count);
static inline void add_character(Call *call, Bytes *out, uint32_t c) { add_utf8(call, out, &c, 1); }
/* With every digit made a 0. `text` must not lie in `out`. */
void add_with_zeros(Call *call, Bytes *out, Slice text);
void add_decoded(Call *call, Characters *out, Slice text);

/* From and to Python's strings, with the GIL. A new string is kept by the call. */
Extent add_characters_of(Call *call, Characters *out, PyObject *string);
void add_utf8_of(Call *call, Bytes *out, PyObject *string);
PyObject *string_of(Call *call, Slice text);
PyObject *string_of_characters(Call *call, const uint32_t *characters, ptrdiff_t count);

/* An attribute of corpus/characters.py. */
PyObject *definition(Call *call, const char *name);

/* As str.isspace. */
static inline int is_space(uint32_t c) {
    if (c > 0x3000) return 0;
    if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
    return (c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
            c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000);
}

static inline int is_common_ideograph(uint32_t c) { return c >= 0x4E00 && c <= 0x9FFF; }

/* One bit for each answer of `traits_of` in characters.py, in that order. */
enum {
    IS_ALPHA = 1 << 0,
    IS_LOWER = 1 << 1,
    IS_UPPER = 1 << 2,
    IS_TITLE = 1 << 3,
    IS_DECIMAL = 1 << 4,
    IS_DIGIT = 1 << 5,
    IS_WORDLIKE = 1 << 6,
    HAS_LOWER_FORM = 1 << 7,
    HAS_UPPER_FORM = 1 << 8,
    NEEDS_CONTEXT = 1 << 9,
    /* These two are added here. */
    NOT_ALPHA = 1 << 10,
    BEYOND_ASCII = 1 << 11,
};

extern uint16_t known_traits[CODE_POINTS]; /* never 0 once known */
int learn_traits(Call *call, uint32_t c);

static inline int traits_of(Call *call, uint32_t c) {
    const int traits = known_traits[c];
    return traits ? traits : learn_traits(call, c);
}

/* Those that any of its characters has. */
static inline int traits_in(Call *call, Slice text) {
    int traits = 0;
    EACH_CHARACTER(c, text) traits |= traits_of(call, c);
    return traits;
}

/* As the methods of str, given those. */
static inline int all_alpha(int traits) { return (traits & (IS_ALPHA | NOT_ALPHA)) == IS_ALPHA; }
static inline int all_lower(int traits) {
    return (traits & (IS_LOWER | IS_UPPER | IS_TITLE)) == IS_LOWER;
}
static inline int all_upper(int traits) {
    return (traits & (IS_LOWER | IS_UPPER | IS_TITLE)) == IS_UPPER;
}

/* In the order of SPELLINGS in characters.py. Those before FOLDED can depend on the context. */
typedef enum { LOWER, PLAIN_LOWER, COMPACT, FOLDED, CASE_KEY, TITLED, SHAPED, SPELLINGS } Spelling;

extern char ascii_lower[256], ascii_shapes[128];
Slice spelling_of(Call *call, uint32_t c, Spelling spelling);
/* `text` must not lie in `out`. */
void add_respelt(Call *call, Bytes *out, Slice text, Spelling spelling);

/* The bytes of the http://, https:// or www. that opens it, in any case; or 0. */
ptrdiff_t link_opening(Slice text);

void prepare_characters(void);

#endif
