#include "modelfs/fuse/mount.h"

#include "background.h"
#include "modelfs/base/escape.h"
#include "modelfs/fuse/remote.h"
#include "modelfs/tree/summary.h"
#include "models.h"
#include "terminal.h"
#include "utab.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <syslog.h>
#include <unistd.h>

static const char *foreground;

typedef struct {
    const MfsInvocation *invocation;
    const char *model;
    const char *folder;
    char *mount_point;
    char *summary;
    bool made_folder;
    bool served;
} Job;

static char *summarise(MfsSession *session, const char *folder)
{
    MfsSummary summary = mfs_summary_counts(session);
    g_autofree char *size = mfs_human_size(summary.bytes);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%zu tensor%s, %s.", summary.tensors, mfs_plural(summary.tensors), size);
    if (summary.collisions > 0)
        g_string_append_printf(text, " %zu name collision%s%s", summary.collisions,
                               mfs_plural(summary.collisions), summary.missing > 0 ? "," : "");
    if (summary.missing > 0)
        g_string_append_printf(text, " %zu missing tensor%s", summary.missing,
                               mfs_plural(summary.missing));
    g_autofree char *reports = g_build_filename(folder, ".modelfs", NULL);
    if (summary.collisions + summary.missing > 0)
        g_string_append_printf(text, ": see %s/collisions", reports);
    else
        g_string_append_printf(text, " Reports are in %s", reports);
    if (mfs_session_why_read_only(session))
        g_string_append_printf(text, " (read-only: %s)", mfs_session_why_read_only(session));
    return mfs_printable(text->str);
}

static void announce(void *context)
{
    const Job *job = context;
    if (job->summary)
        puts(job->summary);
    fflush(stdout);
    mfs_background_detach();
}

#define DIFF_HINT "to compare two models, use modelfs diff"

static bool refuse_file(const Job *job, GError **error)
{
    if (mfs_model_is_at(job->folder))
        return mfs_refuse(error, "cannot mount on %s: it is a model, not a directory; " DIFF_HINT,
                          job->folder);
    return mfs_fail_errno(error, ENOTDIR, "cannot mount on %s", job->folder);
}

/* What the mount is about to hide, or NULL if that is nothing of ours. The caller frees it. */
static char *describe_covered(const Job *job)
{
    g_autofree char *mounted = mfs_remote_find(job->mount_point, NULL);
    g_autofree char *inside = g_strconcat(job->mount_point, "/", NULL); /* so it is no prefix */
    g_autofree char *word = mfs_shell_word(job->folder);
    if (mounted)
        return g_strdup_printf("a model is already mounted on %s, and this mount hides it; each "
                               "needs its own modelfs umount %s",
                               job->folder, word);
    if (mfs_model_is_at(inside))
        return g_strdup_printf(
            "%s holds a model, which this mount hides until modelfs umount %s; " DIFF_HINT,
            job->folder, word);
    return NULL;
}

static bool prepare_folder(Job *job, GError **error)
{
    struct stat state;
    job->made_folder = stat(job->folder, &state) != 0 && errno == ENOENT;
    if (job->made_folder && g_mkdir_with_parents(job->folder, ACCESSPERMS) != 0)
        return mfs_fail_errno(error, errno, "cannot make %s", job->folder);
    job->mount_point = realpath(job->folder, NULL);
    /* The kernel may still answer stat for a mount whose daemon is dead, but never statfs. */
    struct statfs disk;
    if (job->mount_point && statfs(job->mount_point, &disk) == 0)
        return g_file_test(job->mount_point, G_FILE_TEST_IS_DIR) || refuse_file(job, error);
    if (errno == ENOTCONN)
        return mfs_refuse(error, "%s is a dead mount; clear it with modelfs umount", job->folder);
    return mfs_fail_errno(error, errno, "cannot mount on %s", job->folder);
}

/* A daemon has no standard error, so the message goes to syslog too. */
static void report_loss(const char *message)
{
    g_autofree char *line = mfs_printable(message);
    syslog(LOG_DAEMON | LOG_ERR, "%s", line);
    mfs_complain("%s", message);
}

static MfsExit abandon(MfsRouter *router, const char *model)
{
    g_autofree char *message = g_strconcat(
        model, ": stopped before an unmount, so the held edits are dropped; the model is as it was",
        NULL);
    if (!mfs_router_holds_edits(router))
        return MFS_EXIT_OK;
    report_loss(message);
    return MFS_EXIT_NO;
}

static MfsExit finish(MfsRouter *router)
{
    g_autoptr(GError) error = NULL;
    mfs_interrupts_defer();
    if (!mfs_router_finish(router, &error))
        report_loss(error->message);
    mfs_interrupts_resume();
    return error ? MFS_EXIT_NO : MFS_EXIT_OK;
}

