/* crfner.features._scorer: a model compiled for tagging. _scorer.pyi has the signatures.
 *
 * What belongs to the model is checked and borrowed once, into a capsule, so that a call on one
 * short sentence pays only for its own arrays. */
#include "buffers.h"
#include "kernels.h"

#include "pairs.h"
#include "short_strings.h"
#include "views.h"
#include "weight_arguments.h"

#include "view_numbers.h"

static const KernelChoice *kernels;

/* Give the arrays back, but keep each in place for as long as the list `held` lives. Returns 0 if
 * this or an earlier step failed. */
static int hold(Loans *loans, PyObject *held) {
    for (int k = 0; !loans->failed && k < loans->count; k++) {
        PyObject *view = PyMemoryView_FromObject(loans->views[k].obj);
        loans->failed = !view || PyList_Append(held, view) < 0;
        Py_XDECREF(view);
    }
    repay(loans, NULL);
    return !loans->failed;
}

/* A table of readings. It is copied, so that it stays as it was checked. */
typedef struct {
    Reading *each;
    Py_ssize_t count;
    int64_t reach; /* the furthest offset, either way */
} ReadingList;

static ReadingList copy_readings(Loans *loans, PyObject *object, Py_ssize_t sources) {
    ReadingList list = {0};
    const Array table = borrow(loans, object, I32);
    if (!require(loans, table.columns == 4, "a reading is four numbers")) return list;
    if (!(list.each = PyMem_New(Reading, table.size / 4 + 1))) {
        PyErr_NoMemory();
        loans->failed = 1;
        return list;
    }
    for (; list.count < table.size / 4; list.count++) {
        const Reading own = list.each[list.count] = ((const Reading *)table.data)[list.count];
        require(loans, in_range(own.source, sources), "no such source of keys");
        require(loans, own.slots > 0 && own.first >= 0, "a reading lies outside the attributes");
        if (llabs(own.offset) > list.reach) list.reach = llabs(own.offset);
    }
    return list;
}

#include "place_scores.h"
#include "word_rows.h"

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {
    FUNCTION(open_words), FUNCTION(fill_words), FUNCTION(open_places), FUNCTION(add_scores),
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {
    PyModuleDef_HEAD_INIT, .m_name = "_scorer", .m_size = -1, .m_methods = functions,
};

PyMODINIT_FUNC PyInit__scorer(void) {
    PyObject *core = PyImport_ImportModule("crfner.crf._core");
    PyObject *capsule = core ? PyObject_GetAttrString(core, "kernel_choice") : NULL;
    kernels = capsule ? PyCapsule_GetPointer(capsule, "kernel_choice") : NULL;
    Py_XDECREF(capsule);
    Py_XDECREF(core);
    make_tables();
    return kernels ? PyModule_Create(&module) : NULL;
}
