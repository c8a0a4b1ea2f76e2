#include "model.h"

#include <pthread.h>
#include <string.h>

typedef struct opening {
    struct opening *next;
    nnport_module *module;
    uint32_t threads;
    char device[];
} opening;

struct TfLiteModel {
    nnport_module *module; /* with the default options */
    pthread_mutex_t lock;  /* for `others` */
    opening *others;
};

const char *TfLiteVersion(void) { return "2.17.1"; }
const char *TfLiteExtensionApisVersion(void) { return TfLiteVersion(); }
int TfLiteSchemaVersion(void) { return 3; }

/* Takes the module, or the code of the failure to open it. */
static TfLiteModel *model_of(int code, nnport_module *module, reporter to) {
    const nnport_file_outline *outline;
    if (!code) code = nnport_module_get_outline(module, &outline);
    TfLiteModel *model = nnport_checked(to, code) ? NULL : malloc(sizeof *model);
    if (!model) {
        if (!code) nnport_refuse(to, "no memory for a model");
        nnport_module_free(module);
        return NULL;
    }
    *model = (TfLiteModel){module, PTHREAD_MUTEX_INITIALIZER};
    return model;
}

TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *bytes, size_t length,
                                                TfLiteErrorReporter function, void *user) {
    nnport_module *module;
    const int code = nnport_module_open_bytes(bytes, length, NULL, &module);
    return model_of(code, module, (reporter){function, user});
}

TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path,
                                                        TfLiteErrorReporter function, void *user) {
    nnport_module *module;
    const int code = nnport_module_open(path, NULL, &module);
    return model_of(code, module, (reporter){function, user});
}

TfLiteModel *TfLiteModelCreate(const void *bytes, size_t length) {
    return TfLiteModelCreateWithErrorReporter(bytes, length, NULL, NULL);
}

TfLiteModel *TfLiteModelCreateFromFile(const char *path) {
    return TfLiteModelCreateFromFileWithErrorReporter(path, NULL, NULL);
}

void TfLiteModelDelete(TfLiteModel *model) {
    if (!model) return;
    for (opening *o = model->others, *next; o; o = next) {
        next = o->next;
        nnport_module_free(o->module);
        free(o);
    }
    nnport_module_free(model->module);
    free(model);
}

/* NULL on failure. */
static nnport_module *module_for(TfLiteModel *model, uint32_t threads, const char *device,
                                 reporter to) {
    if (!threads && !*device) return model->module;
    for (const opening *o = model->others; o; o = o->next)
        if (o->threads == threads && !strcmp(o->device, device)) return o->module;
    const size_t device_size = strlen(device) + 1;
    opening *o = malloc(sizeof *o + device_size);
    if (!o) {
        nnport_refuse(to, "no memory for a model");
        return NULL;
    }
    *o = (opening){.next = model->others, .threads = threads};
    memcpy(o->device, device, device_size);
    const nnport_module_options options = {sizeof options, threads, *device ? device : NULL};
    if (nnport_checked(to, nnport_module_reopen(model->module, &options, &o->module))) {
        free(o);
        return NULL;
    }
    model->others = o;
    return o->module;
}

TfLiteStatus nnport_model_session(TfLiteModel *model, uint32_t threads, const char *device,
                                  reporter to, nnport_session **session) {
    pthread_mutex_lock(&model->lock);
    nnport_module *module = module_for(model, threads, device, to);
    pthread_mutex_unlock(&model->lock);
    return module ? nnport_checked(to, nnport_session_create(module, session)) : kTfLiteError;
}
