/* BMP, through stb_image. It makes up the pixels that a file lacks, so it reads through callbacks
 * that note the end. */
#include "decoder.h"

#include <stb_image.h>

typedef struct {
    cursor source;
    bool ran_out; /* stb reads ahead, so only a read that gets nothing counts */
} decoding;

static int on_read(void *user, char *to, int wanted) {
    decoding *d = user;
    size_t length = cursor_read(&d->source, to, wanted);
    d->ran_out |= wanted && !length;
    return (int)length;
}

static void on_skip(void *user, int length) {
    cursor_seek(&((decoding *)user)->source, length, SEEK_CUR);
}

static int has_ended(void *user) {
    const cursor *source = &((decoding *)user)->source;
    return source->at >= source->file.length;
}

bool decode_bmp(bytes file, picture *p) {
    static const stbi_io_callbacks callbacks = {on_read, on_skip, has_ended};
    int width, height, channels;
    if (stbi_info_from_memory(file.data, (int)file.length, &width, &height, NULL)) {
        if (!picture_check_size(llabs(width), llabs(height))) return false;
        if ((size_t)llabs((long long)width * height) / 8 > file.length)
            return picture_is_truncated(file);
    }
    decoding d = {{file}};
    uint8_t *pixels = stbi_load_from_callbacks(&callbacks, &d, &width, &height, &channels, 0);
    bool ok = d.ran_out ? picture_is_truncated(file)
              : pixels  ? picture_allocate(p, width, height, channels, 1)
                        : picture_is_damaged("BMP", stbi_failure_reason());
    if (ok && pixels) memcpy(p->samples, pixels, picture_stride(p) * p->height);
    stbi_image_free(pixels);
    return ok;
}
