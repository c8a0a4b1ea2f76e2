/* The operands of the detection operations that give one result for each box. */
#ifndef NNPORT_OPS_FAMILIES_REGION_H
#define NNPORT_OPS_FAMILIES_REGION_H

#include "ops/common/operands.h"

/* The layout flag is the last, and only ROI_ALIGN has numbers of samples. */
enum {
    ROI_BOXES = INPUT + 1,
    ROI_BATCH_INDICES,
    ROI_OUTPUT_HEIGHT,
    ROI_OUTPUT_WIDTH,
    ROI_STRIDE_HEIGHT,
    ROI_STRIDE_WIDTH,
    ROI_SAMPLES_HEIGHT,
    ROI_SAMPLES_WIDTH,
};
enum { TRANSFORM_BOXES, TRANSFORM_DELTAS, TRANSFORM_BATCH_INDICES, TRANSFORM_IMAGE_SIZES };
enum { HEATMAP_MAPS, HEATMAP_BOXES, HEATMAP_NCHW };
enum { HEATMAP_OUT_SCORES, HEATMAP_OUT_KEYPOINTS };

#endif
