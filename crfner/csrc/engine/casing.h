/* Finding the sentences whose case says nothing, and the guesses that they are read as.
 * A Casing of features/casing.py. */
#ifndef CRFNER_CASING_H
#define CRFNER_CASING_H

#include "types.h"

typedef struct {
    Pool pool;
    StringTable forms, keys; /* each word as it is usually written, and in any case */
    const uint8_t *surprises;
} Casing;

/* Replace the ids of each such sentence, and of all from `forced` on, by those of their guesses.
 * Returns whether there were any. One Types must always be given the same Casing. */
int guess_case(Call *call, const Casing *casing, Types *types, Stream *stream, ptrdiff_t forced);

/* Work out now what `guess_case` may want to know about each type so far. */
void weigh_types(Call *call, const Casing *casing, Types *types);

#endif
