/* One operation written as a line of text, so that tests of the table can be tables themselves:
 *
 *     CONV_2D u8[1,?,5,3]@0.5,128 pc8[8,3,3,3]@0 i32[8] 1 2 2 0 -> u8@1,0
 *
 * A tensor is a type, then its shape if the rank is known, then @scale,zero point (or @channelDim),
 * then =values for a constant or ! if it is omitted. {1,2} is short for i32[2]=1,2. Scalars are 3,
 * 0.5, true and false. A ? is declared unknown and turns out to be 0. The word "extended" may come
 * first. */
#ifndef NNPORT_TESTS_NOTATION_H
#define NNPORT_TESTS_NOTATION_H

#include <stdint.h>

typedef struct {
    /* The outputs' shapes; or "add: ", "failed: " (OP_FAILED) or "bad data: " and the reason. */
    char result[600];
    char parameters[200]; /* the values of the normal form's integer and boolean parameters */
    int64_t level;
} outcome;

outcome try_operation(const char *line);

#endif
