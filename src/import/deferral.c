/* A description is a header, a flag for each input that says whether its data is needed, and the
 * orders. It never leaves the process, so it may point at what lasts as long as the module. */
#include "import/deferral.h"

typedef struct {
    const graph_reader *reader;
    uint32_t graph, depth;
    uint64_t order_count;
} header;

/* How a later pass comes by a value. */
typedef enum { AS_FORM, AS_INPUT, AS_BYTES, AS_ADDRESS, AS_OPERATION, AS_PARTS, AS_HANDLE } origin;

typedef struct {
    uint32_t origin, omitted;
    int32_t type;
    float scale, file_scale;
    int32_t zero_point, file_zero_point;
    uint32_t channel_dim;
    int32_t part_type;
} value_record;

/* A scope frees nothing, but doubling wastes no more than is used. */
static void *with_room(scope *s, void *items, uint32_t *room, size_t needed, size_t size) {
    if (needed <= *room) return items;
    void *more = nnport_scope_alloc(s, 2 * needed, size);
    if (*room) memcpy(more, items, *room * size);
    *room = (uint32_t)(2 * needed);
    return more;
}

void nnport_add_order(scope *s, deferral *d, order o) {
    d->orders = with_room(s, d->orders, &d->room, d->order_count + 1ULL, sizeof o);
    d->orders[d->order_count++] = o;
}

bool nnport_deferred_needs_data(const void *description, uint32_t input) {
    return !input || ((const bool *)description)[sizeof(header) + input - 1];
}

/* ---- Writing. ---- */

typedef struct {
    value **items;
    uint32_t count, room;
} value_list;

typedef struct {
    net *net;
    const lasting_constants *constants;
    char *bytes;
    uint32_t length, room;
    value_list in, out;
} writer;

static void append(scope *s, value_list *list, value *v) {
    list->items = with_room(s, list->items, &list->room, list->count + 1ULL, sizeof(value *));
    list->items[list->count++] = v;
}

static void put(writer *w, const void *data, size_t length) {
    w->bytes = with_room(w->net->scope, w->bytes, &w->room, w->length + length, 1);
    memcpy(w->bytes + w->length, data, length);
    w->length += (uint32_t)length;
}

#define PUT(w, object) put(w, (const void *)&(object), sizeof(object))

/* Weights must stay constants, or they would be packed in every run. */
static origin origin_of(const writer *w, const value *v) {
    if (v->type == HANDLE) return AS_HANDLE;
    if (v->type == COMPLEX) return AS_PARTS;
    if (v->omitted) return AS_FORM;
    if (v->data) return nnport_pool_around(w->constants, v->data) ? AS_ADDRESS : AS_BYTES;
    return !v->asked_for && nnport_is_of_constants(v) ? AS_OPERATION : AS_INPUT;
}

static void put_form(writer *w, const value *v, origin from) {
    const value_record record = {from,
                                 v->omitted,
                                 v->type,
                                 v->scale,
                                 v->file_scale,
                                 v->zero_point,
                                 v->file_zero_point,
                                 v->channel_dim,
                                 v->type == COMPLEX ? v->part_type : 0};
    PUT(w, record);
    if (v->type == PC8) {
        PUT(w, v->shape.dim[v->channel_dim]);
        put(w, v->channel_scales, v->shape.dim[v->channel_dim] * sizeof(float));
    }
}

static void put_shape(writer *w, const nnport_shape *shape) {
    PUT(w, shape->rank);
    put(w, shape->dim, shape->rank * sizeof *shape->dim);
}

static void put_value(writer *w, value *v) {
    const origin from = origin_of(w, v);
    put_form(w, v, from);
    if (from == AS_BYTES || from == AS_ADDRESS) put_shape(w, &v->shape);
    switch (from) {
    case AS_FORM: break;
    case AS_INPUT: append(w->net->scope, &w->in, v); break;
    case AS_BYTES: put(w, v->data, length_of(v)); break;
    case AS_ADDRESS: PUT(w, v->data); break;
    case AS_HANDLE: put(w, (const void *)&v->variable->shared, sizeof(void *)); break;
    case AS_PARTS:
        put_value(w, v->parts[0]);
        put_value(w, v->parts[1]);
        break;
    case AS_OPERATION: {
        const producer made = nnport_producer_of(v);
        PUT(w, made);
        for (uint32_t i = 0; i < made.input_count; i++) put_value(w, nnport_producer_input(v, i));
    }
    }
}

static void put_result(writer *w, value *v) {
    put_form(w, v, AS_FORM);
    for (int part = 0; part < (v->type == COMPLEX ? 2 : 1); part++)
        append(w->net->scope, &w->out, v->type == COMPLEX ? v->parts[part] : v);
}

