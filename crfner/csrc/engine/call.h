/* One call from Python: its memory, its references, its hold on the GIL, and its way out.
 *
 * Any failure jumps straight back to `guarded`, with a Python error set. Nothing leaks, since every
 * block belongs to a pool and every reference is kept by the call. So no other code checks. */
#ifndef CRFNER_CALL_H
#define CRFNER_CALL_H

#include "../buffers.h"
#include "../kernels.h"

#include <setjmp.h>

typedef struct Block Block;

/* Blocks of memory that are freed together, and the Python objects that they point into. */
typedef struct {
    Block *first;
    size_t bytes;
    PyObject *held; /* a list, or NULL */
} Pool;

typedef struct {
    jmp_buf escape;
    PyThreadState *unlocked; /* NULL while the GIL is held */
    Pool *pool;              /* where new memory comes from */
    int paused_collection;
    Pool own; /* which ends with the call */
    PyObject **kept;
    ptrdiff_t kept_count, kept_room;
} Call;

/* It returns a reference that is borrowed, or kept by the call. */
typedef PyObject *Binding(Call *call, PyObject *args);
PyObject *guarded(Binding *binding, PyObject *args);

/* Leave, with the error that Python has set. */
_Noreturn void fail(Call *call);
_Noreturn void refuse(Call *call, const char *complaint);

static inline void expect(Call *call, int holds, const char *complaint) {
    if (!holds) refuse(call, complaint);
}

#define PARSE(call, args, ...) (PyArg_ParseTuple(args, __VA_ARGS__) ? (void)0 : fail(call))

/* Take the GIL, or give it up. `lock` returns whether it had to. */
int lock(Call *call);
void unlock(Call *call);

/* Around the making of many lists, with the GIL. Python 3.11 would search them for cycles as they
 * pile up, and every so often the rest of the heap too. */
void start_results(Call *call);
void end_results(Call *call);

/* Memory. None of this needs the GIL. */

void *zeros(Call *call, Pool *pool, size_t count, size_t size);
#define NEW(call, type, count) ((type *)zeros(call, (call)->pool, count, sizeof(type)))
void release(Pool *pool, void *memory);
/* All that is newer than what was the pool's `first`. */
void release_since(Pool *pool, const Block *first);
void close_pool(Pool *pool);

#define LIST(type)             \
    struct {                   \
        type *at;              \
        ptrdiff_t count, room; \
    }

typedef LIST(char) Bytes;
typedef LIST(int32_t) Ints;
typedef LIST(float) Floats;

void *grown(Call *call, Pool *pool, void *items, ptrdiff_t *room, ptrdiff_t wanted, size_t size);

/* Make room for `wanted` items in all, which may move them. A list stays in one pool. */
#define RESERVE_IN(call, pool, list, wanted)                                                \
    ((list).room > (wanted) ? (void)0                                                       \
                            : (void)((list).at = grown(call, pool, (list).at, &(list).room, \
                                                       wanted, sizeof *(list).at)))
#define RESERVE(call, list, wanted) RESERVE_IN(call, (call)->pool, list, wanted)
#define RESIZE(call, list, wanted) (RESERVE(call, list, wanted), (list).count = (wanted))
#define PUSH(call, list, ...) \
    (RESERVE(call, list, (list).count + 1), (list).at[(list).count] = (__VA_ARGS__), (list).count++)
#define FILL(list, byte) memset((list).at, byte, (list).count * sizeof *(list).at)

static inline ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
static inline ptrdiff_t most(ptrdiff_t a, ptrdiff_t b) { return a > b ? a : b; }

/* out += factor * row, for a row of scores */
static inline void add_times(float *restrict out, float factor, const float *restrict row,
                             int stride) {
    for (int j = 0; j < stride; j += 4)
        for (int k = 0; k < 4; k++) out[j + k] += factor * row[j + k];
}

/* Python's objects. All of this needs the GIL. */

/* Keep a new reference until the call ends, or fail if it is NULL. */
PyObject *keep(Call *call, PyObject *object);
/* Drop those that were kept after the first `count`. */
void keep_only(Call *call, ptrdiff_t count);

/* Around a question to Python, from code that may or may not hold the GIL. */
typedef struct {
    int was_unlocked;
    ptrdiff_t kept;
} Visit;

static inline Visit visit_python(Call *call) {
    return (Visit){.was_unlocked = lock(call), .kept = call->kept_count};
}

static inline void end_visit(Call *call, Visit visit) {
    keep_only(call, visit.kept);
    if (visit.was_unlocked) unlock(call);
}

/* Keep an object for as long as the call's present pool lives. */
PyObject *hold(Call *call, PyObject *object);

/* A capsule, kept by the call, around a zeroed struct that opens with its own Pool. That becomes
 * the call's pool. */
PyObject *open_capsule(Call *call, const char *name, size_t size, void **contents);
void *in_capsule(Call *call, PyObject *capsule, const char *name);

/* An object's attributes, checked. Arrays are held by the call's pool. */
PyObject *field(Call *call, PyObject *object, const char *name);
PyObject *tuple_field(Call *call, PyObject *object, const char *name);
ptrdiff_t int_field(Call *call, PyObject *object, const char *name, ptrdiff_t low, ptrdiff_t high);
double float_field(Call *call, PyObject *object, const char *name);
int flag_field(Call *call, PyObject *object, const char *name);
Array array_of(Call *call, PyObject *object, int element);
Array array_field(Call *call, PyObject *object, const char *name, int element);
void *sized_array(Call *call, PyObject *object, int element, ptrdiff_t size);
/* Give back what was borrowed, but let the call's pool hold it in place. */
void hold_loans(Call *call, Loans *loans);
/* A copy of some sentences' starts, which rise from 0. */
Ints starts_from(Call *call, PyObject *object);

PyObject *bytearray_of(Call *call, const void *items, size_t bytes);
#define AS_BYTEARRAY(call, list) bytearray_of(call, (list).at, (list).count * sizeof *(list).at)

/* The widest that suit a stride. The first call needs the GIL. */
const Kernels *kernels_for(Call *call, int stride);

static inline void had_memory(Call *call, int enough) {
    if (enough) return;
    lock(call);
    PyErr_NoMemory();
    fail(call);
}

#endif
