/* Pictures, as a viewer shows them. */
#ifndef NNPORT_CLI_PICTURE_H
#define NNPORT_CLI_PICTURE_H

#include "files.h"

typedef struct {
    uint32_t width, height; /* once upright; a decoder leaves them as stored */
    uint32_t channels;      /* grey, grey and alpha, RGB or RGBA */
    uint32_t sample_size;   /* 1 or 2 bytes */
    uint32_t frames;        /* or pages, in the file; this is the first */
    unsigned orientation;   /* how `samples` lie, as EXIF numbers it */
    void *samples;
} picture;

typedef bool picture_decoder(bytes file, picture *p);
picture_decoder decode_bmp, decode_gif, decode_jpeg, decode_png, decode_pnm, decode_tiff,
    decode_webp;

/* Free the picture afterwards, after a failure too. */
bool picture_decode(picture_decoder *decode, bytes file, picture *p);
void picture_free(picture *p);

bool picture_is_opaque(const picture *p);
/* An upright row, as 1, 3 or 4 values from 0 to 255 for each pixel. With fewer than 4, it
 * lies on white. */
void picture_row(const picture *p, uint32_t y, uint32_t channels, float *row);
/* Such rows, stretched to another size. The caller frees them. */
float *picture_resize(const picture *p, uint32_t width, uint32_t height, uint32_t channels);

#endif
