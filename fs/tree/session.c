#include "session_private.h"

#include "nodes/build.h"

/* An entry allows what all the model's files allow. */
static struct stat identity_of(const MfsModel *model)
{
    const GPtrArray *files = mfs_folder_files(model->folder);
    struct stat identity = mfs_file_stat(files->pdata[0]);
    for (guint i = 1; i < files->len; i++) {
        struct stat state = mfs_file_stat(files->pdata[i]);
        bool same_owner = state.st_uid == identity.st_uid && state.st_gid == identity.st_gid;
        mode_t others = state.st_mode & S_IRWXO;
        if (mfs_folder_is_member(model->folder, mfs_file_name(files->pdata[i])))
            identity.st_mode &= same_owner ? state.st_mode : S_IRWXU | others << 3 | others;
        else /* an asset is only ever read */
            identity.st_mode &= state.st_mode | S_IRWXU | S_IWGRP | S_IWOTH;
        if (state.st_mtim.tv_sec > identity.st_mtim.tv_sec)
            identity.st_mtim = state.st_mtim;
    }
    return identity;
}

static void decide_mode(MfsSession *session)
{
    bool is_first_opening = mfs_log_size(session->log) == 0;
    g_autoptr(GError) interrupted = NULL;
    if (!mfs_commit_check_complete(session->model->folder, session->model->anchor, &interrupted)) {
        session->warning = g_strdup(interrupted->message);
        if (is_first_opening)
            mfs_log_add(session->log, session->warning);
    }
    if (session->mode != MFS_MODE_READ_ONLY)
        session->why_read_only =
            mfs_model_why_read_only(session->model, session->mode == MFS_MODE_PREVIEW);
    if (session->why_read_only) {
        session->mode = MFS_MODE_READ_ONLY;
        if (is_first_opening)
            mfs_session_log(session, "read-only: %s", session->why_read_only);
    }
}

MfsSession *mfs_session_open(const char *path, const MfsSessionOptions *options, GError **error)
{
    if (options->mount_point)
        mfs_file_watch_all();
    bool exclusive = !options->mount_point && options->mode == MFS_MODE_EDIT;
    MfsModel *model = mfs_model_load(path, options->layout,
                                     exclusive ? MFS_LOCK_TO_COMMIT : MFS_LOCK_TO_READ, error);
    if (!model)
        return NULL;
    MfsSession *session = g_new(MfsSession, 1);
    *session = (MfsSession){
        .path = options->mount_point ? g_canonicalize_filename(path, NULL) : g_strdup(path),
        .mount_point = g_strdup(options->mount_point),
        .mounted_root = options->mount_point
                            ? g_build_filename(options->mount_point, options->place, NULL)
                            : NULL,
        .mode = options->mode,
        .weights_only = options->weights_only,
        .save_method = options->save_method,
        .inode_base = options->inode_base,
        .log = options->log ? mfs_log_ref(options->log) : mfs_log_new(NULL, NULL),
        .identity = identity_of(model),
        .editing = PTHREAD_MUTEX_INITIALIZER,
        .removed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .warnings = g_ptr_array_new_with_free_func(g_free),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .model = model,
        .edits = mfs_edits_new(),
        .hard_links = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
        .epoch = 1,
    };
    decide_mode(session);
    mfs_build_tree(session);
    return session;
}

void mfs_session_free(MfsSession *session)
{
    if (!session)
        return;
    mfs_tree_clear(&session->tree);
    g_hash_table_unref(session->hard_links);
    g_hash_table_unref(session->removed);
    g_ptr_array_unref(session->warnings);
    mfs_edits_free(session->edits);
    mfs_file_unref(session->spool);
    mfs_model_unref(session->replaced);
    mfs_model_unref(session->model);
    mfs_log_unref(session->log);
    g_free(session->warning);
    g_free(session->why_read_only);
    g_free(session->mounted_root);
    g_free(session->mount_point);
    g_free(session->path);
    g_free(session);
}

MfsMode mfs_session_mode(const MfsSession *session)
{
    return session->mode;
}

const char *mfs_session_why_read_only(const MfsSession *session)
{
    return session->why_read_only;
}

const char *mfs_session_warning(const MfsSession *session)
{
    return session->warning;
}

const MfsModel *mfs_session_model(const MfsSession *session)
{
    return session->model;
}

void mfs_session_log(MfsSession *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    mfs_log_add(session->log, text);
}
