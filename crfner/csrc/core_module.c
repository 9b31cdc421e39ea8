/* crfner.crf._core: checks shapes, releases the GIL and calls a kernel. _core.pyi has the signatures. */
#include "buffers.h"
#include "kernels.h"

#include "cells.h"

#include "arguments.h"
#include "packing.h"

#if defined(CRFNER_X86) && defined(_MSC_VER)
#include <intrin.h>
#endif

static const Kernels *widest = &baseline_kernels;

/* Four labels fill a 128-bit vector exactly, so they go to the narrow kernels on any processor. */
static const Kernels *kernels_for(int stride) { return stride == 4 ? &baseline_kernels : widest; }

static PyObject *select_kernels(PyObject *self, PyObject *args) {
    int allow_avx2;
    if (!PyArg_ParseTuple(args, "p", &allow_avx2)) return NULL;
    widest = &baseline_kernels;
#if defined(CRFNER_X86)
#if defined(_MSC_VER)
    int basic[4], extended[4];
    const int fma_osxsave_avx = 1 << 12 | 1 << 27 | 1 << 28;
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const int has_avx2 = (basic[2] & fma_osxsave_avx) == fma_osxsave_avx && (_xgetbv(0) & 6) == 6 && (extended[1] & 1 << 5);
#else
    const int has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
    if (allow_avx2 && has_avx2) widest = &avx2_kernels;
#endif
    return PyUnicode_FromString(widest == &baseline_kernels ? "baseline" : "avx2");
}

static PyObject *decode(PyObject *self, PyObject *args) {
    PyObject *parts[3], *out;
    float threshold;
    if (!PyArg_ParseTuple(args, "OOOfO", parts, parts + 1, parts + 2, &threshold, &out)) return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, parts);
    int32_t *labels = borrow_sized(&loans, out, I32 | WRITABLE, in.tokens);
    const Kernels *kernels = kernels_for(in.chain.stride);
    RUN_UNLOCKED(loans, threshold > 0 ? kernels->likely_spans(&in.chain, &in.sentences, in.scores, &threshold, 1, labels)
                                      : kernels->viterbi(&in.chain, &in.sentences, in.scores, labels))
    return repay_none(&loans);
}

static PyObject *decode_at_thresholds(PyObject *self, PyObject *args) {
    PyObject *parts[3], *threshold_object, *out;
    if (!PyArg_ParseTuple(args, "OOOOO", parts, parts + 1, parts + 2, &threshold_object, &out)) return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, parts);
    const Array thresholds = borrow(&loans, threshold_object, F32);
    int32_t *labels = borrow_sized(&loans, out, I32 | WRITABLE, thresholds.size * in.tokens);
    RUN_UNLOCKED(loans, kernels_for(in.chain.stride)->likely_spans(&in.chain, &in.sentences, in.scores, thresholds.data, thresholds.size, labels))
    return repay_none(&loans);
}

static PyObject *marginals(PyObject *self, PyObject *args) {
    PyObject *parts[3], *gold_parts[2], *out[3];
    if (!PyArg_ParseTuple(args, "OOO(OO)OOO", parts, parts + 1, parts + 2,
                          gold_parts, gold_parts + 1, out, out + 1, out + 2)) return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, parts);
    Gold given, *gold = NULL;
    if (gold_parts[0] != Py_None) {
        given = borrow_gold(&loans, gold_parts, in.tokens, in.chain.labels);
        gold = &given;
        check_gold(&loans, gold, 0, in.tokens);
    }
    float *rows = borrow_sized(&loans, out[0], F32 | WRITABLE, in.tokens * in.chain.stride);
    double *transitions = borrow_sized(&loans, out[1], F64 | WRITABLE, in.chain.labels * in.chain.stride);
    double *losses = borrow_sized(&loans, out[2], F64 | WRITABLE, in.sentences.count);
    RUN_UNLOCKED(loans, kernels_for(in.chain.stride)->marginals(&in.chain, &in.sentences, in.scores, gold, rows, transitions, losses))
    return repay_none(&loans);
}

