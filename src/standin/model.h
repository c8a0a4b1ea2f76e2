/* A model is a file's modules: one for each thread count and device that interpreters ask for. */
#ifndef NNPORT_STANDIN_MODEL_H
#define NNPORT_STANDIN_MODEL_H

#include <nnport/module.h>

#include "report.h"

/* `threads` may be 0 and `device` empty, for the defaults. */
TfLiteStatus nnport_model_session(TfLiteModel *model, uint32_t threads, const char *device,
                                  reporter to, nnport_session **session);

#endif
