#include "format.h"
#include "inputs/loading.h"

/* ---- Options. ---- */

enum { INPUT = 'i', MEAN = 0x300, STD, SAMPLE_RATE };

static const struct argp_option arguments[] = {
    {"input", INPUT, "[NAME=]FILE", 0,
     "The next input, or the one of this name: an array (.npy, .npz, .raw, .bin), a picture (JPEG, "
     "PNG, WebP, GIF, "
     "TIFF, BMP, PPM) or a sound (WAV, FLAC, Ogg, MP3, AIFF, CAF)"},
    {"mean", MEAN, "M[,M,M]", 0, "Subtract M from a picture's values, 0 to 255"},
    {"std", STD, "S[,S,S]", 0, "Divide them by S, after any --mean"},
    {"sample-rate", SAMPLE_RATE, "HZ", 0, "Resample a sound to this rate"},
    {0},
};

static per_colour colours_option(const struct argp_state *state, const char *name, char *text,
                                 double low) {
    per_colour colours = {0};
    while (text && colours.count < 3)
        colours.value[colours.count++] = number_option(state, name, strsep(&text, ","), low, 1e6);
    if (text || colours.count == 2)
        argp_error(state, "%s: expected one value, or three for red, green and blue", name);
    return colours;
}

static error_t parse(int key, char *argument, struct argp_state *state) {
    input_options *o = state->input;
    switch (key) {
    case INPUT: bindings_add(state, &o->files, argument); return 0;
    case MEAN: o->mean = colours_option(state, "--mean", argument, -1e6); return 0;
    case STD: o->deviation = colours_option(state, "--std", argument, 1e-6); return 0;
    case SAMPLE_RATE:
        o->sample_rate = count_option(state, "--sample-rate", argument, 1, 1000000);
        return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

const struct argp input_arguments = {arguments, parse};

/* ---- Loading. ---- */

static bool load_content(const loading *l) {
    file_format format;
    if (!format_find(l->path, l->file, nnport_dtype_size(l->tensor->dtype), &format)) return false;
    switch (format.kind) {
    case FILE_NPY: return load_npy(l);
    case FILE_NPZ: return load_npz(l);
    case FILE_PICTURE: return load_picture(l, format.decode_picture);
    case FILE_SOUND: return load_sound(l, format.decode_sound);
    case FILE_RAW: return load_raw(l);
    default:
        remark("%s: of no known format, so it is assumed to be raw %s; the name .raw or .bin "
               "settles it",
               l->path, nnport_dtype_name(l->tensor->dtype));
        return load_raw(l);
    }
}

static bool load_file(const model *m, uint32_t input, const char *path,
                      const input_options *options, input_sources *kept) {
    loading l = {
        m,           input, nnport_runner_input(m->runner, input), .options = options, .kept = kept,
        .path = path};
    l.metadata = model_metadata(m, l.tensor);
    bool ok = file_read(path, MAX_INPUT_BYTES, &l.file) && load_content(&l);
    free(l.file.data);
    return ok || fail("%s: %s", path, failure());
}

bool input_load_all(const model *m, const input_options *options, input_sources *kept) {
    const bindings *files = &options->files;
    for (uint32_t input = 0; input < nnport_runner_input_count(m->runner); input++) {
        uint32_t i = 0;
        while (i < files->count && files->inputs[i] != input) i++;
        if (i == files->count)
            model_randomise_input(m, input);
        else if (!load_file(m, input, files->paths[i], options, kept))
            return false;
    }
    if ((options->mean.count || options->deviation.count) && !kept->picture.samples)
        remark("--mean and --std are for pictures, and leave other inputs as they are");
    if (options->sample_rate && !kept->sound.samples)
        remark("--sample-rate is for sounds, and leaves other inputs as they are");
    return true;
}

void input_sources_free(input_sources *kept) {
    picture_free(&kept->picture);
    free(kept->sound.samples);
}
