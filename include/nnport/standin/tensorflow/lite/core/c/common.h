/* Programs know this header by two names. */
#include "../../c/common.h"
