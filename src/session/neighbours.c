/* The files in which a model keeps weights beside its own. None may lie outside its folder, or a
 * model from a stranger could give the content of any file as its results. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <unistd.h>

#include "base/alloc.h"
#include "session/module.h"

enum { MOST_NEIGHBOURS = 4096 };

static bool lies_in(const char *path, const char *folder) {
    const size_t length = strcmp(folder, "/") != 0 ? strlen(folder) : 0;
    return !strncmp(path, folder, length) && path[length] == '/';
}

static bool climbs(const char *path) {
    for (const char *at = path; (at = strstr(at, "..")); at += 2)
        if ((at == path || at[-1] == '/') && (!at[2] || at[2] == '/')) return true;
    return *path == '/';
}

static int system_error(const char *path, nnport_status *st) {
    return nnport_fail(st, shortage_or(ANEURALNETWORKS_BAD_DATA), "its data in \"%.100s\": %s",
                       path, strerror(errno));
}

/* A model that is a link has two folders. A download cache links both files to a third. */
static int resolve(const char *model, const char *path, char *resolved, nnport_status *st) {
    char given[PATH_MAX], folder[PATH_MAX], real_model[PATH_MAX];
    if (climbs(path))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "its data in \"%.100s\" lies outside its folder", path);
    snprintf(given, sizeof given, "%s", model);
    if (!realpath(dirname(given), folder) || !realpath(model, real_model))
        return system_error(path, st);
    errno = ENAMETOOLONG;
    if (snprintf(given, sizeof given, "%s/%s", folder, path) >= PATH_MAX ||
        !realpath(given, resolved))
        return system_error(path, st);
    if (lies_in(resolved, folder) || lies_in(resolved, dirname(real_model))) return 0;
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                       "its data in \"%.100s\" is a link to outside its folder", path);
}

int nnport_module_map_beside(model_source *source, const char *path, const nnport_pool **file,
                             nnport_status *st) {
    nnport_module *m = (nnport_module *)((char *)source - offsetof(nnport_module, source));
    if (!m->has_path || !m->origin.file->guard)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "it has data in \"%.100s\", so it must be opened by its path", path);
    if (m->neighbour_count == MOST_NEIGHBOURS)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "its data is in more than %d files",
                           MOST_NEIGHBOURS);
    if (!nnport_reserve((void *)&m->neighbours, &m->neighbour_room, m->neighbour_count + 1,
                        sizeof(rt_memory *)))
        return nnport_out_of_memory(st, "a file");
    char resolved[PATH_MAX];
    TRY(resolve(source->name, path, resolved, st));
    const int fd = open(resolved, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (fd < 0) return system_error(path, st);
    rt_memory *memory;
    const int code = nnport_memory_from_file(fd, &memory, st);
    close(fd);
    if (code == ANEURALNETWORKS_BAD_DATA)
        return nnport_fail(st, code, "its data in \"%.100s\": expected a file that is not empty",
                           path);
    TRY(code);
    m->neighbours[m->neighbour_count++] = memory;
    *file = &memory->pool;
    nnport_guard_add(m->origin.file->guard, memory->guard);
    return 0;
}
