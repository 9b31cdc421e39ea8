/* The functions of _core that make one pass over whole vectors of parameters. */

static PyObject *blend(PyObject *self, PyObject *args) {
    PyObject *mean_object, *latest_object;
    float before, after;
    if (!PyArg_ParseTuple(args, "OfOf", &mean_object, &before, &latest_object, &after)) return NULL;
    OPEN_LOANS(loans);
    const Array mean = borrow(&loans, mean_object, F32 | WRITABLE);
    const float *latest = borrow_sized(&loans, latest_object, F32, mean.size);
    CALL_UNLOCKED(loans, widest->blend(mean.data, before, latest, after, mean.size))
    return repay_none(&loans);
}

/* The vector that an optimiser's pass writes, which sets the size of the others. */
static Array borrow_parameters(Loans *loans, PyObject *object) {
    const Array array = borrow(loans, object, F32 | WRITABLE);
    require(loans, array.size > 0 && array.size % 8 == 0,
            "parameter vectors hold a multiple of 8 floats");
    return array;
}

static PyObject *add_then_dot(PyObject *self, PyObject *args) {
    PyObject *x_object, *y_object, *z_object;
    float factor;
    if (!PyArg_ParseTuple(args, "OfOO", &x_object, &factor, &y_object, &z_object)) return NULL;
    OPEN_LOANS(loans);
    const Array x = borrow_parameters(&loans, x_object);
    const float *y = borrow_sized(&loans, y_object, F32 | OPTIONAL_ARRAY, x.size);
    const float *z = borrow_sized(&loans, z_object, F32, x.size);
    double dot = 0;
    CALL_UNLOCKED(loans, dot = widest->add_then_dot(x.data, factor, y, z, x.size))
    return repay(&loans, PyFloat_FromDouble(dot));
}

static PyObject *gather_gradient(PyObject *self, PyObject *args) {
    PyObject *gradient_object, *part_object, *x_object;
    float l1, l2;
    if (!PyArg_ParseTuple(args, "OOOff", &gradient_object, &part_object, &x_object, &l1, &l2))
        return NULL;
    OPEN_LOANS(loans);
    const Array gradient = borrow_parameters(&loans, gradient_object);
    const Py_ssize_t n = gradient.size;
    const Array parts = borrow(&loans, part_object, F32 | WRITABLE);
    const float *x = borrow_sized(&loans, x_object, F32, n);
    require(&loans, parts.columns == n, "each part must be as long as the gradient");
    const int part_count = loans.failed ? 0 : (int)(parts.size / n);
    double penalty = 0;
    CALL_UNLOCKED(loans, penalty = widest->gather_gradient(gradient.data, parts.data, part_count, x,
                                                           l1, l2, n))
    return repay(&loans, PyFloat_FromDouble(penalty));
}

static PyObject *steepest_descent(PyObject *self, PyObject *args) {
    PyObject *descent_object, *x_object, *gradient_object;
    float l1;
    if (!PyArg_ParseTuple(args, "OOOf", &descent_object, &x_object, &gradient_object, &l1))
        return NULL;
    OPEN_LOANS(loans);
    const Array descent = borrow_parameters(&loans, descent_object);
    const float *x = borrow_sized(&loans, x_object, F32, descent.size);
    const float *gradient = borrow_sized(&loans, gradient_object, F32, descent.size);
    CALL_UNLOCKED(loans, widest->steepest_descent(descent.data, x, gradient, l1, descent.size))
    return repay_none(&loans);
}

static PyObject *orthant_step(PyObject *self, PyObject *args) {
    PyObject *moved_object, *x_object, *direction_object, *descent_object;
    float step;
    if (!PyArg_ParseTuple(args, "OOOfO", &moved_object, &x_object, &direction_object, &step,
                          &descent_object))
        return NULL;
    OPEN_LOANS(loans);
    const Array moved = borrow_parameters(&loans, moved_object);
    const Py_ssize_t n = moved.size;
    const float *x = borrow_sized(&loans, x_object, F32, n);
    const float *direction = borrow_sized(&loans, direction_object, F32, n);
    const float *descent = borrow_sized(&loans, descent_object, F32, n);
    double gain = 0;
    CALL_UNLOCKED(loans, gain = widest->orthant_step(moved.data, x, direction, step, descent, n))
    return repay(&loans, PyFloat_FromDouble(gain));
}
