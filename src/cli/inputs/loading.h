/* One file on its way into one input. */
#ifndef NNPORT_CLI_INPUTS_LOADING_H
#define NNPORT_CLI_INPUTS_LOADING_H

#include "cli/input.h"

enum { MAX_INPUT_BYTES = INT32_MAX };

typedef struct {
    const model *model;
    uint32_t index;
    const tensor *tensor;
    nnport_tensor_metadata metadata;
    const input_options *options;
    input_sources *kept;
    const char *path;
    bytes file;
} loading;

bool load_raw(const loading *l);
bool load_npy(const loading *l);
bool load_npz(const loading *l);
bool load_picture(const loading *l, picture_decoder *decode);
bool load_sound(const loading *l, sound_decoder *decode);

static inline bool fit(const loading *l, const nnport_shape *shape) {
    return model_fit_input(l->model, l->index, shape);
}
static inline bool has_shape_option(const loading *l) { return l->index < l->model->shape_count; }

static inline bool refuse_kind(const loading *l, const char *found) {
    return fail("expected %s for input %u (%s), found %s", tensor_phrase(l->tensor).text, l->index,
                l->tensor->name, found);
}

#endif
