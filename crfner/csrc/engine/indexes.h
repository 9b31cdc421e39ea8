/* Finding a word's row in a resource, which may have spelt it another way. */
#ifndef CRFNER_INDEXES_H
#define CRFNER_INDEXES_H

#include "views.h"

/* A Vocabulary of resources/spelling.py, or else the sorted hashes of a CasedWords. */
typedef struct {
    Pool pool;
    StringTable words;
    const int64_t *hashes;
    int32_t *directory;         /* the first hash with each value of the top bits */
    int64_t of_handle, of_link; /* the hashes that most new words of tweets have */
    ptrdiff_t rows;
} Index;

/* As in resources/spelling.py. */
typedef enum {
    NEAREST_SPELLING,
    BARE_WORD,    /* in plain lower case, without any full stops at its end */
    WITHOUT_HASH, /* in lower case, without a # at its start */
    ANY_CASE,     /* by hash */
    NOT_FOUND,
} Finder;

#define MOST_SPELLINGS 10

/* It starts as zeros. The resources of a model are asked about one word in turn, and share its
 * spellings. */
typedef struct {
    Bytes text, form, spare;
    Extent each[MOST_SPELLINGS];
    Key keys[MOST_SPELLINGS];
    int count, is_hashed;
    int64_t hash;
} OtherSpellings;

static inline void forget_spellings(OtherSpellings *others) {
    others->count = others->is_hashed = 0;
}

const Index *index_for(Call *call, PyObject *capsule, Finder finder);
/* Ask for the memory that `find_row` will read. The second step reads what the first asked for. */
void anticipate_row(Call *call, const Index *index, Finder finder, const Word *word,
                    OtherSpellings *others, int step);
/* Its row, or -1. */
int32_t find_row(Call *call, const Index *index, Finder finder, const Word *word,
                 OtherSpellings *others);

#endif
