/* How a parsed document is held. */
#pragma once

#include "modelfs/base/json.h"

/* The values lie in one array in the order of the text, so a container's contents follow it. */
struct MfsJsonValue {
    const char *text;
    uint32_t size;
    uint32_t extent : 27; /* itself and all within it; for a key, its value too */
    uint32_t type : 3;
    uint32_t is_key : 1;
    uint32_t is_last : 1; /* nothing follows it in its container; true of an object's values */
};

struct MfsJson {
    GBytes *text;
    MfsJsonValue *values;
};
