/* WAV, AIFF, CAF, FLAC and Ogg, through libsndfile. It reads what there is of a truncated file
 * without a word, and goes by a WAV sample's bits where its slot is wider, so those two are checked
 * here. */
#include "cli/cursor.h"
#include "cli/sound.h"

#include <inttypes.h>
#include <sndfile.h>

enum { BLOCK_SAMPLES = 1 << 14 };
/* A writer to a pipe cannot know the length, and states one of about 2 GiB or more. */
enum { UNKNOWN_LENGTH = 0x7f000000 };

typedef struct {
    cursor source;
    SF_INFO info;
    SNDFILE *handle;
} reader;

static sf_count_t on_size(void *source) { return (sf_count_t)((cursor *)source)->file.length; }
static sf_count_t on_seek(sf_count_t offset, int whence, void *source) {
    return cursor_seek(source, offset, whence);
}
static sf_count_t on_read(void *to, sf_count_t wanted, void *source) {
    return (sf_count_t)cursor_read(source, to, wanted);
}
static sf_count_t on_tell(void *source) { return (sf_count_t)((cursor *)source)->at; }

static bool refuse(const reader *r) {
    return fail("expected a whole sound, found a truncated, damaged or unusual one (%s)",
                sf_strerror(r->handle));
}

static bool open_reader(reader *r) {
    static SF_VIRTUAL_IO callbacks = {
        .get_filelen = on_size, .seek = on_seek, .read = on_read, .tell = on_tell};
    r->handle = sf_open_virtual(&callbacks, SFM_READ, &r->info, &r->source);
    return r->handle || refuse(r);
}

static bool read_samples(const reader *r, sound *s) {
    uint64_t stated = r->info.frames == SF_COUNT_MAX ? 0 : r->info.frames;
    if (!sound_check_length(stated)) return false;
    s->rate = r->info.samplerate;
    s->channels = r->info.channels;
    float block[BLOCK_SAMPLES];
    for (sf_count_t frames;
         (frames = sf_readf_float(r->handle, block, BLOCK_SAMPLES / r->info.channels)) > 0;) {
        if (sf_error(r->handle)) return refuse(r);
        if (!sound_append(s, block, frames)) return false;
    }
    return sound_check_end(s, stated);
}

/* Copies at most `*length` bytes of a chunk, and sets that to their number. Returns the length that
 * the chunk states, or 0 if there is none. */
static uint64_t read_chunk(reader *r, const char name[4], void *to, size_t *length) {
    SF_CHUNK_INFO chunk = {.id_size = 4};
    memcpy(chunk.id, name, 4);
    const SF_CHUNK_ITERATOR *found = sf_get_chunk_iterator(r->handle, &chunk);
    uint64_t stated = found && !sf_get_chunk_size(found, &chunk) ? chunk.datalen : 0;
    chunk.data = to;
    chunk.datalen = (unsigned)MIN(stated, *length);
    r->source.last_read = 0;
    if (chunk.datalen) sf_get_chunk_data(found, &chunk);
    *length = r->source.last_read;
    return stated;
}

/* ---- WAV samples in slots that are wider than they are, such as 24 bits in 4 bytes. ---- */

/* The format wants the padding in the low bytes, as zeros. ALSA's recorder has it in
 * the high ones. */
static bool find_padding(bytes data, size_t slot, size_t size, size_t *low_bytes) {
    bool low = true, high = true;
    for (const uint8_t *at = data.data; at + slot <= data.data + data.length; at += slot)
        for (size_t i = 0; i < slot - size; i++) {
            low &= !at[i];
            high &= !at[size + i] || (at[size + i] == 0xff && at[size - 1] & 0x80);
        }
    *low_bytes = low ? slot - size : 0;
    return low || high ||
           fail("expected samples of %zu bytes and padding in each WAV block (block_align), found "
                "%zu bytes in use",
                size, slot);
}

static bool read_padded(const reader *wav, bytes data, size_t slot, size_t size, sound *s) {
    static const int codings[] = {0, SF_FORMAT_PCM_U8, SF_FORMAT_PCM_16, SF_FORMAT_PCM_24,
                                  SF_FORMAT_PCM_32};
    size_t low_bytes, count = data.length / slot;
    if (!find_padding(data, slot, size, &low_bytes)) return false;
    for (size_t i = 0; i < count; i++)
        memmove(data.data + i * size, data.data + i * slot + low_bytes, size);
    reader packed = {.source = {{data.data, count * size}}, .info = wav->info};
    packed.info.format = SF_FORMAT_RAW | SF_ENDIAN_LITTLE | codings[size];
    if (!open_reader(&packed)) return false;
    bool ok = read_samples(&packed, s);
    sf_close(packed.handle);
    return ok;
}

