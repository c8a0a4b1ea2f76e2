/* TIFF, through libtiff. */
#include "decoder.h"

#include <tiffio.h>

static void on_error(const char *module, const char *format, va_list arguments) {
    (void)module;
    char why[256];
    vsnprintf(why, sizeof why, format, arguments);
    picture_is_damaged("TIFF", why);
}

static tmsize_t on_read(thandle_t source, void *to, tmsize_t wanted) {
    return (tmsize_t)cursor_read(source, to, wanted);
}
static toff_t on_seek(thandle_t source, toff_t offset, int whence) {
    return cursor_seek(source, (int64_t)offset, whence);
}
static toff_t on_size(thandle_t source) { return ((const cursor *)source)->file.length; }
static int on_close(thandle_t source) {
    (void)source;
    return 0;
}

/* Strips or tiles. */
typedef struct {
    uint32_t width, height;
    uint32_t channels; /* in each; with 1, every channel has blocks of its own */
} blocks;

static uint16_t short_field(TIFF *tiff, uint32_t tag) {
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag) {
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool read_block(TIFF *tiff, blocks b, uint32_t left, uint32_t top, uint16_t channel,
                       uint8_t *buffer, const picture *p) {
    tmsize_t length =
        TIFFIsTiled(tiff)
            ? TIFFReadTile(tiff, buffer, left, top, 0, channel)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, channel), buffer, -1);
    if (length < 0) return false;
    size_t size = b.channels * p->sample_size;
    for (size_t y = 0; y < MIN(b.height, p->height - top); y++)
        for (size_t x = 0; x < MIN(b.width, p->width - left); x++)
            memcpy(picture_stored_row(p, top + y) +
                       ((left + x) * p->channels + channel) * p->sample_size,
                   buffer + (y * b.width + x) * size, size);
    return true;
}

/* Grey or RGB samples of 8 or 16 bits are taken as they are, which keeps every bit. */
static bool read_samples(TIFF *tiff, blocks b, const picture *p) {
    uint8_t *buffer = zeroed((size_t)b.width * b.height, b.channels * p->sample_size);
    bool ok = true;
    for (uint16_t channel = 0; channel < p->channels; channel += b.channels)
        for (uint32_t top = 0; ok && top < p->height; top += b.height)
            for (uint32_t left = 0; ok && left < p->width; left += b.width)
                ok = read_block(tiff, b, left, top, channel, buffer, p);
    free(buffer);
    return ok;
}

/* libtiff makes 8-bit RGBA of the rest: palettes, single bits, CMYK, YCbCr and Lab. It multiplies
 * colours by alpha. */
static bool read_converted(TIFF *tiff, const picture *p) {
    char why[1024];
    if (!TIFFRGBAImageOK(tiff, why)) return picture_is_damaged("TIFF", why);
    uint32_t *pixels = p->samples;
    if (!TIFFReadRGBAImageOriented(tiff, p->width, p->height, pixels, (int)p->orientation, true))
        return false;
    for (size_t i = 0; i < (size_t)p->width * p->height; i++) {
        uint8_t rgba[] = {TIFFGetR(pixels[i]), TIFFGetG(pixels[i]), TIFFGetB(pixels[i]),
                          TIFFGetA(pixels[i])};
        for (int c = 0; c < 3 && rgba[3]; c++)
            rgba[c] = (uint8_t)MIN((rgba[c] * 255 + rgba[3] / 2) / rgba[3], 255);
        memcpy(&pixels[i], rgba, sizeof rgba);
    }
    return true;
}

static bool read_first_page(TIFF *tiff, picture *p) {
    uint32_t width = long_field(tiff, TIFFTAG_IMAGEWIDTH),
             height = long_field(tiff, TIFFTAG_IMAGELENGTH);
    uint16_t bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE),
             channels = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL);
    uint16_t format = short_field(tiff, TIFFTAG_SAMPLEFORMAT),
             colours = short_field(tiff, TIFFTAG_PHOTOMETRIC);
    uint16_t extra_count = 0, *extras = NULL;
    TIFFGetFieldDefaulted(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    if (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID)
        return fail("expected a TIFF of unsigned integers, found floats or signed ones, whose "
                    "range is unknown: "
                    "give them as a .npy file");
    bool has_alpha = extra_count == 1 && extras[0] != EXTRASAMPLE_UNSPECIFIED;
    bool has_padding = extra_count == 1 && colours == PHOTOMETRIC_RGB;
    if (extra_count && !has_alpha && !has_padding)
        return fail(
            "expected a TIFF of colours and alpha, found one of %u bands: give them as a .npy file",
            channels);

    bool tiled = TIFFIsTiled(tiff);
    blocks b = {
        .width = tiled ? long_field(tiff, TIFFTAG_TILEWIDTH) : width,
        .height = tiled ? long_field(tiff, TIFFTAG_TILELENGTH)
                        : MIN(long_field(tiff, TIFFTAG_ROWSPERSTRIP), height),
        .channels = short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : channels,
    };
    if (!picture_check_size(width, height) || !picture_check_size(b.width, b.height)) return false;
    p->orientation = short_field(tiff, TIFFTAG_ORIENTATION);
    unsigned plain_alpha = has_alpha && extras[0] == EXTRASAMPLE_UNASSALPHA;
    bool plain = (colours == PHOTOMETRIC_MINISBLACK && channels == 1 + plain_alpha) ||
                 (colours == PHOTOMETRIC_RGB && channels == 3 + plain_alpha);
    if (plain && (bits == 8 || bits == 16))
        return picture_allocate(p, width, height, channels, bits / 8) && read_samples(tiff, b, p);
    return picture_allocate(p, width, height, 4, 1) && read_converted(tiff, p);
}

bool decode_tiff(bytes file, picture *p) {
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
    picture_is_damaged("TIFF", "its pixels do not decode"); /* unless libtiff says more */
    cursor source = {file};
    TIFF *tiff = TIFFClientOpen("TIFF", "rm", &source, on_read, on_read, on_seek, on_close, on_size,
                                NULL, NULL);
    if (!tiff) return false;
    bool ok = read_first_page(tiff, p);
    if (ok) p->frames = TIFFNumberOfDirectories(tiff);
    TIFFClose(tiff);
    return ok;
}
