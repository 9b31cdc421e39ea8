/* The numeric kernels: flat arrays in, numbers out, no Python.
 *
 * A row holds one float for each label, padded to `stride` floats (4, or a multiple of 8). The
 * binding checks shapes, offsets and labels. Kernels check row ids as they use them and skip
 * those out of range, so -1 means "none". Those that return int give 0 when out of memory. */
#ifndef CRFNER_KERNELS_H
#define CRFNER_KERNELS_H

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__) || defined(_M_X64)
#define CRFNER_X86
#endif

#define MAX_DENSE_BLOCKS 64
#define MAX_STRIDE 4096

#if defined(_MSC_VER)
#define INLINE static __forceinline
#else
#define INLINE static inline __attribute__((always_inline))
#endif

INLINE int in_range(ptrdiff_t id, ptrdiff_t count) { return (size_t)id < (size_t)count; }

/* (labels + 2) rows: row i scores the moves out of label i, then come the scores for starting and
 * for ending a sentence. -infinity forbids, and fills the padding. */
typedef struct {
    int labels, stride;
    float *transitions;
    const float *odds; /* what `pack_odds` made of them; NULL if each call is to make that */
} Chain;

INLINE int padded_size(int count) { return (count + 7) / 8 * 8; }

/* The floats that `pack_odds` needs; odds.h says what they are. */
INLINE size_t half_of_odds(const Chain *chain) { return padded_size(chain->labels / 2); }

INLINE size_t size_of_odds(const Chain *chain) {
    const size_t half = half_of_odds(chain);
    return 2 * half * (half + 7) + (size_t)(chain->labels + 4) * chain->stride;
}

/* Among entity labels, 0 is outside; then each type has these four. */
enum { BEGIN, INSIDE, END, SINGLE, PLACES };
INLINE int is_single_span(int label) { return label && label % PLACES == 0; }
INLINE int opens_span(int label) { return label % PLACES == 1 + BEGIN || is_single_span(label); }
INLINE int closes_span(int label) { return label % PLACES == 1 + END || is_single_span(label); }

/* The sentences to work on. Sentence s is tokens starts[s] to starts[s + 1]. */
typedef struct {
    const int32_t *starts;
    const int32_t *chosen; /* NULL: all, in order */
    ptrdiff_t count, longest;
} Sentences;

/* The number of the k-th sentence to work on. */
INLINE ptrdiff_t sentence_at(const Sentences *sentences, ptrdiff_t k) {
    return sentences->chosen ? sentences->chosen[k] : k;
}

/* What is known of each token's label. A value of 0 or more is the one label that it may have.
 * The value ~k, which is negative, allows every label that is marked in row k of `sets`. */
typedef struct {
    const int32_t *values;
    const uint8_t *sets;
    ptrdiff_t set_count;
    int labels;
} Gold;

/* A table by gold value has a row for each label, and then the sets' rows, counted from its end. */
INLINE ptrdiff_t gold_rows(const Gold *gold) { return gold->labels + gold->set_count; }

INLINE ptrdiff_t gold_row(const Gold *gold, ptrdiff_t token) {
    const int32_t value = gold->values[token];
    return value >= 0 ? value : gold_rows(gold) + value;
}

/* Token t has row ids[k] with values[k] (NULL: all 1), for k from offsets[t] to offsets[t + 1]. */
typedef struct {
    const int64_t *offsets;
    const int32_t *ids;
    const float *values;
} Sparse;

/* Token t has the vector table[rows[t]]. Its components are the attributes from `first` on, and
 * `weights` has a whole row for each. */
typedef struct {
    const void *table;
    const int32_t *rows;
    float *weights;
    ptrdiff_t table_rows, dimensions, first;
    int in_halves; /* the table is float16, not float32 */
} DenseBlock;

typedef struct {
    Sparse sparse;
    DenseBlock blocks[MAX_DENSE_BLOCKS];
    int block_count;
} Design;

/* Where each attribute's weights lie in one vector: `row_count` rows, and then the pairs.
 * Attribute a has row row_of[a] or, if that is -1, pair k for label pair_labels[k], with k from
 * pair_offsets[a] to pair_offsets[a + 1]. Without `row_of` there are no pairs, and a has row a. */
typedef struct {
    const int32_t *row_of, *pair_offsets;
    const uint16_t *pair_labels;
    ptrdiff_t attributes, row_count, pair_count;
    int stride;
} Layout;

/* -1 if the attribute, which must be in range, has no whole row. */
INLINE ptrdiff_t row_number(const Layout *layout, ptrdiff_t attribute) {
    const ptrdiff_t row = layout->row_of ? layout->row_of[attribute] : attribute;
    return in_range(row, layout->row_count) ? row : -1;
}