static MfsRouter *open_model(Job *job, const MfsSessionOptions *options, GError **error)
{
    MfsSession *session = mfs_session_open(job->model, options, error);
    if (!session)
        return NULL;
    if (mfs_session_warning(session))
        mfs_complain("warning: %s: %s", job->model, mfs_session_warning(session));
    if (isatty(STDOUT_FILENO))
        job->summary = summarise(session, job->folder);
    else if (options->mode == MFS_MODE_EDIT && mfs_session_why_read_only(session))
        mfs_complain("warning: %s is read-only: %s", job->model,
                     mfs_session_why_read_only(session));
    return mfs_router_new_for_model(session);
}

static MfsRouter *open_folder(Job *job, const MfsSessionOptions *options, GError **error)
{
    if (g_ptr_array_find_with_equal_func(job->invocation->options.passed, "allow_other",
                                         g_str_equal, NULL)) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_USAGE,
                    "%s: -o allow_other does not go with a folder of models, as it could show what "
                    "the modes of the folders hide; mount one model",
                    job->model);
        return NULL;
    }
    g_autofree char *log = g_build_filename(job->folder, ".modelfs", "log", NULL);
    g_autofree char *text = g_strconcat(
        "A folder of models, each of which opens when it is entered. The log is ", log, NULL);
    if (isatty(STDOUT_FILENO))
        job->summary = mfs_printable(text);
    return mfs_router_new_for_folder(job->model, options, error);
}

static MfsExit serve(Job *job)
{
    g_autoptr(GError) error = NULL;
    if (!foreground && !mfs_background_fork(&error))
        return mfs_complain_of(error, MFS_EXIT_NO);
    const MfsOptions *options = &job->invocation->options;
    MfsSessionOptions session_options = options->session;
    session_options.mount_point = job->mount_point;
    g_autoptr(MfsRouter) router = mfs_models_are_many(job->invocation, job->model)
                                      ? open_folder(job, &session_options, &error)
                                      : open_model(job, &session_options, &error);
    if (!router)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);

    g_autofree char *absolute = g_canonicalize_filename(job->model, NULL);
    g_autofree char *source = mfs_printable(absolute);
    MfsMountOptions mount_options = {
        .source = source,
        .mount_point = job->mount_point,
        .given = options->given,
        .passed = options->passed,
        .uid = options->uid,
        .gid = options->gid,
        .umask = options->umask,
        .ready = announce,
        .context = job,
        .quiet = options->quiet,
    };
    g_autofree char *covered = describe_covered(job);
    MfsMount *mount = mfs_mount_new(router, &mount_options, &error);
    if (!mount)
        return mfs_complain_of(error,
                               error->code == MFS_ERROR_USAGE ? MFS_EXIT_TROUBLE : MFS_EXIT_NO);
    job->served = true;
    if (covered)
        mfs_complain("warning: %s", covered);
    if (!options->no_utab)
        mfs_utab_update(job->mount_point);
    bool unmounted = mfs_mount_serve(mount);
    mfs_mount_free(mount);
    if (!options->no_utab)
        mfs_utab_update(job->mount_point);
    return unmounted ? finish(router) : abandon(router, absolute);
}

static MfsExit copy_and_serve(Job *job)
{
    g_autoptr(GError) error = NULL;
    mfs_interrupts_defer();
    g_autoptr(GPtrArray) made = mfs_model_copy(job->model, job->invocation->options.output, &error);
    if (!made && job->made_folder)
        rmdir(job->folder);
    mfs_interrupts_resume();
    if (!made)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    job->model = made->pdata[made->len - 1];
    MfsExit status = serve(job);
    if (!job->served)
        mfs_model_discard_copy(made);
    return status;
}

static MfsExit remount(const Job *job)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *mount_point = mfs_remote_find(job->folder, &error);
    if (mount_point && mfs_remote_remount(mount_point, job->invocation->options.given, &error))
        return MFS_EXIT_OK;
    return mfs_complain_of(error, MFS_EXIT_NO);
}

static bool is_absent(const char *model)
{
    return access(model, F_OK) != 0 && errno == ENOENT && !mfs_model_is_at(model);
}

static MfsExit run(const MfsInvocation *invocation)
{
    g_autoptr(GError) error = NULL;
    Job job = {invocation, invocation->operands[0], invocation->operands[1]};
    if (invocation->options.remount)
        return remount(&job);
    if (invocation->options.no_fail && is_absent(job.model))
        return MFS_EXIT_OK;
    MfsExit status;
    if (!mfs_mount_check_device(&error) || !prepare_folder(&job, &error))
        status = mfs_complain_of(error, MFS_EXIT_NO);
    else
        status = invocation->options.output ? copy_and_serve(&job) : serve(&job);
    if (job.made_folder && !job.served)
        rmdir(job.folder);
    g_free(job.summary);
    g_free(job.mount_point);
    return status;
}

const MfsCommand mfs_command_mount = {
    .name = "mount",
    .usage = "MODEL DIR [-o OPTIONS] [-f]",
    .summary = "Mount a model as a folder. The word mount may be left out.",
    .flags =
        (const MfsFlag[]){
            {'f', "foreground", NULL, "stay in the foreground", &foreground},
            {0},
        },
    .scope = MFS_OPTIONS_MOUNT,
    .takes_folders = true,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
