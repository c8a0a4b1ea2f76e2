/* Test results as JUnit XML. */
#ifndef NNPORT_CLI_JUNIT_H
#define NNPORT_CLI_JUNIT_H

#include "text.h"

/* Each case is an object with a "name", an "operation", its "seconds" and an "outcome": "passed",
 * "failed" or "skipped". The last two have a "why", and a failure its "way" and the command to
 * "repeat" it. */
void junit_write(FILE *to, const char *suite, json_t *cases);

#endif
