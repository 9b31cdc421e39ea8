/* Finding the characters that are not in their plain form. Part of tokenizer_module.c; marks.py
 * decides what each is read as. All of this holds the GIL. */

/* As in marks.py. ASK is a character whose reading depends on its neighbours or is not one character.
 * ATTACHED is a combining mark that composes with nothing, but may have to change places with another. */
enum { ASK = -1, ATTACHED = -2, FAILED = -3 };

/* Each character's plain form, ASK or ATTACHED; 0 until Python has been asked. */
static int32_t forms[0x110000];

static inline int32_t form_of(Py_UCS4 character, PyObject *ask) {
    if (character < 128 || (character >= 0x4E00 && character <= 0x9FFF)) return (int32_t)character;
    if (forms[character]) return forms[character];
    PyObject *answer = PyObject_CallFunction(ask, "C", (int)character);
    const long form = answer ? PyLong_AsLong(answer) : FAILED;
    Py_XDECREF(answer);
    if (PyErr_Occurred()) return FAILED;
    if (form < ATTACHED || form > 0x10FFFF) return PyErr_SetString(PyExc_ValueError, "a form must be a code point"), FAILED;
    return forms[character] = (int32_t)form;
}

/* Of a character that `form_of` has seen. */
#define IS_DOUBTFUL(character) (forms[character] < 0)

static PyObject *string_of(const Py_UCS4 *at, Py_ssize_t length) {
    int order = PY_LITTLE_ENDIAN ? -1 : 1;
    return PyUnicode_DecodeUTF32((const char *)at, length * (Py_ssize_t)sizeof *at, "surrogatepass", &order);
}

/* Append a new reference, which is NULL after an error. Returns 0 after any error. */
static int append_made(PyObject *list, PyObject *item) {
    const int appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

/* Append (where it starts, its changes) for each stretch that has any. A stretch is a run of doubtful
 * characters with the one before and the one after, which may be the 0 that ends the text. */
static int list_stretches(const Py_UCS4 *at, Py_ssize_t length, PyObject *changes_of, PyObject *stretches) {
    for (Py_ssize_t p = 0; p < length; p++) {
        if (!IS_DOUBTFUL(at[p])) continue;
        const Py_ssize_t first = p, start = p ? p - 1 : 0;
        while (IS_DOUBTFUL(at[p])) p++;
        if (p == first + 1 && forms[at[first]] == ATTACHED) continue;
        PyObject *stretch = string_of(at + start, p + 1 - start);
        PyObject *changes = stretch ? PyObject_CallFunctionObjArgs(changes_of, stretch, NULL) : NULL;
        Py_XDECREF(stretch);
        const int any = changes ? PyObject_IsTrue(changes) : -1;
        const int sound = any == 0 || (any > 0 && append_made(stretches, Py_BuildValue("nO", start, changes)));
        Py_XDECREF(changes);
        if (!sound) return 0;
    }
    return 1;
}

/* Append (k, the text with its characters replaced, its stretches), unless it is plain already. */
static int list_text(Py_ssize_t k, PyObject *string, Py_UCS4 *at, Py_ssize_t length, PyObject *ask, PyObject *changes_of, PyObject *found) {
    int replaced = 0, doubtful = 0;
    for (Py_ssize_t p = 0; p < length; p++) {
        if (at[p] < 128) continue;
        const int32_t form = form_of(at[p], ask);
        if (form == FAILED) return 0;
        if (form < 0) doubtful = 1;
        else replaced |= at[p] != (Py_UCS4)form, at[p] = (Py_UCS4)form;
    }
    if (!replaced && !doubtful) return 1;
    PyObject *stretches = PyList_New(0);
    int sound = stretches && (!doubtful || changes_of == Py_None || list_stretches(at, length, changes_of, stretches));
    if (sound && (replaced || PyList_Size(stretches)))
        sound = append_made(found, Py_BuildValue("nNO", k, replaced ? string_of(at, length) : Py_NewRef(string), stretches));
    Py_XDECREF(stretches);
    return sound;
}

/* 1 if a character of the string may not be in its plain form, or -1 after an error. */
static int is_unusual(PyObject *string, PyObject *ask) {
    if (!PyUnicode_Check(string)) return 0; /* which is refused later, with a clear message */
    const Py_ssize_t length = PyUnicode_GetLength(string);
    Py_ssize_t size = 0;
    if (length > 1 && length <= 32) { /* the quickest test for ASCII that the limited API has */
        if (!PyUnicode_AsUTF8AndSize(string, &size)) PyErr_Clear();
        if (size == length) return 0;
    }
    for (Py_ssize_t p = 0; p < length; p++) {
        const Py_UCS4 character = PyUnicode_ReadChar(string, p);
        const int32_t form = form_of(character, ask);
        if (form != (int32_t)character) return form == FAILED ? -1 : 1;
    }
    return 0;
}