void nnport_emit_deferral(net *n, const lasting_constants *constants, const deferral *d) {
    writer w = {n, constants};
    append(n->scope, &w.in, NULL);
    for (const order *o = d->orders; o < d->orders + d->order_count; o++) {
        PUT(&w, o->action);
        if (o->action == GIVE_VARIABLE || o->action == TAKE_VARIABLE)
            put(&w, (const void *)&o->variable, sizeof(void *));
        else
            PUT(&w, o->number);
        if (o->action < LOWER_OPERATOR) put_value(&w, o->value);
        if (o->action > LOWER_OPERATOR) put_result(&w, o->value);
    }
    if (!w.out.count) return;

    char *at;
    const uint32_t length = sizeof(header) + w.in.count - 1 + w.length;
    const value bytes = {.type = U8, .scale = 1};
    w.in.items[0] = nnport_constant(n, &bytes, SHAPE(length), (void *)&at);
    at = mempcpy(at, &(header){d->reader, d->graph, d->depth, d->order_count}, sizeof(header));
    for (uint32_t i = 1; i < w.in.count; i++) *at++ = (char)w.in.items[i]->asked_for;
    memcpy(at, w.bytes, w.length);
    nnport_net_append(n, DEFERRED_OPERATION, w.in.items, w.in.count, w.out.items, w.out.count);
}

/* ---- Reading. ---- */

typedef struct {
    net *net;
    const char *at;
    const deferred_input *in;
    value **inputs;
    uint32_t input_count; /* so far */
} reader;

static void *take(reader *r, void *data, size_t length) {
    memcpy(data, r->at, length);
    r->at += length;
    return data;
}

#define TAKE(r, object) take(r, (void *)&(object), sizeof(object))

static void *copy_of(reader *r, size_t length) {
    return take(r, NEW(r->net->scope, char, length), length);
}

/* The graph has every input, even those that its operators see as constants. */
static value *take_input(reader *r, value *v) {
    r->inputs[r->input_count++] = v;
    const deferred_input *given = &r->in[r->input_count];
    v->shape = given->shape;
    if (!is_empty(v) && !nnport_deferred_needs_data(r->in->data, r->input_count)) return v;
    void *data;
    value *constant = nnport_constant(r->net, v, v->shape, (void *)&data);
    if (!is_empty(v)) memcpy(data, given->data, length_of(v));
    return constant;
}

static value *take_value(reader *r, import_pass *pass);

static value *take_operation(reader *r, import_pass *pass, const value *like) {
    producer made;
    TAKE(r, made);
    value **in = NEW(r->net->scope, value *, made.input_count);
    for (uint32_t i = 0; i < made.input_count; i++) in[i] = take_value(r, pass);
    return nnport_net_emit(r->net, like, made.code, in, made.input_count);
}

static value *take_value(reader *r, import_pass *pass) {
    value_record record;
    TAKE(r, record);
    value *v = nnport_net_value(r->net, &(value){.type = record.type,
                                                 .scale = record.scale,
                                                 .file_scale = record.file_scale,
                                                 .zero_point = record.zero_point,
                                                 .file_zero_point = record.file_zero_point,
                                                 .channel_dim = record.channel_dim});
    v->omitted = record.omitted;
    if (v->type == COMPLEX) v->part_type = record.part_type;
    if (v->type == PC8) {
        uint32_t count;
        TAKE(r, count);
        v->channel_scales = copy_of(r, count * sizeof(float));
    }
    if (record.origin == AS_BYTES || record.origin == AS_ADDRESS) {
        TAKE(r, v->shape.rank);
        take(r, v->shape.dim, v->shape.rank * sizeof *v->shape.dim);
    }
    switch ((origin)record.origin) {
    case AS_FORM: break;
    case AS_INPUT: return take_input(r, v);
    case AS_BYTES: v->data = copy_of(r, length_of(v)); break;
    case AS_ADDRESS: TAKE(r, v->data); break;
    case AS_OPERATION: return take_operation(r, pass, v);
    case AS_HANDLE: {
        module_variable *shared;
        take(r, (void *)&shared, sizeof(void *));
        v->variable = nnport_shared_variable(pass, shared);
        break;
    }
    case AS_PARTS: {
        value *real = take_value(r, pass);
        return complex_of(r->net, real, take_value(r, pass));
    }
    }
    return v;
}

deferral *nnport_read_deferral(import_pass *pass, const deferred_input *in, uint32_t in_count,
                               value **inputs) {
    scope *s = pass->main->scope;
    reader r = {pass->main, in->data, in, inputs};
    header h;
    TAKE(&r, h);
    r.at += in_count - 1;
    deferral *d = NEW(s, deferral, 1);
    *d = (deferral){h.reader, h.graph, h.depth, NEW(s, order, h.order_count), h.order_count};
    for (order *o = d->orders; o < d->orders + d->order_count; o++) {
        TAKE(&r, o->action);
        if (o->action == GIVE_VARIABLE || o->action == TAKE_VARIABLE)
            take(&r, (void *)&o->variable, sizeof(void *));
        else
            TAKE(&r, o->number);
        if (o->action != LOWER_OPERATOR) o->value = take_value(&r, pass);
    }
    return d;
}
