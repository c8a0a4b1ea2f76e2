#include "command.h"

#include <math.h>

double number_option(const struct argp_state *state, const char *name, const char *text, double low,
                     double high) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= low && value <= high))
        argp_error(state, "%s: expected a number from %.10g to %.10g, found '%s'", name, low, high,
                   text);
    return value;
}

uint32_t count_option(const struct argp_state *state, const char *name, const char *text,
                      uint32_t low, uint32_t high) {
    double value = number_option(state, name, text, low, high);
    if (value != floor(value))
        argp_error(state, "%s: expected a whole number, found '%s'", name, text);
    return (uint32_t)value;
}

const char *path_option(const struct argp_state *state, const char *name, const char *text) {
    if (!*text) argp_error(state, "%s: expected a path, found an empty one", name);
    return text;
}
