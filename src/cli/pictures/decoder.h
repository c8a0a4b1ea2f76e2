/* What the decoders of pictures share. */
#ifndef NNPORT_CLI_PICTURES_DECODER_H
#define NNPORT_CLI_PICTURES_DECODER_H

#include "cli/cursor.h"
#include "cli/picture.h"

/* Fails on a size past the limits. A decoder asks before it does any work that grows
 * with the size. */
bool picture_check_size(uint64_t width, uint64_t height);
/* Checks the size, and gives the picture zeroed samples. */
bool picture_allocate(picture *p, uint64_t width, uint64_t height, uint32_t channels,
                      uint32_t sample_size);
/* Takes the orientation from an EXIF block, with or without its heading. One that makes no sense is
 * ignored, as viewers do. */
void picture_read_exif(picture *p, const uint8_t *block, size_t length);

/* These record a failure, and are false. */
bool picture_is_truncated(bytes file);
bool picture_is_damaged(const char *format, const char *why);

static inline size_t picture_stride(const picture *p) {
    return (size_t)p->width * p->channels * p->sample_size;
}
static inline uint8_t *picture_stored_row(const picture *p, size_t y) {
    return (uint8_t *)p->samples + y * picture_stride(p);
}

#endif
