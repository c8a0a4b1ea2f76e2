#include "fuzz/api/sketch.h"

#include <math.h>

#include "conform/catalogue.h"
#include "ops/common/element.h"
#include "ops/signature.h"

enum { SMALL = 16, MAX_NESTING = 2 };

/* One operation that has yet to join a sketch. */
typedef struct {
    int32_t code;
    uint32_t in_count, out_count;
    tensor t[MAX_LIST];
    nnport_lifetime lifetimes[MAX_LIST];
    int32_t shared[MAX_LIST]; /* the sketch's operand that an input is, or -1 for a new one */
} step;

static uint32_t add_operand(sketch *s, tensor t, nnport_lifetime lifetime) {
    if (lifetime == NNPORT_INPUT) s->in.at[s->in.count++] = s->operand_count;
    s->operands[s->operand_count].t = t;
    s->operands[s->operand_count].lifetime = lifetime;
    return s->operand_count++;
}

static uint32_t append(list *l, uint32_t operand) { return l->at[l->count++] = operand; }

static void make_output(sketch *s, uint32_t operand) {
    if (s->operands[operand].lifetime != NNPORT_TEMPORARY || s->out.count == MAX_LIST) return;
    s->operands[append(&s->out, operand)].lifetime = NNPORT_OUTPUT;
}

/* A kind of case for the row, for tensors of this type if it has one. */
static const case_kind *pick_kind(const op_row *row, bool extended, int32_t type) {
    static const conform_options options = {.rounds = 1};
    static catalogue all;
    if (!all.count) REQUIRE(!nnport_catalogue_make(&options, &all, &(nnport_status){0}));
    const case_kind *found[256];
    uint32_t count = 0;
    for (int any = 0; any < 2 && !count; any++)
        for (const entry *e = all.entries; e < all.entries + all.count && count < COUNT_OF(found);
             e++)
            if (e->kind.row == row && e->kind.extended <= extended &&
                (any || e->kind.types[0] == type))
                found[count++] = &e->kind;
    return count && !(row->flags & CONTROL_FLOW) ? found[pick(count)] : NULL;
}

static void *repeated(const void *data, size_t length, size_t wanted) {
    char *copy = room(wanted);
    for (size_t at = 0; length && at < wanted; at += length)
        memcpy(copy + at, data, MIN(length, wanted - at));
    return copy;
}

static void reshape(tensor *t, nnport_shape shape) {
    if (t->omitted || type_is_scalar(t->type) || shape_count(&shape) > MAX_ELEMENTS) return;
    if (t->channel_scales && (t->channel_dim >= shape.rank || !shape.dim[t->channel_dim])) return;
    if (t->channel_scales)
        t->channel_scales = repeated(t->channel_scales, 4 * t->shape.dim[t->channel_dim],
                                     4 * shape.dim[t->channel_dim]);
    t->data = repeated(t->data, tensor_bytes(t), shape_count(&shape) * type_size(t->type));
    t->shape = shape;
}

static tensor number(int32_t type, int32_t value) {
    const uint32_t rank = !type_is_scalar(type);
    return (tensor){type, .shape = {rank, {rank}},
                    .data = repeated(&value, sizeof value, type_size(type))};
}

static tensor uniform(int32_t type, float scale, nnport_shape shape) {
    const size_t length = shape_count(&shape) * type_size(type);
    return (tensor){type, false, shape, scale, .data = memset(room(length), 0x3c, length)};
}

/* A convolution as real networks have them. The recipes' are too small for Winograd's method
 * and for chains. */
static void draw_layer(const tensor *before, step *p) {
    const bool follows =
        before && before->shape.rank == 4 && (before->type == F32 || type_is_q8(before->type));
    const int32_t type = follows ? before->type : (const int32_t[]){F32, U8, S8}[pick(3)];
    const uint32_t depth = follows ? MIN(before->shape.dim[3], 128) : 72 - pick(64),
                   side = pick(2) ? 3 : 1;
    const bool depthwise = pick(2);
    const uint32_t out = depthwise ? depth : 128u >> (1 + pick(4)) % 4, height = 24 - pick(24),
                   width = 16 - pick(16);
    const float scale = type == F32 ? 0 : 1;
    *p = (step){depthwise ? ANEURALNETWORKS_DEPTHWISE_CONV_2D : ANEURALNETWORKS_CONV_2D,
                7 + depthwise, 1};
    p->t[0] = uniform(type, scale, SHAPE(1, height, width, depth));
    p->t[1] = uniform(type, scale, SHAPE(depthwise ? 1 : out, side, side, depth));
    p->t[2] = uniform(type == F32 ? F32 : I32, scale, SHAPE(out));
    for (uint32_t i = 3; i < p->in_count; i++)
        p->t[i] = number(SCALAR_I32, 1 + (i < 6 && rarely()));
    p->t[p->in_count] = (tensor){type, .shape.rank = NNPORT_UNKNOWN, .scale = scale};
    for (uint32_t i = 0; i < p->in_count; i++)
        p->lifetimes[i] = i ? NNPORT_CONSTANT : NNPORT_INPUT, p->shared[i] = -1;
    if (follows && depth == before->shape.dim[3]) reshape(p->t, before->shape);
}