static bool read_wav(reader *r, bytes data, sound *s) {
    enum {
        CODING = 0,
        BLOCK_ALIGN = 12,
        BITS = 14,
        EXTENDED_CODING = 24,
        PCM = 1,
        IEEE_FLOAT = 3,
        EXTENSIBLE = 0xfffe
    };
    uint8_t format[26] = {0};
    read_chunk(r, "fmt ", format, &(size_t){sizeof format});
    uint64_t coding = unsigned_at(format + CODING, 2, false);
    if (coding == EXTENSIBLE) coding = unsigned_at(format + EXTENDED_CODING, 2, false);
    size_t size = (unsigned_at(format + BITS, 2, false) + 7) / 8;
    size_t slot = unsigned_at(format + BLOCK_ALIGN, 2, false) / r->info.channels;
    if ((coding != PCM && coding != IEEE_FLOAT) || slot <= size) return read_samples(r, s);
    if (coding == PCM && size >= 1 && size <= 4) return read_padded(r, data, slot, size, s);
    return fail("expected %zu bytes for each sample of a WAV block (block_align), found %zu", size,
                slot);
}

/* ---- Whether a file is whole. ---- */

static bool check_length(uint64_t stated, size_t found) {
    if (stated <= found || stated >= UNKNOWN_LENGTH) return true;
    return fail("truncated: expected %" PRIu64 " bytes of samples, found %zu", stated, found);
}

static bool read_chunked(reader *r, const char name[4], sound *s) {
    enum { DS64_DATA_LENGTH = 8 };
    uint8_t sizes[16] = {0};
    bytes data = {zeroed(r->source.file.length, 1), r->source.file.length};
    uint64_t stated = read_chunk(r, name, data.data, &data.length);
    if (read_chunk(r, "ds64", sizes, &(size_t){sizeof sizes}))
        stated = unsigned_at(sizes + DS64_DATA_LENGTH, 8, false);
    data.length = MIN(data.length, stated);
    bool ok = check_length(stated, data.length) && read_wav(r, data, s);
    free(data.data);
    return ok;
}

/* libsndfile reads the first of a chain of streams, and takes any page as the last. */
static bool check_ogg_pages(bytes file) {
    enum { FLAGS = 5, SEGMENT_COUNT = 26, HEADER = 27, LAST_PAGE = 4 };
    bool ended = false;
    size_t at = 0;
    while (at + HEADER <= file.length && !memcmp(file.data + at, "OggS", 4)) {
        const uint8_t *page = file.data + at;
        if (ended) return fail("expected one stream in an Ogg file, found several");
        ended = page[FLAGS] & LAST_PAGE;
        at += HEADER + page[SEGMENT_COUNT];
        for (size_t i = 0; i < page[SEGMENT_COUNT] && at <= file.length; i++)
            at += page[HEADER + i];
    }
    return (ended && at <= file.length) ||
           fail("truncated or damaged: expected an Ogg stream's last page, found none");
}

static bool read_whole(reader *r, sound *s) {
    enum { W64_FILE_LENGTH = 16 };
    bytes file = r->source.file;
    switch (r->info.format & SF_FORMAT_TYPEMASK) {
    case SF_FORMAT_WAV:
    case SF_FORMAT_WAVEX:
    case SF_FORMAT_RF64:
    case SF_FORMAT_CAF: return read_chunked(r, "data", s);
    case SF_FORMAT_AIFF: return read_chunked(r, "SSND", s);
    case SF_FORMAT_W64:
        return check_length(unsigned_at(file.data + W64_FILE_LENGTH, 8, false), file.length) &&
               read_samples(r, s);
    case SF_FORMAT_OGG: return check_ogg_pages(file) && read_samples(r, s);
    default: return read_samples(r, s);
    }
}

bool decode_sndfile(bytes file, sound *s) {
    reader r = {.source = {file}};
    if (!open_reader(&r)) return false;
    bool ok = read_whole(&r, s);
    sf_close(r.handle);
    return ok;
}