/* A list of (sentence, first token, the token after the last, type, probability to six places). */
static PyObject *list_spans(const Sentences *sentences, const int32_t *labels, const double *chances) {
    PyObject *spans = PyList_New(0);
    for (Py_ssize_t s = 0; s < sentences->count; s++)
        for (int32_t t = sentences->starts[s], first = t; spans && t < sentences->starts[s + 1]; t++) {
            if (!labels[t]) continue;
            if (opens_span(labels[t])) first = t;
            if (!closes_span(labels[t])) continue;
            PyObject *span = Py_BuildValue("niiid", s, first, t + 1, (labels[t] - 1) / PLACES, rint(chances[t] * 1e6) / 1e6);
            if (!span || PyList_Append(spans, span) < 0) Py_CLEAR(spans);
            Py_XDECREF(span);
        }
    return spans;
}

static PyObject *confident_spans(PyObject *self, PyObject *args) {
    PyObject *parts[3];
    float threshold;
    if (!PyArg_ParseTuple(args, "OOOf", parts, parts + 1, parts + 2, &threshold)) return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, parts);
    double *chances = loans.failed ? NULL : malloc((in.tokens + 1) * (sizeof(double) + sizeof(int32_t)));
    int32_t *labels = chances ? (int32_t *)(chances + in.tokens) : NULL;
    RUN_UNLOCKED(loans, chances && kernels_for(in.chain.stride)->confident_spans(&in.chain, &in.sentences, in.scores, threshold, labels, chances))
    PyObject *spans = loans.failed ? NULL : list_spans(&in.sentences, labels, chances);
    free(chances);
    return repay(&loans, spans);
}

static PyObject *emissions(PyObject *self, PyObject *args) {
    PyObject *parts[3], *blocks, *weight_parts[2], *out;
    if (!PyArg_ParseTuple(args, "OOOO!(OO)O", parts, parts + 1, parts + 2, &PyTuple_Type, &blocks, weight_parts, weight_parts + 1, &out)) return NULL;
    OPEN_LOANS(loans);
    const Weights weights = borrow_weights(&loans, weight_parts, 0);
    const Array scores = borrow(&loans, out, F32 | WRITABLE);
    const int stride = weights.layout.stride;
    Py_ssize_t tokens = scores.size / stride - 1, entries;
    require(&loans, scores.columns == stride && tokens >= 0, "scores must have a row for each token and a spare");
    Design design;
    design.sparse = borrow_sparse(&loans, parts, tokens, &entries);
    require_rising(&loans, design.sparse.offsets, 0, tokens, entries);
    borrow_blocks(&loans, &design, blocks, tokens, &weights.layout, 0);
    RUN_UNLOCKED(loans, (kernels_for(stride)->emissions(&design, &weights, tokens, scores.data), 1))
    return repay_none(&loans);
}

static PyObject *add_readings(PyObject *self, PyObject *args) {
    PyObject *parts[3], *weight_parts[2], *out;
    if (!PyArg_ParseTuple(args, "OOO(OO)O", parts, parts + 1, parts + 2, weight_parts, weight_parts + 1, &out)) return NULL;
    OPEN_LOANS(loans);
    const Readings readings = borrow_readings(&loans, parts);
    const Weights weights = borrow_weights(&loans, weight_parts, 0);
    float *scores = borrow_sized(&loans, out, F32 | WRITABLE, readings.tokens * weights.layout.stride);
    RUN_UNLOCKED(loans, (kernels_for(weights.layout.stride)->add_readings(scores, &readings, &weights), 1))
    return repay_none(&loans);
}

/* Token t gets ids[offsets[t]] up to ids[offsets[t + 1]]. `ids` has room for every reading of all. */
static void list_attributes(const Readings *readings, int64_t *offsets, int32_t *ids) {
    int64_t count = offsets[0] = 0;
    for (ptrdiff_t t = 0; t < readings->tokens; offsets[++t] = count)
        for (const Reading *each = readings->each; each < readings->each + readings->count; each++) {
            const int64_t key = readings->keys[each->source * readings->places + readings->positions[t] + each->offset];
            ids[count] = (int32_t)(each->first + each->slots * key);
            count += key >= 0;
        }
}

