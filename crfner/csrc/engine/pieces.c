#include "pieces.h"

#define LONGEST_WORD 100 /* as in pieces.py */

/* GPT-2 writes visible Latin-1 bytes as themselves, and the others as U+0100 onwards. */
static void read_merges(Call *call, PyObject *spec, Pieces *pieces) {
    const StringTable *vocabulary = &pieces->vocabulary;
    for (uint32_t byte = 0, hidden = 0x100; byte < 256; byte++) {
        const int is_visible = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
        const uint32_t written = is_visible ? byte : hidden++;
        char own[4 + SPARE] = {0};
        pieces->of_byte[byte] = find_string(vocabulary, (Slice){own, encode(own, &written, 1)});
    }
    PyObject *merges = tuple_field(call, spec, "merges");
    const ptrdiff_t count = PyTuple_Size(merges);
    size_t capacity = 4;
    while (capacity < 2 * (size_t)count + 2) capacity *= 2;
    const Table ranks = (Table){.slots = NEW(call, Slot, capacity), .mask = capacity - 1};
    memset(ranks.slots, -1, capacity * sizeof(Slot));
    pieces->merged = NEW(call, int32_t, count);
    Bytes text = {0};
    for (ptrdiff_t rank = 0, kept = call->kept_count; rank < count; rank++) {
        PyObject *pair = PyTuple_GetItem(merges, rank);
        clear_bytes(call, &text);
        add_utf8_of(call, &text, keep(call, PySequence_GetItem(pair, 0)));
        const ptrdiff_t middle = text.count;
        add_utf8_of(call, &text, keep(call, PySequence_GetItem(pair, 1)));
        keep_only(call, kept);
        const int32_t left = find_string(vocabulary, (Slice){text.at, middle});
        const int32_t right = find_string(vocabulary, after(slice_of(&text), middle));
        pieces->merged[rank] = find_string(vocabulary, slice_of(&text));
        expect(call, (left | right | pieces->merged[rank]) >= 0, "a merge is of unknown pieces");
        *probe(&ranks, left, right) = (Slot){.left = left, .right = right, .id = (int32_t)rank};
    }
    pieces->merges = packed_grid(call, ranks);
}

void read_pieces(Call *call, PyObject *spec, Pieces *pieces) {
    if (spec == Py_None) return;
    open_table_of(call, &pieces->vocabulary, field(call, spec, "vocabulary"));
    pieces->lowers = flag_field(call, spec, "lowers");
    pieces->unknown = (int)int_field(call, spec, "unknown", -1, INT32_MAX);
    pieces->scheme = field(call, spec, "merges") == Py_None ? WORD_PIECES : BYTE_PAIRS;
    if (pieces->scheme == BYTE_PAIRS) read_merges(call, spec, pieces);
}

typedef enum { A_LETTER, A_DIGIT, A_SIGN } Kind;

static inline Kind kind_of(Call *call, uint32_t c) {
    const int traits = traits_of(call, c);
    return traits & IS_ALPHA ? A_LETTER : traits & IS_DECIMAL ? A_DIGIT : A_SIGN;
}

/* The bytes of the run of one kind that opens the text. */
static ptrdiff_t run_of_kind(Call *call, Slice text) {
    ptrdiff_t size = 0, next;
    const Kind kind = kind_of(call, next_character(text, &size));
    for (next = size; size < text.size && kind_of(call, next_character(text, &next)) == kind;)
        size = next;
    return size;
}

/* Merge the pair of neighbours that has the lowest rank, for as long as any has one. */
static void merge_pairs(Call *call, const Pieces *pieces, Slice part, int after_space, Ints *ids) {
    int32_t each[LONGEST_WORD + 1];
    uint32_t ranks[LONGEST_WORD + 1]; /* of each piece with the next; the largest stands for none */
    ptrdiff_t count = 0;
    if (after_space) each[count++] = pieces->of_byte[' '];
    for (ptrdiff_t k = 0; k < part.size; k++)
        each[count++] = pieces->of_byte[(unsigned char)part.at[k]];
    for (ptrdiff_t k = 0; k + 1 < count; k++)
        ranks[k] = grid_id(&pieces->merges, each[k], each[k + 1]);
    while (count > 1) {
        uint64_t best = UINT64_MAX;
        for (ptrdiff_t k = 0; k + 1 < count; k++) {
            const uint64_t own = (uint64_t)ranks[k] << 32 | k;
            best = own < best ? own : best;
        }
        if (best >> 32 == UINT32_MAX) break;
        const ptrdiff_t at = (uint32_t)best;
        each[at] = pieces->merged[best >> 32];
        count--;
        for (ptrdiff_t k = at + 1; k < count; k++) {
            each[k] = each[k + 1];
            ranks[k - 1] = ranks[k];
        }
        if (at) ranks[at - 1] = grid_id(&pieces->merges, each[at - 1], each[at]);
        if (at + 1 < count) ranks[at] = grid_id(&pieces->merges, each[at], each[at + 1]);
    }
    for (ptrdiff_t k = 0; k < count; k++) PUSH(call, *ids, each[k]);
}

