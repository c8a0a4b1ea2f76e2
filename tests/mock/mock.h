/* A plug-in with every optional entry. A test steers and watches it through memory that they share,
 * which works as well when the plug-in is in a helper process. It takes ADD, MUL and
 * FULLY_CONNECTED, and is named after its file. */
#ifndef NNPORT_TESTS_MOCK_H
#define NNPORT_TESTS_MOCK_H

#include <nnport/driver.h>
#include <stdatomic.h>

#define MOCK_VARIABLE "NNPORT_MOCK_FILE"
#define MOCK_EXCUSE "the mock was told to fail"
#define MOCK_EXTENSION "com.example.mock"
#define MOCK_KERNEL "mock kernel"
/* SUM_POINTS adds up the three floats of each element of a POINTS tensor, times a FACTOR scalar,
 * and then adds the floats in the tensor's extension data and in the BIAS attributes of the
 * compilation and the execution. */
enum { SUM_POINTS = 5, POINTS = 1, FACTOR = 2, BIAS = 3 };

typedef enum {
    DESCRIBE,
    SUPPORTS,
    PREPARE,
    EXECUTE, /* counts submitted runs too */
    RELEASE,
    OPEN_SESSION,
    CLOSE_SESSION,
    SUBMIT,
    CREATE_BUFFER,
    READ_BUFFER,
    WRITE_BUFFER,
    FREE_BUFFER,
    SAVE,
    RESTORE,
    WAIT,
    ENTRY_COUNT
} mock_entry;

/* What an entry does, besides failing with a result code. */
enum { MOCK_HOLDS = 1000 /* until told otherwise */, MOCK_DIES };

typedef enum {
    SOUND,
    NO_TABLE,
    OTHER_VERSION,
    HALF_A_GROUP,
    REQUIRED_ONLY,
    BAD_FIGURE,
    BAD_EXTENSION,
    RIVAL_EXTENSION
} mock_build;

typedef struct {
    /* Read while it loads. */
    mock_build build;
    nnport_figures figures;
    float run_ns, byte_ns;

    atomic_int orders[ENTRY_COUNT];
    atomic_bool reshapes;
    _Atomic uint64_t hardware_ns, driver_ns;

    atomic_uint calls[ENTRY_COUNT];
    atomic_uint held, with_session, with_same_arguments, buffer_arguments, constants_in_files;
} mock_script;

typedef struct {
    mock_script script;
    atomic_int pid; /* of the last process in which it was loaded, or called for work */
} mock_board;

#endif
