#include "indexes.h"

#include "bindings.h"
#include "blake2b.h"

#define HANDLE LITERAL("@user")
#define LINK LITERAL("http://url")
#define DIRECTORY_BITS 17

static inline ptrdiff_t bucket_of(int64_t hash) {
    return (ptrdiff_t)(((uint64_t)hash ^ (uint64_t)1 << 63) >> (64 - DIRECTORY_BITS));
}

PyObject *open_index(Call *call, PyObject *args) {
    PyObject *given;
    PARSE(call, args, "O", &given);
    Index *index;
    PyObject *capsule = open_capsule(call, "index", sizeof *index, (void **)&index);
    if (!PyObject_CheckBuffer(given)) {
        open_table_of(call, &index->words, given);
        index->rows = string_count(&index->words);
        return capsule;
    }
    const Array hashes = array_of(call, given, I64);
    expect(call, hashes.size < INT32_MAX, "too many hashes");
    index->of_handle = blake2b_of(HANDLE.at, HANDLE.size);
    index->of_link = blake2b_of(LINK.at, LINK.size);
    index->hashes = hashes.data;
    index->rows = hashes.size;
    index->directory = NEW(call, int32_t, (1 << DIRECTORY_BITS) + 1);
    for (ptrdiff_t row = 0; row < index->rows; row++)
        index->directory[bucket_of(index->hashes[row]) + 1]++;
    for (ptrdiff_t k = 0; k < 1 << DIRECTORY_BITS; k++)
        index->directory[k + 1] += index->directory[k];
    return capsule;
}

const Index *index_for(Call *call, PyObject *capsule, Finder finder) {
    const Index *index = in_capsule(call, hold(call, capsule), "index");
    expect(call, !index->directory == (finder != ANY_CASE), "an index is of the wrong kind");
    return index;
}

/* As `canonical` in spelling.py, into `others->form`. */
static Slice canonical(Call *call, Slice token, OtherSpellings *others) {
    if (token.size > 1 && *token.at == '@') return HANDLE;
    if (link_opening(token)) return LINK;
    clear_bytes(call, &others->form);
    add_respelt(call, &others->form, token, COMPACT);
    return slice_of(&others->form);
}

/* What was added to `others->text` since the last spelling is the next. */
static void end_spelling(OtherSpellings *others) {
    const int64_t start = others->count ? others->each[others->count - 1].end : 0;
    const Slice text = after(slice_of(&others->text), start);
    others->keys[others->count] = key_of(text);
    others->each[others->count++] = (Extent){.start = start, .end = others->text.count};
}

static void add_spelling(Call *call, OtherSpellings *others, Slice text) {
    add_bytes(call, &others->text, text);
    end_spelling(others);
}

/* With each run of three or more of a letter cut to `kept`. Returns whether there was any. */
static int add_unstretched(Call *call, Bytes *out, Slice form, int kept) {
    ptrdiff_t done = 0;
    for (ptrdiff_t start = 0, end = 0; start < form.size; start = end) {
        const uint32_t c = next_character(form, &end);
        const ptrdiff_t size = end - start;
        for (ptrdiff_t next = end; next < form.size && next_character(form, &next) == c;)
            end = next;
        if (end - start < 3 * size || !(traits_of(call, c) & IS_WORDLIKE)) continue;
        add_bytes(call, out, (Slice){form.at + done, start + kept * size - done});
        done = end;
    }
    if (done) add_bytes(call, out, after(form, done));
    return done > 0;
}