/* The size of the 's, 're or the like that opens the text, or 0. */
static ptrdiff_t contraction(Slice text) {
    static const char *const endings[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t k = 0; *text.at == '\'' && k < sizeof endings / sizeof *endings; k++) {
        const ptrdiff_t size = strlen(endings[k]);
        if (size <= text.size && !memcmp(text.at, endings[k], size)) return size;
    }
    return 0;
}

/* GPT-2's scheme: no piece crosses from letters to digits or to other signs. */
static void byte_pairs(Call *call, const Pieces *pieces, Slice word, Ints *ids) {
    for (int is_first = 1; word.size; is_first = 0) {
        ptrdiff_t size = is_first ? 0 : contraction(word);
        if (!size) size = run_of_kind(call, word);
        merge_pairs(call, pieces, (Slice){word.at, size}, is_first, ids);
        word = after(word, size);
    }
}

/* The longest piece that fits, again and again. One that continues a word opens with ##. */
static void longest_pieces(Call *call, const Pieces *pieces, Slice part, Ints *ids) {
    char text[2 + LONGEST_WORD + SPARE] = "##";
    const ptrdiff_t before = ids->count;
    for (int marks = 0; part.size; marks = 2) {
        for (ptrdiff_t k = 0; k < part.size; k++)
            text[2 + k] = pieces->lowers ? ascii_lower[(int)part.at[k]] : part.at[k];
        ptrdiff_t size = part.size + 1;
        int32_t id = -1;
        while (id < 0 && --size)
            id = find_string(&pieces->vocabulary, (Slice){text + 2 - marks, marks + size});
        if (id < 0) ids->count = before;
        PUSH(call, *ids, id < 0 ? pieces->unknown : id);
        part = after(part, id < 0 ? part.size : size);
    }
}

/* BERT's scheme: every sign stands alone. */
static void word_pieces(Call *call, const Pieces *pieces, Slice word, Ints *ids) {
    while (word.size) {
        ptrdiff_t size = 0;
        while (size < word.size && kind_of(call, word.at[size]) != A_SIGN) size++;
        longest_pieces(call, pieces, (Slice){word.at, most(size, 1)}, ids);
        word = after(word, most(size, 1));
    }
}

/* Whether the library is sure to see the same kind in it. Beyond ASCII, that holds for the letters
 * and signs of long-standing blocks, and for emoji. BERT's scheme would first normalise them. */
static int is_ordinary(Call *call, const Pieces *pieces, uint32_t c) {
    if (c < 0x80) return c > ' ' && c < 127;
    const int is_old = c < 0x530 || (c >= 0x1E00 && c < 0x2C00) || (c >= 0xFE00 && c <= 0xFE0F);
    if (pieces->scheme != BYTE_PAIRS || is_space(c)) return 0;
    if (!is_old && !(c >= 0x1F1E6 && c < 0x1FB00)) return 0;
    return (traits_of(call, c) & (IS_WORDLIKE | IS_ALPHA)) != IS_WORDLIKE; /* as a fraction is */
}

int cut_into_pieces(Call *call, const Pieces *pieces, Slice word, Ints *ids) {
    if (word.size > LONGEST_WORD) word.size = size_of_first(word, LONGEST_WORD);
    if (pieces->scheme == NO_SCHEME || word.size > LONGEST_WORD) return 0;
    EACH_CHARACTER(c, word) {
        if (!is_ordinary(call, pieces, c)) return 0;
    }
    if (pieces->scheme == WORD_PIECES) {
        word_pieces(call, pieces, word, ids);
        return 1;
    }
    int32_t all = pieces->of_byte[' '];
    for (ptrdiff_t k = 0; k < word.size; k++) all |= pieces->of_byte[(unsigned char)word.at[k]];
    if (all >= 0) byte_pairs(call, pieces, word, ids);
    return all >= 0;
}
