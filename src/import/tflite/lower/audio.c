/* The front end of keyword spotters: a spectrogram, and its mel-frequency cepstrum. */
#include <math.h>

#include "import/tflite/lower/custom.h"

/* [channels, samples] as [channels, frames, length]. Seen as rows of one stride, a frame is a few
 * rows side by side. */
static value *frames_of(net *n, value *sound, int32_t frames, int32_t length, int32_t stride) {
    const int32_t channels = nnport_dim(n, sound, 0), samples = nnport_dim(n, sound, 1);
    if (frames == 1) stride = length;
    const int32_t pieces = (length - 1) / stride + 1;
    const int32_t needed = to_int((frames - 1.0 + pieces) * stride);
    sound = needed > samples ? nnport_pad_along(n, sound, 1, 0, needed - samples)
                             : nnport_slice_along(n, sound, 1, 0, needed);
    value *rows = RESHAPE(n, sound, channels, -1, stride);
    value **parts = NEW(n->scope, value *, (size_t)pieces);
    for (int32_t i = 0; i < pieces; i++) parts[i] = nnport_slice_along(n, rows, 1, i, frames);
    return nnport_slice_along(n, nnport_join(n, NULL, 2, parts, (uint32_t)pieces), 2, 0, length);
}

static value *periodic_hann_window(net *n, int32_t length) {
    float *weights;
    value *window = nnport_constant(n, OF_TYPE(F32), SHAPE((uint32_t)length), (void *)&weights);
    for (int32_t i = 0; i < length; i++)
        weights[i] = (float)(0.5 - 0.5 * cos(2 * M_PI * i / length));
    return window;
}

static value *spectrogram(net *n, site *op) {
    enum { LONGEST_WINDOW = 1 << 20 };
    const flat_bytes options = custom_options(op);
    const int32_t length = flex_int(&options, "window_size", 0);
    const int32_t stride = flex_int(&options, "stride", 0);
    if (length < 2 || length > LONGEST_WINDOW || stride < 1)
        REFUSE(n->scope,
               "expected a window_size from 2 to %d and a stride of at least 1, found %d and %d",
               LONGEST_WINDOW, length, stride);
    value *sound = input(n, op, 0);
    expect_rank(n, sound, 2, "the sound");
    const int32_t samples = nnport_dim(n, sound, 0), channels = nnport_dim(n, sound, 1);
    const int32_t frames = samples < length ? 0 : (samples - length) / stride + 1;
    const int32_t padded = 2 << (31 - __builtin_clz((uint32_t)length - 1));
    value *shape = INTS(n, channels, frames, padded / 2 + 1);
    if (!frames || !channels) return filled(n, sound, shape, 0);

    value *x = frames_of(n, EMIT(n, NN(TRANSPOSE), sound, INTS(n, 1, 0)), frames, length, stride);
    x = nnport_pad_along(n, multiply(n, x, periodic_hann_window(n, length)), 2, 0, padded - length);
    value *parts[] = {nnport_net_value(n, x), nnport_net_value(n, x)};
    nnport_net_add(n, NNPORT_OP_RFFT2D, VALUES(expand_dims(n, x, 2)), parts, 2);
    value *power = add(n, multiply(n, parts[0], parts[0]), multiply(n, parts[1], parts[1]));
    power = nnport_reshape(n, power, shape);
    return flex_int(&options, "magnitude_squared", 0) ? power : EMIT(n, NN(SQRT), power);
}

static double mel_of(double hertz) { return 1127 * log1p(hertz / 700); }

typedef struct {
    int32_t bands, bins;
    int32_t lowest, highest, sample_rate; /* in hertz: LiteRT drops the fractions */
} filter_bank;

/* [bins, bands]: triangles that are evenly spaced in mel, and each reach to their neighbours'
 * peaks. */
static value *mel_filters(net *n, filter_bank bank) {
    const double low = mel_of(bank.lowest);
    const double spacing = (mel_of(bank.highest) - low) / (bank.bands + 1.0);
    const double hertz_per_bin = 0.5 * bank.sample_rate / (bank.bins - 1);
    const int32_t first = to_int(1.5 + bank.lowest / hertz_per_bin);
    const int32_t last = MIN(to_int(bank.highest / hertz_per_bin), bank.bins - 1);
    float *weights;
    value *filters = nnport_constant(
        n, OF_TYPE(F32), SHAPE((uint32_t)bank.bins, (uint32_t)bank.bands), (void *)&weights);
    for (int32_t bin = first; bin <= last; bin++) {
        const double place = (mel_of(bin * hertz_per_bin) - low) / spacing - 1;
        for (int32_t band = 0; band < bank.bands; band++)
            weights[(size_t)bin * bank.bands + band] = (float)fmax(0, 1 - fabs(place - band));
    }
    return filters;
}

/* [bands, count]: the first terms of a DCT-II. */
static value *cosines(net *n, int32_t bands, int32_t count) {
    float *entries;
    value *matrix =
        nnport_constant(n, OF_TYPE(F32), SHAPE((uint32_t)bands, (uint32_t)count), (void *)&entries);
    for (int32_t band = 0; band < bands; band++)
        for (int32_t k = 0; k < count; k++)
            *entries++ = (float)(sqrt(2.0 / bands) * cos(M_PI / bands * k * (band + 0.5)));
    return matrix;
}

static value *cepstrum(net *n, site *op) {
    enum { POWER, SAMPLE_RATE };
    enum { MOST_BANDS = 1024 };
    const flat_bytes options = custom_options(op);
    value *power = input(n, op, POWER), *plain = bool_scalar(n, false);
    expect_rank(n, power, 3, "the spectrogram");
    const filter_bank bank = {
        .bands = flex_int(&options, "filterbank_channel_count", 0),
        .bins = nnport_dim(n, power, 2),
        .lowest = flex_int(&options, "lower_frequency_limit", 0),
        .highest = flex_int(&options, "upper_frequency_limit", 0),
        .sample_rate = int_at(n, stored_input(n, op, SAMPLE_RATE), 0, "the sample rate"),
    };
    const int32_t count = flex_int(&options, "dct_coefficient_count", 0);
    if (count < 1 || count > bank.bands || bank.bands > MOST_BANDS)
        REFUSE(n->scope,
               "expected 1 <= dct_coefficient_count <= filterbank_channel_count <= %d, found %d "
               "and %d",
               MOST_BANDS, count, bank.bands);
    if (bank.lowest < 0 || bank.highest <= bank.lowest)
        REFUSE(n->scope, "expected rising frequency limits from 0 up, found %d and %d", bank.lowest,
               bank.highest);
    if (bank.sample_rate < 1 || bank.bins < 2)
        REFUSE(n->scope, "expected a sample rate above 0 and at least 2 bins, found %d and %d",
               bank.sample_rate, bank.bins);
    value *bands =
        EMIT(n, NN(BATCH_MATMUL), EMIT(n, NN(SQRT), power), mel_filters(n, bank), plain, plain);
    value *logs = EMIT(n, NN(LOG), EMIT(n, NN(MAXIMUM), bands, nnport_literal(n, bands, 1e-12)));
    return EMIT(n, NN(BATCH_MATMUL), logs, cosines(n, bank.bands, count), plain, plain);
}

const operator_row nnport_lower_audio[] = {
    {TFL_CUSTOM, spectrogram, .custom = "AudioSpectrogram"},
    {TFL_CUSTOM, cepstrum, .custom = "Mfcc"},
    {0},
};
