#include "call.h"

const Kernels *kernels_for(Call *call, int stride) {
    static const KernelChoice *choice;
    if (!choice) {
        PyObject *core = keep(call, PyImport_ImportModule("crfner.crf._core"));
        choice = in_capsule(call, field(call, core, "kernel_choice"), "kernel_choice");
    }
    return choice->for_stride(stride);
}

/* Apart from `guarded`, so that the jump leaves no local variable in doubt. */
static PyObject *attempt(Call *call, Binding *binding, PyObject *args) {
    if (setjmp(call->escape)) return NULL;
    PyObject *result = binding(call, args);
    lock(call);
    return Py_NewRef(result);
}

PyObject *guarded(Binding *binding, PyObject *args) {
    Call call;
    call.unlocked = NULL;
    call.paused_collection = 0;
    call.own = (Pool){0};
    call.pool = &call.own;
    call.kept = NULL;
    call.kept_count = call.kept_room = 0;
    PyObject *result = attempt(&call, binding, args);
    end_results(&call);
    keep_only(&call, 0);
    free(call.kept);
    close_pool(&call.own);
    return result;
}

_Noreturn void fail(Call *call) {
    lock(call);
    longjmp(call->escape, 1);
}

_Noreturn void refuse(Call *call, const char *complaint) {
    lock(call);
    PyErr_SetString(PyExc_ValueError, complaint);
    fail(call);
}

int lock(Call *call) {
    if (!call->unlocked) return 0;
    PyEval_RestoreThread(call->unlocked);
    call->unlocked = NULL;
    return 1;
}

void unlock(Call *call) {
    if (!call->unlocked) call->unlocked = PyEval_SaveThread();
}

void start_results(Call *call) {
    lock(call);
    call->paused_collection = PyGC_Disable();
}

void end_results(Call *call) {
    if (call->paused_collection) PyGC_Enable();
    call->paused_collection = 0;
}

/* It lies just before the memory that it describes. */
struct Block {
    Block *previous, *next;
    void *allocated;
    size_t bytes;
};

enum { CACHE_LINE = 64, WORTH_ALIGNING = 1024 };

static void *allocate(Call *call, Pool *pool, size_t count, size_t size, int zeroed) {
    had_memory(call, count <= (PTRDIFF_MAX / 2) / size);
    const size_t bytes = count * size;
    const size_t alignment = bytes >= WORTH_ALIGNING ? CACHE_LINE : 1;
    const size_t total = sizeof(Block) + alignment - 1 + bytes;
    char *allocated = zeroed ? calloc(1, total) : malloc(total);
    had_memory(call, allocated != NULL);
    char *memory = allocated + sizeof(Block);
    memory += -(uintptr_t)memory & (alignment - 1);
    Block *block = (Block *)memory - 1;
    *block = (Block){.next = pool->first, .allocated = allocated, .bytes = bytes};
    if (pool->first) pool->first->previous = block;
    pool->first = block;
    pool->bytes += bytes;
    return memory;
}

void *zeros(Call *call, Pool *pool, size_t count, size_t size) {
    return allocate(call, pool, count, size, 1);
}

void release(Pool *pool, void *memory) {
    if (!memory) return;
    Block *block = (Block *)memory - 1;
    *(block->previous ? &block->previous->next : &pool->first) = block->next;
    if (block->next) block->next->previous = block->previous;
    pool->bytes -= block->bytes;
    free(block->allocated);
}

void release_since(Pool *pool, const Block *first) {
    while (pool->first != first) release(pool, pool->first + 1);
}

void close_pool(Pool *pool) {
    release_since(pool, NULL);
    Py_CLEAR(pool->held);
}

void *grown(Call *call, Pool *pool, void *items, ptrdiff_t *room, ptrdiff_t wanted, size_t size) {
    const ptrdiff_t larger = most(wanted + 1, 2 * *room);
    void *moved = allocate(call, pool, larger, size, 0);
    if (items) memcpy(moved, items, *room * size);
    release(pool, items);
    *room = larger;
    return moved;
}

