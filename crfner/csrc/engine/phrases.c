#include "phrases.h"

Trie trie_of(Call *call, PyObject *slots, PyObject *kind_object) {
    const Array kinds = array_of(call, kind_object, I32);
    return (Trie){.steps = table_of(call, slots, 0), .kinds = kinds.data, .nodes = kinds.size};
}

void read_phrases(Call *call, PyObject *spec, Phrases *phrases) {
    PyObject *slots = field(call, field(call, spec, "trie"), "slots");
    phrases->trie = trie_of(call, slots, field(call, spec, "kinds"));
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

/* The walks from many starts take their steps together, so that their look-ups overlap in memory.
 * A longer phrase is met later, and so has the last word. Whether a walk goes on, and whether it
 * has found a phrase, cannot be predicted, so neither decides a branch. */
void mark_phrases(const Trie *trie, const int32_t *symbols, ptrdiff_t n, int32_t *marks) {
    int32_t *begins = marks + BEGINS * n, *insides = marks + INSIDES * n, *ends = marks + ENDS * n;
    int32_t starts[STARTS_AT_ONCE], children[STARTS_AT_ONCE], next[STARTS_AT_ONCE];
    int32_t lengths[STARTS_AT_ONCE], long_ones[STARTS_AT_ONCE];
    memset(insides, 0, n * sizeof *marks);
    memset(ends, 0, n * sizeof *marks);
    for (ptrdiff_t to = n, from; to > 0; to = from) {
        from = most(0, to - STARTS_AT_ONCE);
        int count = (int)(to - from);
        for (int k = 0; k < count; k++) {
            starts[k] = k;
            children[k] = begins[from + k];
            begins[from + k] = lengths[k] = 0;
        }
        for (int32_t length = 1; count; length++) {
            int kept = 0;
            for (int k = 0; k < count; k++) {
                const int32_t child = children[k];
                const int is_node = in_range(child, trie->nodes);
                starts[kept] = starts[k];
                children[kept] = child;
                PREFETCH(trie->kinds + (child & -is_node));
                kept += is_node;
            }
            const uint32_t length_class = (uint32_t)least(length, LENGTH_CLASSES - 1);
            for (int k = 0; k < kept; k++) {
                const ptrdiff_t start = from + starts[k], last = start + length - 1;
                const int32_t kind = trie->kinds[children[k]++], found = -(kind > 0);
                const int32_t mark = (int32_t)((uint32_t)kind * LENGTH_CLASSES + length_class);
                begins[start] ^= (begins[start] ^ mark) & found;
                ends[last] ^= (ends[last] ^ mark) & found;
                lengths[starts[k]] ^= (lengths[starts[k]] ^ length) & found;
                next[k] = last + 1 < n ? symbols[last + 1] : -1;
            }
            look_up(&trie->steps, children, next, children, count = kept);
        }
        for (int k = 0; k < to - from; k++) {
            long_ones[count] = k;
            count += lengths[k] > 2;
        }
        while (count--) {
            const ptrdiff_t start = from + long_ones[count];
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
