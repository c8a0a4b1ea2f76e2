/* Depthwise convolution. A work-item makes four channels of a few neighbouring pixels, which share
 * each weight. */
KERNEL(depthwise, product) {
    const operands t = OPERANDS;
    int image = get_global_id(0);
    const int channel = 4 * digit(&image, quads_in(p->columns)), count = p->columns - channel;
    const int left = DEPTHWISE_COLUMNS *
                     digit(&image, (p->across.outputs + DEPTHWISE_COLUMNS - 1) / DEPTHWISE_COLUMNS);
    const int pixel = image * p->across.outputs + left, row = digit(&image, p->down.outputs);
    if (pixel >= p->rows) return;

    sum4 totals[DEPTHWISE_COLUMNS];
    EACH (i, DEPTHWISE_COLUMNS) totals[i] = 0;
    for (int u = 0; u < p->down.taps; u++) {
        const int r = row * p->down.stride - p->down.head + u * p->down.dilation;
        if ((uint)r >= p->down.size) continue;
        const int line = (image * p->down.size + r) * p->across.size;
        for (int v = 0; v < p->across.taps; v++) {
            const sum4 w = convert_sum4(
                centred4(t.w, (u * p->across.taps + v) * p->columns + channel, 1, count));
            EACH (i, DEPTHWISE_COLUMNS) {
                const uint c =
                    (uint)(left + i) * p->across.stride - p->across.head + v * p->across.dilation;
                if (c < p->across.size)
                    totals[i] +=
                        convert_sum4(centred4(t.x, (line + c) * p->columns + channel, 1, count)) *
                        w;
            }
        }
    }
    const channels c = channels_at(t, channel, count);
    for (int i = 0; i < min((int)DEPTHWISE_COLUMNS, p->across.outputs - left); i++) {
        finish(p, t, c, totals[0], (pixel + i) * p->columns + channel, count);
        EACH (j, DEPTHWISE_COLUMNS - 1) totals[j] = totals[j + 1];
    }
}
