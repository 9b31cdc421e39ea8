#include "text.h"

#if defined(_MSC_VER)
#include <intrin.h>
#endif

ptrdiff_t encode(char *out, const uint32_t *characters, ptrdiff_t count) {
    char *end = out;
    for (ptrdiff_t k = 0; k < count; k++) {
        const uint32_t c = characters[k];
        if (c < 0x80) {
            *end++ = (char)c;
            continue;
        }
        int more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3; /* bytes of six bits, after the first */
        *end++ = (char)(0xFF80 >> more | c >> 6 * more);
        while (more--) *end++ = (char)(0x80 | (c >> 6 * more & 0x3F));
    }
    return end - out;
}

void add_utf8(Call *call, Bytes *out, const uint32_t *characters, ptrdiff_t count) {
    RESERVE(call, *out, out->count + 4 * count + SPARE);
    out->count += encode(out->at + out->count, characters, count);
}

void add_with_zeros(Call *call, Bytes *out, Slice text) {
    RESERVE(call, *out, out->count + text.size + SPARE);
    for (ptrdiff_t start = 0, end = 0; start < text.size; start = end) {
        if (traits_of(call, next_character(text, &end)) & IS_DECIMAL)
            out->at[out->count++] = '0';
        else
            while (start < end) out->at[out->count++] = text.at[start++];
    }
}

void add_decoded(Call *call, Characters *out, Slice text) {
    RESERVE(call, *out, out->count + text.size + 1);
    EACH_CHARACTER(c, text) out->at[out->count++] = (uint32_t)c;
    out->at[out->count] = 0;
}

Extent add_characters_of(Call *call, Characters *out, PyObject *string) {
    const ptrdiff_t length = PyUnicode_GetLength(string), start = out->count;
    if (length < 0) fail(call);
    RESERVE(call, *out, start + length + 1);
    if (!PyUnicode_AsUCS4(string, (Py_UCS4 *)out->at + start, length + 1, 1)) fail(call);
    out->count += length;
    return (Extent){.start = start, .end = out->count};
}

void add_utf8_of(Call *call, Bytes *out, PyObject *string) {
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(string, &size);
    if (bytes) {
        add_bytes(call, out, (Slice){bytes, size});
        return;
    }
    if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError)) fail(call);
    PyErr_Clear();
    PyObject *encoded = keep(call, PyUnicode_AsEncodedString(string, "utf-8", "surrogatepass"));
    add_bytes(call, out, (Slice){PyBytes_AsString(encoded), PyBytes_Size(encoded)});
    keep_only(call, call->kept_count - 1);
}

PyObject *string_of(Call *call, Slice text) {
    return keep(call, PyUnicode_DecodeUTF8(text.at, text.size, "surrogatepass"));
}

PyObject *string_of_characters(Call *call, const uint32_t *characters, ptrdiff_t count) {
    int order = PY_LITTLE_ENDIAN ? -1 : 1;
    const char *bytes = (const char *)characters;
    return keep(call, PyUnicode_DecodeUTF32(bytes, 4 * count, "surrogatepass", &order));
}

PyObject *definition(Call *call, const char *name) {
    static PyObject *module;
    if (!module) module = PyImport_ImportModule("crfner.corpus.characters");
    if (!module) fail(call);
    return field(call, module, name);
}

uint16_t known_traits[CODE_POINTS];

int learn_traits(Call *call, uint32_t c) {
    const Visit visit = visit_python(call);
    PyObject *bits = keep(call, PyObject_CallFunction(definition(call, "traits_of"), "C", (int)c));
    const int traits = (int)PyLong_AsLong(bits) & (NOT_ALPHA - 1);
    if (PyErr_Occurred()) fail(call);
    known_traits[c] = (uint16_t)(traits | BEYOND_ASCII | (traits & IS_ALPHA ? 0 : NOT_ALPHA));
    end_visit(call, visit);
    return known_traits[c];
}

/* Spelling s of a character is from `starts[s]` up to the next start. */
typedef struct {
    uint16_t starts[SPELLINGS + 1];
    char text[];
} Spellings;

static const Spellings *known_spellings[CODE_POINTS];

