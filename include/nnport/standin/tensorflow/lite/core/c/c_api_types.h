/* Programs know this header by two names. */
#include "../../c/c_api_types.h"