static PyObject *list_readings(PyObject *self, PyObject *args) {
    PyObject *parts[3], *out[2];
    if (!PyArg_ParseTuple(args, "OOOOO", parts, parts + 1, parts + 2, out, out + 1)) return NULL;
    OPEN_LOANS(loans);
    const Readings readings = borrow_readings(&loans, parts);
    int64_t *offsets = borrow_sized(&loans, out[0], I64 | WRITABLE, readings.tokens + 1);
    int32_t *ids = borrow_sized(&loans, out[1], I32 | WRITABLE, readings.tokens * readings.count);
    RUN_UNLOCKED(loans, (list_attributes(&readings, offsets, ids), 1))
    return repay_none(&loans);
}

static PyObject *count_cells(PyObject *self, PyObject *args) {
    PyObject *in, *out;
    if (!PyArg_ParseTuple(args, "OO", &in, &out)) return NULL;
    OPEN_LOANS(loans);
    const Cells cells = borrow_cells(&loans, in, 0);
    int32_t *counts = borrow_sized(&loans, out, I32 | WRITABLE, cells.attributes);
    RUN_UNLOCKED(loans, (count_labels(&cells, counts), 1))
    return repay_none(&loans);
}

static PyObject *list_cells(PyObject *self, PyObject *args) {
    PyObject *in[2], *out;
    if (!PyArg_ParseTuple(args, "OOO", in, in + 1, &out)) return NULL;
    OPEN_LOANS(loans);
    const Cells cells = borrow_cells(&loans, in[0], 0);
    const int32_t *offsets = borrow_sized(&loans, in[1], I32, cells.attributes + 1);
    const Array labels = borrow(&loans, out, U16 | WRITABLE);
    int fitted = 0;
    RUN_UNLOCKED(loans, (fitted = list_labels(&cells, offsets, labels.data, labels.size), 1))
    require(&loans, fitted, "the offsets do not fit the cells");
    return repay_none(&loans);
}

static PyObject *take_cells(PyObject *self, PyObject *args) {
    PyObject *weight_parts[2], *chosen_object, *out[2];
    if (!PyArg_ParseTuple(args, "(OO)OOO", weight_parts, weight_parts + 1, &chosen_object, out, out + 1)) return NULL;
    OPEN_LOANS(loans);
    const Weights weights = borrow_weights(&loans, weight_parts, 0);
    const Cells cells = borrow_cells(&loans, out[0], WRITABLE);
    const int32_t *chosen = borrow_sized(&loans, chosen_object, I32, cells.attributes);
    const Array values = borrow(&loans, out[1], F32 | WRITABLE);
    int fitted = 0;
    RUN_UNLOCKED(loans, (fitted = weights_to_cells(&weights, chosen, &cells, values.data, values.size), 1))
    require(&loans, fitted, "there must be one weight for each cell");
    return repay_none(&loans);
}

static PyObject *put_cells(PyObject *self, PyObject *args) {
    PyObject *weight_parts[2], *in[2];
    if (!PyArg_ParseTuple(args, "(OO)OO", weight_parts, weight_parts + 1, in, in + 1)) return NULL;
    OPEN_LOANS(loans);
    const Weights weights = borrow_weights(&loans, weight_parts, WRITABLE);
    const Cells cells = borrow_cells(&loans, in[0], 0);
    const Array values = borrow(&loans, in[1], F32);
    require(&loans, cells.attributes == weights.layout.attributes && cells.labels <= weights.layout.stride, "the cells do not fit the weights");
    int fitted = 0;
    RUN_UNLOCKED(loans, (fitted = cells_to_weights(&cells, values.data, values.size, &weights), 1))
    require(&loans, fitted, "there must be one weight for each cell");
    return repay_none(&loans);
}

