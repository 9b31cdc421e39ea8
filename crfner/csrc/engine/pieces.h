/* Cutting an ordinary word into a transformer's pieces, as the tokenizers library would.
 * A PlainPieces of resources/pieces.py. */
#ifndef CRFNER_PIECES_H
#define CRFNER_PIECES_H

#include "grid.h"
#include "string_table.h"

typedef enum { NO_SCHEME, BYTE_PAIRS, WORD_PIECES } Scheme;

typedef struct {
    Scheme scheme;
    StringTable vocabulary;
    int32_t of_byte[256];
    Grid merges;     /* from two pieces to the rank of their merge */
    int32_t *merged; /* by rank */
    int lowers, unknown;
} Pieces;

/* From None too. */
void read_pieces(Call *call, PyObject *spec, Pieces *pieces);

/* Returns 0 for a word that is left to the library. */
int cut_into_pieces(Call *call, const Pieces *pieces, Slice word, Ints *ids);

#endif