INLINE int is_valid_pair(const Layout *layout, ptrdiff_t k) {
    return in_range(k, layout->pair_count) && layout->pair_labels[k] < layout->stride;
}

/* For an attribute without a whole row. */
#define EACH_PAIR(k, layout, attribute)                         \
    for (ptrdiff_t k = (layout)->pair_offsets[attribute],       \
                   end = (layout)->pair_offsets[attribute + 1]; \
         k < end && is_valid_pair(layout, k); k++)

typedef struct {
    Layout layout;
    float *rows, *pairs;
} Weights;

/* The token at place p has the attribute first + slots * keys[source][p + offset], if that key is
 * not negative. */
typedef struct {
    int32_t source, offset, slots, first;
} Reading;

/* Token t is at place positions[t], and each source has a key for each of `places`. */
typedef struct {
    const int32_t *positions, *keys;
    const Reading *each;
    ptrdiff_t tokens, places, count;
} Readings;

INLINE ptrdiff_t key_read(const Readings *readings, const Reading *reading, ptrdiff_t token) {
    const ptrdiff_t place = (ptrdiff_t)readings->positions[token] + reading->offset;
    return readings->keys[reading->source * readings->places + place];
}

/* Single (attribute, label) weights. Entry k, in offsets[s] to offsets[s + 1] for sentence s, adds
 * parameters[indices[k]] * values[k] to cell cells[k] = token * stride + label of its scores. */
typedef struct {
    const int64_t *offsets;
    const int32_t *cells, *indices;
    const float *values;
} Pairs;

/* `parameters` opens with `dense_rows` whole rows; `pairs` index the rest. */
typedef struct {
    Sparse dense;
    Pairs pairs;
    Gold gold;
    const float *sentence_weights; /* NULL: all 1 */
    const float *parameters;
    ptrdiff_t parameter_count, dense_rows;
} Packed;

/* How one kind of attribute learns: the share that dropout keeps, and AdaGrad's rate. */
typedef struct {
    float keep, rate;
} Pace;

#define PACE_COUNT 256

typedef struct {
    Weights weights;
    float *squares;            /* AdaGrad's sum of squared gradients, one for each attribute */
    float *transition_squares; /* and one for each transition */
    const uint8_t *kinds;      /* each attribute's entry in `paces` */
    const Pace *paces;         /* PACE_COUNT entries */
    const float *costs;        /* by gold value: the margin added to each label */
    const float *tying;        /* row i: how a gradient on label i spreads over the labels */
    float transition_rate;
    uint64_t seed;
} Online;

typedef struct {
    int (*viterbi)(const Chain *, const Sentences *, const float *scores, int32_t *labels);
    int (*marginals)(const Chain *, const Sentences *, const float *scores, const Gold *gold,
                     float *marginals, double *transition_gradient, double *losses);
    void (*pack_odds)(const Chain *, float *zeros);
    int (*confident_spans)(const Chain *, const Sentences *, const float *scores, float threshold,
                           int32_t *labels, double *chances);
    int (*likely_spans)(const Chain *, const Sentences *, const float *scores,
                        const float *thresholds, ptrdiff_t count, int32_t *labels);
    void (*emissions)(const Design *, const Weights *, ptrdiff_t tokens, float *scores);
    void (*add_readings)(float *scores, const Readings *, const Weights *);
    int (*packed_gradient)(const Chain *, const Sentences *, const Packed *, float *gradient,
                           double *transition_gradient, double *loss);
    int (*online_pass)(const Chain *, const Sentences *, const Design *, const Gold *,
                       const Online *, double *loss);
    void (*blend)(float *mean, float before, const float *latest, float after, ptrdiff_t n);
    /* The optimiser's passes over whole parameter vectors, of a multiple of 8 floats. */
    double (*add_then_dot)(float *x, float factor, const float *y, const float *z, ptrdiff_t n);
    double (*gather_gradient)(float *gradient, float *parts, int part_count, const float *x,
                              float l1, float l2, ptrdiff_t n);
    void (*steepest_descent)(float *descent, const float *x, const float *gradient, float l1,
                             ptrdiff_t n);
    double (*orthant_step)(float *moved, const float *x, const float *direction, float step,
                           const float *descent, ptrdiff_t n);
} Kernels;

/* How other extensions reach the kernels: _core has one in its capsule `kernel_choice`. */
typedef struct {
    const Kernels *(*for_stride)(int stride);
} KernelChoice;

extern const Kernels baseline_kernels;
#if defined(CRFNER_X86)
extern const Kernels avx2_kernels;
#endif

#endif
