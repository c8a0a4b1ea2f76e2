/* AMX's instructions in plain C. They trap on shapes that do not fit, as the processor does. */
#include <string.h>

static struct {
    struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } config;
    uint8_t data[8][16][64];
} amx __attribute__((unused));

static inline size_t amx_rows(int r) {
    if (amx.config.palette != 1 || amx.config.rows[r] - 1u > 15 || amx.config.row_bytes[r] > 64)
        __builtin_trap();
    return amx.config.rows[r];
}

static inline void amx_load(int r, const char *from, ptrdiff_t pitch) {
    for (size_t i = 0; i < amx_rows(r); i++, from += pitch)
        memcpy(amx.data[r][i], from, amx.config.row_bytes[r]);
}

static inline void amx_store(int r, char *to, ptrdiff_t pitch) {
    for (size_t i = 0; i < amx_rows(r); i++, to += pitch)
        memcpy(to, amx.data[r][i], amx.config.row_bytes[r]);
}

static inline void amx_dot(int c, int a, int b) {
    const uint16_t *bytes = amx.config.row_bytes;
    if (amx_rows(c) != amx_rows(a) || bytes[c] != bytes[b] || bytes[a] != 4 * amx_rows(b))
        __builtin_trap();
    for (size_t i = 0; i < amx_rows(c); i++) {
        uint32_t sums[16];
        memcpy(sums, amx.data[c][i], sizeof sums);
        for (size_t k = 0; k < bytes[a]; k++)
            for (size_t n = 0; n < bytes[c] / 4u; n++)
                sums[n] += amx.data[a][i][k] * (int8_t)amx.data[b][k / 4][4 * n + k % 4];
        memcpy(amx.data[c][i], sums, sizeof sums);
    }
}

#define AMX_READ_CONFIG(shapes) memcpy(&(shapes), &amx.config, sizeof amx.config)
#define AMX_CONFIGURE(shapes) \
    (memset(&amx, 0, sizeof amx), memcpy(&amx.config, &(shapes), sizeof amx.config))
#define AMX_ZERO(r) memset(amx.data[r], 0, sizeof amx.data[r])
#define AMX_LOAD(r, from, pitch) amx_load(r, (const char *)(from), pitch)
#define AMX_STREAM AMX_LOAD
#define AMX_STORE(r, to, pitch) amx_store(r, (char *)(to), pitch)
#define AMX_DOT amx_dot
