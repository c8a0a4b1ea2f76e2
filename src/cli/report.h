/* Outputs and findings, as text and as JSON. */
#ifndef NNPORT_CLI_REPORT_H
#define NNPORT_CLI_REPORT_H

#include "findings.h"

/* The findings; or without any, the outputs. */
void report_print(outputs from, const findings *f);
/* Adds both to an object. */
void report_add_json(outputs from, const findings *f, json_t *object);

#endif
