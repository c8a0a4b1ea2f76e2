#include "api/plugins.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/log.h"
#include "drivers/remote/remote.h"

static char home[PATH_MAX]; /* the folder "nnport" beside the library */
static nnport_status skipped_at_start;

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static struct {
    dev_t device;
    ino_t inode;
} loaded[MAX_DEVICES];
static uint32_t loaded_count;

static atomic_int isolation_setting = -1;

void nnport_plugins_isolate(bool isolated) { isolation_setting = isolated; }

/* The lock is not held across a fork, which would then wait for a plug-in to load. A child just
 * takes a new one. */
static void unlock_in_child(void) { pthread_mutex_init(&loading, NULL); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, unlock_in_child);
}

static int load_isolated(const char *path, nnport_status *st) {
    char partition[PATH_MAX + 16];
    snprintf(partition, sizeof partition, "%s/nnport-host", home);
    nnport_driver stand_in;
    TRY(nnport_remote_open(partition, path, &stand_in, st));
    const int rc = nnport_device_register(&stand_in, false, st);
    if (rc) nnport_remote_close(&stand_in);
    return rc;
}

static int load_new_file(const char *path, nnport_status *st) {
    if (isolation_setting >= 0 ? isolation_setting : switched_on("NNPORT_ISOLATE"))
        return load_isolated(path, st);
    const nnport_driver *driver;
    TRY(nnport_plugin_open(path, &driver, st));
    return nnport_device_register(driver, false, st);
}

static int unreadable(nnport_status *st) {
    const int code = shortage_or(ANEURALNETWORKS_BAD_DATA);
    return nnport_fail(st, code, "%m");
}

static int load_file(const char *path, nnport_status *st) {
    char full[PATH_MAX];
    struct stat file;
    if (!realpath(path, full) || stat(full, &file)) return unreadable(st);
    if (!S_ISREG(file.st_mode))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "it is not a regular file");
    pthread_mutex_lock(&loading);
    uint32_t at = 0;
    while (at < loaded_count &&
           (loaded[at].device != file.st_dev || loaded[at].inode != file.st_ino))
        at++;
    const int rc = at < loaded_count ? 0 : load_new_file(full, st);
    if (!rc && at == loaded_count) {
        loaded[loaded_count++] = (__typeof__(*loaded)){file.st_dev, file.st_ino};
        nnport_log(NNPORT_LOG_INFO, "loaded the plug-in %s", full);
    }
    pthread_mutex_unlock(&loading);
    return rc;
}

/* `first` keeps the first failure. */
static void skip(const char *path, nnport_status *st, nnport_status *first) {
    nnport_status_prefix(st, "skipped the plug-in %s", path);
    nnport_log(st->code == ANEURALNETWORKS_UNAVAILABLE_DEVICE ? NNPORT_LOG_INFO : NNPORT_LOG_ERROR,
               "%s", st->why);
    if (!first->code) *first = *st;
}

static void load_or_skip(const char *path, nnport_status *first) {
    nnport_status st;
    if (load_file(path, &st)) skip(path, &st, first);
}

static int is_plugin(const struct dirent *entry) {
    const char *suffix = strrchr(entry->d_name, '.');
    return entry->d_name[0] != '.' && suffix && !strcmp(suffix, ".so");
}

/* A folder's files load in the order of their names, which settles ties between devices the same
 * way everywhere. */
static void load_path(const char *path, nnport_status *first) {
    struct dirent **entries;
    const int count = scandir(path, &entries, is_plugin, versionsort);
    if (count < 0) {
        nnport_status st;
        if (errno == ENOTDIR ? load_file(path, &st) : unreadable(&st)) skip(path, &st, first);
        return;
    }
    for (int i = 0; i < count; i++) {
        char file[PATH_MAX + NAME_MAX + 2];
        snprintf(file, sizeof file, "%s/%s", path, entries[i]->d_name);
        load_or_skip(file, first);
        free(entries[i]);
    }
    free(entries);
}

static void load_list(const char *paths, nnport_status *first) {
    for (size_t length; *paths; paths += length + (paths[length] == ':')) {
        char path[PATH_MAX + 1]; /* one that is cut short is still too long */
        length = strcspn(paths, ":");
        snprintf(path, sizeof path, "%.*s", (int)MIN(length, PATH_MAX), paths);
        if (length) load_path(path, first);
    }
}

int nnport_plugins_load(const char *paths, nnport_status *st) {
    st->code = 0;
    load_list(paths, st);
    return st->code;
}

/* At load time, since the library's path may be relative to a folder that the client
 * then leaves. */
__attribute__((constructor)) static void find_home(void) {
    Dl_info library;
    char path[PATH_MAX];
    if (dladdr(home, &library) && realpath(library.dli_fname, path))
        snprintf(home, sizeof home, "%.*s/nnport", (int)(strrchr(path, '/') - path), path);
}

void nnport_plugins_start(void) {
    char folder[PATH_MAX + 8];
    snprintf(folder, sizeof folder, "%s/drivers", home);
    if (*home && !access(folder, F_OK)) load_path(folder, &skipped_at_start);
    const char *paths = secure_getenv("NNPORT_DRIVERS");
    if (paths) load_list(paths, &skipped_at_start);
}

static int no_such_device(const char *name, nnport_status *st) {
    char known[256] = "";
    for (size_t i = nnport_device_count(), length = 0; i-- && length < sizeof known;)
        length += snprintf(known + length, sizeof known - length, "%s%s",
                           nnport_device_at(i)->info.name, i ? ", " : "");
    return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "no device \"%.64s\"; there are %s%s%s", name,
                       known, skipped_at_start.code ? "; " : "", skipped_at_start.why);
}

/* The bundled plug-in of the device NAME, or nnport-NAME, is NAME.so. */
int nnport_plugins_find(const char *name, const rt_device **device, nnport_status *st) {
    static const char brand[] = "nnport-";
    if ((*device = nnport_device_named(name))) return 0;
    char file[PATH_MAX + NAME_MAX + 8];
    snprintf(file, sizeof file, "%s/%.255s.so", home,
             name + (strncmp(name, brand, strlen(brand)) ? 0 : strlen(brand)));
    if (!*home || strchr(name, '/') || access(file, F_OK)) return no_such_device(name, st);
    st->code = 0;
    load_or_skip(file, st);
    if (st->code) return st->code;
    return (*device = nnport_device_named(name)) ? 0 : no_such_device(name, st);
}
