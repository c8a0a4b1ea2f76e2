/* Tells what kind of file an input is. */
#ifndef NNPORT_CLI_FORMAT_H
#define NNPORT_CLI_FORMAT_H

#include "picture.h"
#include "sound.h"

typedef enum {
    FILE_FOREIGN, /* known, and not read */
    FILE_RAW,
    FILE_UNKNOWN, /* may be raw */
    FILE_NPY,
    FILE_NPZ,
    FILE_PICTURE,
    FILE_SOUND,
} file_kind;

typedef struct {
    file_kind kind;
    picture_decoder *decode_picture;
    sound_decoder *decode_sound;
} file_format;

/* The content decides, as names often lie. But raw bytes can look like anything, so .raw and .bin
 * are believed. Fails on a foreign format, and on content that is not what the name promises.
 * `element_size` is the input's. */
bool format_find(const char *path, bytes file, size_t element_size, file_format *found);

#endif
