/* Sounds, as one channel. */
#ifndef NNPORT_CLI_SOUND_H
#define NNPORT_CLI_SOUND_H

#include "files.h"

/* From -1 to 1. Start with zeros, and free `samples` afterwards, after a failure too. */
typedef struct {
    float *samples;
    size_t count, room;
    uint32_t rate;
    uint32_t channels; /* in the file; `samples` is their mean */
} sound;

typedef bool sound_decoder(bytes file, sound *s);
/* The first takes WAV of every kind, AIFF, CAF, FLAC and Ogg. */
sound_decoder decode_sndfile, decode_mp3;

bool sound_set_rate(sound *s, uint32_t rate);

/* For the decoders. A frame has a sample for each channel. */
bool sound_check_length(uint64_t frames);
bool sound_append(sound *s, const float *frames, size_t count);
/* Fails on an empty sound, or on one that is shorter than its file stated. */
bool sound_check_end(const sound *s, uint64_t stated_frames);

#endif