static PyObject *count_uses(PyObject *self, PyObject *args) {
    PyObject *parts[3], *gold_parts[2], *related_object, *out[3];
    if (!PyArg_ParseTuple(args, "OOO(OO)OOOO", parts, parts + 1, parts + 2, gold_parts,
                          gold_parts + 1, &related_object, out, out + 1, out + 2)) return NULL;
    OPEN_LOANS(loans);
    const Py_ssize_t tokens = borrow(&loans, gold_parts[0], I32).size;
    const Array related = borrow(&loans, related_object, I32);
    const Cells seen = borrow_cells(&loans, out[0], WRITABLE);
    const Gold gold = borrow_gold(&loans, gold_parts, tokens, seen.labels);
    Py_ssize_t entries;
    const Sparse sparse = borrow_sparse(&loans, parts, tokens, &entries);
    int64_t *uses = borrow_sized(&loans, out[1], I64 | WRITABLE, seen.attributes);
    double *squares = borrow_sized(&loans, out[2], F64 | WRITABLE, seen.attributes);
    require(&loans, related.columns <= seen.labels, "more related labels than labels");
    require(&loans, related.size == related.columns * gold_rows(&gold),
            "each label and each set needs a row of related labels");
    for (Py_ssize_t k = 0; k < related.size; k++) require(&loans, ((int32_t *)related.data)[k] < seen.labels, "no such label");
    require_rising(&loans, sparse.offsets, 0, tokens, entries);
    check_gold(&loans, &gold, 0, tokens);
    require_below(&loans, sparse.ids, entries, seen.attributes, "no such attribute");
    RUN_UNLOCKED(loans, (tally(&sparse, &gold, tokens, related.data, (int)related.columns,
                               &seen, uses, squares), 1))
    return repay_none(&loans);
}

static PyObject *pack(PyObject *self, PyObject *args) {
    PyObject *starts, *parts[3], *layout_object, *dense[3], *pairs[4];
    if (!PyArg_ParseTuple(args, "O(OOO)O(OOO)(OOOO)", &starts, parts, parts + 1, parts + 2, &layout_object,
                          dense, dense + 1, dense + 2, pairs, pairs + 1, pairs + 2, pairs + 3)) return NULL;
    OPEN_LOANS(loans);
    Py_ssize_t all, tokens, entries;
    const Sentences sentences = borrow_sentences(&loans, starts, NULL, &all, &tokens);
    const Sparse sparse = borrow_sparse(&loans, parts, tokens, &entries);
    const Layout layout = borrow_layout(&loans, layout_object);
    require(&loans, sentences.longest < INT32_MAX / layout.stride, "a sentence is too long");
    require(&loans, layout.row_count * layout.stride + layout.pair_count < INT32_MAX, "too many weights");
    require_rising(&loans, sparse.offsets, 0, tokens, entries);
    require_below(&loans, sparse.ids, entries, layout.attributes, "no such attribute");
    const Array dense_ids = borrow(&loans, dense[1], I32 | WRITABLE), cells = borrow(&loans, pairs[1], I32 | WRITABLE);
    const int values = F32 | WRITABLE | OPTIONAL_ARRAY;
    const Packing out = {
        borrow_sized(&loans, dense[0], I64 | WRITABLE, tokens + 1), borrow_sized(&loans, pairs[0], I64 | WRITABLE, all + 1),
        dense_ids.data, cells.data, borrow_sized(&loans, pairs[2], I32 | WRITABLE, cells.size),
        borrow_sized(&loans, dense[2], values, dense_ids.size), borrow_sized(&loans, pairs[3], values, cells.size),
        dense_ids.size, cells.size,
    };
    int fitted = 0;
    RUN_UNLOCKED(loans, (fitted = pack_entries(&sentences, &sparse, &layout, &out), 1))
    require(&loans, fitted, "the packed entries do not fit their arrays");
    return repay_none(&loans);
}

