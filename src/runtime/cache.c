/* A file is named after the token, the device, the options and the graph's structure. Its checksum
 * also covers the device's version and every constant, so that new weights or a new driver replace
 * the file and are never served from it. Files appear by renaming, so processes that share a folder
 * need no lock. */
#include "runtime/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/log.h"

typedef struct {
    digest contents; /* of what the bytes were made from */
    digest checksum; /* of the bytes that follow */
    uint64_t length;
} header;

typedef struct {
    char path[PATH_MAX + 64];
    digest contents;
} entry;

int nnport_cache_set(cache *c, const char *folder, const uint8_t *token, nnport_status *st) {
    /* Plans may be made long after this, when the client is in another folder. */
    char full[PATH_MAX], *copy = *folder ? strdup(realpath(folder, full) ? full : folder) : NULL;
    if (*folder && !copy) return nnport_out_of_memory(st, "the name of the cache folder");
    free(c->folder);
    c->folder = copy;
    memcpy(c->token, token, sizeof c->token);
    return 0;
}

/* ---- Keys. ---- */

static void mix(digest *d, const void *data, size_t length) {
    const digest both[] = {*d, nnport_digest(data, length, 0)};
    *d = nnport_digest(both, sizeof both, 0);
}

static void mix_text(digest *d, const char *text) { mix(d, text, strlen(text)); }

static void find_entry(const cache *c, const rt_device *device, uint32_t number,
                       const nnport_graph *g, const nnport_prepare_options *options, entry *e) {
    const int32_t settings[] = {options->preference, options->priority, (int32_t)number,
                                (int32_t)g->flags};
    digest d = {0};
    mix(&d, c->token, sizeof c->token);
    mix_text(&d, device->info.name);
    mix(&d, settings, sizeof settings);
    for (uint32_t i = 0; i < options->attribute_count; i++) {
        mix(&d, &options->attributes[i].code, sizeof(int32_t));
        mix(&d, options->attributes[i].data, options->attributes[i].length);
    }
    mix(&d, g->operands, g->operand_count * sizeof *g->operands);
    mix(&d, g->operations, g->operation_count * sizeof *g->operations);
    mix(&d, g->indices, g->index_count * sizeof *g->indices);
    mix(&d, g->inputs, g->input_count * sizeof *g->inputs);
    mix(&d, g->outputs, g->output_count * sizeof *g->outputs);
    snprintf(e->path, sizeof e->path, "%.*s/%016llx%016llx.nnport", PATH_MAX, c->folder,
             (unsigned long long)d.high, (unsigned long long)d.low);

    mix_text(&d, NNPORT_VERSION);
    mix_text(&d, device->info.version);
    for (const nnport_operand *o = g->operands; o < g->operands + g->operand_count; o++) {
        if (o->lifetime == NNPORT_CONSTANT) mix(&d, nnport_span_data(g, o->value), o->value.length);
        if (o->extra.length) mix(&d, nnport_span_data(g, o->extra), o->extra.length);
    }
    e->contents = d;
}

/* ---- Files. ---- */

/* The bytes may be code that the device runs, so only this user's files and root's count. */
static int read_entry(FILE *file, const entry *e, void **data, size_t *length, nnport_status *st) {
    struct stat about;
    header h;
    if (fstat(fileno(file), &about) || !S_ISREG(about.st_mode) ||
        (about.st_uid && about.st_uid != geteuid()))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "it is no regular file of this user's");
    if (!fread(&h, sizeof h, 1, file) || h.length != (uint64_t)about.st_size - sizeof h)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "it is cut short, or no cache file");
    if (!digests_equal(h.contents, e->contents))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "it was made for other constants or another version");
    if (!(*data = nnport_alloc_aligned(*length = h.length)))
        return nnport_out_of_memory(st, "its bytes");
    if (fread(*data, 1, *length, file) != *length ||
        !digests_equal(h.checksum, nnport_digest(*data, *length, 0)))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "it is damaged");
    return 0;
}

/* The caller frees `*data`, whatever the result. */
static int load(const entry *e, void **data, size_t *length, nnport_status *st) {
    /* A pipe must not hold us up. */
    const int fd = open(e->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "rb");
    const int rc = file ? read_entry(file, e, data, length, st)
                        : nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "%m");
    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    return rc;
}

/* Not synced to disk: a file that a power cut has torn fails its checksum. */
static int store(const entry *e, const void *data, size_t length, nnport_status *st) {
    const header h = {e->contents, nnport_digest(data, length, 0), length};
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) &&
        sizeof h + length > limit.rlim_cur) /* SIGXFSZ would end the client */
        return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                           "it has %zu bytes, and this process may write %llu", sizeof h + length,
                           (unsigned long long)limit.rlim_cur);
    char draft[sizeof e->path + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", e->path);
    const int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) return nnport_fail(st, ANEURALNETWORKS_OP_FAILED, "%m");
    FILE *file = fdopen(fd, "wb");
    const bool written =
        file && fwrite(&h, sizeof h, 1, file) && fwrite(data, 1, length, file) == length;
    if (!(file ? fclose(file) : close(fd)) && written && !rename(draft, e->path)) return 0;
    nnport_status_set(st, ANEURALNETWORKS_OP_FAILED, "%m");
    unlink(draft);
    return ANEURALNETWORKS_OP_FAILED;
}

/* ---- The driver. ---- */

static void save(const rt_device *d, void *prepared, const entry *e) {
    nnport_status st;
    void *data = NULL;
    size_t length = 0;
    int rc = d->driver.save(prepared, &data, &length, blank(&st));
    if (rc) {
        nnport_device_failure(d, rc, &st);
    } else {
        rc = store(e, data ? data : "", data ? length : 0, &st);
        free(data);
    }
    if (rc) nnport_log(NNPORT_LOG_ERROR, "cannot write the cache file %s: %s", e->path, st.why);
}

int nnport_cache_prepare(cache *c, const rt_device *d, uint32_t number, const nnport_graph *graph,
                         const nnport_prepare_options *options, void **prepared,
                         nnport_status *st) {
    entry e;
    find_entry(c, d, number, graph, options, &e);
    void *data = NULL;
    size_t length;
    int rc = load(&e, &data, &length, st);
    if (!rc && (rc = d->driver.restore(d->driver.context, graph, options, data, length, prepared,
                                       blank(st))))
        nnport_device_failure(d, rc, st);
    free(data);
    if (!rc) {
        c->hits++;
        nnport_log(NNPORT_LOG_INFO, "cache hit for %s: %s", d->info.name, e.path);
        return 0;
    }
    c->misses++;
    nnport_log(NNPORT_LOG_INFO, "cache miss for %s: %s: %s", d->info.name, e.path, st->why);
    TRY(d->driver.prepare(d->driver.context, graph, options, prepared, blank(st)));
    save(d, *prepared, &e);
    return 0;
}
