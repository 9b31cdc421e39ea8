/* Reading text without its marks and broken words, and the way back to its offsets.
 * corpus/marks.py and corpus/hyphenation.py decide what is read as what. */
#ifndef CRFNER_CLEANING_H
#define CRFNER_CLEANING_H

#include "string_table.h"

/* The characters of `written` are read as those of `plain`, which lie in the Cleaner. */
typedef struct {
    Extent written, plain;
} Change;
typedef LIST(Change) Changes;

/* It starts as zeros, and remembers what Python has said about each stretch of doubtful marks. */
typedef struct {
    Characters text, spare;     /* the clean text, which ends in a 0 */
    Changes of_marks, of_words; /* what led to it, in two steps; one for one need not be listed */
    StringTable stretches;
    Ints firsts; /* each stretch's first change in `remembered` */
    Changes remembered;
    Characters plain;
    Bytes key;
} Cleaner;

/* Which plain forms are used. */
typedef enum { AS_WRITTEN, ONE_FOR_ONE, NO_LONGER, ANY_LENGTH } Forms;

/* Into `cleaner->text`. Returns whether that differs from the text. */
int clean_marks(Call *call, Cleaner *cleaner, const uint32_t *text, ptrdiff_t length, Forms forms);
/* Mend the broken words of `cleaner->text`, as the Python function `mend` says. */
int mend_words(Call *call, Cleaner *cleaner, PyObject *mend);

/* Give the offsets of the tokens of `cleaner->text` in the text as it was written. Tokens that
 * share a written character are made one in both lists, since no offset could tell them apart. */
void move_back(Call *call, const Cleaner *cleaner, Extents *tokens, Extents *written);

#endif
