/* Classes: rows of scores, as long as the labels. */
#include "reader.h"

/* The last dimension; or the only one that is not 1, as in [1,C,1,1]. */
static size_t class_count(const tensor *t, const labels *l) {
    size_t last = t->shape.rank ? t->shape.dim[t->shape.rank - 1] : 1;
    for (uint32_t axis = 0; last == 1 && axis < t->shape.rank; axis++)
        if (t->shape.dim[axis] == tensor_count(t) && !naming_would_fit(l, 1) && axis)
            return tensor_count(t);
    return last;
}

bool read_classes(outputs from, uint32_t output, const findings_options *o, findings *f) {
    const tensor *t = &from.tensors[output];
    size_t classes = class_count(t, o->labels);
    if (!tensor_count(t)) return true;
    naming names = {0};
    if (!name_classes_of(from, output, classes, o->labels, &names)) return false;
    size_t rows = tensor_count(t) / classes, kept = MIN(classes, (size_t)o->top);
    size_t averaged = o->average_rows ? rows : 1;
    if (averaged > 1)
        remark("the scores of a sound's frames are averaged; --each prints those of each");
    *f = (findings){.kind = FOUND_CLASSES, .rows = rows / averaged};
    f->items = zeroed(f->rows * kept, sizeof *f->items);
    finding *row = zeroed(classes, sizeof *row);
    for (size_t first = 0; first < rows; first += averaged) {
        for (uint32_t i = 0; i < classes; i++)
            row[i] = (finding){.index = i, .label = naming_of(&names, i)};
        for (size_t i = 0; i < averaged * classes; i++)
            row[i % classes].score += tensor_get(t, first * classes + i) / (double)averaged;
        sort_findings(row, classes);
        memcpy(f->items + f->count, row, kept * sizeof *row);
        f->count += kept;
    }
    free(row);
    naming_free(&names);
    return true;
}
