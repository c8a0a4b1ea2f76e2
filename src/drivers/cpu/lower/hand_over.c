/* The way out for an operation whose sizes would overflow a kernel, or swell a program out of all
 * proportion. The driver cannot decline it, since sizes may be known only after it has said which
 * operations it takes. */
#include "base/alloc.h"
#include "drivers/cpu/lower/lower.h"

bool nnport_out_of_proportion(const op *o, uint64_t elements) {
    enum { ALWAYS_ALLOWED = 1 << 22, MOST_TIMES_THE_OPERANDS = 64 };
    uint64_t own = shape_count(&out_operand(o, 0)->shape);
    for (uint32_t i = 0; i < o->operation->input_count; i++)
        if (has_input(o, i)) own += shape_count(&in_operand(o, i)->shape);
    return elements > MIN(ALWAYS_ALLOWED + MOST_TIMES_THE_OPERANDS * own, UINT32_MAX);
}

/* Adds room for an operand at the end of `all`. */
static view append(value *all, const nnport_operand *t) {
    view v = nnport_view(all, type_size(t->type), t->shape, PLAIN_ORDER);
    v.offset = (ptrdiff_t)all->bytes;
    all->bytes += round_up(view_count(&v) * v.size, CACHE_LINE);
    return v;
}

/* The inputs that are not the graph's constants, in one value. A lone one is not copied if it
 * can be helped. */
static value *pack_inputs(const op *o, size_t *offsets) {
    program *p = o->p;
    value *all = nnport_new_value(p, 0);
    node **pieces = TEMPORARY(p, node *, o->operation->input_count);
    size_t count = 0;
    view from = {0};
    for (uint32_t i = 0; i < o->operation->input_count; i++) {
        const nnport_operand *t = in_operand(o, i);
        if (t->lifetime == NNPORT_CONSTANT || t->lifetime == NNPORT_OMITTED ||
            !shape_count(&t->shape))
            continue;
        const view to = append(all, t);
        from = nnport_view_convert(p, nnport_input(o, i), t->type, false);
        offsets[i] = (size_t)to.offset;
        pieces[count++] = nnport_copy_node(p, &to, &from, PLAIN_ORDER);
    }
    if (count <= 1)
        return count ? nnport_arrange(p, from, PLAIN_ORDER).value : nnport_new_constant(p, 0);
    nnport_add_pieces(p, pieces, count, all);
    return all;
}

void nnport_hand_over(const op *o) {
    program *p = o->p;
    const uint32_t inputs = o->operation->input_count, outputs = o->operation->output_count;
    size_t *offsets = NEW(p, size_t, inputs + outputs);
    node *n = nnport_new_node(p, &nnport_reference_kind, pack_inputs(o, offsets), 0);
    n->handed_over = (handed_over){p->host, o->graph, o->operation, offsets};
    nnport_add_node(p, n);

    view *results = TEMPORARY(p, view, outputs);
    for (uint32_t i = 0; i < outputs; i++) {
        if (out_operand(o, i)->lifetime == NNPORT_OMITTED) continue;
        results[i] = append(n->out, out_operand(o, i));
        offsets[inputs + i] = (size_t)results[i].offset;
    }
    for (uint32_t i = 0; i < outputs; i++)
        if (results[i].value)
            nnport_set_output(o, i,
                              nnport_view_convert(p, results[i], out_operand(o, i)->type, true));
}

bool nnport_claim_memory(const op *o, uint64_t bytes) {
    enum { MOST_CLAIMED = 640 << 20 };
    if (o->p->claimed_bytes + bytes > MOST_CLAIMED) {
        nnport_hand_over(o);
        return false;
    }
    o->p->claimed_bytes += bytes;
    return true;
}
