/* The readers of each kind of findings. One leaves them at FOUND_NOTHING if the outputs are not of
 * its kind, and fails if they are, but the labels do not fit. */
#ifndef NNPORT_CLI_FINDINGS_READER_H
#define NNPORT_CLI_FINDINGS_READER_H

#include "cli/findings.h"
#include "cli/naming.h"

bool read_boxes(const model *m, outputs from, const findings_options *o, findings *f);
bool read_mask(const model *m, outputs from, uint32_t output, const findings_options *o,
               findings *f);
bool read_classes(outputs from, uint32_t output, const findings_options *o, findings *f);

/* As naming_fit(), with a reason that names the output. Without labels, no class gets a name. */
bool name_classes_of(outputs from, uint32_t output, size_t classes, const labels *l, naming *n);
/* The best first. NaN is the worst score. */
void sort_findings(finding *items, size_t count);

#endif
