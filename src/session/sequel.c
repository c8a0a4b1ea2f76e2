/* A sequel is what deferred operators were compiled as, once a run had the shapes and values that
 * they waited for. Recent ones are kept, as a signature's variants are. */
#include "base/hash.h"
#include "session/module.h"

typedef struct sequel {
    uint64_t hash; /* of the key */
    uint64_t last_used;
    uint32_t description_length, operation_count;
    device_set devices;
    size_t key_length, footprint;
    char *key;
    rt_compilation *compilation;
} sequel;

typedef struct {
    const void *data;
    size_t length;
} key_piece;

/* The key is each input's shape, and its data if that is needed. The description is the first
 * input. */
static key_piece piece_of(const deferred_call *call, size_t index) {
    const uint32_t input = (uint32_t)(index / 2);
    const deferred_input *t = &call->in[input];
    if (index % 2 == 0) return (key_piece){&t->shape, (1 + t->shape.rank) * sizeof(uint32_t)};
    const size_t length =
        nnport_deferred_needs_data(call->in->data, input) ? byte_size(t->type, &t->shape) : 0;
    return (key_piece){length ? t->data : "", length};
}

/* What tells sequels apart, short of the key itself. */
static sequel outline_of(const deferred_call *call) {
    sequel s = {.description_length = call->in->shape.dim[0], .devices = call->devices};
    for (size_t i = 0; i < 2 * (size_t)call->in_count; i++) {
        const key_piece piece = piece_of(call, i);
        s.hash = nnport_hash(piece.data, piece.length, s.hash);
        s.key_length += piece.length;
    }
    return s;
}

static bool serves(const sequel *s, const deferred_call *call, const sequel *wanted) {
    if (s->hash != wanted->hash || s->key_length != wanted->key_length) return false;
    if (s->devices != wanted->devices) return false;
    const char *at = s->key;
    for (size_t i = 0; i < 2 * (size_t)call->in_count; i++) {
        const key_piece piece = piece_of(call, i);
        if (memcmp(at, piece.data, piece.length) != 0) return false;
        at += piece.length;
    }
    return true;
}

static void free_sequel(sequel s) {
    nnport_compilation_release(s.compilation);
    free(s.key); // NOLINT(clang-analyzer-unix.Malloc): forget_old overwrites each that it frees
}

void nnport_sequels_free(sequel_cache *all) {
    for (uint32_t i = 0; i < all->count; i++) free_sequel(all->items[i]);
    free(all->items);
}

/* The one that a run turns away from needs no buffers for now. */
static sequel *find(const sequel_cache *all, const deferred_call *call, const sequel *wanted) {
    sequel *found = NULL, *latest = NULL;
    for (uint32_t i = 0; i < all->count; i++) {
        sequel *s = &all->items[i];
        if (s->description_length != wanted->description_length) continue;
        if (serves(s, call, wanted)) found = s;
        if (!latest || s->last_used > latest->last_used) latest = s;
    }
    if (latest != found) nnport_partition_trim(latest->compilation->partition);
    return found;
}

static int import_and_compile(nnport_module *m, const deferred_call *call, sequel *s) {
    imported made = {0};
    int code = nnport_import_deferred(&m->source, call->in, call->in_count, &made);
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

/* Completes an outline, and adds it to the cache. */
static int add(nnport_module *m, const deferred_call *call, sequel s, sequel **out,
               nnport_status *st) {
    sequel_cache *all = &m->sequels;
    const bool has_room = RESERVE(all->items, all->capacity, all->count + 1ULL);
    char *at = s.key = has_room ? malloc(s.key_length) : NULL;
    if (!at) return nnport_out_of_memory(st, "deferred operators");
    for (size_t i = 0; i < 2 * (size_t)call->in_count; i++) {
        const key_piece piece = piece_of(call, i);
        at = mempcpy(at, piece.data, piece.length);
    }
    int code = nnport_module_begin_reading(m);
    if (!code) code = nnport_module_end_reading(m, import_and_compile(m, call, &s));
    if (code) {
        free_sequel(s);
        return fail_run(m, code, st);
    }
    s.footprint = s.key_length + nnport_kept_bytes(s.compilation);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): ending a reading passes a failure on
    s.operation_count = s.compilation->model->graph->operation_count;
    *out = &all->items[all->count];
    **out = s;
    all->count++;
    return 0;
}

/* The budget is that of the largest, and a few always stay. A loop may need one for each turn, and
 * would find none of them in its next run if only the latest were kept. So those get more room. */
static sequel *next_to_go(const sequel_cache *all) {
    enum { ALWAYS_KEPT = 16, MOST_KEPT = 4096, ROOM_FOR_RUNS = 64 << 20 };
    if (all->count <= ALWAYS_KEPT) return NULL;
    sequel *oldest = all->items;
    uint32_t largest = 0;
    size_t total = 0;
    for (sequel *s = all->items; s < all->items + all->count; s++) {
        largest = MAX(largest, s->operation_count);
        total += s->footprint;
        if (s->last_used < oldest->last_used) oldest = s;
    }
    const size_t room = all->count / 2 <= all->most_in_a_run ? ROOM_FOR_RUNS : 0;
    return all->count > MOST_KEPT || total > MAX(room, plan_budget(largest)) ? oldest : NULL;
}

static void forget_old(sequel_cache *all) {
    for (sequel *s; (s = next_to_go(all));) {
        const sequel old = *s;
        all->count--;
        *s = all->items[all->count];
        free_sequel(old);
    }
}

int nnport_sequel_get(model_origin *origin, const deferred_call *call, rt_compilation **out,
                      nnport_status *st) {
    nnport_module *m = (nnport_module *)origin;
    sequel_cache *all = &m->sequels;
    const sequel wanted = outline_of(call);
    take_turn(&m->turn);
    all->most_in_a_run = MAX(all->most_in_a_run, call->ordinal);
    sequel *s = find(all, call, &wanted);
    const bool known = s;
    const int code = known ? 0 : add(m, call, wanted, &s, st);
    if (!code) {
        s->last_used = ++all->clock;
        *out = s->compilation;
        ref_take(&s->compilation->references);
        if (!known) forget_old(all);
    }
    end_turn(&m->turn);
    return code;
}
