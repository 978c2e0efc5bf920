/* Work that several threads share. */
#pragma once

#include <stddef.h>

/*
 * Runs `work(context)` in at most `most` threads, this one among them, and waits for all. There
 * are never more than cores, and may be just one, so each must go on until nothing is left to do.
 */
void mfs_parallel_run(size_t most, void *(*work)(void *context), void *context);
