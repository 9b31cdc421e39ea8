#include "phrases.h"

Trie trie_of(Call *call, PyObject *slots, PyObject *kind_object) {
    const Array kinds = array_of(call, kind_object, I32);
    return (Trie){
        .steps.table = table_of(call, slots, 0), .kinds = kinds.data, .nodes = kinds.size};
}

void read_phrases(Call *call, PyObject *spec, Phrases *phrases) {
    PyObject *slots = field(call, field(call, spec, "trie"), "slots");
    phrases->trie = trie_of(call, slots, field(call, spec, "kinds"));
    phrases->trie.steps = packed_grid(call, phrases->trie.steps.table);
    open_table_of(call, &phrases->symbols, field(call, spec, "symbols"));
    PyObject *abbreviations = field(call, spec, "abbreviations");
    open_table_of(call, &phrases->short_forms, keep(call, PyMapping_Keys(abbreviations)));
    open_table_of(call, &phrases->full_forms, keep(call, PyMapping_Values(abbreviations)));
    expect(call, string_count(&phrases->short_forms) == string_count(&phrases->full_forms),
           "each abbreviation needs its full form");
}

int32_t symbol_of(const Phrases *phrases, const Word *word) {
    Slice form = word->plain;
    if (size_of_first(form, 1) < form.size) {
        form = after(form, *form.at == '#');
        form.size -= form.at[form.size - 1] == '.';
    } else if (form.size > 1) {
        return find_string(&phrases->symbols, form);
    }
    const int32_t abbreviation = find_string(&phrases->short_forms, form);
    if (abbreviation >= 0) form = string_at(&phrases->full_forms, abbreviation);
    return find_string(&phrases->symbols, form);
}

#define STARTS_AT_ONCE 1024

static inline int32_t mark_of(int32_t kind, int32_t length) {
    const uint32_t mark = (uint32_t)kind * LENGTH_CLASSES + least(length, LENGTH_CLASSES - 1);
    return (int32_t)mark & -(kind > 0);
}

/* The walks through the trie that are still going on: where each started, and its node. */
typedef struct {
    int32_t starts[STARTS_AT_ONCE], nodes[STARTS_AT_ONCE], next[STARTS_AT_ONCE];
    int count;
} Walks;

/* Those that the trie has no step for are dropped. */
static inline void take_step(const Trie *trie, Walks *walks) {
    grid_ids(&trie->steps, walks->nodes, walks->next, walks->nodes, walks->count);
    int kept = 0;
    for (int k = 0; k < walks->count; k++) {
        const int32_t child = walks->nodes[k];
        walks->starts[kept] = walks->starts[k];
        walks->nodes[kept] = child;
        kept += in_range(child, trie->nodes);
    }
    walks->count = kept;
}

/* The walks from many starts take their steps together, so that their look-ups overlap in memory.
 * A longer phrase is met later, and so has the last word. Whether a walk goes on, and whether it
 * has found a phrase, cannot be predicted, so neither decides a branch. */
void mark_phrases(const Trie *shared, const int32_t *symbols, ptrdiff_t n, int32_t *marks) {
    const Trie trie = *shared;
    int32_t *begins = marks + BEGINS * n, *insides = marks + INSIDES * n, *ends = marks + ENDS * n;
    int32_t lengths[STARTS_AT_ONCE], long_ones[STARTS_AT_ONCE];
    Walks walks;
    memset(insides, 0, n * sizeof *marks);
    for (ptrdiff_t to = n, from; to > 0; to = from) {
        from = most(0, to - STARTS_AT_ONCE);
        int count = 0;
        for (ptrdiff_t start = from; start < to; start++) {
            const int32_t child = begins[start], is_node = in_range(child, trie.nodes);
            begins[start] = ends[start] =
                trie.nodes ? mark_of(trie.kinds[child & -is_node] & -is_node, 1) : 0;
            walks.starts[count] = (int32_t)start;
            walks.nodes[count] = (child & -is_node) + 1;
            walks.next[count] = start + 1 < n ? symbols[start + 1] : -1;
            count += is_node;
        }
        walks.count = count;
        int long_count = 0;
        for (int32_t length = 2; walks.count; length++) {
            take_step(&trie, &walks);
            for (int k = 0; length == 3 && k < walks.count; k++) {
                long_ones[long_count++] = walks.starts[k];
                lengths[walks.starts[k] - from] = 0;
            }
            for (int k = 0, going = walks.count; k < going; k++) {
                const ptrdiff_t start = walks.starts[k], last = start + length - 1;
                const int32_t mark = mark_of(trie.kinds[walks.nodes[k]++], length), found = -!!mark;
                begins[start] = mark | (begins[start] & ~found);
                ends[last] = mark | (ends[last] & ~found);
                if (length > 2)
                    lengths[start - from] = (length & found) | (lengths[start - from] & ~found);
                walks.next[k] = last + 1 < n ? symbols[last + 1] : -1;
            }
        }
        while (long_count--) {
            const ptrdiff_t start = long_ones[long_count];
            const int32_t mark = begins[start];
            for (ptrdiff_t k = start + 1; k < start + lengths[start - from] - 1; k++)
                if (mark % LENGTH_CLASSES >= insides[k] % LENGTH_CLASSES) insides[k] = mark;
        }
    }
}

/* Of equally long phrases, one that begins here comes first, and one that ends here last. */
void tag_phrases(const int32_t *marks, ptrdiff_t n, int32_t *tags) {
    for (ptrdiff_t p = 0; p < n; p++) {
        uint32_t mark = marks[p], place = BEGIN;
        for (int side = INSIDES; side <= ENDS; side++) {
            const uint32_t other = marks[side * n + p];
            const int is_longer = other % LENGTH_CLASSES > mark % LENGTH_CLASSES;
            mark = is_longer ? other : mark;
            place = is_longer ? (uint32_t)side : place;
        }
        tags[p] = (int32_t)(mark / LENGTH_CLASSES * PLACES +
                            (mark % LENGTH_CLASSES == 1 ? SINGLE : place));
    }
}