/* The other forms under which a resource may list a token, the nearest first. */
static void list_spellings(Call *call, const Word *word, OtherSpellings *others) {
    const Slice token = word->text, form = canonical(call, token, others);
    Bytes *out = &others->text;
    clear_bytes(call, out);
    add_respelt(call, out, token, LOWER);
    end_spelling(others);
    if (!same(form, slice_of(out))) add_spelling(call, others, form);
    if (same(form, HANDLE) || same(form, LINK)) { /* as in GloVe's and CMU's tweet resources */
        const int is_handle = same(form, HANDLE);
        add_spelling(call, others, is_handle ? LITERAL("<user>") : LITERAL("<url>"));
        add_spelling(call, others, is_handle ? LITERAL("<@MENTION>") : LITERAL("<URL-t.co>"));
        return;
    }
    if (!form.size) return;
    ptrdiff_t rest = 0;
    const uint32_t first = next_character(form, &rest);
    if (first >= 0x80 || (first >= 'a' && first <= 'z')) {
        if (first < 0x80)
            add_character(call, out, first + 'A' - 'a');
        else
            add_respelt(call, out, (Slice){form.at, rest}, TITLED);
        add_spelling(call, others, after(form, rest));
    }
    if (first == '#' && form.size > 1) {
        add_spelling(call, others, after(token, size_of_first(token, 1)));
        add_spelling(call, others, after(form, 1));
    }
    if ((word->traits & (IS_DECIMAL | BEYOND_ASCII)) && (traits_in(call, form) & IS_DECIMAL)) {
        add_with_zeros(call, out, form);
        end_spelling(others);
    }
    for (int kept = 2; kept && add_unstretched(call, out, form, kept); kept--) /* sooooo */
        end_spelling(others);
    if (size_of_first(form, 3) < form.size) {
        add_bytes(call, out, LITERAL("#"));
        add_spelling(call, others, form);
    }
}

static int32_t nearest_spelling(Call *call, const StringTable *words, const Word *word,
                                OtherSpellings *others) {
    int32_t row = find_string(words, word->text);
    if (row >= 0) return row;
    if (!others->count) list_spellings(call, word, others);
    for (int k = 0; row < 0 && k < others->count; k++) {
        const Extent own = others->each[k];
        const Slice text = {others->text.at + own.start, own.end - own.start};
        row = find_key(words, others->keys[k], text);
    }
    return row;
}

/* The key is as `_key` in cased.py. */
static int64_t hash_in_any_case(Call *call, const Index *index, Slice token,
                                OtherSpellings *others) {
    if (others->is_hashed) return others->hash;
    others->is_hashed = 1;
    Slice bare = token;
    while (bare.size && *bare.at == '#') bare = after(bare, 1);
    const Slice form = canonical(call, bare.size ? bare : token, others);
    if (same(form, HANDLE)) return others->hash = index->of_handle;
    if (same(form, LINK)) return others->hash = index->of_link;
    clear_bytes(call, &others->spare);
    add_respelt(call, &others->spare, form, FOLDED);
    return others->hash = blake2b_of(others->spare.at, others->spare.count);
}

static int32_t in_any_case(Call *call, const Index *index, Slice token, OtherSpellings *others) {
    const int64_t hash = hash_in_any_case(call, index, token, others);
    const int32_t *bucket = index->directory + bucket_of(hash);
    for (int32_t row = bucket[0]; row < bucket[1]; row++)
        if (index->hashes[row] == hash) return row;
    return -1;
}

void anticipate_row(Call *call, const Index *index, Finder finder, const Word *word,
                    OtherSpellings *others, int step) {
    if (finder == ANY_CASE) {
        const int32_t *bucket =
            index->directory + bucket_of(hash_in_any_case(call, index, word->text, others));
        PREFETCH(step ? (const void *)(index->hashes + *bucket) : bucket);
    } else if (!step) { /* the other finders mostly end at the word in lower case */
        prefetch_key(&index->words, key_of(finder == NEAREST_SPELLING ? word->text : word->plain));
    } else if (finder == NEAREST_SPELLING && find_string(&index->words, word->text) < 0) {
        if (!others->count) list_spellings(call, word, others);
        for (int k = 0; k < others->count; k++) prefetch_key(&index->words, others->keys[k]);
    }
}

int32_t find_row(Call *call, const Index *index, Finder finder, const Word *word,
                 OtherSpellings *others) {
    Slice form = word->plain;
    switch (finder) {
        case NEAREST_SPELLING:
            return nearest_spelling(call, &index->words, word, others);
        case ANY_CASE:
            return in_any_case(call, index, word->text, others);
        case BARE_WORD:
            while (form.size && form.at[form.size - 1] == '.') form.size--;
            return find_string(&index->words, form);
        case WITHOUT_HASH:
            clear_bytes(call, &others->spare);
            add_respelt(call, &others->spare, word->text, LOWER);
            form = slice_of(&others->spare);
            return find_string(&index->words, after(form, form.size && *form.at == '#'));
        default:
            return -1;
    }
}
