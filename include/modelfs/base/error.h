/*
 * A function that can fail returns false or NULL and sets a GError.
 *
 * A message is one line that names the file, the tensor and the cause. A refusal also gives the
 * remedy, after a semicolon. It may hold raw names from a model: whoever shows it escapes it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define MFS_ERROR (mfs_error_quark())
#define MFS_SYSTEM_ERROR (mfs_system_error_quark()) /* the code is an errno */

typedef enum {
    MFS_ERROR_DAMAGED,     /* the bytes break their format's rules */
    MFS_ERROR_CHECKSUM,    /* they differ from their stored checksum; for `check`, a finding */
    MFS_ERROR_UNSUPPORTED, /* sound, but not something that modelfs reads */
    MFS_ERROR_LIMIT,       /* past one of limits.h */
    MFS_ERROR_REFUSED,     /* an edit that the model cannot take */
    MFS_ERROR_STALE,       /* another program changed the model */
    MFS_ERROR_INTERRUPTED, /* a commit was cut short between its files */
    MFS_ERROR_USAGE,
} MfsErrorCode;

GQuark mfs_error_quark(void);
GQuark mfs_system_error_quark(void);

void mfs_error_set_errno(GError **error, int errnum, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* These are false, for `return mfs_fail(...)`: macros, so that the compiler knows it too. */
#define mfs_fail(error, code, ...) (g_set_error(error, MFS_ERROR, code, __VA_ARGS__), false)
#define mfs_damaged(error, ...) mfs_fail(error, MFS_ERROR_DAMAGED, __VA_ARGS__)
#define mfs_refuse(error, ...) mfs_fail(error, MFS_ERROR_REFUSED, __VA_ARGS__)
/* Appends ": " and the text for `errnum`. */
#define mfs_fail_errno(error, errnum, ...) (mfs_error_set_errno(error, errnum, __VA_ARGS__), false)
/* Puts context in front of an error that is already set. */
#define mfs_fail_within(error, ...) (g_prefix_error(error, __VA_ARGS__), false)
/* Makes a refusal of an error that is already set, unless it is the system's. Gives false. */
bool mfs_fail_as_refusal(GError **error);

/* Whether `errnum` tells how things are (absent, forbidden), not that the system could not tell. */
bool mfs_errno_is_answer(int errnum);
/* The errno that stands for `error` at a system call. */
int mfs_error_to_errno(const GError *error);
