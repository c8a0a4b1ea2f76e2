/* The steps of by_lane.h where one instruction takes a step from a lane. The including file defines
 * it as LANE_MULTIPLY, without the lane's number. Its intrinsic would let the compiler spread the
 * lanes over registers and reorder the loop. */

#define LANE(n) \
    case n: __asm__ volatile(LANE_MULTIPLY "[" #n "]" : "+w"(sum) : "w"(weights), "w"(x)); break;

INLINE accumulator multiply_lane(accumulator sum, vi weights, vi x, const int lane) {
    switch (lane) { LANE(0) LANE(1) LANE(2) LANE(3) default : break; }
    return sum;
}

INLINE void take_steps(accumulator acc[][4], const vi x[], const char *w, const int steps,
                       const int rows, const int vecs) {
    vi next = vi_load(w); /* a vector ahead, for the cores that issue in order */
    EACH (step, steps)
        EACH (v, vecs) {
            const vi weights = next;
            if (step < steps - 1 || v < vecs - 1) next = vi_load(w += VEC_BYTES);
            EACH (r, rows) acc[r][v] = multiply_lane(acc[r][v], weights, x[r], step);
        }
}
