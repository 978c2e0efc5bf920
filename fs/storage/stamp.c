#include "modelfs/storage/stamp.h"

#include <stdatomic.h>

typedef struct {
    char *path;
    struct stat state;
} Stamped;

struct MfsStamp {
    atomic_int references;
    GArray *files; /* Stamped */
    bool awaits_files;
};

/* Takes over `path`. Gives the file's state, which is all zeros if there is no such file. */
static struct stat add_file(MfsStamp *stamp, char *path)
{
    Stamped file = {.path = path};
    if (stat(path, &file.state) != 0)
        file.state = (struct stat){0};
    g_array_append_val(stamp->files, file);
    return file.state;
}

static bool lacks_files(const MfsModel *model)
{
    return model->why_read_only &&
           mfs_catalogue_count_findings(model->catalogue, MFS_FINDING_MISSING) > 0;
}

MfsStamp *mfs_stamp_take(const MfsModel *model, const char *path, GError **error)
{
    g_autoptr(MfsStamp) stamp = g_new(MfsStamp, 1);
    *stamp = (MfsStamp){1, g_array_new(FALSE, FALSE, sizeof(Stamped)), lacks_files(model)};
    const char *folder = mfs_folder_path(model->folder);
    if (stamp->awaits_files)
        add_file(stamp, g_strdup(folder));
    /* A symlink can be pointed elsewhere, and a folder renamed, while the files stay as they are.
     */
    struct stat named = add_file(stamp, g_strdup(path));
    bool is_named = false;
    const GPtrArray *files = mfs_folder_files(model->folder);
    for (guint i = 0; i < files->len; i++) {
        struct stat opened = mfs_file_stat(files->pdata[i]);
        if (!is_named && mfs_stat_same_file(&named, &opened))
            is_named = true;
        else
            add_file(stamp, g_build_filename(folder, mfs_file_name(files->pdata[i]), NULL));
    }
    if (!is_named) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_STALE, "%s was replaced or removed", path);
        return NULL;
    }
    /* This comes last, so that it vouches for the states that were just recorded. */
    return mfs_folder_check_unchanged(model->folder, error) ? g_steal_pointer(&stamp) : NULL;
}

MfsStamp *mfs_stamp_ref(MfsStamp *stamp)
{
    stamp->references++;
    return stamp;
}

void mfs_stamp_unref(MfsStamp *stamp)
{
    if (!stamp || --stamp->references > 0)
        return;
    for (guint i = 0; i < stamp->files->len; i++)
        g_free(g_array_index(stamp->files, Stamped, i).path);
    g_array_unref(stamp->files);
    g_free(stamp);
}

bool mfs_stamp_matches(const MfsStamp *stamp)
{
    for (guint i = 0; i < stamp->files->len; i++) {
        const Stamped *file = &g_array_index(stamp->files, Stamped, i);
        struct stat now;
        if (stat(file->path, &now) != 0 || !mfs_stat_is_unchanged(&file->state, &now))
            return false;
    }
    return true;
}

bool mfs_stamp_awaits_files(const MfsStamp *stamp)
{
    return stamp->awaits_files;
}