static PyObject *packed_gradient(PyObject *self, PyObject *args) {
    PyObject *chain_object, *starts, *chosen, *dense[3], *pairs[4], *gold_parts[2], *weights;
    PyObject *parameter_object, *out[2];
    Py_ssize_t dense_rows, all, tokens, entries;
    if (!PyArg_ParseTuple(args, "OOO(OOO)(OOOO)(OO)OOnOO", &chain_object, &starts, &chosen,
                          dense, dense + 1, dense + 2, pairs, pairs + 1, pairs + 2, pairs + 3,
                          gold_parts, gold_parts + 1, &weights, &parameter_object, &dense_rows,
                          out, out + 1)) return NULL;
    OPEN_LOANS(loans);
    const Chain chain = borrow_chain(&loans, chain_object, 0);
    const Sentences sentences = borrow_sentences(&loans, starts, chosen, &all, &tokens);
    const Array parameters = borrow(&loans, parameter_object, F32), cells = borrow(&loans, pairs[1], I32);
    const Packed data = {
        borrow_sparse(&loans, dense, tokens, &entries),
        {borrow_sized(&loans, pairs[0], I64, all + 1), cells.data, borrow_sized(&loans, pairs[2], I32, cells.size),
         borrow_sized(&loans, pairs[3], F32 | OPTIONAL_ARRAY, cells.size)},
        borrow_gold(&loans, gold_parts, tokens, chain.labels),
        borrow_sized(&loans, weights, F32 | OPTIONAL_ARRAY, all),
        parameters.data, parameters.size, dense_rows,
    };
    require(&loans, dense_rows >= 0 && dense_rows <= parameters.size / chain.stride, "more dense rows than parameters");
    require_rising(&loans, data.pairs.offsets, 0, all, cells.size);
    float *gradient = borrow_sized(&loans, out[0], F32 | WRITABLE, parameters.size);
    double *transitions = borrow_sized(&loans, out[1], F64 | WRITABLE, chain.labels * chain.stride), loss = 0;
    check_chosen(&loans, &sentences, &data.dense, entries, &data.gold);
    RUN_UNLOCKED(loans, kernels_for(chain.stride)->packed_gradient(&chain, &sentences, &data, gradient, transitions, &loss))
    return repay(&loans, PyFloat_FromDouble(loss));
}

static PyObject *online_pass(PyObject *self, PyObject *args) {
    PyObject *chain_object, *starts, *chosen, *parts[3], *blocks, *gold_parts[2];
    PyObject *weight_parts[2], *squares[2], *rules[4];
    Py_ssize_t all, tokens, entries;
    float transition_rate;
    unsigned long long seed;
    if (!PyArg_ParseTuple(args, "OOO(OOOO!)(OO)(OO)(OO)(OOOOf)K", &chain_object, &starts, &chosen,
                          parts, parts + 1, parts + 2, &PyTuple_Type, &blocks,
                          gold_parts, gold_parts + 1,
                          weight_parts, weight_parts + 1, squares, squares + 1,
                          rules, rules + 1, rules + 2, rules + 3, &transition_rate, &seed)) return NULL;
    OPEN_LOANS(loans);
    const Chain chain = borrow_chain(&loans, chain_object, WRITABLE);
    const Sentences sentences = borrow_sentences(&loans, starts, chosen, &all, &tokens);
    const Weights weights = borrow_weights(&loans, weight_parts, WRITABLE);
    const Py_ssize_t count = weights.layout.attributes, square = chain.labels * chain.stride;
    require(&loans, weights.layout.stride == chain.stride, "weights and chain differ in stride");
    const Gold gold = borrow_gold(&loans, gold_parts, tokens, chain.labels);
    const Online online = {
        weights,
        borrow_sized(&loans, squares[0], F32 | WRITABLE, count), borrow_sized(&loans, squares[1], F32 | WRITABLE, square),
        borrow_sized(&loans, rules[0], U8, count), borrow_sized(&loans, rules[1], F32, 256 * 2),
        borrow_sized(&loans, rules[2], F32, gold_rows(&gold) * chain.stride),
        borrow_sized(&loans, rules[3], F32, square),
        transition_rate, seed,
    };
    Design design;
    design.sparse = borrow_sparse(&loans, parts, tokens, &entries);
    borrow_blocks(&loans, &design, blocks, tokens, &weights.layout, WRITABLE);
    check_chosen(&loans, &sentences, &design.sparse, entries, &gold);
    double loss = 0;
    const Kernels *kernels = kernels_for(chain.stride);
    RUN_UNLOCKED(loans, kernels->online_pass(&chain, &sentences, &design, &gold, &online, &loss))
    return repay(&loans, PyFloat_FromDouble(loss));
}