static bool draw_step(const sketch *s, const tensor *before, step *p) {
    const op_row *row = nnport_op_row_at(pick(256) % 160);
    if (!row) return draw_layer(before, p), true;
    const case_kind *kind = pick_kind(row, s->extended, before ? before->type : -1);
    test_case c = {0};
    dice d = {pick(256)};
    d.state |= pick(256) << 8;
    const bool drawn = kind && !nnport_generate(kind, &d, &c, &(nnport_status){0});
    const case_operation *op = drawn ? c.models->operations : &(case_operation){0};
    *p = (step){op->code, op->in.count, op->out.count};
    for (uint32_t i = 0; i < p->in_count + p->out_count; i++) {
        const case_operand *o = &c.models->operands[i];
        tensor *t = &p->t[i];
        *t = o->t;
        t->data = o->length ? repeated(t->data, o->length, o->length) : NULL;
        if (t->channel_scales)
            t->channel_scales =
                repeated(t->channel_scales, 4 * o->channel_count, 4 * o->channel_count);
        p->lifetimes[i] = o->lifetime;
        p->shared[i] = -1;
    }
    nnport_case_free(&c);
    return drawn;
}

/* Makes `x` the first input, and gives the other operands its sizes and quantisation where they had
 * the old one's. */
static void fit(step *p, const tensor *x) {
    const tensor old = p->t[0];
    for (tensor *t = p->t + 1; t < p->t + p->in_count + p->out_count; t++) {
        if (t->type == old.type && t->scale == old.scale)
            t->scale = x->scale, t->zero_point = x->zero_point;
        if (t->type == I32 && t->scale && old.scale) t->scale *= x->scale / old.scale;
        if (t >= p->t + p->in_count || !t->data) continue;
        nnport_shape shape = t->shape;
        for (uint32_t i = 0; i < shape.rank; i++)
            if (dim_from_end(&shape, i) == dim_from_end(&old.shape, i) &&
                (!i || dim_from_end(&shape, i) > 1))
                shape.dim[shape.rank - 1 - i] = dim_from_end(&x->shape, i);
        reshape(t, t->type == old.type && shape_equal(&t->shape, &old.shape) ? x->shape : shape);
    }
    p->t[0] = *x;
}

static void connect(const sketch *s, step *p, uint32_t source) {
    if (s->operands[source].t.type != p->t[0].type) return;
    fit(p, &s->operands[source].t);
    p->shared[0] = (int32_t)source;
    for (uint32_t i = 1; i < MIN(p->in_count, 3); i++) {
        for (uint32_t k = s->operand_count; k--;) {
            const tensor *t = &s->operands[k].t;
            if (t->type != p->t[i].type || !shape_equal(&t->shape, &p->t[i].shape) ||
                !t->shape.rank || !sometimes())
                continue;
            p->t[i] = *t;
            p->shared[i] = (int32_t)k;
            break;
        }
    }
}

static void bend_value(tensor *t) {
    static const double extremes[] = {INT32_MAX, INT32_MIN, 65536, INT32_MAX - 1, 255, 1e30,
                                      1e-30,     INFINITY,  NAN};
    const int32_t like = t->type == SCALAR_F32    ? F32
                         : t->type == SCALAR_F16  ? F16
                         : t->type == SCALAR_BOOL ? B8
                                                  : I32;
    const tensor view = {type_is_scalar(t->type) ? like : t->type, .data = t->data};
    if (!t->data || !shape_count(&t->shape)) return;
    const size_t at = pick((uint32_t)shape_count(&t->shape));
    const double number =
        sometimes() ? extremes[pick(holds_floats(&view) ? COUNT_OF(extremes) : 5)] : pick(12) - 3.;
    if (view.type == B8)
        ((uint8_t *)t->data)[at] = (uint8_t)pick(3);
    else
        store_stored(&view, at, number);
}

