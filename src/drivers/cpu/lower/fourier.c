/* RFFT2D. */
#include "drivers/cpu/nodes/fourier.h"

#include <nnport/ops.h>

#include "drivers/cpu/lower/lower.h"

static value *add_transform(program *p, const node_kind *kind, value *in, fourier f,
                            size_t result_size) {
    node *n = nnport_new_node(p, kind, in, 2 * spectrum_count(&f) * result_size);
    n->fourier = f;
    return nnport_add_node(p, n);
}

static void real_transform(const op *o) {
    program *p = o->p;
    const nnport_shape *shape = &in_operand(o, INPUT)->shape;
    fourier f = {.height = dim_from_end(shape, 1), .width = dim_from_end(shape, 0)};
    f.planes = shape_count(shape) / f.height / f.width;
    /* For the roots. */
    if (!nnport_claim_memory(o, 2 * sizeof(double) * (f.height + f.width))) return;

    value *y = nnport_arrange(p, nnport_input(o, INPUT), PLAIN_ORDER).value;
    y = add_transform(p, &nnport_fourier_rows_kind, y, f,
                      f.height > 1 ? sizeof(double) : sizeof(float));
    if (f.height > 1) y = add_transform(p, &nnport_fourier_columns_kind, y, f, sizeof(float));
    for (uint32_t i = 0; i < 2; i++) {
        view part = nnport_view(y, sizeof(float), out_operand(o, i)->shape, PLAIN_ORDER);
        part.offset = (ptrdiff_t)(i * y->bytes / 2);
        nnport_set_output(o, i, part);
    }
}

const rule nnport_fourier_rules[] = {
    {NNPORT_OP_RFFT2D, FLOATS, real_transform},
    {0},
};
