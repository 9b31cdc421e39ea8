#include "vectors.h"

#define AT_ONCE 64

/* Those of `count` rows of the table, and then a spare. */
static void multiply(Call *call, const Vectors *vectors, ptrdiff_t first, ptrdiff_t count,
                     Floats *room, float *products) {
    const ptrdiff_t n = vectors->dimensions;
    RESERVE(call, *room, count * n);
    int32_t rows[AT_ONCE];
    for (ptrdiff_t r = 0; r < count; r++) {
        const int8_t *bytes = (const int8_t *)vectors->codes + (first + r) * n;
        const float scale = vectors->scales[first + r];
        float *out = room->at + r * n;
        if (vectors->in_bytes)
            for (ptrdiff_t d = 0; d < n; d++) out[d] = bytes[d] * scale;
        else
            for (ptrdiff_t d = 0; d < n; d++)
                out[d] = ((const float *)vectors->codes)[(first + r) * n + d] * scale;
        rows[r] = (int32_t)r;
    }
    static const int64_t no_attributes[AT_ONCE + 1];
    Design design;
    design.sparse = (Sparse){.offsets = no_attributes};
    design.block_count = 1;
    design.blocks[0] = (DenseBlock){
        .table = room->at,
        .rows = rows,
        .weights = vectors->weights,
        .table_rows = count,
        .dimensions = n,
    };
    const Weights none = {.layout.stride = (int)vectors->width, .rows = vectors->weights};
    kernels_for(call, none.layout.stride)->emissions(&design, &none, count, products);
}

static void ask_for_pieces(Call *call, const Vectors *vectors, Slice word, Ints *ids) {
    const Visit visit = visit_python(call);
    PyObject *text = string_of(call, word);
    PyObject *answer = keep(call, PyObject_CallFunctionObjArgs(vectors->cut, text, NULL));
    PyObject *each = keep(call, PySequence_Tuple(answer));
    for (ptrdiff_t k = 0; k < PyTuple_Size(each); k++)
        PUSH(call, *ids, (int32_t)PyLong_AsLong(PyTuple_GetItem(each, k)));
    if (PyErr_Occurred()) fail(call);
    end_visit(call, visit);
}

static void cut_word(Call *call, const Vectors *vectors, Slice word, Ints *ids) {
    ids->count = 0;
    if (!cut_into_pieces(call, &vectors->pieces, word, ids))
        ask_for_pieces(call, vectors, word, ids);
}

void read_vectors(Call *call, PyObject *spec, Vectors *vectors, ptrdiff_t rows, int stride) {
    PyObject *table = field(call, spec, "table");
    vectors->index = index_for(call, field(call, table, "index"), NEAREST_SPELLING);
    const ptrdiff_t count = vectors->index->rows;
    PyObject *code_object = field(call, table, "codes");
    vectors->in_bytes = int_field(call, code_object, "itemsize", 1, 4) == 1;
    const Array codes = array_of(call, code_object, vectors->in_bytes ? I8 : F32);
    const Array scales = array_field(call, table, "scales", F32);
    expect(call, codes.size && codes.size == count * codes.columns && scales.size == count,
           "the vectors do not fit their words");
    vectors->codes = codes.data;
    vectors->scales = scales.data;
    vectors->dimensions = codes.columns;

    if (field(call, table, "cut") != Py_None) {
        vectors->cut = hold(call, field(call, table, "cut"));
        read_pieces(call, field(call, table, "pieces"), &vectors->pieces);
        const Array piece_rows = array_field(call, table, "piece_rows", I32);
        vectors->piece_rows = piece_rows.data;
        vectors->piece_count = piece_rows.size;
        cut_word(call, vectors, LITERAL("http://url"), &vectors->of_link);
    }

    const Array targets = array_field(call, spec, "targets", I32);
    const Array weights = array_field(call, spec, "weights", F32);
    vectors->targets = targets.data;
    vectors->target_count = targets.size;
    vectors->weights = weights.data;
    vectors->width = weights.columns;
    for (ptrdiff_t k = 0; k < targets.size; k++)
        expect(call, in_range(vectors->targets[k], rows), "a vector is read outside a word's rows");
    expect(call,
           weights.size == codes.columns * weights.columns && weights.columns % 8 == 0 &&
               weights.columns >= most(targets.size, 1) * stride && weights.columns < 1 << 24,
           "the weights do not fit the vectors");

    vectors->ready = int_field(call, spec, "ready", 0, count);
    vectors->products = NEW(call, float, (vectors->ready + 1) * vectors->width);
    Floats room = {0};
    for (ptrdiff_t first = 0; first < vectors->ready; first += AT_ONCE) {
        float *products = vectors->products + first * vectors->width;
        multiply(call, vectors, first, least(AT_ONCE, vectors->ready - first), &room, products);
    }
    release(call->pool, room.at);
}

static inline void add_row(Call *call, const Vectors *vectors, ptrdiff_t row, Ints *rows) {
    if (!in_range(row, vectors->index->rows)) return;
    PUSH(call, *rows, (int32_t)row);
    for (ptrdiff_t j = 0; row < vectors->ready && j < least(vectors->width, 96); j += 16)
        PREFETCH(vectors->products + row * vectors->width + j);
}

void list_vector_rows(Call *call, const Vectors *vectors, Viewer *viewer, VectorWork *work) {
    const Word *word = &viewer->word;
    if (!word->length) return;
    const int32_t row = find_row(call, vectors->index, NEAREST_SPELLING, word, &viewer->others);
    add_row(call, vectors, row, &work->rows);
    if (row >= 0 || !vectors->cut) return;
    const int is_link = link_opening(word->text) > 0;
    if (!is_link) cut_word(call, vectors, word->text, &viewer->codes);
    const Ints *ids = is_link ? &vectors->of_link : &viewer->codes;
    for (ptrdiff_t k = 0; k < ids->count; k++)
        if (in_range(ids->at[k], vectors->piece_count))
            add_row(call, vectors, vectors->piece_rows[ids->at[k]], &work->rows);
}

void add_mean_product(Call *call, const Vectors *vectors, const int32_t *rows, ptrdiff_t count,
                      VectorWork *work, float *word_rows, int stride) {
    const float share = count ? 1.0f / (float)count : 0;
    for (ptrdiff_t k = 0; k < count; k++) {
        const float *product;
        if (rows[k] < vectors->ready) {
            product = vectors->products + rows[k] * vectors->width;
        } else {
            RESERVE(call, work->product, 2 * vectors->width);
            multiply(call, vectors, rows[k], 1, &work->vector, work->product.at);
            product = work->product.at;
        }
        for (ptrdiff_t target = 0; target < vectors->target_count; target++)
            add_times(word_rows + vectors->targets[target] * stride, share,
                      product + target * stride, stride);
    }
}
