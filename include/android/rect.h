#ifndef ANDROID_RECT_H
#define ANDROID_RECT_H

#include <stdint.h>

/* It includes its left and top edges, and not the other two. */
typedef struct ARect {
    int32_t left, top, right, bottom;
} ARect;

#endif