static void bend(step *p) {
    static const float scales[] = {1, 0x1p-8f, 0x1p-7f, 1e-38f, 1e-12f, 1e9f, 3e38f};
    const uint32_t i = pick(p->in_count), how = pick(8);
    tensor *t = how == 7 ? &p->t[p->in_count] : &p->t[i], x = *t;
    nnport_shape shape = t->shape;
    if (how != 7 && p->shared[i] >= 0) return;
    if (how < 2) {
        bend_value(t);
    } else if (how < 4 && t->data) {
        if (rarely()) shape.rank = 1 + pick(7);
        for (uint32_t k = 0; k < NNPORT_MAX_RANK; k++)
            shape.dim[k] = k < shape.rank ? MAX(shape.dim[k], 1) : 0;
        shape.dim[pick(shape.rank)] = shape.rank ? pick(how == 2 ? 5 : 130) : 0;
        reshape(&x, shape);
        if (i) *t = x;
        if (!i) fit(p, &x);
    } else if (how == 4 && !t->omitted) {
        p->lifetimes[i] = p->lifetimes[i] == NNPORT_INPUT ? NNPORT_CONSTANT : NNPORT_INPUT;
    } else if (how == 5 && sometimes()) {
        t->omitted = true;
        p->lifetimes[i] = NNPORT_OMITTED;
    } else if (how > 5 && t->scale) {
        t->scale = scales[pick(COUNT_OF(scales))];
    }
}

/* Sets the outputs' shapes, and the values of small ones, as they may become parameters. Returns
 * whether the step may be run: it is small, or sure to be refused. */
static bool follow(step *p, bool extended) {
    tensor out[MAX_LIST], *y = p->t + p->in_count;
    memcpy(out, y, p->out_count * sizeof *out);
    if (!CHECKED(nnport_operation_infer(p->code, p->t, p->in_count, out, p->out_count)))
        return y->shape.rank != NNPORT_UNKNOWN && rarely();
    if (nnport_op_row(p->code)->flags & DATA_SHAPES) return true;
    bool small = true;
    for (uint32_t i = 0; i < p->out_count; i++) {
        if (!shape_is_known(&out[i].shape) || shape_count(&out[i].shape) > MAX_ELEMENTS)
            return false;
        if (out[i].channel_scales && !shape_equal(&out[i].shape, &y[i].shape)) return false;
        small &= shape_count(&out[i].shape) <= SMALL && !holds_floats(&out[i]);
    }
    for (uint32_t i = 0; small && i < p->out_count; i++) out[i].data = room(tensor_bytes(&out[i]));
    small =
        small && CHECKED(nnport_operation_compute(p->code, p->t, p->in_count, out, p->out_count));
    for (uint32_t i = 0; i < p->out_count; i++) {
        y[i].shape =
            out[i].shape.rank || extended || type_is_scalar(y[i].type) ? out[i].shape : SHAPE(1);
        y[i].data = small ? out[i].data : NULL;
    }
    return true;
}

/* Returns the operand that the next step should read. */
static uint32_t grow(sketch *s, uint32_t source) {
    step p;
    if (!draw_step(s, s->operand_count ? &s->operands[source].t : NULL, &p)) return source;
    if (s->operand_count) connect(s, &p, source);
    for (int i = 0; i < 6 && sometimes(); i++) bend(&p);
    /* There must be room left for a loop's counter and for a caller's operands. */
    if (s->operand_count + p.in_count + p.out_count > MAX_OPERANDS - 8 ||
        s->in.count + p.in_count > MAX_LIST - 4 || !follow(&p, s->extended))
        return source;
    __typeof__(*s->operations) *op = &s->operations[s->operation_count++];
    op->code = p.code;
    if (p.shared[0] < 0 && s->operand_count) make_output(s, source);
    for (uint32_t i = 0; i < p.in_count; i++)
        append(&op->in,
               p.shared[i] >= 0 ? (uint32_t)p.shared[i] : add_operand(s, p.t[i], p.lifetimes[i]));
    for (uint32_t i = 0; i < p.out_count; i++)
        append(&op->out, add_operand(s, p.t[p.in_count + i], NNPORT_TEMPORARY));
    for (uint32_t i = 0; i < p.out_count; i++)
        if (sometimes()) make_output(s, op->out.at[i]);
    return op->out.at[sometimes() ? pick(p.out_count) : 0];
}

