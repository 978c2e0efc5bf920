/*
 * Memory for many small things that are all freed together. An arena is for one thread at a time,
 * but what it has handed out never moves, so any thread may read that.
 */
#pragma once

#include <glib.h>

typedef struct MfsArena MfsArena;

MfsArena *mfs_arena_new(void);
/* Frees all that is in the arena. Cheap enough to call for each of a million small jobs. */
void mfs_arena_reset(MfsArena *arena);
void mfs_arena_free(MfsArena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MfsArena, mfs_arena_free)

/* Zeroed memory, aligned for pointers and 64-bit numbers. Never NULL, even for a size of 0. */
void *mfs_arena_alloc(MfsArena *arena, size_t size);
/* A copy of `bytes`, followed by a NUL. It is not aligned. */
char *mfs_arena_copy(MfsArena *arena, const void *bytes, size_t size);
/* A copy of `text`, or NULL if that is NULL. */
char *mfs_arena_strdup(MfsArena *arena, const char *text);
char *mfs_arena_printf(MfsArena *arena, const char *format, ...) G_GNUC_PRINTF(2, 3);
char *mfs_arena_vprintf(MfsArena *arena, const char *format, va_list arguments) G_GNUC_PRINTF(2, 0);
/* Has `destroy` called for `object` when the arena is reset or freed. Returns `object`. */
void *mfs_arena_own(MfsArena *arena, void *object, GDestroyNotify destroy);
