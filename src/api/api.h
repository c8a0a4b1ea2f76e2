/* How an exported function refuses a call and records why. The macros return from it. */
#ifndef NNPORT_API_API_H
#define NNPORT_API_API_H

#include <android/NeuralNetworksExtensions.h>
#include <nnport/nnport.h>

#include "base/status.h"

/* Makes "function: reason" this thread's last error. */
void nnport_api_record(const char *function, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((cold));
/* Registers the built-in drivers and loads the plug-ins, the first time. */
void nnport_api_start(void);

#define REFUSE_IF(condition, code, ...)               \
    do {                                              \
        if (condition) {                              \
            nnport_api_record(__func__, __VA_ARGS__); \
            return ANEURALNETWORKS_##code;            \
        }                                             \
    } while (0)

#define NEED(pointer) REFUSE_IF(!(pointer), UNEXPECTED_NULL, "%s is NULL", #pointer)

/* For where a call stores a new object. It is cleared first, since clients free it
 * whatever the result. */
#define NEED_CLEARED(out) \
    NEED(out);            \
    *(out) = NULL

/* Bytes that may be left out, as (NULL, 0). */
#define NEED_BYTES(data, length)                                                                \
    REFUSE_IF(!(data) && (length), UNEXPECTED_NULL, "%s is NULL, but its length is %zu", #data, \
              length);                                                                          \
    REFUSE_IF((data) && !(length), BAD_DATA, "%s is not NULL, but its length is 0", #data)

/* Makes a call that takes `&st`, and returns if it fails. */
#define INWARD(call)                                                  \
    do {                                                              \
        nnport_status st;                                             \
        const int rc = (call);                                        \
        if (rc) return nnport_api_record(__func__, "%s", st.why), rc; \
    } while (0)

#define NEED_FINISHED(m)                              \
    REFUSE_IF(!(m)->graph, BAD_STATE, "the model %s", \
              (m)->closed ? "is invalid" : "has not been finished")
#define NEED_READY(c)                                           \
    REFUSE_IF(!(c)->partition, BAD_STATE, "the compilation %s", \
              (c)->closed ? "failed" : "has not been finished")
#define NEED_SINGLE_DEVICE(c)                 \
    REFUSE_IF(!is_single_device(c), BAD_DATA, \
              "this needs a compilation that createForDevices made for exactly one device")

#endif
