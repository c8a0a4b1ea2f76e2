#include "naming.h"

/* What gives a label its class. */
typedef enum { BY_ORDER, BY_LINE, BY_NUMBER } key;

typedef struct {
    key key;
    size_t first; /* the key of class 0 */
    size_t end;   /* the key from which lines are no labels; 0 if there is none */
} reading;

static size_t key_of(const labels *l, key k, size_t i) {
    return k == BY_ORDER ? i : k == BY_LINE ? l->items[i].line : l->items[i].number;
}

static const char *name_of(const labels *l, key k, size_t i) {
    return k == BY_NUMBER ? l->items[i].name : l->items[i].text;
}

typedef struct {
    size_t least, most;
    const char *first_name; /* of the least */
} span;

static span span_of(const labels *l, key k) {
    span s = {.least = SIZE_MAX, .first_name = ""};
    for (size_t i = 0; i < l->count; i++) {
        size_t at = key_of(l, k, i);
        if (at < s.least) s.first_name = name_of(l, k, i);
        s.least = MIN(s.least, at);
        s.most = MAX(s.most, at);
    }
    return s;
}

static bool is_background(const char *name) {
    return label_is_among(name,
                          "  background bg na none null void dummy unlabeled unlabelled unused ") &&
           *name;
}

static bool is_heading(const char *name) {
    return label_is_among(name,
                          " name names label labels class classes classname displayname category ");
}

static int compare_units(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    size_t a_length = strlen(a), b_length = strlen(b);
    a_length -= a_length && a[a_length - 1] == 's';
    b_length -= b_length && b[b_length - 1] == 's';
    return a_length != b_length ? (a_length > b_length) - (a_length < b_length)
                                : memcmp(a, b, a_length);
}

/* In `1 star`, `2 stars` the numbers are part of the names, which shows in that little else
 * tells them apart. */
static bool counts_things(const labels *l) {
    const char **units = zeroed(l->count, sizeof *units);
    size_t count = 0, repeated = 0;
    for (size_t i = 0; i < l->count; i++)
        if (!is_background(l->items[i].name)) units[count++] = l->items[i].name;
    qsort(units, count, sizeof *units, compare_units);
    for (size_t i = 0; i < count; i++)
        repeated += (i && !compare_units(units + i - 1, units + i)) ||
                    (i + 1 < count && !compare_units(units + i, units + i + 1));
    free(units);
    return 2 * repeated > count;
}

static bool has_indices(const labels *l) {
    return l->numbering == NUMBERED || (l->numbering && !counts_things(l));
}

/* The keys end at the last class; or one later, in a list that starts at 1 or with something that
 * is no class. */
static bool ends_with_classes(const labels *l, key k, size_t classes, reading *r) {
    span s = span_of(l, k);
    bool spare_first =
        s.least || is_background(s.first_name) || (k != BY_NUMBER && is_heading(s.first_name));
    *r = (reading){k, s.most + 1 != classes};
    return s.most + 1 == classes || (s.most == classes && spare_first);
}

/* A whole list, then a blank line and a remark in prose. */
static bool ends_before_prose(const labels *l, size_t classes, reading *r) {
    enum { SHORTEST_PROSE = 40 };
    *r = (reading){BY_ORDER, .end = classes};
    return classes < l->count && l->items[classes - 1].line == l->items[0].line + classes - 1 &&
           l->items[classes].line > l->items[classes - 1].line + 1 &&
           strlen(l->items[classes].text) >= SHORTEST_PROSE;
}

static bool find_reading(const labels *l, size_t classes, reading *r) {
    if (!classes) return false;
    if (!has_indices(l))
        return ends_with_classes(l, BY_ORDER, classes, r) ||
               ends_with_classes(l, BY_LINE, classes, r) || ends_before_prose(l, classes, r);
    if (ends_with_classes(l, BY_NUMBER, classes, r)) return true;
    *r = (reading){BY_ORDER};
    if (l->count == classes) return true;
    /* A list that skips numbers names some of the classes. One that merely ends early may be for
     * another model. */
    span s = span_of(l, BY_NUMBER);
    *r = (reading){BY_NUMBER};
    return s.most < classes && s.most - MIN(s.least, (size_t)1) + 1 > l->count;
}

static void apply(const labels *l, reading r, naming *n) {
    size_t end = r.end ? r.end : span_of(l, r.key).most + 1;
    n->count = end - r.first;
    n->names = zeroed(n->count, sizeof *n->names);
    for (size_t i = 0; i < l->count; i++) {
        size_t at = key_of(l, r.key, i);
        if (at >= r.first && at < end) n->names[at - r.first] = name_of(l, r.key, i);
    }
}

static void remark_on_start(const labels *l, reading r) {
    span s = span_of(l, r.key);
    if (r.first && !s.least)
        remark(
            "%s: the first label, %s, is assumed to be none of the model's classes, and is skipped",
            l->source, s.first_name);
    else if (r.key == BY_NUMBER && r.first)
        remark("%s: the labels are assumed to count from 1, so number 1 is class 0", l->source);
    else if (r.key == BY_NUMBER && s.least)
        remark("%s: the labels' numbers are assumed to be the classes, which leaves class 0 "
               "without a name",
               l->source);
}

bool naming_would_fit(const labels *l, size_t classes) {
    return l->count && find_reading(l, classes, &(reading){0});
}

bool naming_fit(const labels *l, size_t classes, naming *n) {
    reading r;
    if (!find_reading(l, classes, &r)) {
        span s = span_of(l, BY_NUMBER);
        const char *advice = l->count + 1 == classes
                                 ? "; if the model's class 0 is the background, add a label for it"
                                 : "";
        if (!has_indices(l)) return fail("found %zu%s", l->count, advice);
        return fail("found %zu, numbered from %zu to %zu%s", l->count, s.least, s.most, advice);
    }
    apply(l, r, n);
    remark_on_start(l, r);
    if (r.key == BY_ORDER && has_indices(l))
        remark("%s: its numbers are not those of the %zu classes, so the labels are taken in the "
               "order of the lines",
               l->source, classes);
    if (r.end)
        remark("%s: what follows the %zu labels, after a blank line, is assumed to be a comment",
               l->source, classes);
    if (r.key == BY_LINE && l->count < classes)
        remark("%s: its blank lines are assumed to be classes without labels, since only then are "
               "there %zu",
               l->source, classes);
    if (r.key == BY_NUMBER && n->count < classes)
        remark("%s: the labels end at number %zu, and are assumed to be some of the %zu classes",
               l->source, n->count - 1, classes);
    return true;
}

void naming_assume(const labels *l, bool has_background, naming *n) {
    reading r = {has_indices(l) ? BY_NUMBER : BY_ORDER};
    span s = span_of(l, r.key);
    r.first = !has_background && (s.least || is_background(s.first_name));
    apply(l, r, n);
    remark_on_start(l, r);
    if (!l->packed)
        remark("%s: the model does not say how many classes it has, so these %zu labels are "
               "assumed to be its own",
               l->source, l->count);
}

void naming_free(naming *n) {
    free(n->names);
    *n = (naming){0};
}
