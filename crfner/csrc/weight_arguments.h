/* Borrowing weights, and what reads them, from Python with their shapes checked. */
#ifndef CRFNER_WEIGHT_ARGUMENTS_H
#define CRFNER_WEIGHT_ARGUMENTS_H

#include "buffers.h"
#include "kernels.h"

/* A tuple of (first attribute, table, each token's row of it, the components' rows of weights). */
static inline void borrow_blocks(Loans *loans, Design *design, PyObject *blocks, Py_ssize_t tokens,
                                 const Layout *layout, int access) {
    design->block_count = 0;
    require(loans, PyTuple_Size(blocks) <= MAX_DENSE_BLOCKS, "too many dense blocks");
    for (Py_ssize_t b = 0; !loans->failed && b < PyTuple_Size(blocks); b++) {
        PyObject *table_object, *rows, *weights;
        PyObject *block = PyTuple_GetItem(blocks, b);
        Py_ssize_t first;
        if (!require(loans, PyTuple_Check(block), "a dense block must be a tuple")) return;
        loans->failed = !PyArg_ParseTuple(block, "nOOO", &first, &table_object, &rows, &weights);
        if (loans->failed) return;
        const Array table = borrow(loans, table_object, F32 | OR_F16);
        const int fits = first >= 0 && first <= layout->attributes - table.columns;
        if (!require(loans, table.columns > 0 && fits, "a dense block lies outside the weights"))
            return;
        design->blocks[design->block_count++] = (DenseBlock){
            .table = table.data,
            .rows = borrow_sized(loans, rows, I32, tokens),
            .weights = borrow_sized(loans, weights, F32 | access, table.columns * layout->stride),
            .table_rows = table.size / table.columns,
            .dimensions = table.columns,
            .first = first,
            .in_halves = table.in_halves,
        };
    }
}

/* A Layout of weights.py. Kernels check its rows, offsets and labels as they use them. */
static inline Layout borrow_layout(Loans *loans, PyObject *object) {
    const Layout nothing = {.stride = 4};
    PyObject *row_of, *offsets, *labels;
    int attributes, row_count, label_count;
    if (!require(loans, PyTuple_Check(object), "a layout must be a tuple")) return nothing;
    loans->failed = !PyArg_ParseTuple(object, "iiiOOO", &attributes, &label_count, &row_count,
                                      &row_of, &offsets, &labels);
    if (loans->failed) return nothing;
    const int whole = row_of == Py_None;
    require(loans, attributes >= 0 && label_count > 0 && label_count <= MAX_STRIDE,
            "a layout needs attributes and labels");
    require(loans, whole ? row_count == attributes : row_count >= 0,
            "a layout has the wrong number of rows");
    if (loans->failed) return nothing;
    Layout layout = {
        .attributes = attributes,
        .row_count = row_count,
        .stride = label_count <= 4 ? 4 : (label_count + 7) / 8 * 8,
    };
    if (whole) return layout;
    const Array pairs = borrow(loans, labels, U16);
    layout.row_of = borrow_sized(loans, row_of, I32, attributes);
    layout.pair_offsets = borrow_sized(loans, offsets, I32, layout.attributes + 1);
    layout.pair_labels = pairs.data;
    layout.pair_count = pairs.size;
    return layout;
}

/* A StateWeights of weights.py. */
typedef struct {
    PyObject *layout, *values;
} WeightObjects;

static inline Weights borrow_weights(Loans *loans, const WeightObjects *given, int access) {
    const Layout layout = borrow_layout(loans, given->layout);
    const Py_ssize_t first_pair = layout.row_count * layout.stride;
    float *values =
        borrow_sized(loans, given->values, F32 | access, first_pair + layout.pair_count);
    float *pairs = loans->failed ? NULL : values + first_pair;
    return (Weights){.layout = layout, .rows = values, .pairs = pairs};
}

typedef struct {
    PyObject *positions;
    PyObject *keys;  /* a row for each source */
    PyObject *table; /* a row for each Reading */
} ReadingObjects;

static inline Readings borrow_readings(Loans *loans, const ReadingObjects *given) {
    const Array positions = borrow(loans, given->positions, I32);
    const Array keys = borrow(loans, given->keys, I32);
    const Array table = borrow(loans, given->table, I32);
    Readings readings = {
        .positions = positions.data,
        .tokens = positions.size,
        .keys = keys.data,
        .places = keys.columns,
        .each = table.data,
    };
    require(loans, table.columns == 4 && keys.columns > 0,
            "a reading is four numbers, and needs keys");
    if (loans->failed) return readings;
    int32_t lowest = INT32_MAX, highest = INT32_MIN;
    for (Py_ssize_t t = 0; t < readings.tokens; t++) {
        lowest = readings.positions[t] < lowest ? readings.positions[t] : lowest;
        highest = readings.positions[t] > highest ? readings.positions[t] : highest;
    }
    readings.count = table.size / 4;
    for (const Reading *each = readings.each; each < readings.each + readings.count; each++) {
        const int64_t offset = each->offset;
        const int inside = lowest + offset >= 0 && highest + offset < keys.columns;
        require(loans, in_range(each->source, keys.size / keys.columns), "no such source of keys");
        require(loans, each->slots > 0 && each->first >= 0,
                "a reading lies outside the attributes");
        require(loans, !readings.tokens || inside, "a reading lies outside the keys");
    }
    return readings;
}

#endif
