#include "sound.h"

#include <inttypes.h>
#include <soxr.h>

enum { MAX_SAMPLES = 1 << 28, MAX_UPSAMPLING = 64, MAX_DOWNSAMPLING = 4096 };

bool sound_check_length(uint64_t frames) {
    return frames <= MAX_SAMPLES ||
           fail("expected at most %d samples, found %" PRIu64, MAX_SAMPLES, frames);
}

bool sound_append(sound *s, const float *frames, size_t count) {
    if (s->count + count > MAX_SAMPLES)
        return fail("expected at most %d samples, found more", MAX_SAMPLES);
    if (s->count + count > s->room) {
        s->room = MIN(2 * (s->count + count), (size_t)MAX_SAMPLES);
        s->samples = must(realloc(s->samples, s->room * sizeof *s->samples));
    }
    for (size_t i = 0; i < count; i++) {
        double sum = 0;
        for (uint32_t c = 0; c < s->channels; c++) sum += frames[i * s->channels + c];
        s->samples[s->count + i] = (float)(sum / s->channels);
    }
    s->count += count;
    return true;
}

bool sound_check_end(const sound *s, uint64_t stated_frames) {
    if (s->count < stated_frames)
        return fail("truncated or damaged: expected %" PRIu64 " samples, found %zu", stated_frames,
                    s->count);
    return s->count || fail("expected samples, found none");
}

bool sound_set_rate(sound *s, uint32_t rate) {
    if (rate == s->rate) return true;
    if (rate > (uint64_t)MAX_UPSAMPLING * s->rate)
        return fail("expected at least 1/%d of the model's rate of %u Hz, found %u Hz",
                    MAX_UPSAMPLING, rate, s->rate);
    if (s->rate > (uint64_t)MAX_DOWNSAMPLING * rate)
        return fail("expected at most %d times the model's rate of %u Hz, found %u Hz",
                    MAX_DOWNSAMPLING, rate, s->rate);
    uint64_t room = ((uint64_t)s->count * rate + s->rate - 1) / s->rate;
    if (!sound_check_length(room)) return fail("at %u Hz: %s", rate, failure());
    float *changed = zeroed(room, sizeof *changed);
    size_t count = 0;
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    soxr_error_t error = soxr_oneshot(s->rate, rate, 1, s->samples, s->count, NULL, changed, room,
                                      &count, NULL, &quality, NULL);
    free(s->samples);
    *s = (sound){.samples = changed,
                 .count = MAX(count, (size_t)1),
                 .room = room,
                 .rate = rate,
                 .channels = s->channels};
    return !error || fail("cannot resample: %s", error);
}
