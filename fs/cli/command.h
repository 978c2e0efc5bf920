/* A subcommand, and what each may rely on. */
#pragma once

#include "options.h"

typedef enum {
    MFS_EXIT_OK,
    MFS_EXIT_NO,      /* differences, problems found, or an edit refused */
    MFS_EXIT_TROUBLE, /* bad usage, or an unreadable model */
} MfsExit;

typedef struct {
    char letter;          /* 0 for none */
    const char *name;     /* NULL for none */
    const char *argument; /* its name in the help; "[=NAME]" if optional; NULL for none */
    const char *help;
    const char **value; /* set to the argument, or to "" */
    GPtrArray *
        *values; /* in its place, for a repeatable flag: an array is made for the arguments */
} MfsFlag;

typedef struct {
    char **operands; /* ends in NULL */
    int count;
    MfsOptions options;
} MfsInvocation;

typedef struct {
    const char *name;
    const char *usage; /* what follows the name */
    const char *summary;
    const MfsFlag *flags;        /* ends in one with no help */
    const MfsFlag *shared_flags; /* more of them, which other commands have too */
    MfsOptionScope scope;
    bool takes_folders; /* of models; see models.h */
    int min_operands;
    int max_operands;
    MfsExit (*run)(const MfsInvocation *invocation);
} MfsCommand;

extern const MfsCommand mfs_command_mount;
extern const MfsCommand mfs_command_umount;
extern const MfsCommand mfs_command_info;
extern const MfsCommand mfs_command_ls;
extern const MfsCommand mfs_command_cat;
extern const MfsCommand mfs_command_diff;
extern const MfsCommand mfs_command_check;
extern const MfsCommand mfs_command_mv;
extern const MfsCommand mfs_command_rename;
extern const MfsCommand mfs_command_rm;
extern const MfsCommand mfs_command_cp;
extern const MfsCommand mfs_command_convert;

/* Parses the words after the command's name, and runs it. `words[0]` is skipped. */
MfsExit mfs_command_run(const MfsCommand *command, int count, char **words);

/* Opens a model for a command that only reads, and passes its warning on. NULL once reported. */
MfsSession *mfs_command_open(const MfsInvocation *invocation, const char *path);
