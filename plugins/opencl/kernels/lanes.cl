/* Reductions and normalisations along one axis. */

/* A work-item's share of a lane: elements `part`, `part + parts` and so on. Neighbouring work-items
 * read neighbouring memory: they share a lane if its elements are adjacent, and otherwise have
 * neighbouring lanes. */
typedef struct {
    int lane, first, length; /* past the last lane, the length is 0 */
    int part, leader, gap;   /* the local id of part 0, and from one part's to the next */
} share;

INLINE share share_of(constant lanes *p) {
    const int id = get_local_id(0), side_by_side = GROUP / p->parts,
              gap = p->inner == 1 ? 1 : side_by_side;
    const int lane =
        get_group_id(0) * side_by_side + (p->inner == 1 ? id / p->parts : id % side_by_side);
    const int part = id / gap % p->parts,
              first = lane / p->inner * p->length * p->inner + lane % p->inner;
    const share s = {lane, first, lane < p->count ? p->length : 0, part, id - part * gap, gap};
    return s;
}

#define EACH_ELEMENT(j) for (int j = s.part; j < s.length; j += p->parts)
#define ELEMENT(j) load(PORT(A), s.first + (j)*p->inner)

INLINE float neutral(int operation) {
    return operation == MUL       ? 1
           : operation == MAXIMUM ? -INFINITY
           : operation == MINIMUM ? INFINITY
                                  : 0;
}

INLINE float fold(int operation, float a, float b) {
    switch (operation) {
    case MUL: return a * b;
    case MAXIMUM: return b > a || isnan(b) ? b : a;
    case MINIMUM: return b < a || isnan(b) ? b : a;
    default: return a + b;
    }
}

/* Gives every part of a lane the fold of all their values. The whole work-group must call it. */
INLINE float fold_parts(int operation, float mine, share s, int parts, local float *partial) {
    partial[get_local_id(0)] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    float whole = partial[s.leader];
    for (int i = 1; i < parts; i++) whole = fold(operation, whole, partial[s.leader + i * s.gap]);
    return whole;
}

KERNEL(reduce, lanes) {
    local float partial[GROUP];
    const share s = share_of(p);
    float total = neutral(p->operation);
    EACH_ELEMENT(j) total = fold(p->operation, total, ELEMENT(j));
    total = fold_parts(p->operation, total, s, p->parts, partial);
    if (s.lane < p->count && !s.part)
        store(PORT(Y), s.lane, p->operation == MEAN ? total / p->length : total);
}

/* The lowest index of the largest element times `gain`. A NaN wins only at index 0. */
KERNEL(find_largest, lanes) {
    local float values[GROUP];
    local int indices[GROUP];
    const share s = share_of(p);
    float best = s.length ? ELEMENT(0) * p->gain : 0;
    int index = 0;
    EACH_ELEMENT(j) {
        const float value = ELEMENT(j) * p->gain;
        if (value > best) {
            best = value;
            index = j;
        }
    }
    values[get_local_id(0)] = best;
    indices[get_local_id(0)] = index;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (s.part || !s.length) return;
    for (int i = s.leader; i < s.leader + p->parts * s.gap; i += s.gap)
        if (values[i] > best || (values[i] == best && indices[i] < index)) {
            best = values[i];
            index = indices[i];
        }
    AS(int, PORT(Y))[s.lane] = index;
}

/* Finds a centre, sums something of each element's distance from it, and scales the
 * distances by that. */
KERNEL(normalise, lanes) {
    local float centres[GROUP], sums[GROUP];
    const share s = share_of(p);
    const bool exponential = p->operation == SOFTMAX || p->operation == LOG_SOFTMAX;
    const int centring = exponential ? MAXIMUM : ADD;
    float centre = neutral(centring), sum = 0;
    if (p->operation != UNIT_LENGTH) EACH_ELEMENT(j) centre = fold(centring, centre, ELEMENT(j));
    centre = fold_parts(centring, centre, s, p->parts, centres) / (exponential ? 1 : p->length);
    EACH_ELEMENT(j) {
        const float distance = ELEMENT(j) - centre;
        sum += exponential ? exp(distance * p->gain) : distance * distance;
    }
    sum = fold_parts(ADD, sum, s, p->parts, sums);
    const float divisor = p->operation == UNIT_LENGTH
                              ? (sqrt(sum) < p->epsilon ? p->epsilon : sqrt(sum))
                          : p->operation == STANDARDISE ? sqrt(sum / p->length + p->epsilon)
                                                        : 1;
    const float offset = p->operation == LOG_SOFTMAX ? -log(sum) : p->offset;
    EACH_ELEMENT(j) {
        const float y = (ELEMENT(j) - centre) * p->gain / divisor + offset;
        store(PORT(Y), s.first + j * p->inner, p->operation == SOFTMAX ? exp(y) / sum : y);
    }
}

KERNEL(local_response, lanes) {
    const share s = share_of(p);
    EACH_ELEMENT(j) {
        float squares = 0;
        for (int k = max(j - p->radius, 0); k < min(j + p->radius + 1, s.length); k++)
            squares += ELEMENT(k) * ELEMENT(k);
        store(PORT(Y), s.first + j * p->inner,
              ELEMENT(j) * pow(p->offset + p->gain * squares, -p->power));
    }
}
