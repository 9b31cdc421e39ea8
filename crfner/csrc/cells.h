/* Sets of (attribute, label) cells, and moving weights between such a set and a layout.
 *
 * Cell attribute * labels + label is one bit, counting from the high bit of the first byte, as
 * NumPy packs them and a model file stores them. */
#ifndef CRFNER_CELLS_H
#define CRFNER_CELLS_H

#include "kernels.h"

typedef struct {
    uint8_t *bits;
    ptrdiff_t attributes;
    int labels;
} Cells;

INLINE void add_cell(const Cells *cells, ptrdiff_t attribute, int label) {
    const int64_t cell = (int64_t)attribute * cells->labels + label;
    cells->bits[cell >> 3] |= 0x80 >> (cell & 7);
}

/* Writes the attribute's labels in order, and returns their number. `out` has room for one more. */
static inline int labels_of(const Cells *cells, ptrdiff_t attribute, uint16_t *out) {
    const int64_t first = (int64_t)attribute * cells->labels, last = first + cells->labels;
    int count = 0;
    for (int64_t byte = first >> 3; byte * 8 < last; byte++) {
        const int bits = cells->bits[byte];
        if (!bits) continue;
        const int64_t from = byte * 8 < first ? first : byte * 8;
        for (int64_t cell = from; cell < byte * 8 + 8 && cell < last; cell++) {
            out[count] = (uint16_t)(cell - first);
            count += bits >> (7 - (cell & 7)) & 1;
        }
    }
    return count;
}

static inline void count_labels(const Cells *cells, int32_t *counts) {
    uint16_t labels[MAX_STRIDE + 1];
    for (ptrdiff_t a = 0; a < cells->attributes; a++) counts[a] = labels_of(cells, a, labels);
}

/* Fills in the labels of a layout's pairs. Returns 0 if the offsets are not those of these cells.
 */
static inline int list_labels(const Cells *cells, const int32_t *offsets, uint16_t *out,
                              ptrdiff_t room) {
    uint16_t labels[MAX_STRIDE + 1];
    for (ptrdiff_t a = 0; a < cells->attributes; a++) {
        if (offsets[a] == offsets[a + 1]) continue;
        const int count = labels_of(cells, a, labels);
        const int64_t from = offsets[a], to = offsets[a + 1];
        if (from < 0 || to > room || from + count != to) return 0;
        memcpy(out + from, labels, count * sizeof *labels);
    }
    return 1;
}

/* Gives attribute a the cells in which attribute chosen[a] (-1: none) has a weight other than 0,
 * and lists those weights. Returns 0 unless there are exactly `size` of them. */
static inline int weights_to_cells(const Weights *weights, const int32_t *chosen,
                                   const Cells *cells, float *values, ptrdiff_t size) {
    const Layout *layout = &weights->layout;
    const int width = cells->labels < layout->stride ? cells->labels : layout->stride;
    uint16_t labels[MAX_STRIDE + 1];
    ptrdiff_t done = 0;
    for (ptrdiff_t a = 0; a < cells->attributes; a++) {
        const ptrdiff_t source = chosen[a];
        if (!in_range(source, layout->attributes)) continue;
        const ptrdiff_t row = row_number(layout, source);
        if (row < 0) {
            EACH_PAIR(k, layout, source) {
                if (weights->pairs[k] == 0 || layout->pair_labels[k] >= width) continue;
                if (done == size) return 0;
                add_cell(cells, a, layout->pair_labels[k]);
                values[done++] = weights->pairs[k];
            }
            continue;
        }
        const float *own = weights->rows + row * layout->stride;
        int count = 0;
        for (int label = 0; label < width; label++) {
            labels[count] = (uint16_t)label;
            count += own[label] != 0;
        }
        if (count > size - done) return 0;
        for (int k = 0; k < count; k++) {
            add_cell(cells, a, labels[k]);
            values[done++] = own[labels[k]];
        }
    }
    return done == size;
}

/* The reverse, into weights that are all 0. A cell that their layout lacks is passed over. */
static inline int cells_to_weights(const Cells *cells, const float *values, ptrdiff_t size,
                                   const Weights *weights) {
    const Layout *layout = &weights->layout;
    uint16_t labels[MAX_STRIDE + 1];
    ptrdiff_t done = 0;
    for (ptrdiff_t a = 0; a < cells->attributes; a++) {
        const int count = labels_of(cells, a, labels);
        if (count > size - done) return 0;
        const ptrdiff_t row = row_number(layout, a);
        if (row >= 0) {
            float *own = weights->rows + row * layout->stride;
            for (int n = 0; n < count; n++) own[labels[n]] = values[done + n];
        } else {
            int n = 0; /* both lists of labels rise, so they are merged */
            EACH_PAIR(k, layout, a) {
                while (n < count && labels[n] < layout->pair_labels[k]) n++;
                if (n < count && labels[n] == layout->pair_labels[k])
                    weights->pairs[k] = values[done + n];
            }
        }
        done += count;
    }
    return done == size;
}

#endif
