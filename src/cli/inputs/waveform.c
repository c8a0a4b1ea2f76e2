/* A sound, as a waveform in windows of the input's length. */
#include "loading.h"

/* Samples lie along the last axis that is not fixed at 1; any other must be 1 or open,
 * and becomes 1. */
static uint32_t *find_length(const tensor *t, nnport_shape *shape) {
    uint32_t *length = NULL;
    for (uint32_t axis = shape->rank; axis--;) {
        if (!length && (shape->dim[axis] != 1 || tensor_is_open(t, axis)))
            length = &shape->dim[axis];
        else if (shape->dim[axis] != 1 && !tensor_is_open(t, axis))
            return NULL;
        else
            shape->dim[axis] = 1;
    }
    return length;
}

static void remark_on_sound(const loading *l, bool rate_is_known) {
    const sound *s = &l->kept->sound;
    const tensor *t = l->tensor;
    if (s->channels > 1) remark("a sound's %u channels are averaged into one", s->channels);
    if (!rate_is_known)
        remark("the model states no sample rate, so input %u (%s) is assumed to take a waveform at "
               "the file's %u Hz; "
               "--sample-rate settles it",
               l->index, t->name, s->rate);
    if (t->scale && tensor_range(t).least >= 0)
        remark("input %u (%s) holds nothing below 0, so half of a waveform is lost: if it takes "
               "features such as a "
               "spectrogram, give them as a .npy file",
               l->index, t->name);
}

bool load_sound(const loading *l, sound_decoder *decode) {
    const tensor *t = l->tensor;
    nnport_shape shape = t->shape;
    uint32_t *length = find_length(t, &shape);
    if (!length || !*length || (!tensor_holds_fractions(t) && t->dtype != NNPORT_DTYPE_INT16))
        return refuse_kind(l, "a sound; give features such as a spectrogram as a .npy file");
    sound *s = &l->kept->sound;
    if (s->samples) return fail("expected one sound for a run, found a second");
    uint32_t rate = l->options->sample_rate ? l->options->sample_rate : l->metadata.sample_rate;
    if (!decode(l->file, s) || !sound_set_rate(s, rate ? rate : s->rate)) return false;
    if (tensor_is_open(t, length - shape.dim) && !has_shape_option(l)) *length = (uint32_t)s->count;
    if (!fit(l, &shape)) return false;
    remark_on_sound(l, rate);
    l->kept->sound_input = l->index;
    l->kept->window_length = *length;
    input_load_window(l->model, l->kept, 0);
    return true;
}

size_t input_window_count(const input_sources *kept) {
    return kept->window_length ? (kept->sound.count + kept->window_length - 1) / kept->window_length
                               : 1;
}

void input_load_window(const model *m, const input_sources *kept, size_t window) {
    const tensor *t = nnport_runner_input(m->runner, kept->sound_input);
    double full_scale = tensor_holds_fractions(t) ? 1 : 32768;
    for (size_t i = 0, from = window * kept->window_length; i < kept->window_length; i++, from++)
        tensor_set(t, i, from < kept->sound.count ? kept->sound.samples[from] * full_scale : 0);
}
