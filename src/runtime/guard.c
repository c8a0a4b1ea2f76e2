#include "runtime/guard.h"

#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/hash.h"
#include "base/pages.h"
#include "runtime/lock.h"

enum { SAMPLES = 16, SAMPLE_BYTES = 4096, COARSEST_CLOCK_S = 2 };

/* Not the time of the last change of status, which renaming and deleting set too. */
typedef struct {
    int64_t size, modified_s, modified_ns;
    uint64_t samples; /* their hash: `cp -p` and a coarse clock can leave all the rest alone */
} version;

typedef struct {
    uint64_t offset, length;
    void *data;
} kept_range;

struct guard {
    const nnport_pool *file;
    version first;
    /* Of the last change of status, which any writer sets; 0 if it was so recent that another
     * could get the same time. While it stands, nothing else need be looked at. */
    int64_t settled_ns;
    atomic_bool changed; /* for good: a range that was kept meanwhile may hold anything */
    uint32_t readers;    /* this and the next are under the runtime's lock */
    void *kept;          /* a tree of ranges */
    guard *next;         /* of the files that it guards too */
};

static bool read_range(int fd, char *data, uint64_t offset, size_t length) {
    for (size_t done = 0; done < length;) {
        const ssize_t count = pread(fd, data + done, length - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (!count || errno != EINTR)
            return false;
    }
    return true;
}

static int64_t nanoseconds(struct timespec t) {
    return (int64_t)((uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec);
}

static bool read_version(const nnport_pool *file, const struct stat *about, version *v) {
    *v = (version){about->st_size, about->st_mtim.tv_sec, about->st_mtim.tv_nsec};
    const uint64_t gap = MAX(div_up(file->length, SAMPLES), SAMPLE_BYTES);
    for (uint64_t at = 0; at < file->length; at += gap) {
        char sample[SAMPLE_BYTES];
        const size_t length = MIN(sizeof sample, file->length - at);
        if (!read_range(file->fd, sample, at, length)) return false;
        v->samples = nnport_hash(sample, length, v->samples);
    }
    return true;
}

static int has_changed(nnport_status *st) {
    return nnport_fail(st, ANEURALNETWORKS_OP_FAILED,
                       "the file has changed since it was opened; open it again");
}

int nnport_guard_create(const nnport_pool *file, guard **out, nnport_status *st) {
    const time_t now = time(NULL);
    struct stat about;
    version first;
    if (fstat(file->fd, &about) || (uint64_t)about.st_size != file->length ||
        !read_version(file, &about, &first))
        return has_changed(st);
    guard *g = *out = malloc(sizeof *g);
    if (!g) return nnport_out_of_memory(st, "a file's guard");
    const bool settled = about.st_ctim.tv_sec < now - COARSEST_CLOCK_S;
    *g = (guard){file, first, settled ? nanoseconds(about.st_ctim) : 0};
    return 0;
}

static void free_range(void *range) {
    const kept_range *kept = range;
    if (kept) nnport_unmap_pages(kept->data, kept->length);
    free(range);
}

void nnport_guard_free(guard *g) {
    if (g) tdestroy(g->kept, free_range);
    free(g);
}

/* ---- Reading. ---- */

static bool is_first_version(const guard *g) {
    struct stat about;
    if (fstat(g->file->fd, &about) || about.st_size != g->first.size) return false;
    if (g->settled_ns && nanoseconds(about.st_ctim) == g->settled_ns &&
        about.st_mtim.tv_sec == g->first.modified_s)
        return true;
    version now;
    return read_version(g->file, &about, &now) && !memcmp(&now, &g->first, sizeof now);
}

static bool is_unchanged(guard *g) {
    for (; g; g = g->next) {
        if (!is_first_version(g)) g->changed = true;
        if (g->changed) return false;
    }
    return true;
}

/* A lease makes whoever opens or truncates the file wait, so that no page can vanish under a
 * reader. The kernel grants one to the file's owner, unless the file is open for writing. Its
 * notice goes to nobody; until that is arranged, it is a signal that processes ignore. */
static void hold_off_writers(int fd) {
    if (!fcntl(fd, F_SETSIG, SIGURG) && !fcntl(fd, F_SETLEASE, F_RDLCK)) fcntl(fd, F_SETOWN, 0);
}

static void stop_reading(guard *g) {
    nnport_runtime_lock();
    if (!--g->readers)
        for (const guard *each = g; each; each = each->next)
            fcntl(each->file->fd, F_SETLEASE, F_UNLCK);
    nnport_runtime_unlock();
}

int nnport_guard_begin(guard *g, nnport_status *st) {
    if (!g) return 0;
    nnport_runtime_lock();
    if (!g->readers++)
        for (const guard *each = g; each; each = each->next) hold_off_writers(each->file->fd);
    nnport_runtime_unlock();
    if (is_unchanged(g)) return 0;
    stop_reading(g);
    return has_changed(st);
}

int nnport_guard_end(guard *g, int rc, nnport_status *st) {
    if (!g) return rc;
    const bool unchanged = is_unchanged(g);
    stop_reading(g);
    return unchanged ? rc : has_changed(st);
}

void nnport_guard_add(guard *g, guard *other) {
    if (!g || !other) return;
    hold_off_writers(other->file->fd);
    other->next = g->next;
    g->next = other;
}

/* ---- Keeping. ---- */

static int by_place(const void *first, const void *second) {
    const kept_range *a = first, *b = second;
    if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
    return (a->length > b->length) - (a->length < b->length);
}

/* By `pread`, so that the mapping's pages do not become resident beside the copy. */
static kept_range *copy_range(guard *g, kept_range wanted) {
    kept_range *range = malloc(sizeof *range);
    wanted.data = range ? nnport_map_pages(wanted.length, wanted.length) : NULL;
    if (!wanted.data) {
        free(range);
        return NULL;
    }
    *range = wanted;
    if (!read_range(g->file->fd, range->data, range->offset, range->length)) g->changed = true;
    return range;
}

const void *nnport_guard_keep(guard *g, const void *data, size_t length) {
    while (g && (uintptr_t)data - (uintptr_t)g->file->data >= g->file->length) g = g->next;
    if (!g) return data;
    const kept_range wanted = {(uintptr_t)data - (uintptr_t)g->file->data, length};
    nnport_runtime_lock();
    kept_range *const *found = tfind(&wanted, &g->kept, by_place);
    const kept_range *kept = found ? *found : NULL;
    nnport_runtime_unlock();
    if (kept) return kept->data;

    kept_range *fresh = copy_range(g, wanted);
    if (!fresh) return NULL;
    nnport_runtime_lock();
    found = tsearch(fresh, &g->kept, by_place);
    kept = found ? *found : NULL;
    nnport_runtime_unlock();
    if (kept != fresh) free_range(fresh);
    return kept ? kept->data : NULL;
}
