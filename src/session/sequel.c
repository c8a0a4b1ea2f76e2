/* A sequel is what deferred operators were compiled as, once a run had the shapes and values that
 * they waited for. Recent ones are kept, as a signature's variants are. */
#include "session/module.h"

typedef struct sequel {
    struct sequel *next;
    rt_compilation *compilation;
    device_set devices;
    size_t footprint, description_length, key_length;
    char key[];
} sequel;

/* The key is each input's shape, and its data if that is needed. The description comes last, as it
 * is long and seldom tells two apart. */
typedef struct {
    const deferred_input *in;
    uint32_t count;
} key_source;

typedef struct {
    const void *data;
    size_t length;
} key_piece;

static key_piece piece_of(key_source k, size_t index) {
    const uint32_t input = k.count - 1 - (uint32_t)(index / 2);
    const deferred_input *t = &k.in[input];
    if (index % 2 == 0) return (key_piece){&t->shape, (1 + t->shape.rank) * sizeof(uint32_t)};
    const size_t length =
        nnport_deferred_needs_data(k.in->data, input) ? byte_size(t->type, &t->shape) : 0;
    return (key_piece){length ? t->data : "", length};
}

static bool has_key(const sequel *s, key_source k) {
    const char *at = s->key;
    for (size_t i = 0; i < 2 * (size_t)k.count; i++) {
        const key_piece piece = piece_of(k, i);
        if (memcmp(at, piece.data, piece.length) != 0) return false;
        at += piece.length;
    }
    return true;
}

void nnport_sequels_free(sequel *first) {
    for (sequel *s = first, *next; s; s = next) {
        next = s->next;
        nnport_compilation_release(s->compilation);
        free(s);
    }
}

/* Takes it out of the list. Those that a run turns away from need no buffers for now. */
static sequel *find(nnport_module *m, key_source k, size_t key_length, device_set devices) {
    const sequel *previous = NULL;
    sequel **link = &m->sequels;
    for (; *link; link = &(*link)->next) {
        if ((*link)->description_length != k.in->shape.dim[0]) continue;
        if ((*link)->key_length == key_length && (*link)->devices == devices && has_key(*link, k))
            break;
        if (!previous) previous = *link;
    }
    if (previous) nnport_partition_trim(previous->compilation->partition);
    sequel *found = *link;
    if (found) *link = found->next;
    return found;
}

static int import_and_compile(nnport_module *m, key_source k, sequel *s) {
    imported made = {0};
    int code = nnport_import_deferred(&m->source, k.in, k.count, &made);
    /* Only a compilation that was given no devices falls back. */
    const device_set devices = !m->devices && s->devices == nnport_devices_all() ? 0 : s->devices;
    nnport_status st;
    if (!code && (st.code = nnport_module_compile(m, &made, devices, &s->compilation, &st)))
        code = module_failure(m, &st);
    nnport_imported_free(&made);
    return code;
}

/* The last error starts with the file's name, which whoever reports the run will add again. */
static int fail_run(const nnport_module *m, int code, nnport_status *st) {
    const char *why = nnport_last_error_text();
    const size_t named = strlen(m->source.name) + 2;
    if (code == ANEURALNETWORKS_BAD_DATA) code = ANEURALNETWORKS_OP_FAILED;
    return nnport_fail(st, code, "%s", strlen(why) > named ? why + named : why);
}

static int make(nnport_module *m, key_source k, const sequel *wanted, sequel **out,
                nnport_status *st) {
    sequel *s = malloc(sizeof *s + wanted->key_length);
    if (!s) return nnport_out_of_memory(st, "deferred operators");
    *s = *wanted;
    char *at = s->key;
    for (size_t i = 0; i < 2 * (size_t)k.count; i++) {
        const key_piece piece = piece_of(k, i);
        at = mempcpy(at, piece.data, piece.length);
    }
    int code = nnport_module_begin_reading(m);
    if (!code) code = nnport_module_end_reading(m, import_and_compile(m, k, s));
    if (code) {
        nnport_sequels_free(s);
        return fail_run(m, code, st);
    }
    s->footprint = s->key_length + nnport_kept_bytes(s->compilation);
    *out = s;
    return 0;
}

/* One run may need many, so the budget is that of the largest, and a few always stay. */
static void forget_old(nnport_module *m) {
    enum { ALWAYS_KEPT = 16, MOST_KEPT = 2 * MAX_DEFERRALS };
    uint32_t largest = 0;
    size_t total = 0;
    sequel **link = &m->sequels;
    for (int kept = 0; *link && kept < MOST_KEPT; kept++, link = &(*link)->next) {
        largest = MAX(largest, (*link)->compilation->model->graph->operation_count);
        total += (*link)->footprint;
        if (kept >= ALWAYS_KEPT && total > plan_budget(largest)) break;
    }
    nnport_sequels_free(*link);
    *link = NULL;
}

int nnport_sequel_get(model_origin *origin, const deferred_input *in, uint32_t in_count,
                      device_set devices, rt_compilation **out, nnport_status *st) {
    nnport_module *m = (nnport_module *)origin;
    const key_source k = {in, in_count};
    sequel wanted = {.devices = devices, .description_length = in->shape.dim[0]};
    for (size_t i = 0; i < 2 * (size_t)in_count; i++) wanted.key_length += piece_of(k, i).length;
    take_turn(&m->turn);
    sequel *s = find(m, k, wanted.key_length, devices);
    const bool known = s;
    const int code = known ? 0 : make(m, k, &wanted, &s, st);
    if (!code) {
        s->next = m->sequels;
        m->sequels = s;
        *out = s->compilation;
        ref_take(&s->compilation->references);
        if (!known) forget_old(m);
    }
    end_turn(&m->turn);
    return code;
}
