/* What the fuzz targets share. A target takes any bytes, and aborts if a promise is broken. */
#pragma once

#include "modelfs/base/cursor.h"
#include "modelfs/base/file.h"

/* libFuzzer's interface, which replay.c drives too. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void fuzz_gguf(GBytes *input);
void fuzz_intent(GBytes *input);
void fuzz_json(GBytes *input);
void fuzz_keras(GBytes *input);
void fuzz_model(GBytes *input);
void fuzz_npy(GBytes *input);
void fuzz_path(GBytes *input);
void fuzz_pickle(GBytes *input);
void fuzz_table(GBytes *input);
void fuzz_worker_replies(GBytes *input);
void fuzz_zip(GBytes *input);

/* Whether the chosen target's inputs are protobuf messages, which mutate.c can take apart. */
bool fuzz_takes_messages(void);

/* Aborts unless exactly the failures come with an error. Clears it, and returns `succeeded`. */
bool fuzz_outcome(bool succeeded, GError **error);
/* The parts before and after the first NUL. Without one, both are the whole input. */
void fuzz_split(GBytes *input, GBytes **first, GBytes **second);
/* A writable file in memory that starts with `content`, which may be NULL. */
MfsFile *fuzz_file(GBytes *content);
/* This process's working folder, emptied. */
const char *fuzz_empty_folder(void);
/* Creates a file there. */
void fuzz_put(const char *name, const void *bytes, size_t size);

/* A field of a protobuf message. */
typedef struct {
    uint64_t tag;
    const uint8_t *start; /* of the tag */
    const uint8_t *value; /* after any length */
    size_t size;
} FuzzField;

#define FUZZ_BYTES_TAG(number) ((number) << 3 | 2)

/* False at the end, and with a failed cursor at bytes that are no field. */
bool fuzz_next_field(MfsCursor *message, FuzzField *field);
/* Writes the files that `input` describes into the working folder. Gives the first one's path. */
char *fuzz_unpack_model(GBytes *input);
