/* Fills a model's inputs from files of every kind. */
#ifndef NNPORT_CLI_INPUT_H
#define NNPORT_CLI_INPUT_H

#include "binding.h"
#include "picture.h"
#include "sound.h"

/* One value for each colour, or a `count` of 0. */
typedef struct {
    double value[3];
    uint32_t count;
} per_colour;

typedef struct {
    bindings files;
    /* What overrides the model's metadata. Zero leaves each as it is. */
    per_colour mean, deviation;
    uint32_t sample_rate;
} input_options;

/* What is kept of the files of one run. Start with zeros. */
typedef struct {
    picture picture;      /* the first one, to draw on */
    sound sound;          /* one that may take several windows */
    uint32_t sound_input; /* the input that those fill */
    size_t window_length; /* in samples */
} input_sources;

/* The options above, as an argp child whose input is an input_options. */
extern const struct argp input_arguments;

/* Fills inputs from the resolved files, a sound's with its first window, and the others with
 * seeded values. */
bool input_load_all(const model *m, const input_options *options, input_sources *kept);
/* How many times the sound fills its input, the last time in part; 1 if there is none. */
size_t input_window_count(const input_sources *kept);
void input_load_window(const model *m, const input_sources *kept, size_t window);
void input_sources_free(input_sources *kept);

#endif
