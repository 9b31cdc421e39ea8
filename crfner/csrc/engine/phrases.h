/* Matching a lexicon's phrases along a stream. A Phrases of features/kinds/lexicon.py. */
#ifndef CRFNER_PHRASES_H
#define CRFNER_PHRASES_H

#include "grid.h"
#include "views.h"

#define LENGTH_CLASSES 8 /* lengths beyond 7 count as 7 */

/* In `steps`, (node, symbol) gives a child. A node is a child's id + 1, the root being 0. `kinds`
 * is above 0 for each child that ends a phrase. */
typedef struct {
    Grid steps;
    const int32_t *kinds;
    ptrdiff_t nodes;
} Trie;

typedef struct {
    Trie trie;
    StringTable symbols, short_forms, full_forms;
} Phrases;

Trie trie_of(Call *call, PyObject *slots, PyObject *kinds);
void read_phrases(Call *call, PyObject *spec, Phrases *phrases);

/* As `match_form` in lexicon.py: St, ST. and #street are all street. -1 if no phrase has it. */
int32_t symbol_of(const Phrases *phrases, const Word *word);

/* The first three are rows of marks. TAG is a token's place in the longest phrase that covers it.
 */
typedef enum { BEGINS, INSIDES, ENDS, TAG } Side;

/* For the longest phrase that begins at, lies around and ends at each of n places, `marks` gets
 * kind * LENGTH_CLASSES + length. It arrives with the first step from each place. */
void mark_phrases(const Trie *trie, const int32_t *symbols, ptrdiff_t n, int32_t *marks);
/* kind * 4 + place, from those marks. */
void tag_phrases(const int32_t *marks, ptrdiff_t n, int32_t *tags);

#endif
