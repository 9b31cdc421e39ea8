#include "rules.h"

/* The columns of clusters, as in resources/cased.py. */
enum { LOWER_FORM, TITLE_FORM, UPPER_FORM, USUAL_FORM, FORMS };

void read_rule(Call *call, PyObject *spec, Rule *rule) {
    *rule = (Rule){.text = int_field(call, spec, "text", 0, NO_TEXT), .finder = NOT_FOUND};
    rule->size = int_field(call, spec, "size", 0, INT32_MAX);
    PyObject *listing = field(call, spec, "listing");
    if (listing == Py_None) return;
    rule->finder = int_field(call, listing, "finder", 0, NOT_FOUND - 1);
    rule->index = index_for(call, field(call, listing, "index"), rule->finder);
    rule->choice = int_field(call, listing, "choice", 0, ITS_END_PARTS);
    PyObject *table = field(call, listing, "codes");
    rule->narrow = int_field(call, table, "itemsize", 2, 4) == 2;
    const Array codes = array_of(call, table, rule->narrow ? U16 : I32);
    const ptrdiff_t rows = rule->index->rows, width = rows ? codes.size / rows : INT32_MAX;
    const int by_column = flag_field(call, listing, "by_column");
    rule->codes = codes.data;
    rule->width = width;
    rule->row_step = by_column ? 1 : width;
    rule->column_step = by_column ? rows : 1;
    rule->first_column = int_field(call, listing, "first_column", 0, width - 1);
    rule->columns = int_field(call, listing, "columns", 1, width - rule->first_column);
    expect(call, rule->choice == THE_COLUMNS || width >= FORMS, "a table lacks the forms of words");
    rule->code_count = PyObject_Size(field(call, listing, "values"));
    if (rule->code_count < 0) fail(call);
    rule->missing = int_field(call, listing, "missing", -1, rule->code_count - 1);
}

static inline ptrdiff_t code_at(const Rule *rule, int32_t row, ptrdiff_t column) {
    if (row < 0) return rule->missing;
    const ptrdiff_t at = row * rule->row_step + column * rule->column_step;
    return rule->narrow ? ((const uint16_t *)rule->codes)[at] : ((const int32_t *)rule->codes)[at];
}

static inline void add_code(Call *call, Viewer *viewer, const Rule *rule, ptrdiff_t code) {
    if (in_range(code, rule->code_count)) PUSH(call, viewer->codes, (int32_t)code);
}

/* Mixed forms, such as iPhone, count as capitalised. */
static ptrdiff_t cluster_of_form(const Rule *rule, const Word *word, int32_t row) {
    int form = all_upper(word->traits) && word->length > 1 ? UPPER_FORM : TITLE_FORM;
    if (!(word->traits & HAS_LOWER_FORM)) form = LOWER_FORM;
    const ptrdiff_t own = word->origin == WRITTEN ? code_at(rule, row, form) : 0;
    return own ? own : code_at(rule, row, USUAL_FORM);
}

static ptrdiff_t cluster_of_part(Call *call, Viewer *viewer, const Rule *rule, Slice part) {
    open_word(call, &viewer->part, part, WRITTEN);
    forget_spellings(&viewer->others);
    const int32_t row = find_row(call, rule->index, rule->finder, &viewer->part, &viewer->others);
    forget_spellings(&viewer->others);
    return cluster_of_form(rule, &viewer->part, row);
}

/* The second half of the codes is for a last part. */
static void add_end_parts(Call *call, Viewer *viewer, const Rule *rule) {
    Slice text = viewer->word.text;
    while (text.size && *text.at == '-') text = after(text, 1);
    while (text.size && text.at[text.size - 1] == '-') text.size--;
    const char *hyphen = memchr(text.at, '-', text.size);
    if (!hyphen) return;
    ptrdiff_t last = text.size;
    while (text.at[last - 1] != '-') last--;
    const Slice first = {text.at, hyphen - text.at};
    add_code(call, viewer, rule, cluster_of_part(call, viewer, rule, first));
    const ptrdiff_t cluster = cluster_of_part(call, viewer, rule, after(text, last));
    add_code(call, viewer, rule, rule->code_count / 2 + cluster);
}

void find_word(Call *call, Viewer *viewer, const Rule *rule) {
    const int32_t row = find_row(call, rule->index, rule->finder, &viewer->word, &viewer->others);
    viewer->last_row = row;
    viewer->last_index = rule->index;
    const ptrdiff_t columns = rule->column_step > 1 ? least(rule->width, 8) : 1;
    for (ptrdiff_t k = 0; row >= 0 && k < columns; k++) {
        const ptrdiff_t at = row * rule->row_step + k * rule->column_step;
        PREFETCH((const char *)rule->codes + at * (rule->narrow ? 2 : 4));
    }
}

void look_word_up(Call *call, Viewer *viewer, const Rule *rule) {
    if (rule->choice == ITS_END_PARTS) {
        add_end_parts(call, viewer, rule);
        return;
    }
    if (viewer->last_index != rule->index) find_word(call, viewer, rule);
    const int32_t row = viewer->last_row;
    if (rule->choice == ITS_FORM)
        add_code(call, viewer, rule, cluster_of_form(rule, &viewer->word, row));
    else if (row < 0)
        add_code(call, viewer, rule, rule->missing);
    else
        for (ptrdiff_t k = 0; k < rule->columns; k++)
            add_code(call, viewer, rule, code_at(rule, row, rule->first_column + k));
}