/* ---- Control flow. ---- */

static sketch *new_sketch(bool extended) {
    sketch *s = room(sizeof *s);
    s->extended = extended;
    return s;
}

static void put_first(list *l) {
    const uint32_t last = l->at[l->count - 1];
    memmove(l->at + 1, l->at, (l->count - 1) * sizeof *l->at);
    l->at[0] = last;
}

/* Makes a counter the first input and the first result. Only a second result that suits the second
 * input stays. */
static void make_body(sketch *s) {
    const bool carries =
        s->in.count && s->operands[s->in.at[0]].t.type == s->operands[s->out.at[0]].t.type;
    while (s->out.count > carries)
        s->operands[s->out.at[--s->out.count]].lifetime = NNPORT_TEMPORARY;
    __typeof__(*s->operations) *op = &s->operations[s->operation_count++];
    op->code = ANEURALNETWORKS_ADD;
    append(&op->in, add_operand(s, number(I32, 0), NNPORT_INPUT));
    append(&op->in, add_operand(s, number(I32, 1), NNPORT_CONSTANT));
    append(&op->in, add_operand(s, number(SCALAR_I32, 0), NNPORT_CONSTANT));
    make_output(s, append(&op->out, add_operand(s, number(I32, 0), NNPORT_TEMPORARY)));
    put_first(&s->in);
    put_first(&s->out);
}

static const sketch *condition_for(const sketch *body) {
    sketch *s = new_sketch(body->extended);
    for (uint32_t i = 0; i < body->in.count; i++)
        add_operand(s, body->operands[body->in.at[i]].t, NNPORT_INPUT);
    const uint32_t limit = add_operand(s, number(I32, (int32_t)pick(3)), NNPORT_CONSTANT);
    make_output(s, add_operand(s, number(B8, 0), NNPORT_TEMPORARY));
    s->operations[s->operation_count++] =
        (__typeof__(*s->operations)){ANEURALNETWORKS_LESS, {2, {0, limit}}, s->out};
    return s;
}

static sketch *caller_of(sketch *callee, bool loop) {
    sketch *s = new_sketch(callee->extended);
    __typeof__(*s->operations) *op = &s->operations[s->operation_count++];
    op->code = loop ? ANEURALNETWORKS_WHILE : ANEURALNETWORKS_IF;
    if (loop) make_body(callee);
    if (!loop)
        append(&op->in, add_operand(s, number(B8, (int32_t)pick(2)),
                                    sometimes() ? NNPORT_CONSTANT : NNPORT_INPUT));
    for (int i = 0; i < 2; i++) {
        const uint32_t at =
            append(&op->in, add_operand(s, (tensor){ANEURALNETWORKS_MODEL}, NNPORT_SUBGRAPH));
        s->operands[at].callee = loop && !i ? condition_for(callee) : callee;
    }
    for (uint32_t i = 0; i < callee->in.count; i++)
        append(&op->in, add_operand(s, callee->operands[callee->in.at[i]].t,
                                    sometimes() ? NNPORT_CONSTANT : NNPORT_INPUT));
    for (uint32_t i = 0; i < callee->out.count; i++) {
        tensor t = callee->operands[callee->out.at[i]].t;
        t.data = NULL;
        make_output(s, append(&op->out, add_operand(s, t, NNPORT_TEMPORARY)));
    }
    return s;
}

const sketch *draw_sketch(void) {
    sketch *s = new_sketch(pick(2));
    for (uint32_t depth = 0, last = 0;; depth++) {
        for (uint32_t steps = pick(MAX_OPERATIONS - 3) + !depth; steps--;) {
            const uint32_t earlier = pick(s->operand_count);
            const bool forks = sometimes() && s->operand_count && s->operands[earlier].t.shape.rank;
            if (forks) make_output(s, last);
            last = grow(s, forks ? earlier : last);
        }
        if (s->operand_count) make_output(s, last);
        if (depth == MAX_NESTING || !s->out.count || s->in.count > MAX_LIST - 5 || pick(8) < 7)
            return s;
        s = caller_of(s, pick(2));
        last = s->operand_count - 1;
    }
}
