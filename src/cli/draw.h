#ifndef NNPORT_CLI_DRAW_H
#define NNPORT_CLI_DRAW_H

#include "findings.h"
#include "picture.h"

/* Stages the picture with the findings drawn on it: a JPEG if `path` is named as one, and
 * otherwise a PNG. */
bool draw_findings(const picture *p, const findings *f, const char *path);

#endif
