/* crfner.crf._core: each function checks shapes, releases the GIL and calls a kernel. Those that
 * start from ready-made scores are here, and the rest are in *_bindings.h. _core.pyi has the
 * signatures. */
#include "arguments.h"
#include "kernel_choice.h"
#include "packing.h"

#include "optimiser_bindings.h"
#include "trainer_bindings.h"
#include "weight_bindings.h"

static PyObject *decode(PyObject *self, PyObject *args) {
    ScoredObjects given;
    PyObject *label_object;
    float threshold;
    if (!PyArg_ParseTuple(args, "OOOfO", &given.chain, &given.starts, &given.scores, &threshold,
                          &label_object))
        return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, &given);
    int32_t *labels = borrow_sized(&loans, label_object, I32 | WRITABLE, in.tokens);
    const Kernels *kernels = kernels_for(in.chain.stride);
    if (threshold > 0) {
        RUN_UNLOCKED(loans, kernels->likely_spans(&in.chain, &in.sentences, in.scores, &threshold,
                                                  1, labels))
    } else {
        RUN_UNLOCKED(loans, kernels->viterbi(&in.chain, &in.sentences, in.scores, labels))
    }
    return repay_none(&loans);
}

static PyObject *decode_at_thresholds(PyObject *self, PyObject *args) {
    ScoredObjects given;
    PyObject *threshold_object, *label_object;
    if (!PyArg_ParseTuple(args, "OOOOO", &given.chain, &given.starts, &given.scores,
                          &threshold_object, &label_object))
        return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, &given);
    const Array thresholds = borrow(&loans, threshold_object, F32);
    int32_t *labels =
        borrow_sized(&loans, label_object, I32 | WRITABLE, thresholds.size * in.tokens);
    const Kernels *kernels = kernels_for(in.chain.stride);
    RUN_UNLOCKED(loans, kernels->likely_spans(&in.chain, &in.sentences, in.scores, thresholds.data,
                                              thresholds.size, labels))
    return repay_none(&loans);
}

static PyObject *marginals(PyObject *self, PyObject *args) {
    ScoredObjects given;
    GoldObjects gold_objects;
    PyObject *row_object, *transition_object, *loss_object;
    if (!PyArg_ParseTuple(args, "OOO(OO)OOO", &given.chain, &given.starts, &given.scores,
                          &gold_objects.values, &gold_objects.sets, &row_object, &transition_object,
                          &loss_object))
        return NULL;
    OPEN_LOANS(loans);
    const Scored in = borrow_scored(&loans, &given);
    const int labels = in.chain.labels, stride = in.chain.stride;
    const int has_gold = gold_objects.values != Py_None;
    Gold gold;
    if (has_gold) {
        gold = borrow_gold(&loans, &gold_objects, in.tokens, labels);
        check_gold(&loans, &gold, 0, in.tokens);
    }
    float *rows = borrow_sized(&loans, row_object, F32 | WRITABLE, in.tokens * stride);
    double *transitions = borrow_sized(&loans, transition_object, F64 | WRITABLE, labels * stride);
    double *losses = borrow_sized(&loans, loss_object, F64 | WRITABLE, in.sentences.count);
    const Kernels *kernels = kernels_for(stride);
    RUN_UNLOCKED(loans, kernels->marginals(&in.chain, &in.sentences, in.scores,
                                           has_gold ? &gold : NULL, rows, transitions, losses))
    return repay_none(&loans);
}

#define FUNCTION(name) {#name, name, METH_VARARGS, NULL}
static PyMethodDef functions[] = {
    FUNCTION(select_kernels),
    FUNCTION(decode),
    FUNCTION(decode_at_thresholds),
    FUNCTION(marginals),
    FUNCTION(emissions),
    FUNCTION(add_readings),
    FUNCTION(list_readings),
    FUNCTION(count_cells),
    FUNCTION(list_cells),
    FUNCTION(take_cells),
    FUNCTION(put_cells),
    FUNCTION(count_uses),
    FUNCTION(pack),
    FUNCTION(packed_gradient),
    FUNCTION(online_pass),
    FUNCTION(blend),
    FUNCTION(mean_vectors),
    FUNCTION(add_then_dot),
    FUNCTION(gather_gradient),
    FUNCTION(steepest_descent),
    FUNCTION(orthant_step),
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef module = {
    PyModuleDef_HEAD_INIT,
    .m_name = "_core",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void) {
    static KernelChoice choice = {.for_stride = kernels_for};
    PyObject *core = PyModule_Create(&module);
    PyObject *capsule = core ? PyCapsule_New(&choice, "kernel_choice", NULL) : NULL;
    if (!capsule || PyModule_AddObjectRef(core, "kernel_choice", capsule) < 0) Py_CLEAR(core);
    Py_XDECREF(capsule);
    return core;
}
