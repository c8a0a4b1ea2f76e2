#include "ops/common/fingerprint.h"

static const uint64_t K0 = 0xc3a5c85c97cb3127, K1 = 0xb492b66fbe98f273, K2 = 0x9ae16a3b2f90404f;

static uint64_t load32(const uint8_t *p) {
    return p[0] | (uint64_t)p[1] << 8 | (uint64_t)p[2] << 16 | (uint64_t)p[3] << 24;
}
static uint64_t load64(const uint8_t *p) { return load32(p) | load32(p + 4) << 32; }
static uint64_t ror(uint64_t v, int n) { return v >> n | v << (64 - n); }
static uint64_t mix(uint64_t v) { return v ^ v >> 47; }
static uint64_t fold(uint64_t u, uint64_t v, uint64_t m) {
    return mix((v ^ mix((u ^ v) * m)) * m) * m;
}

static uint64_t hash_up_to_64(const uint8_t *p, size_t n) {
    const uint64_t m = K2 + 2 * n;
    const uint8_t *end = p + n;
    if (n < 8) return fold(n + 8 * load32(p), load32(end - 4), m);
    if (n <= 16) {
        const uint64_t a = load64(p) + K2, b = load64(end - 8);
        return fold(ror(b, 37) * m + a, (ror(a, 25) + b) * m, m);
    }
    const uint64_t a = load64(p) * (n <= 32 ? K1 : K2), b = load64(p + 8), c = load64(end - 8) * m;
    const uint64_t y = ror(a + b, 43) + ror(c, 30) + load64(end - 16) * K2;
    const uint64_t z = fold(y, a + ror(b + K2, 18) + c, m);
    if (n <= 32) return z;
    const uint64_t e = load64(p + 16) * m, f = load64(p + 24), g = (y + load64(end - 32)) * m;
    return fold(ror(e + f, 43) + ror(g, 30) + (z + load64(end - 24)) * m, e + ror(f + a, 18) + g,
                m);
}

typedef struct {
    uint64_t x, y, z, v[2], w[2];
} hash_state;

static void absorb_32(uint64_t pair[2], const uint8_t *p, uint64_t a, uint64_t b) {
    const uint64_t t = a + load64(p), u = t + load64(p + 8) + load64(p + 16), last = load64(p + 24);
    pair[0] = u + last;
    pair[1] = ror(b + t + last, 21) + ror(u, 44) + t;
}

static void absorb_64(hash_state *s, const uint8_t *p, uint64_t m, uint64_t k) {
    const uint64_t x = (ror(s->x + s->y + s->v[0] + load64(p + 8), 37) * m) ^ (k * s->w[1]);
    const uint64_t y = ror(s->y + s->v[1] + load64(p + 48), 42) * m + k * s->v[0] + load64(p + 40);
    const uint64_t z = ror(s->z + s->w[0], 33) * m;
    absorb_32(s->v, p, s->v[1] * m, x + s->w[0]);
    absorb_32(s->w, p + 32, z + s->w[1], y + load64(p + 16));
    s->x = z;
    s->y = y;
    s->z = x;
}

uint64_t nnport_fingerprint64(const uint8_t *bytes, size_t length) {
    if (length <= 64) return hash_up_to_64(bytes, length);
    hash_state s = {.x = 81 * K2 + load64(bytes), .y = 81 * K1 + 113};
    s.z = mix(s.y * K2 + 113) * K2;
    for (size_t at = 0; at + 64 < length; at += 64) absorb_64(&s, bytes + at, K1, 1);
    const uint64_t m = K1 + 2 * (s.z & 255);
    s.w[0] += (length - 1) & 63;
    s.v[0] += s.w[0];
    s.w[0] += s.v[0];
    absorb_64(&s, bytes + length - 64, m, 9);
    return fold(fold(s.v[0], s.w[0], m) + mix(s.y) * K0 + s.z, fold(s.v[1], s.w[1], m) + s.x, m);
}
