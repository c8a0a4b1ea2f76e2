#include "session/module.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int system_error(const char *name) {
    const int code = errno == ENOMEM                      ? ANEURALNETWORKS_OUT_OF_MEMORY
                     : errno == EMFILE || errno == ENFILE ? ANEURALNETWORKS_OP_FAILED
                                                          : ANEURALNETWORKS_BAD_DATA;
    nnport_report_failure(code, "%s: %s", name, strerror(errno));
    return code;
}

/* Sealed, so that runs may read it in place. -1 on failure. */
static int file_of_bytes(const char *bytes, size_t length) {
    const int fd = memfd_create("nnport-model", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0) return -1;
    size_t done = 0;
    for (ssize_t written; done < length && (written = write(fd, bytes + done, length - done)) > 0;)
        done += (size_t)written;
    if (done == length && !fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK)) return fd;
    const int error = errno;
    close(fd);
    errno = error;
    return -1;
}

static int map_file(nnport_module *m, int fd) {
    struct stat about;
    if (fstat(fd, &about)) return system_error(m->source.name);
    if (!S_ISREG(about.st_mode) || !about.st_size) {
        const char *found = S_ISDIR(about.st_mode)   ? "a folder"
                            : S_ISREG(about.st_mode) ? "an empty file"
                                                     : "a pipe or device";
        nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                              "%s: expected a .tflite or .onnx file, found %s", m->source.name,
                              found);
        return ANEURALNETWORKS_BAD_DATA;
    }
    nnport_status st;
    st.code = nnport_memory_from_file(fd, &m->origin.file, &st);
    return st.code ? module_failure(m, &st) : 0;
}

static int open_file(nnport_module *m, module_file file) {
    if (file.mapped) {
        ref_take(&file.mapped->references);
        m->origin.file = file.mapped;
        return 0;
    }
    /* Opening a pipe must not wait for a writer. */
    const int fd = file.path ? open(file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                             : file_of_bytes(file.bytes, file.length);
    if (fd < 0) return system_error(m->source.name);
    const int code = map_file(m, fd);
    close(fd);
    return code;
}

static int read_file(nnport_module *m, module_file file) {
    TRY(open_file(m, file));
    m->source.constants.file = m->origin.file->pool;
    TRY(nnport_module_begin_reading(m));
    return nnport_module_end_reading(m, nnport_source_open(&m->source));
}

int nnport_module_load(module_file file, const rt_device *device, uint32_t threads,
                       nnport_module **out) {
    nnport_module *m = calloc(1, sizeof *m);
    if (m) {
        m->origin.compile_deferred = nnport_sequel_get;
        m->references = 1;
        m->devices = device ? (device_set)1 << (device - nnport_device_at(0)) : 0;
        m->threads = threads;
        m->has_path = file.path && !file.mapped;
        m->source.map_beside = nnport_module_map_beside;
        m->stores = nnport_stores_create();
        m->source.name = strdup(file.path ? file.path : "the model");
        m->source.keeps_narrow =
            device ? device->built_in : nnport_devices_all() == nnport_devices_built_in();
    }
    const int code =
        m && m->stores && m->source.name
            ? read_file(m, file)
            : nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for a module");
    if (code)
        nnport_module_release(m);
    else
        *out = m;
    return code;
}

static void free_entry_point(entry_point *e) {
    for (variant *v = e->variants, *next; v; v = next) {
        next = v->next;
        nnport_variant_release(v);
    }
    nnport_ends_free(&e->ends);
    free(e->name);
    free(e);
}

void nnport_module_release(nnport_module *m) {
    if (!m || !ref_drop(&m->references)) return;
    for (entry_point *e = m->entry_points, *next; e; e = next) {
        next = e->next;
        free_entry_point(e);
    }
    nnport_sequels_free(&m->sequels);
    nnport_stores_release(m->stores);
    nnport_tables_free_blocks(&m->tables, NULL);
    nnport_source_free(&m->source);
    nnport_memory_release(m->origin.file);
    for (uint32_t i = 0; i < m->neighbour_count; i++) nnport_memory_release(m->neighbours[i]);
    free((void *)m->neighbours);
    free(m);
}

int nnport_module_begin_reading(nnport_module *m) {
    nnport_status st;
    return nnport_guard_begin(m->origin.file->guard, &st) ? module_failure(m, &st) : 0;
}

int nnport_module_end_reading(nnport_module *m, int code) {
    /* The pages that were read come back when they are next used. */
    enum { SMALL_FILE = 1 << 20 };
    for (uint32_t i = 0; i <= m->neighbour_count; i++) {
        const nnport_pool *file = &(i ? m->neighbours[i - 1] : m->origin.file)->pool;
        if (file->length > SMALL_FILE) madvise((void *)file->data, file->length, MADV_DONTNEED);
    }
    nnport_status st;
    return nnport_guard_end(m->origin.file->guard, 0, &st) ? module_failure(m, &st) : code;
}

int nnport_module_compile(nnport_module *m, imported *made, device_set devices,
                          rt_compilation **out, nnport_status *st) {
    rt_model *model;
    TRY(nnport_model_adopt(made->graph, &m->origin, &model, st));
    made->graph = NULL;
    const int code = nnport_compilation_create(model, devices, m->stores, out, st);
    nnport_model_release(model);
    TRY(code);
    (*out)->threads = m->threads;
    (*out)->options.updates_in_place = true;
    return nnport_compilation_finish(*out, st);
}

/* A plug-in may hold the weights once for each. */
size_t nnport_kept_bytes(const rt_compilation *c) {
    if (c->partition->uses_plug_in) return plan_budget(c->model->graph->operation_count);
    return nnport_partition_footprint(c->partition);
}

static int add_entry_point(nnport_module *m, const char *name, entry_point **out) {
    entry_point *e = calloc(1, sizeof *e);
    if (!e || (name && !(e->name = strdup(name)))) {
        free(e);
        return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for a signature");
    }
    int code = nnport_module_begin_reading(m);
    if (!code)
        code =
            nnport_module_end_reading(m, m->source.format->read_ends(&m->source, name, &e->ends));
    if (code) {
        free_entry_point(e);
        return code;
    }
    e->next = m->entry_points;
    *out = m->entry_points = e;
    return 0;
}

static bool is_named(const entry_point *e, const char *name) {
    return !e->by_number && (name && e->name ? !strcmp(name, e->name) : name == e->name);
}

int nnport_module_entry_point(nnport_module *m, const char *name, entry_point **out) {
    take_turn(&m->turn);
    entry_point *e = m->entry_points;
    while (e && !is_named(e, name)) e = e->next;
    *out = e;
    const int code = e ? 0 : add_entry_point(m, name, out);
    end_turn(&m->turn);
    return code;
}
