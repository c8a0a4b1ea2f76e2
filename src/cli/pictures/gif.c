/* GIF, through giflib. The first frame lies on a clear canvas; the others are counted, and
 * not decoded. */
#include "decoder.h"

#include <gif_lib.h>

static int on_read(GifFileType *gif, GifByteType *to, int wanted) {
    return (int)cursor_read(gif->UserData, to, wanted);
}

static bool explain(const cursor *source, int error) {
    if (source->starved) return picture_is_truncated(source->file);
    const char *why = GifErrorString(error);
    return picture_is_damaged("GIF", why ? why : "no frame");
}

static bool refuse(const GifFileType *gif) { return explain(gif->UserData, gif->Error); }

static bool read_extension(GifFileType *gif, GraphicsControlBlock *control) {
    int code;
    GifByteType *block;
    if (!DGifGetExtension(gif, &code, &block)) return refuse(gif);
    if (code == GRAPHICS_EXT_FUNC_CODE && block) DGifExtensionToGCB(block[0], block + 1, control);
    while (block)
        if (!DGifGetExtensionNext(gif, &block)) return refuse(gif);
    return true;
}

static bool skip_frame(GifFileType *gif) {
    int code_size;
    GifByteType *block;
    if (!DGifGetCode(gif, &code_size, &block)) return refuse(gif);
    while (block)
        if (!DGifGetCodeNext(gif, &block)) return refuse(gif);
    return true;
}

/* The indices are read into the row's last quarter, and become colours from the left. */
static bool read_row(GifFileType *gif, const ColorMapObject *palette, int clear_index,
                     uint8_t *pixel) {
    int width = gif->Image.Width;
    uint8_t *indices = pixel + 3 * (size_t)width;
    if (!DGifGetLine(gif, indices, width)) return refuse(gif);
    for (int x = 0; x < width; x++, pixel += 4) {
        int index = indices[x];
        GifColorType colour =
            index < palette->ColorCount ? palette->Colors[index] : (GifColorType){0};
        memcpy(pixel,
               (uint8_t[]){colour.Red, colour.Green, colour.Blue, index == clear_index ? 0 : 255},
               4);
    }
    return true;
}

static bool read_frame(GifFileType *gif, int clear_index, picture *p) {
    static const struct pass {
        int first, step;
    } plain[] = {{0, 1}, {0}}, interlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0}};
    const GifImageDesc *frame = &gif->Image;
    const ColorMapObject *palette = frame->ColorMap ? frame->ColorMap : gif->SColorMap;
    if (!palette) return picture_is_damaged("GIF", "no palette");
    int width = MAX(gif->SWidth, frame->Left + frame->Width),
        height = MAX(gif->SHeight, frame->Top + frame->Height);
    if (!picture_check_size(frame->Width, frame->Height) ||
        !picture_allocate(p, width, height, 4, 1))
        return false;
    for (const struct pass *pass = frame->Interlace ? interlaced : plain; pass->step; pass++)
        for (int y = pass->first; y < frame->Height; y += pass->step)
            if (!read_row(gif, palette, clear_index,
                          picture_stored_row(p, frame->Top + y) + 4 * (size_t)frame->Left))
                return false;
    return true;
}

static bool read_gif(GifFileType *gif, picture *p) {
    GraphicsControlBlock control = {.TransparentColor = NO_TRANSPARENT_COLOR};
    p->frames = 0;
    /* Some writers leave out the last record, which only says that it is the last. */
    for (GifRecordType record;
         DGifGetRecordType(gif, &record) && record != TERMINATE_RECORD_TYPE;) {
        if (record == EXTENSION_RECORD_TYPE) {
            if (!read_extension(gif, &control)) return false;
            continue;
        }
        if (!DGifGetImageDesc(gif)) return refuse(gif);
        if (!(p->frames ? skip_frame(gif) : read_frame(gif, control.TransparentColor, p)))
            return false;
        p->frames++;
    }
    return p->frames || refuse(gif);
}

bool decode_gif(bytes file, picture *p) {
    cursor source = {file};
    int error = 0;
    GifFileType *gif = DGifOpen(&source, on_read, &error);
    if (!gif) return explain(&source, error);
    bool ok = read_gif(gif, p);
    DGifCloseFile(gif, NULL);
    return ok;
}