static PyObject *blend(PyObject *self, PyObject *args) {
    PyObject *in[2];
    float before, after;
    if (!PyArg_ParseTuple(args, "OfOf", in, &before, in + 1, &after)) return NULL;
    OPEN_LOANS(loans);
    const Array mean = borrow(&loans, in[0], F32 | WRITABLE);
    const float *latest = borrow_sized(&loans, in[1], F32, mean.size);
    RUN_UNLOCKED(loans, (widest->blend(mean.data, before, latest, after, mean.size), 1))
    return repay_none(&loans);
}

/* A table of vectors, each of which is a row of codes times a scale. */
typedef struct {
    Array codes; /* int8 or float32 */
    const float *scales;
    int in_bytes;
} ScaledTable;

/* mean = sum over k of codes[rows[k]] * scales[rows[k]] / count, added in that order */
static void mean_of(const ScaledTable *table, const int32_t *rows, int32_t count, float *mean) {
    const Py_ssize_t n = table->codes.columns;
    for (Py_ssize_t d = 0; d < n; d++) mean[d] = 0;
    for (int32_t k = 0; k < count; k++) {
        const float scale = table->scales[rows[k]];
        if (table->in_bytes) {
            const int8_t *codes = (const int8_t *)table->codes.data + rows[k] * n;
            for (Py_ssize_t d = 0; d < n; d++) mean[d] += codes[d] * scale;
        } else {
            const float *codes = (const float *)table->codes.data + rows[k] * n;
            for (Py_ssize_t d = 0; d < n; d++) mean[d] += codes[d] * scale;
        }
    }
    for (Py_ssize_t d = 0; count > 1 && d < n; d++) mean[d] /= (float)count;
}

/* Mean m is of the table's rows[starts[m]] up to rows[starts[m + 1]], or zeros if it has none. */
static PyObject *mean_vectors(PyObject *self, PyObject *args) {
    PyObject *codes, *scales, *start_object, *row_object, *out;
    ScaledTable table;
    if (!PyArg_ParseTuple(args, "OpOOOO", &codes, &table.in_bytes, &scales, &start_object,
                          &row_object, &out))
        return NULL;
    OPEN_LOANS(loans);
    table.codes = borrow(&loans, codes, table.in_bytes ? I8 : F32);
    const Py_ssize_t n = table.codes.columns;
    if (!require(&loans, n > 0, "a vector needs components")) return repay_none(&loans);
    table.scales = borrow_sized(&loans, scales, F32, table.codes.size / n);
    Py_ssize_t count, listed;
    const int32_t *starts = borrow_starts(&loans, start_object, &count, &listed);
    const int32_t *rows = borrow_sized(&loans, row_object, I32, listed);
    require_below(&loans, rows, listed, table.codes.size / n, "no such vector");
    float *means = borrow_sized(&loans, out, F32 | WRITABLE, count * n);
    for (Py_ssize_t m = 0; !loans.failed && m < count; m++)
        mean_of(&table, rows + starts[m], starts[m + 1] - starts[m], means + m * n);
    return repay_none(&loans);
}

/* The vector that an optimiser's pass writes, which sets the size of the others. */
static Array borrow_parameters(Loans *loans, PyObject *object) {
    const Array array = borrow(loans, object, F32 | WRITABLE);
    require(loans, array.size > 0 && array.size % 8 == 0, "parameter vectors hold a multiple of 8 floats");
    return array;
}