static const Spellings *learn_spellings(Call *call, uint32_t c) {
    const Visit visit = visit_python(call);
    PyObject *each = keep(call, PyObject_CallFunction(definition(call, "spellings_of"), "C", c));
    Spellings head = {0};
    Bytes text = {0};
    for (int s = 0; s < SPELLINGS; s++) {
        add_utf8_of(call, &text, keep(call, PySequence_GetItem(each, s)));
        head.starts[s + 1] = (uint16_t)text.count;
    }
    if (!known_spellings[c]) { /* another thread may have asked meanwhile */
        Spellings *own = calloc(1, sizeof head + text.count + SPARE);
        had_memory(call, own != NULL);
        *own = head;
        memcpy(own->text, text.at, text.count);
        /* A thread without the GIL that sees the pointer must see what it points to. */
#if defined(_MSC_VER)
        _InterlockedExchangePointer((void **)&known_spellings[c], own);
#else
        __atomic_store_n(&known_spellings[c], own, __ATOMIC_RELEASE);
#endif
    }
    release(call->pool, text.at);
    end_visit(call, visit);
    return known_spellings[c];
}

Slice spelling_of(Call *call, uint32_t c, Spelling spelling) {
    if (spelling == SHAPED && is_common_ideograph(c)) return LITERAL("Cjk");
    const Spellings *own = known_spellings[c];
    if (!own) own = learn_spellings(call, c);
    const int start = own->starts[spelling];
    return (Slice){own->text + start, own->starts[spelling + 1] - start};
}

static void add_respelt_by_python(Call *call, Bytes *out, Slice text, Spelling spelling) {
    const Visit visit = visit_python(call);
    PyObject *function = keep(call, PySequence_GetItem(definition(call, "SPELLINGS"), spelling));
    PyObject *word = string_of(call, text);
    add_utf8_of(call, out, keep(call, PyObject_CallFunctionObjArgs(function, word, NULL)));
    end_visit(call, visit);
}

char ascii_lower[256], ascii_shapes[128];

void add_respelt(Call *call, Bytes *out, Slice text, Spelling spelling) {
    if (spelling <= CASE_KEY && is_ascii(text)) {
        RESERVE(call, *out, out->count + text.size + SPARE);
        char *end = out->at + out->count;
        for (ptrdiff_t k = 0; k < text.size; k++) end[k] = ascii_lower[(unsigned char)text.at[k]];
        out->count += text.size;
        return;
    }
    if (spelling < FOLDED && (traits_in(call, text) & NEEDS_CONTEXT)) {
        add_respelt_by_python(call, out, text, spelling);
        return;
    }
    for (ptrdiff_t start = 0, end = 0; start < text.size; start = end) {
        const uint32_t c = next_character(text, &end);
        const int stays = is_common_ideograph(c) && spelling != SHAPED;
        const Slice itself = {text.at + start, end - start};
        add_bytes(call, out, stays ? itself : spelling_of(call, c, spelling));
    }
}

/* Past the opening, in either case, or 0. U+017F is the long s. */
static ptrdiff_t past(Slice text, const char *opening) {
    ptrdiff_t p = 0;
    for (; *opening; opening++) {
        const uint32_t c = p < text.size ? next_character(text, &p) : 0;
        if ((c < 0x80 ? ascii_lower[c] : c == 0x17F ? 's' : 0) != *opening) return 0;
    }
    return p;
}

ptrdiff_t link_opening(Slice text) {
    const char first = text.size < 4 ? 0 : ascii_lower[(unsigned char)*text.at];
    if (first == 'h') return most(past(text, "http://"), past(text, "https://"));
    return first == 'w' ? past(text, "www.") : 0;
}

void prepare_characters(void) {
    for (int c = 0; c < 256; c++) ascii_lower[c] = (char)(c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c);
    for (int c = 0; c < 128; c++) known_traits[c] = NOT_ALPHA;
    for (int c = 'a'; c <= 'z'; c++) {
        known_traits[c] = IS_ALPHA | IS_WORDLIKE | IS_LOWER | HAS_UPPER_FORM;
        known_traits[c + 'A' - 'a'] = IS_ALPHA | IS_WORDLIKE | IS_UPPER | HAS_LOWER_FORM;
    }
    for (int c = '0'; c <= '9'; c++) known_traits[c] |= IS_DECIMAL | IS_DIGIT;
    for (int c = 0; c < 128; c++) {
        const int traits = known_traits[c];
        const int shape = traits & IS_LOWER ? 'x' : traits & IS_UPPER ? 'X' : 'd';
        ascii_shapes[c] = (char)(traits & (IS_ALPHA | IS_DECIMAL) ? shape : c);
    }
    known_traits['_'] |= IS_WORDLIKE;
    for (int c = 0x4E00; is_common_ideograph(c); c++)
        known_traits[c] = IS_ALPHA | IS_WORDLIKE | BEYOND_ASCII;
}
