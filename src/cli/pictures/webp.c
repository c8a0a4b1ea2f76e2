/* WebP, through libwebp. An animation's first frame lies on a clear canvas. */
#include "decoder.h"

#include <webp/decode.h>
#include <webp/demux.h>

static bool read_first_frame(const WebPDemuxer *parts, picture *p) {
    if (!picture_allocate(p, WebPDemuxGetI(parts, WEBP_FF_CANVAS_WIDTH),
                          WebPDemuxGetI(parts, WEBP_FF_CANVAS_HEIGHT), 4, 1))
        return false;
    WebPIterator frame;
    if (!WebPDemuxGetFrame(parts, 1, &frame)) return picture_is_damaged("WebP", "no frame");
    p->frames = frame.num_frames;
    uint8_t *corner = picture_stored_row(p, frame.y_offset) + 4 * (size_t)frame.x_offset;
    size_t room = picture_stored_row(p, p->height) - corner;
    bool ok = WebPDecodeRGBAInto(frame.fragment.bytes, frame.fragment.size, corner, room,
                                 (int)picture_stride(p));
    WebPDemuxReleaseIterator(&frame);
    return ok || picture_is_damaged("WebP", "its pixels do not decode");
}

bool decode_webp(bytes file, picture *p) {
    WebPDemuxer *parts = WebPDemux(&(WebPData){file.data, file.length});
    if (!parts) return picture_is_damaged("WebP", "its chunks do not add up");
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(parts, "EXIF", 1, &exif))
        picture_read_exif(p, exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
    bool ok = read_first_frame(parts, p);
    WebPDemuxDelete(parts);
    return ok;
}
