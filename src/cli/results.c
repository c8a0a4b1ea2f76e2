#include "results.h"

bool results_compute(const model *m, results *r) {
    *r = (results){.windows = 1};
    if (!model_check(m, nnport_runner_run(m->runner))) return false;
    r->all.count = nnport_runner_output_count(m->runner);
    r->all.tensors = zeroed(r->all.count, sizeof(tensor));
    for (uint32_t i = 0; i < r->all.count; i++)
        r->all.tensors[i] = *nnport_runner_output(m->runner, i);
    return true;
}

/* The first window has been run already. */
static bool run_window(const model *m, const input_sources *kept, size_t window,
                       const results *first) {
    if (!window) return true;
    input_load_window(m, kept, window);
    if (!model_check(m, nnport_runner_run(m->runner))) return false;
    for (uint32_t i = 0; i < first->all.count; i++) {
        const nnport_shape *expected = &first->all.tensors[i].shape,
                           *found = &nnport_runner_output(m->runner, i)->shape;
        if (expected->rank != found->rank ||
            memcmp(expected->dim, found->dim, found->rank * sizeof *found->dim) != 0)
            return fail("%s: expected output %u to stay %s for a whole sound, found %s", m->path, i,
                        shape_phrase(expected, 0).text, shape_phrase(found, 0).text);
    }
    return true;
}

static void give_own_data(results *r, size_t copies) {
    for (uint32_t i = 0; i < r->all.count; i++)
        r->all.tensors[i].data = zeroed(copies, r->all.tensors[i].length);
    r->owns_data = true;
}

bool results_stack_windows(const model *m, const input_sources *kept, results *r) {
    size_t windows = input_window_count(kept);
    tensor *all = r->all.tensors;
    give_own_data(r, windows);
    for (size_t window = 0; window < windows; window++) {
        if (!run_window(m, kept, window, r)) return false;
        for (uint32_t i = 0; i < r->all.count; i++)
            if (all[i].length)
                memcpy((char *)all[i].data + window * all[i].length,
                       nnport_runner_output(m->runner, i)->data, all[i].length);
    }
    for (uint32_t i = 0; i < r->all.count; i++) {
        nnport_shape *shape = &all[i].shape;
        if (shape->rank == NNPORT_MAX_RANK)
            return fail("%s: output %u has no dimension left for windows", m->path, i);
        memmove(shape->dim + 1, shape->dim, shape->rank * sizeof *shape->dim);
        shape->dim[0] = (uint32_t)windows;
        shape->rank++;
        all[i].length *= windows;
    }
    r->windows = windows;
    return true;
}

bool results_average_windows(const model *m, const input_sources *kept, results *r) {
    size_t count = 0;
    for (uint32_t i = 0; i < r->all.count; i++) {
        const tensor parts = tensor_parts(&r->all.tensors[i]);
        count += tensor_count(&parts);
    }
    double *sums = zeroed(count, sizeof *sums);
    give_own_data(r, 1);
    bool ok = true;
    for (size_t window = 0; ok && window < input_window_count(kept); window++) {
        ok = run_window(m, kept, window, r);
        double samples =
            (double)MIN(kept->window_length, kept->sound.count - window * kept->window_length);
        double *sum = sums;
        for (uint32_t i = 0; ok && i < r->all.count; i++) {
            const tensor t = tensor_parts(nnport_runner_output(m->runner, i));
            for (size_t k = 0; k < tensor_count(&t); k++) *sum++ += samples * tensor_get(&t, k);
        }
    }
    const double *sum = sums;
    for (uint32_t i = 0; i < r->all.count; i++) {
        const tensor t = tensor_parts(&r->all.tensors[i]);
        for (size_t k = 0; k < tensor_count(&t); k++)
            tensor_set(&t, k, *sum++ / (double)kept->sound.count);
    }
    free(sums);
    return ok;
}

outputs results_window(const results *r, size_t window) {
    outputs part = {zeroed(r->all.count, sizeof(tensor)), r->all.count};
    for (uint32_t i = 0; i < part.count; i++) {
        tensor *t = &part.tensors[i];
        *t = r->all.tensors[i];
        if (r->windows == 1) continue;
        t->length /= r->windows;
        t->data = (char *)t->data + window * t->length;
        t->shape.rank--;
        memmove(t->shape.dim, t->shape.dim + 1, t->shape.rank * sizeof *t->shape.dim);
    }
    return part;
}

void results_free(results *r) {
    for (uint32_t i = 0; r->owns_data && i < r->all.count; i++) free(r->all.tensors[i].data);
    free(r->all.tensors);
}
