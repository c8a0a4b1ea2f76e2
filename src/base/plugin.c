#include "base/plugin.h"

#include <dlfcn.h>
#include <string.h>

#include "base/alloc.h"
#include "base/arith.h"
#include "base/cores.h"
#include "base/log.h"

_Thread_local uint64_t nnport_compile_deadline_ns;

static void log_for_driver(nnport_log_level level, const char *message) {
    nnport_log(level, "%s", message);
}

nnport_host nnport_host_table(void) {
    return (nnport_host){sizeof(nnport_host), log_for_driver, nnport_alloc_aligned, free,
                         nnport_default_threads};
}

int nnport_plugin_open(const char *path, const nnport_driver **driver, nnport_status *st) {
    errno = 0;
    /* Never closed, as its constructors may have started threads. */
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *why = dlerror();
        const int code = shortage_or(ANEURALNETWORKS_BAD_DATA);
        return nnport_fail(st, code, "%s", why);
    }
    const nnport_driver *(*entry)(void) =
        (const nnport_driver *(*)(void))dlsym(library, "nnport_plugin");
    if (!entry)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "it exports no function nnport_plugin");
    return (*driver = entry())
               ? 0
               : nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "its nnport_plugin returned NULL");
}

int nnport_driver_copy(const nnport_driver *given, nnport_driver *d, nnport_status *st) {
    const size_t required = offsetof(nnport_driver, release) + sizeof given->release;
    if (given->size < required)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the driver's table has %u bytes, expected at least %zu", given->size,
                           required);
    if (given->version != NNPORT_DRIVER_VERSION)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "the driver has interface version %u, expected %d", given->version,
                           NNPORT_DRIVER_VERSION);
    *d = (nnport_driver){0};
    memcpy(d, given, MIN(given->size / sizeof(void *) * sizeof(void *), sizeof *d));
    d->size = sizeof *d;
    if (!d->describe || !d->supports || !d->prepare || !d->execute || !d->release)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "a driver needs describe, supports, prepare, execute and release");
    const int missing_for_buffers =
        !d->create_buffer + !d->read_buffer + !d->write_buffer + !d->free_buffer;
    const char *group = !d->open_session != !d->close_session   ? "sessions"
                        : missing_for_buffers % 4               ? "device buffers"
                        : !d->save != !d->restore               ? "caching"
                        : !d->create_store != !d->release_store ? "stores"
                                                                : NULL;
    return group ? nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                               "the driver has only some entries for %s", group)
                 : 0;
}
