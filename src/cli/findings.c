#include "findings/reader.h"

#include <math.h>

static int best_first(const void *left, const void *right) {
    const finding *a = left, *b = right;
    double x = fmax(a->score, -INFINITY), y = fmax(b->score, -INFINITY);
    return x != y ? (x < y) - (x > y) : (a->index > b->index) - (a->index < b->index);
}

void sort_findings(finding *items, size_t count) { qsort(items, count, sizeof *items, best_first); }

bool name_classes_of(outputs from, uint32_t output, size_t classes, const labels *l, naming *n) {
    if (!l->count || naming_fit(l, classes, n)) return true;
    return fail("expected %zu labels for output %u (%s %s), %s", classes, output,
                nnport_dtype_name(from.tensors[output].dtype),
                shape_phrase(&from.tensors[output].shape, 0).text, failure());
}

static bool read_output(const model *m, outputs from, uint32_t output, const findings_options *o,
                        findings *f) {
    if (o->expect_mask && !read_mask(m, from, output, o, f)) return false;
    return f->kind != FOUND_NOTHING || !o->labels->count || read_classes(from, output, o, f);
}

bool findings_read(const model *m, outputs from, const findings_options *options, findings *f) {
    *f = (findings){0};
    if (!read_boxes(m, from, options, f)) return false;
    if (f->kind != FOUND_NOTHING) return true;
    char *first_reason = NULL;
    for (uint32_t i = 0; i < from.count && f->kind == FOUND_NOTHING; i++) {
        uint32_t index = (options->labelled_output + i) % from.count;
        if (!read_output(m, from, index, options, f) && !first_reason)
            first_reason = must(strdup(failure()));
        if (f->kind != FOUND_NOTHING && from.count > 1)
            remark("of the %u outputs, number %u (%s) is the first that fits, and is read as %s; "
                   "--plain prints them all",
                   from.count, index, from.tensors[index].name,
                   f->kind == FOUND_MASK ? "a mask" : "classes");
    }
    bool ok = f->kind != FOUND_NOTHING || !options->labels->count ||
              fail("%s", first_reason ? first_reason : "expected an output to label, found none");
    free(first_reason);
    return ok;
}

void findings_free(findings *f) {
    free(f->items);
    free(f->mask);
}
