/* MP3, through libmpg123. libsndfile would stop at an estimate of the length, and has no MP3 before
 * version 1.1. */
#include "cli/sound.h"

#include <mpg123.h>

enum { BLOCK_SAMPLES = 1 << 12 };

static bool refuse(mpg123_handle *mp3) {
    return fail("expected a whole MP3 sound, found a damaged or unusual one (%s)",
                mpg123_strerror(mp3));
}

static bool take_format(mpg123_handle *mp3, sound *s) {
    long rate;
    int channels, encoding;
    if (mpg123_getformat(mp3, &rate, &channels, &encoding)) return refuse(mp3);
    if (s->count && rate != s->rate)
        return fail("expected one sample rate, found %u Hz and then %ld", s->rate, rate);
    s->rate = (uint32_t)rate;
    s->channels = channels;
    return true;
}

static bool read_mp3(mpg123_handle *mp3, bytes file, sound *s) {
    if (mpg123_param(mp3, MPG123_ADD_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS,
                     0) ||
        mpg123_open_feed(mp3) || mpg123_feed(mp3, file.data, file.length))
        return refuse(mp3);
    off_t stated = 0; /* by a first frame that describes the others, if there is one */
    for (int result = MPG123_OK; result != MPG123_NEED_MORE && result != MPG123_DONE;) {
        float block[BLOCK_SAMPLES];
        size_t length;
        result = mpg123_read(mp3, block, sizeof block, &length);
        if (length && !sound_append(s, block, length / sizeof *block / s->channels)) return false;
        if (result == MPG123_NEW_FORMAT) {
            if (!take_format(mp3, s)) return false;
            if (!s->count) stated = MAX(mpg123_length(mp3), 0);
            if (!sound_check_length(stated)) return false;
        } else if (result != MPG123_OK && result != MPG123_NEED_MORE && result != MPG123_DONE) {
            return refuse(mp3);
        }
    }
    if (!s->rate) return fail("expected an MP3 sound, found no frame of one");
    return sound_check_end(s, stated);
}

bool decode_mp3(bytes file, sound *s) {
    mpg123_handle *mp3 = must(mpg123_new(NULL, NULL));
    bool ok = read_mp3(mp3, file, s);
    mpg123_delete(mp3);
    return ok;
}