PyObject *keep(Call *call, PyObject *object) {
    if (!object) fail(call);
    if (call->kept_count == call->kept_room) {
        const ptrdiff_t room = 2 * call->kept_room + 16;
        PyObject **kept = realloc(call->kept, room * sizeof *kept);
        if (!kept) Py_DECREF(object);
        had_memory(call, kept != NULL);
        call->kept = kept;
        call->kept_room = room;
    }
    return call->kept[call->kept_count++] = object;
}

void keep_only(Call *call, ptrdiff_t count) {
    while (call->kept_count > count) {
        PyObject *last = call->kept[--call->kept_count];
        Py_DECREF(last);
    }
}

PyObject *hold(Call *call, PyObject *object) {
    Pool *pool = call->pool;
    if (!pool->held) pool->held = PyList_New(0);
    if (!pool->held || PyList_Append(pool->held, object) < 0) fail(call);
    return object;
}

static void close_capsule(PyObject *capsule) {
    Pool *pool = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    close_pool(pool);
    free(pool);
}

PyObject *open_capsule(Call *call, const char *name, size_t size, void **contents) {
    Pool *pool = *contents = calloc(1, size);
    had_memory(call, pool != NULL);
    PyObject *capsule = PyCapsule_New(pool, name, close_capsule);
    if (!capsule) free(pool);
    keep(call, capsule);
    call->pool = pool;
    return capsule;
}

void *in_capsule(Call *call, PyObject *capsule, const char *name) {
    void *contents = PyCapsule_GetPointer(capsule, name);
    if (!contents) fail(call);
    return contents;
}

PyObject *field(Call *call, PyObject *object, const char *name) {
    return keep(call, PyObject_GetAttrString(object, name));
}

PyObject *tuple_field(Call *call, PyObject *object, const char *name) {
    return keep(call, PySequence_Tuple(field(call, object, name)));
}

ptrdiff_t int_field(Call *call, PyObject *object, const char *name, ptrdiff_t low, ptrdiff_t high) {
    const ptrdiff_t value = PyNumber_AsSsize_t(field(call, object, name), NULL);
    if (value == -1 && PyErr_Occurred()) fail(call);
    if (value < low || value > high) {
        PyErr_Format(PyExc_ValueError, "%s is out of range", name);
        fail(call);
    }
    return value;
}

double float_field(Call *call, PyObject *object, const char *name) {
    const double value = PyFloat_AsDouble(field(call, object, name));
    if (PyErr_Occurred()) fail(call);
    return value;
}

int flag_field(Call *call, PyObject *object, const char *name) {
    const int value = PyObject_IsTrue(field(call, object, name));
    if (value < 0) fail(call);
    return value;
}

void hold_loans(Call *call, Loans *loans) {
    PyObject *views = loans->failed ? NULL : PyTuple_New(loans->count);
    for (int k = 0; views && k < loans->count; k++) {
        PyObject *view = PyMemoryView_FromObject(loans->views[k].obj);
        if (view)
            PyTuple_SetItem(views, k, view);
        else
            Py_CLEAR(views);
    }
    repay(loans, NULL);
    hold(call, keep(call, views));
}

Array array_of(Call *call, PyObject *object, int element) {
    OPEN_LOANS(loans);
    const Array array = borrow(&loans, object, element);
    hold_loans(call, &loans);
    return array;
}

Array array_field(Call *call, PyObject *object, const char *name, int element) {
    return array_of(call, field(call, object, name), element);
}

void *sized_array(Call *call, PyObject *object, int element, ptrdiff_t size) {
    const Array array = array_of(call, object, element);
    expect(call, array.size == size || object == Py_None, "an array has the wrong size");
    return array.data;
}

Ints starts_from(Call *call, PyObject *object) {
    const Array given = array_of(call, object, I32);
    Ints starts = {0};
    for (ptrdiff_t s = 0; s < given.size; s++) {
        const int32_t start = ((const int32_t *)given.data)[s];
        expect(call, s ? start >= starts.at[s - 1] : start == 0, "starts must rise from 0");
        PUSH(call, starts, start);
    }
    expect(call, starts.count > 0, "starts must rise from 0");
    return starts;
}

PyObject *bytearray_of(Call *call, const void *items, size_t bytes) {
    lock(call);
    return keep(call, PyByteArray_FromStringAndSize(bytes ? items : "", (Py_ssize_t)bytes));
}
