#include "edit.h"

#include "terminal.h"

#include <stdio.h>

static void print_changes(const GArray *changes)
{
    for (guint i = 0; i < changes->len; i++) {
        const MfsChange *change = &g_array_index(changes, MfsChange, i);
        if (change->new_path)
            printf("%s -> %s\n", change->path, change->new_path);
        else
            puts(change->path);
    }
}

static MfsExit edit_model(const char *path, const MfsInvocation *invocation, const MfsEdit *edit)
{
    g_autoptr(GError) error = NULL;
    MfsSessionOptions options = invocation->options.session;
    options.mode = edit->dry_run ? MFS_MODE_PREVIEW : MFS_MODE_EDIT;
    g_autoptr(MfsSession) session = mfs_session_open(path, &options, &error);
    if (!session)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    g_autoptr(GArray) changes = edit->plan(session, invocation, edit->context, &error);
    if (!changes || !mfs_batch_commit(session, &error)) {
        mfs_complain("%s: %s", path, error->message);
        return MFS_EXIT_NO;
    }
    if (edit->list_changes)
        print_changes(changes);
    if (changes->len == 0 && edit->if_none)
        mfs_complain("%s: %s", path, edit->if_none);
    return MFS_EXIT_OK;
}

static MfsExit edit_copy(const MfsInvocation *invocation, const MfsEdit *edit)
{
    g_autoptr(GError) error = NULL;
    const char *output = invocation->options.output;
    g_autoptr(GPtrArray) made = mfs_model_copy(invocation->operands[0], output, &error);
    if (!made)
        return mfs_complain_of(error, MFS_EXIT_TROUBLE);
    MfsExit status = edit_model(made->pdata[made->len - 1], invocation, edit);
    if (status != MFS_EXIT_OK)
        mfs_model_discard_copy(made);
    return status;
}

MfsExit mfs_edit_run(const MfsInvocation *invocation, const MfsEdit *edit)
{
    if (edit->dry_run)
        return edit_model(invocation->operands[0], invocation, edit);
    mfs_interrupts_defer();
    MfsExit status = invocation->options.output
                         ? edit_copy(invocation, edit)
                         : edit_model(invocation->operands[0], invocation, edit);
    mfs_interrupts_resume();
    return status;
}
