/* What a word's vector adds to its rows of scores. A VectorPlan of features/plan.py.
 *
 * A word that the table lacks has the mean of its pieces' vectors, and scores are linear in that:
 *
 *   scores = the mean over its rows r of product[r],      product[r] = vector[r] . weights
 *
 * So the products are worked out when the model is loaded, and a new word only adds a few up. */
#ifndef CRFNER_VECTORS_H
#define CRFNER_VECTORS_H

#include "pieces.h"
#include "rules.h"

typedef struct {
    const Index *index;
    const void *codes; /* int8 or float32; a vector is its row of codes times its scale */
    const float *scales;
    int in_bytes;
    ptrdiff_t dimensions;
    Pieces pieces;
    const int32_t *piece_rows; /* -1 for a piece that has none */
    ptrdiff_t piece_count;
    Ints of_link;  /* the pieces that stand for any link */
    PyObject *cut; /* the library's way to cut a word; NULL if there are no pieces */
    /* A product is `width` floats: a row of scores for each of the word's rows in `targets`. */
    const int32_t *targets;
    ptrdiff_t target_count, width;
    float *weights, *products;
    ptrdiff_t ready; /* how many rows have their product; the rarest of a large table do not */
} Vectors;

/* It starts as zeros. */
typedef struct {
    Ints rows;
    Floats vector, product;
} VectorWork;

void read_vectors(Call *call, PyObject *spec, Vectors *vectors, ptrdiff_t rows, int stride);

/* Append the word's rows of the table to `work->rows`. */
void list_vector_rows(Call *call, const Vectors *vectors, Viewer *viewer, VectorWork *work);
void add_mean_product(Call *call, const Vectors *vectors, const int32_t *rows, ptrdiff_t count,
                      VectorWork *work, float *word_rows, int stride);

#endif
