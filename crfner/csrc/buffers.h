/* Borrowing arrays from Python with their types and shapes checked.
 *
 * The first failed check sets a Python error and makes all later ones do nothing, so a function
 * states its requirements in a row and tests `failed` once. */
#ifndef CRFNER_BUFFERS_H
#define CRFNER_BUFFERS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(_MSC_VER)
#define PREFETCH(address) ((void)(address))
#else
#define PREFETCH(address) __builtin_prefetch(address)
#endif

#define MAX_LOANS 224

typedef struct {
    int count, failed;
    Py_buffer views[MAX_LOANS];
} Loans;

/* `size` counts elements; `columns` is the last dimension. Both are 0 for a missing array. */
typedef struct {
    void *data;
    Py_ssize_t size, columns;
    int in_halves; /* float16, where OR_F16 allows that */
} Array;

/* What to ask of an array: one type, with any of the three flags. */
typedef enum {
    U8,
    U16,
    I32,
    I64,
    F32,
    F64,
    I8,
    WRITABLE = 8,
    OPTIONAL_ARRAY = 16,
    OR_F16 = 32,
} Element;

#define OPEN_LOANS(name) \
    Loans name;          \
    name.count = name.failed = 0

static inline int require(Loans *loans, int holds, const char *complaint) {
    if (!holds && !loans->failed) {
        PyErr_SetString(PyExc_ValueError, complaint);
        loans->failed = 1;
    }
    return !loans->failed;
}

/* Whether a buffer's elements are of the type asked for. */
static inline int holds_element(const Py_buffer *view, int element) {
    static const struct {
        const char *codes; /* those of Python's `struct` that may stand for the type */
        Py_ssize_t bytes;
    } types[] = {
        [U8] = {.codes = "B?", .bytes = 1},  [U16] = {.codes = "H", .bytes = 2},
        [I32] = {.codes = "il", .bytes = 4}, [I64] = {.codes = "lq", .bytes = 8},
        [F32] = {.codes = "f", .bytes = 4},  [F64] = {.codes = "d", .bytes = 8},
        [I8] = {.codes = "b", .bytes = 1},
    };
    const char *format = view->format;
    if (*format == '<' || *format == '=') format++; /* the byte order is the machine's own */
    const char code = *format;
    if (!code || format[1]) return 0;
    if ((element & OR_F16) && view->itemsize == 2) return code == 'e';
    const int type = element % WRITABLE;
    return view->itemsize == types[type].bytes && strchr(types[type].codes, code);
}

static inline Array borrow(Loans *loans, PyObject *object, int element) {
    const Array nothing = {0};
    if (!require(loans, loans->count < MAX_LOANS, "too many arrays")) return nothing;
    if (object == Py_None && (element & OPTIONAL_ARRAY)) return nothing;
    Py_buffer *view = &loans->views[loans->count];
    const int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (element & WRITABLE ? PyBUF_WRITABLE : 0);
    if (PyObject_GetBuffer(object, view, flags) < 0) {
        loans->failed = 1;
        return nothing;
    }
    loans->count++;
    const int right_type = holds_element(view, element) && view->ndim > 0;
    if (!require(loans, right_type, "an array has the wrong element type")) return nothing;
    const int aligned = !view->len || (uintptr_t)view->buf % view->itemsize == 0;
    if (!require(loans, aligned, "an array is not aligned")) return nothing;
    return (Array){
        .data = view->buf,
        .size = view->len / view->itemsize,
        .columns = view->shape[view->ndim - 1],
        .in_halves = (element & OR_F16) && view->itemsize == 2,
    };
}

/* An array of exactly `size` elements. */
static inline void *borrow_sized(Loans *loans, PyObject *object, int element, Py_ssize_t size) {
    const Array array = borrow(loans, object, element);
    require(loans, array.size == size || object == Py_None, "an array has the wrong size");
    return array.data;
}

/* Every one of `size` ids is in [0, limit). */
static inline void require_below(Loans *loans, const int32_t *ids, Py_ssize_t size,
                                 Py_ssize_t limit, const char *complaint) {
    const uint32_t bound = (uint32_t)(limit < 0 ? 0 : limit < INT32_MAX ? limit : INT32_MAX);
    int beyond = 0;
    if (loans->failed) return;
    for (Py_ssize_t k = 0; k < size; k++) beyond |= (uint32_t)ids[k] >= bound;
    require(loans, !beyond, complaint);
}

/* Sentence starts, rising from 0; gives the number of sentences and of tokens. */
static inline const int32_t *borrow_starts(Loans *loans, PyObject *object, Py_ssize_t *sentences,
                                           Py_ssize_t *tokens) {
    const Array array = borrow(loans, object, I32);
    const int32_t *starts = array.data;
    *sentences = *tokens = 0;
    if (!require(loans, array.size > 0 && starts[0] == 0, "sentence starts must open with 0"))
        return NULL;
    int falls = 0;
    for (Py_ssize_t s = 1; s < array.size; s++) falls |= starts[s] < starts[s - 1];
    if (!require(loans, !falls, "sentence starts must not fall")) return NULL;
    *sentences = array.size - 1;
    *tokens = starts[array.size - 1];
    return starts;
}

/* offsets[from] to offsets[to] rise, and lie within `limit` entries. */
static inline void require_rising(Loans *loans, const int64_t *offsets, Py_ssize_t from,
                                  Py_ssize_t to, Py_ssize_t limit) {
    if (loans->failed) return;
    int falls = offsets[from] < 0 || offsets[to] > limit;
    for (Py_ssize_t k = from; k < to; k++) falls |= offsets[k + 1] < offsets[k];
    require(loans, !falls, "offsets must rise within their entries");
}

/* Give the arrays back, and pass `result` on (a new reference) unless a check failed. */
static inline PyObject *repay(Loans *loans, PyObject *result) {
    while (loans->count) PyBuffer_Release(&loans->views[--loans->count]);
    if (!loans->failed) return result;
    Py_XDECREF(result);
    return NULL;
}

static inline PyObject *repay_none(Loans *loans) { return repay(loans, Py_NewRef(Py_None)); }

/* Around the making of many lists. Python 3.11 would search them for cycles as they pile up, and
 * every so often the rest of the heap too. Later versions wait for the call to return. */
static inline int pause_collection(void) { return PyGC_Disable(); }

static inline void resume_collection(int was_collecting) {
    if (was_collecting) PyGC_Enable();
}

/* If every check has passed, evaluate `succeeded` without the GIL; 0 means out of memory. */
#define RUN_UNLOCKED(loans, succeeded) \
    if (!(loans).failed) {             \
        int enough_memory;             \
        Py_BEGIN_ALLOW_THREADS         \
        enough_memory = (succeeded);   \
        Py_END_ALLOW_THREADS           \
        if (!enough_memory) {          \
            PyErr_NoMemory();          \
            (loans).failed = 1;        \
        }                              \
    }

/* The same for a statement that needs no memory of its own. */
#define CALL_UNLOCKED(loans, statement) \
    if (!(loans).failed) {              \
        Py_BEGIN_ALLOW_THREADS          \
        statement;                      \
        Py_END_ALLOW_THREADS            \
    }

#endif
