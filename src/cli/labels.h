/* A file of names for a model's classes. naming.h decides which class has which. */
#ifndef NNPORT_CLI_LABELS_H
#define NNPORT_CLI_LABELS_H

#include "files.h"

/* One line that is not blank. */
typedef struct {
    char *text;    /* all of it, or of a table's row the name */
    char *name;    /* that without its number */
    size_t number; /* if the labels are numbered */
    size_t line;   /* from 0, with blank ones */
} label;

typedef enum {
    NOT_NUMBERED,
    MAYBE_NUMBERED, /* only a space follows each number, so it may be part of the name */
    NUMBERED,
} numbering;

/* Start with zeros, and free afterwards, after a failure too. */
typedef struct {
    char *source; /* for messages */
    bool packed;  /* they came with the model */
    char *text, *cells;
    label *items; /* into those two; no two have one number */
    size_t count;
    numbering numbering;
} labels;

bool labels_read(const char *path, labels *l);
/* From the ZIP archive that ends a model with metadata. */
bool labels_read_packed(const char *model_path, const char *name, labels *l);
void labels_free(labels *l);

/* Whether the name, but for its case and any underscores or other signs, is one of the words.
 * Spaces enclose each. */
bool label_is_among(const char *name, const char *words);

#endif
