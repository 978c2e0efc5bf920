/* What modelfs accepts from a model. Past a limit it refuses, and names the limit. */
#pragma once

#define MFS_MAX_TENSORS 1000000
#define MFS_MAX_RANK 32
#define MFS_MAX_COMPONENTS 256
#define MFS_MAX_JSON_BYTES 100000000
#define MFS_MAX_PROTOBUF_BYTES 2147483647
#define MFS_MAX_NESTING 200
