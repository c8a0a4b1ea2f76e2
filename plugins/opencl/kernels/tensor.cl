/* Reading and writing tensors. Nothing touches memory past a tensor's end.
 *
 * Kernels that wait on memory take element types as arguments: all work-items branch alike, and one
 * program serves every type. The products fix theirs when they are built. The build gives SIDE, the
 * root of a work-group's size. */
#define GROUP (SIDE * SIDE)
#define INLINE static inline __attribute__((always_inline))
#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

/* The structs come in buffers: by value, some implementations expect another size. */
#define KERNEL(name, parameters)                                                            \
    kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void name(                    \
        global uchar *port0, global uchar *port1, global uchar *port2, global uchar *port3, \
        global uchar *port4, global uchar *port5, constant formats *restrict all,           \
        constant parameters *restrict p)
#define MEMORY(i) \
    (i == 0 ? port0 : i == 1 ? port1 : i == 2 ? port2 : i == 3 ? port3 : i == 4 ? port4 : port5)
#define TYPED_PORT(i, type) tensor_at(MEMORY(i), all->of[i], type)
#define PORT(i) TYPED_PORT(i, all->of[i].type)

typedef struct {
    global uchar *data;
    int type, flip, zero;
    float scale;
} tensor;

#define AS(type, t) ((global type *)(t).data)

INLINE tensor tensor_at(global uchar *memory, format f, int type) {
    const tensor t = {memory + (size_t)f.block * BLOCK, type, f.flip, f.zero, f.scale};
    return t;
}

/* An element less its zero point. */
INLINE float centred(tensor t, int at) {
    switch (t.type) {
    case FLOAT: return AS(float, t)[at];
    case HALF: return vload_half(at, AS(half, t));
    case BYTE: return (t.data[at] ^ t.flip) - t.zero;
    case BOOL: return t.data[at] != 0;
    default: return AS(int, t)[at];
    }
}

/* 0, 1, 2 and 3, held below `count`. Oclgrind 21.10 gets integer vectors wrong if min()
 * has a scalar. */
INLINE int4 up_to(int count) { return min((int4)(0, 1, 2, 3), (int4)(count - 1)); }

/* Whether four elements are one vector. It must be aligned: vload4() would leave a GPU to fetch
 * them one by one. */
INLINE bool is_vector(int at, int step, int count) { return step == 1 && count >= 4 && !(at & 3); }

/* Four elements `step` apart. If only `count` exist, the last is repeated. */
INLINE float4 centred4(tensor t, int at, int step, int count) {
    if (is_vector(at, step, count)) {
        if (t.type == FLOAT) return AS(float4, t)[at >> 2];
        if (t.type == HALF) return vloada_half4(at >> 2, AS(half, t));
        if (t.type == BYTE)
            return convert_float4((convert_int4(AS(uchar4, t)[at >> 2]) ^ t.flip) - t.zero);
    }
    const int4 i = at + step * up_to(count);
    return (float4)(centred(t, i.x), centred(t, i.y), centred(t, i.z), centred(t, i.w));
}

INLINE float load(tensor t, int at) { return centred(t, at) * t.scale; }
INLINE float4 load4(tensor t, int at, int step, int count) {
    return centred4(t, at, step, count) * t.scale;
}

/* The nearest byte before its flip. Halves go away from zero, and NaN gives the largest. */
#define QUANTISE(value, f) fmax(fmin(round((value) / (f).scale) + (float)(f).zero, 255.0f), 0.0f)

INLINE void store(tensor t, int at, float value) {
    switch (t.type) {
    case FLOAT: AS(float, t)[at] = value; break;
    case HALF: vstore_half_rte(value, at, AS(half, t)); break;
    case BYTE: t.data[at] = (int)QUANTISE(value, t) ^ t.flip; break;
    case BOOL: t.data[at] = value != 0; break;
    default: AS(int, t)[at] = value >= 0x1p31f ? INT_MAX : (int)fmax(value, -0x1p31f);
    }
}

INLINE void store4(tensor t, int at, int step, int count, float4 value) {
    const bool whole = is_vector(at, step, count);
    if (whole && t.type == FLOAT)
        AS(float4, t)[at >> 2] = value;
    else if (whole && t.type == HALF)
        vstorea_half4_rte(value, at >> 2, AS(half, t));
    else if (whole && t.type == BYTE)
        AS(uchar4, t)[at >> 2] = convert_uchar4(convert_int4(QUANTISE(value, t)) ^ t.flip);
    else
        for (int i = 0; i < min(count, 4); i++, value = value.yzwx)
            store(t, at + i * step, value.x);
}

/* Unlike clamp(), this keeps a NaN. */
INLINE float4 limited(float4 x, bounds b) {
    return x < b.low ? (float4)b.low : x > b.high ? (float4)b.high : x;
}

INLINE float4 hard_swish(float4 x) { return x * clamp(x + 3, 0.0f, 6.0f) / 6; }

INLINE int quads_in(int count) { return (count + 3) / 4; }

/* Takes the next digit, of that base, off an index. */
INLINE int digit(int *index, int base) {
    const int remainder = *index % base;
    *index /= base;
    return remainder;
}
