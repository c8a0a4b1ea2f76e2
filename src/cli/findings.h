/* What a run's outputs mean: the best classes, boxes around objects, or a mask. */
#ifndef NNPORT_CLI_FINDINGS_H
#define NNPORT_CLI_FINDINGS_H

#include "labels.h"
#include "results.h"

typedef enum { FOUND_NOTHING, FOUND_CLASSES, FOUND_BOXES, FOUND_MASK } findings_kind;

typedef struct {
    uint32_t index;    /* of the class */
    const char *label; /* NULL if it has none */
    double score;      /* for a mask, the class's share of the pixels */
    double box[4];     /* left, top, right, bottom, as fractions of the picture */
} finding;

typedef struct {
    findings_kind kind;
    finding *items; /* the best first */
    size_t count;
    size_t rows;                             /* of classes; each has an equal share of the items */
    uint32_t *mask, mask_width, mask_height; /* each pixel's class */
} findings;

typedef enum { CHANNELS_UNSTATED, CHANNELS_FIRST, CHANNELS_LAST } channel_place;

typedef struct {
    const labels *labels;
    uint32_t labelled_output; /* the one to try first */
    bool expect_mask;
    channel_place mask_channels;
    bool average_rows;
    uint32_t top;     /* how many classes to keep */
    double threshold; /* for boxes, and for a mask of one class */
} findings_options;

/* Fails if there are labels and no output that they fit. Free the findings afterwards, after a
 * failure too. */
bool findings_read(const model *m, outputs from, const findings_options *options, findings *f);
void findings_free(findings *f);

#endif
