/* Decodes a WAV file, and resamples it. libsndfile is not instrumented, so this tests the
 * command's use of it. */
#include "cli/sound.h"
#include "fuzz.h"

enum { RATE = 16000, WORTH_RESAMPLING = 64 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 12 || memcmp(data + 8, "WAVE", 4) != 0) return 0;
    sound s = {0};
    if (decode_sndfile((bytes){(uint8_t *)data, size}, &s)) {
        REQUIRE(s.count && s.count <= s.room && s.rate && s.channels);
        if (s.count <= WORTH_RESAMPLING && sound_set_rate(&s, RATE))
            REQUIRE(s.count && s.rate == RATE);
    }
    free(s.samples);
    return 0;
}
