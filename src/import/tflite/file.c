/* Mapping a file, and telling whether it is a model. */
#include "import/tflite/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static int system_error(const char *name) {
    const int code = errno == ENOMEM                      ? NN(OUT_OF_MEMORY)
                     : errno == EMFILE || errno == ENFILE ? NN(OP_FAILED)
                                                          : NN(BAD_DATA);
    return nnport_report_failure(code, "%s: %s", name, strerror(errno));
}

/* Gives the library's reason under the file's name, in place of that of the function which failed. */
static int named(const char *name, int code) {
    if (!code) return 0;
    const char *reason = nnport_last_error(), *colon = strchr(reason, ':');
    return nnport_report_failure(code, "%s%s", name, colon ? colon : "");
}

static int map(int fd, const char *name, mapped_file *file) {
    struct stat about;
    if (fstat(fd, &about)) return system_error(name);
    if (!S_ISREG(about.st_mode) || !about.st_size) {
        const char *found = S_ISDIR(about.st_mode)   ? "a folder"
                            : S_ISREG(about.st_mode) ? "an empty file"
                                                     : "a pipe or device";
        return nnport_report_failure(NN(BAD_DATA), "%s: expected a .tflite file, found %s", name, found);
    }
    return named(name, nnport_memory_create_from_file(fd, &file->memory));
}

int nnport_file_map(const char *path, mapped_file *file) {
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* opening a pipe must not wait for a writer */
    if (fd < 0) return system_error(path);
    const int code = map(fd, path, file);
    close(fd);
    return code;
}

int nnport_file_map_copy(const void *bytes, size_t length, mapped_file *file) {
    const int fd = memfd_create("nnport-model", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0) return system_error("the model");
    size_t done = 0;
    for (ssize_t step; done < length && (step = write(fd, (const char *)bytes + done, length - done)) > 0;)
        done += (size_t)step;
    /* Runs may read a sealed file in place. */
    const bool sealed = done == length && !fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK);
    const int code = !sealed ? system_error("the model") : map(fd, "the model", file);
    close(fd);
    return code;
}

void nnport_file_unmap(mapped_file *file) { ANeuralNetworksMemory_free(file->memory); }

int nnport_file_begin_reading(mapped_file *file, const char *name) {
    const void *data;
    TRY(named(name, nnport_memory_begin_reading(file->memory, &data, &file->size)));
    file->data = data;
    return 0;
}

int nnport_file_end_reading(const mapped_file *file, const char *name, int code) {
    nnport_file_drop_pages(file);
    TRY(named(name, nnport_memory_end_reading(file->memory)));
    return code;
}

void nnport_file_drop_pages(const mapped_file *file) { madvise((void *)file->data, file->size, MADV_DONTNEED); }

/* What people most often have in place of a model. */
static const char *foreign_kind(const mapped_file *file) {
    static const struct {
        const char *start, *kind;
    } kinds[] = {
        {"PK\3\4", "a ZIP archive (unpack a .task or .zip file; convert a .keras or PyTorch one)"},
        {"\x1f\x8b", "a gzip archive (unpack it first)"},
        {"\x89HDF", "an HDF5 file (convert it with tf.lite.TFLiteConverter)"},
        {"version https://git-lfs", "a Git LFS pointer (fetch the file with git lfs pull)"},
        {"<!", "a web page (download the raw file)"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const size_t length = strlen(kinds[i].start);
        if (file->size >= length && !memcmp(file->data, kinds[i].start, length)) return kinds[i].kind;
    }
    return "no \"TFL3\" at byte 4";
}

const model_file *nnport_file_read(scope *s, const mapped_file *file) {
    if (file->size < 8 || memcmp(file->data + 4, "TFL3", 4) != 0)
        REFUSE(s, "expected a .tflite file, found %s", foreign_kind(file));
    model_file *m = NEW(s, model_file, 1);
    m->bytes = (flat_bytes){s, file->data, file->size};
    m->root = flat_follow(&m->bytes, 0);
    if (flat_int(m->root, MODEL_VERSION) != SCHEMA_VERSION)
        REFUSE(s, "expected schema version %d, found %d", SCHEMA_VERSION, flat_int(m->root, MODEL_VERSION));
    m->codes = flat_list(m->root, MODEL_CODES);
    m->subgraphs = flat_list(m->root, MODEL_SUBGRAPHS);
    m->buffers = flat_list(m->root, MODEL_BUFFERS);
    m->signatures = flat_list(m->root, MODEL_SIGNATURES);
    return m;
}
