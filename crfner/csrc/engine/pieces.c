#include "pieces.h"

#define LONGEST_WORD 100 /* as in pieces.py */

/* In a byte-level vocabulary a space is written as U+0120. */
static void read_merges(Call *call, PyObject *spec, Pieces *pieces) {
    const StringTable *vocabulary = &pieces->vocabulary;
    for (int c = ' '; c < 127; c++) {
        const char own[1 + SPARE] = {(char)c};
        pieces->of_byte[c] =
            find_string(vocabulary, c == ' ' ? LITERAL("\xC4\xA0") : (Slice){own, 1});
        if (pieces->of_byte[c] < 0) pieces->scheme = NO_SCHEME;
    }
    PyObject *merges = tuple_field(call, spec, "merges");
    const ptrdiff_t count = PyTuple_Size(merges);
    size_t capacity = 4;
    while (capacity < 2 * (size_t)count + 2) capacity *= 2;
    pieces->merges = (Table){.slots = NEW(call, Slot, capacity), .mask = capacity - 1};
    memset(pieces->merges.slots, -1, capacity * sizeof(Slot));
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
        *probe(&pieces->merges, left, right) =
            (Slot){.left = left, .right = right, .id = (int32_t)rank};
    }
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

static inline Kind kind_of(char c) {
    const int traits = known_traits[(int)c];
    return traits & IS_ALPHA ? A_LETTER : traits & IS_DECIMAL ? A_DIGIT : A_SIGN;
}

/* Merge the pair of neighbours that has the lowest rank, for as long as any has one. */
static void merge_pairs(Call *call, const Pieces *pieces, Slice part, int after_space, Ints *ids) {
    int32_t each[LONGEST_WORD + 1];
    uint32_t ranks[LONGEST_WORD + 1]; /* of each piece with the next; the largest stands for none */
    ptrdiff_t count = 0;
    if (after_space) each[count++] = pieces->of_byte[' '];
    for (ptrdiff_t k = 0; k < part.size; k++) each[count++] = pieces->of_byte[(int)part.at[k]];
    for (ptrdiff_t k = 0; k + 1 < count; k++)
        ranks[k] = pair_id(&pieces->merges, each[k], each[k + 1]);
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
        if (at) ranks[at - 1] = pair_id(&pieces->merges, each[at - 1], each[at]);
        if (at + 1 < count) ranks[at] = pair_id(&pieces->merges, each[at], each[at + 1]);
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
        if (!size)
            while (size < word.size && kind_of(word.at[size]) == kind_of(*word.at)) size++;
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
        while (size < word.size && kind_of(word.at[size]) != A_SIGN) size++;
        longest_pieces(call, pieces, (Slice){word.at, most(size, 1)}, ids);
        word = after(word, most(size, 1));
    }
}

int cut_into_pieces(Call *call, const Pieces *pieces, Slice word, Ints *ids) {
    word.size = least(word.size, LONGEST_WORD);
    int is_plain = pieces->scheme != NO_SCHEME;
    for (ptrdiff_t k = 0; k < word.size; k++) is_plain &= (word.at[k] > ' ') & (word.at[k] < 127);
    if (!is_plain) return 0;
    if (pieces->scheme == BYTE_PAIRS)
        byte_pairs(call, pieces, word, ids);
    else
        word_pieces(call, pieces, word, ids);
    return 1;
}