static PyObject *add_then_dot(PyObject *self, PyObject *args) {
    PyObject *in[3];
    float factor;
    double dot = 0;
    if (!PyArg_ParseTuple(args, "OfOO", in, &factor, in + 1, in + 2)) return NULL;
    OPEN_LOANS(loans);
    const Array x = borrow_parameters(&loans, in[0]);
    const float *y = borrow_sized(&loans, in[1], F32 | OPTIONAL_ARRAY, x.size), *z = borrow_sized(&loans, in[2], F32, x.size);
    RUN_UNLOCKED(loans, (dot = widest->add_then_dot(x.data, factor, y, z, x.size), 1))
    return repay(&loans, PyFloat_FromDouble(dot));
}

static PyObject *gather_gradient(PyObject *self, PyObject *args) {
    PyObject *in[3];
    float l1, l2;
    double penalty = 0;
    if (!PyArg_ParseTuple(args, "OOOff", in, in + 1, in + 2, &l1, &l2)) return NULL;
    OPEN_LOANS(loans);
    const Array out = borrow_parameters(&loans, in[0]), parts = borrow(&loans, in[1], F32 | WRITABLE);
    const float *x = borrow_sized(&loans, in[2], F32, out.size);
    require(&loans, parts.columns == out.size, "each part must be as long as the gradient");
    RUN_UNLOCKED(loans, (penalty = widest->gather_gradient(out.data, parts.data, (int)(parts.size / out.size), x, l1, l2, out.size), 1))
    return repay(&loans, PyFloat_FromDouble(penalty));
}

static PyObject *steepest_descent(PyObject *self, PyObject *args) {
    PyObject *in[3];
    float l1;
    if (!PyArg_ParseTuple(args, "OOOf", in, in + 1, in + 2, &l1)) return NULL;
    OPEN_LOANS(loans);
    const Array out = borrow_parameters(&loans, in[0]);
    const float *x = borrow_sized(&loans, in[1], F32, out.size), *gradient = borrow_sized(&loans, in[2], F32, out.size);
    RUN_UNLOCKED(loans, (widest->steepest_descent(out.data, x, gradient, l1, out.size), 1))
    return repay_none(&loans);
}

static PyObject *orthant_step(PyObject *self, PyObject *args) {
    PyObject *in[4];
    float step;
    double gain = 0;
    if (!PyArg_ParseTuple(args, "OOOfO", in, in + 1, in + 2, &step, in + 3)) return NULL;
    OPEN_LOANS(loans);
    const Array out = borrow_parameters(&loans, in[0]);
    const float *x = borrow_sized(&loans, in[1], F32, out.size), *direction = borrow_sized(&loans, in[2], F32, out.size);
    const float *descent = borrow_sized(&loans, in[3], F32, out.size);
    RUN_UNLOCKED(loans, (gain = widest->orthant_step(out.data, x, direction, step, descent, out.size), 1))
    return repay(&loans, PyFloat_FromDouble(gain));
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {
    FUNCTION(select_kernels), FUNCTION(decode), FUNCTION(decode_at_thresholds), FUNCTION(marginals),
    FUNCTION(confident_spans), FUNCTION(emissions), FUNCTION(add_readings), FUNCTION(list_readings),
    FUNCTION(count_cells), FUNCTION(list_cells), FUNCTION(take_cells), FUNCTION(put_cells),
    FUNCTION(count_uses), FUNCTION(pack), FUNCTION(packed_gradient), FUNCTION(online_pass), FUNCTION(blend),
    FUNCTION(mean_vectors),
    FUNCTION(add_then_dot), FUNCTION(gather_gradient), FUNCTION(steepest_descent), FUNCTION(orthant_step),
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_core", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__core(void) {
    static KernelChoice choice = {.for_stride = kernels_for};
    PyObject *core = PyModule_Create(&module);
    PyObject *capsule = core ? PyCapsule_New(&choice, "kernel_choice", NULL) : NULL;
    if (!capsule || PyModule_AddObjectRef(core, "kernel_choice", capsule) < 0) Py_CLEAR(core);
    Py_XDECREF(capsule);
    return core;
}
