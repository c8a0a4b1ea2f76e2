#include "files.h"

#include "interrupts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

bool file_read(const char *path, size_t limit, bytes *content) {
    *content = (bytes){0};
    FILE *file = fopen(path, "rb");
    if (!file) return fail("cannot open: %s", strerror(errno));
    struct stat status;
    size_t stated = fstat(fileno(file), &status) ? 0 : (size_t)status.st_size;
    for (size_t room = stated + 4096; stated <= limit; room = MIN(2 * room, limit + 1)) {
        content->data = must(realloc(content->data, room + 1));
        content->length += fread(content->data + content->length, 1, room - content->length, file);
        content->data[content->length] = 0;
        if (content->length < room || content->length > limit) break;
    }
    int error = ferror(file) ? errno : 0;
    fclose(file);
    if (error) return fail("cannot read: %s", strerror(error));
    if (stated > limit || content->length > limit)
        return fail("expected at most %zu MiB, found more", limit >> 20);
    return true;
}

typedef struct staged {
    struct staged *next;
    char *path, *temporary;
    FILE *stream; /* open for the newest only */
} staged;

static staged *newest;

static bool close_newest(void) {
    if (!newest || !newest->stream) return true;
    bool written = !ferror(newest->stream);
    written &= !fclose(newest->stream);
    newest->stream = NULL;
    return written || fail("%s: cannot write: %s", newest->path, strerror(errno));
}

/* A folder that cannot be made shows when the file is opened. */
static void make_parents(char *path) {
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0777);
        *slash = '/';
    }
}

/* Where the group cannot be kept, its rights do not pass to another one. */
static bool copy_permissions(const char *path, const struct stat *old, int descriptor) {
    static const char access_list[] = "system.posix_acl_access";
    bool same_group =
        !fchown(descriptor, old->st_uid, old->st_gid) || !fchown(descriptor, -1, old->st_gid);
    char *list = zeroed(XATTR_SIZE_MAX, 1);
    ssize_t length = getxattr(path, access_list, list, XATTR_SIZE_MAX);
    fremovexattr(descriptor, access_list); /* the folder's default */
    bool same_list =
        length <= 0 || (same_group && !fsetxattr(descriptor, access_list, list, length, 0));
    free(list);
    mode_t mode = old->st_mode & (same_group && same_list ? ACCESSPERMS : S_IRWXU | S_IRWXO);
    /* A file system without modes gives every file the same, and refuses to change it. */
    struct stat now;
    return !fchmod(descriptor, mode) || (!fstat(descriptor, &now) && now.st_mode == old->st_mode);
}

/* `old` is the file that it will replace, or NULL. */
static FILE *create(const staged *file, const struct stat *old) {
    int descriptor =
        open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
    if (descriptor < 0) return NULL;
    if (!old || copy_permissions(file->path, old, descriptor))
        return must(fdopen(descriptor, "wb"));
    close(descriptor);
    return NULL;
}

FILE *files_stage(const char *path) {
    interrupts_hold();
    if (!close_newest()) return NULL;
    struct stat status;
    bool exists = !stat(path, &status);
    if (exists && !S_ISREG(status.st_mode)) {
        failure_set("%s: cannot write: expected a plain file, found a %s", path,
                    S_ISDIR(status.st_mode) ? "folder" : "device or pipe");
        return NULL;
    }
    staged *file = zeroed(1, sizeof *file);
    file->next = newest;
    newest = file;
    file->path = realpath(path, NULL); /* a link is written through, not replaced */
    if (!file->path) file->path = must(strdup(path));
    file->temporary = formatted("%s.%d.part", file->path, getpid());
    make_parents(file->path);
    unlink(file->temporary); /* left by a killed run that had this process id */
    file->stream = create(file, exists ? &status : NULL);
    if (!file->stream) failure_set("%s: cannot write: %s", path, strerror(errno));
    return file->stream;
}

bool files_commit(void) {
    bool ok = close_newest();
    for (const staged *file = newest; ok && file; file = file->next)
        ok = !rename(file->temporary, file->path) ||
             fail("%s: cannot write: %s", file->path, strerror(errno));
    files_discard();
    return ok;
}

void files_discard(void) {
    while (newest) {
        staged *file = newest;
        newest = file->next;
        if (file->stream) fclose(file->stream);
        unlink(file->temporary);
        free(file->temporary);
        free(file->path);
        free(file);
    }
}
