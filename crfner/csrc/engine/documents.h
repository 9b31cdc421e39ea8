/* What the rest of its document says about a word. See features/repeats.py. */
#ifndef CRFNER_DOCUMENTS_H
#define CRFNER_DOCUMENTS_H

#include "types.h"

#define NEAREST 4 /* the other occurrences that a token reads; a bound keeps the work linear */

/* In the order of _CASES in repeats.py. */
enum { SMALL_CASE, TITLE_CASE, CAPITALS, GUESSED_CASE, OPENING_CASE };

/* A Repeats of repeats.py. Each of the first four has a value for each token. */
typedef struct {
    Ints words; /* below `word_count`, or -1 */
    Bytes cases, telling, definitions;
    ptrdiff_t word_count;
    Ints others; /* NEAREST rows: the occurrences of each token's word around it, and then -1 */
} Repeats;

typedef struct {
    uint64_t key;
    int32_t entry; /* the word's number + 1 */
} WordSlot;

/* It starts as zeros. */
typedef struct {
    LIST(WordSlot) slots;
    Ints ends, in_order, counts;
    LIST(double) sums;
    Bytes text;
    Characters letters, full_form;
} DocumentWork;

/* The sentences from `written` on are twins, which repeat nothing. */
void find_repeats(Call *call, Types *types, const Stream *stream, ptrdiff_t written,
                  Repeats *repeats, DocumentWork *work);
void find_nearest(Call *call, Repeats *repeats, DocumentWork *work);
/* So that words such as "the" and "of" take no notice of their other occurrences. */
void keep_telling(Repeats *repeats);

/* The view of a word's case here and elsewhere: an index into RECURRENCES in repeats.py, for each
 * token. */
void code_recurrence(const Stream *stream, const Repeats *repeats, int32_t *codes);

/* Change the scores, given a first pass's probability of each label. Both have rows of `stride`. */
void add_votes(Call *call, const Repeats *repeats, const float *marginals, ptrdiff_t types,
               int stride, double weight, float *scores, DocumentWork *work);

#endif
