#include "conform/compare.h"

#include "ops/common/element.h"

static const double HALF_TOLERANCE = 5 * 0x1p-10;

/* Android's, for its vectors. */
static tolerance tolerance_of_vector(const test_case *c, const tensor *t, bool half) {
    if (holds_floats(t))
        return half ? (tolerance){HALF_TOLERANCE, HALF_TOLERANCE} : (tolerance){1e-5, 5 * 0x1p-23};
    if (t->type == B8 || t->type == SCALAR_BOOL) return (tolerance){0};
    return (tolerance){type_size(t->type) == 1 && strstr(c->title, "mobilenet") ? 3 : 1};
}

/* Sums cancel, so a float's error goes with the size of its tensor's numbers, and not
 * with its own. */
tolerance nnport_tolerance_against_reference(const tensor *expected, bool half) {
    if (!holds_floats(expected)) return (tolerance){holds_quantised(expected)};
    double peak = 1;
    for (size_t i = 0, count = shape_count(&expected->shape); i < count; i++) {
        const double size = fabs(load_stored(expected, i));
        if (isfinite(size)) peak = fmax(peak, size);
    }
    return (tolerance){peak * (half ? 2 * HALF_TOLERANCE : 5e-5)};
}

int nnport_compare(const tensor *expected, const void *actual, tolerance allowed,
                   nnport_status *st) {
    tensor found = *expected;
    found.data = (void *)actual;
    const size_t count = shape_count(&expected->shape);
    if (expected->type == C64 || expected->type == C128) { /* only BITCAST writes them */
        const bool same = !count || !memcmp(expected->data, actual, tensor_bytes(expected));
        return same ? 0 : broken(st, "its bytes differ from those expected");
    }
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < count; i++) {
        const double e = load_stored(expected, i), a = load_stored(&found, i);
        const bool same =
            isnan(e) || isnan(a) ? isnan(e) && isnan(a) : !compare_stored(expected, i, &found, i);
        const bool near = expected->type != I64 && expected->type != U64 && isfinite(e) &&
                          fabs(a - e) <= allowed.absolute + allowed.relative * fabs(e);
        if (!same && !near && !wrong++) first = i;
    }
    if (!wrong) return 0;
    const double e = load_stored(expected, first);
    return broken(st, "element %zu is %.9g, expected %.9g within %.3g (%zu of %zu differ)", first,
                  load_stored(&found, first), e, allowed.absolute + allowed.relative * fabs(e),
                  wrong, count);
}

/* In each row, each class's share of the samples must be near the softmax of the logits. */
static int compare_distribution(const tensor *logits, const tensor *samples, double allowed,
                                nnport_status *st) {
    const size_t classes = logits->shape.dim[1], count = samples->shape.dim[1];
    for (size_t row = 0; row < logits->shape.dim[0]; row++) {
        double largest = -INFINITY, total = 0;
        size_t known = 0;
        for (size_t k = 0; k < classes; k++)
            largest = fmax(largest, load_stored(logits, row * classes + k));
        for (size_t k = 0; k < classes; k++)
            total += exp(load_stored(logits, row * classes + k) - largest);
        for (size_t k = 0; k < classes; k++) {
            size_t hits = 0;
            for (size_t i = 0; i < count; i++)
                hits += load_int(samples, row * count + i) == (int64_t)k;
            const double share = (double)hits / (double)count;
            const double expected = exp(load_stored(logits, row * classes + k) - largest) / total;
            if (!(fabs(share - expected) <= allowed))
                return broken(st, "class %zu has %.4f of the samples, expected %.4f within %g", k,
                              share, expected, allowed);
            known += hits;
        }
        if (known < count)
            return broken(st, "%zu samples are none of the %zu classes", count - known, classes);
    }
    return 0;
}

int nnport_check_output(const test_case *c, uint32_t output, const nnport_shape *shape,
                        const void *actual, nnport_status *st) {
    const tensor *expected = &case_output(c, output)->t;
    if (case_output(c, output)->ignored) return 0;
    if (!shape_equal(shape, &expected->shape))
        return broken(st, "output %u has shape %s, expected %s", output, SHAPE_TEXT(shape),
                      SHAPE_TEXT(&expected->shape));
    const bool half = c->relaxed || nnport_case_has_type(c, F16) || expected->type == SCALAR_F16;
    const tensor found = {expected->type, .shape = *shape, .data = (void *)actual};
    int rc;
    if (c->multinomial_tolerance && !output)
        rc = compare_distribution(&c->models->operands[c->logits].t, &found,
                                  c->multinomial_tolerance, st);
    else if (c->title)
        rc = nnport_compare(expected, actual, tolerance_of_vector(c, expected, half), st);
    else
        rc = nnport_compare(expected, actual, nnport_tolerance_against_reference(expected, half),
                            st);
    if (rc) nnport_status_prefix(st, "output %u", output);
    return rc;
}
