#include "models.h"

#include "modelfs/base/escape.h"
#include "modelfs/storage/contents.h"
#include "modelfs/tree/naming.h"
#include "terminal.h"

#include <string.h>

bool mfs_models_are_many(const MfsInvocation *invocation, const char *path)
{
    return invocation->options.all ? g_file_test(path, G_FILE_TEST_IS_DIR)
                                   : mfs_contents_are_several(path);
}

static void clear_model(void *pointer)
{
    MfsFoundModel *model = pointer;
    g_free(model->place);
    g_free(model->path);
}

static void add_model(GArray *models, const char *place, const char *path)
{
    MfsFoundModel model = {mfs_printable(place), g_strdup(path)};
    g_array_append_val(models, model);
}

static void add_folder(GArray *models, const char *place, const char *path, MfsExit *status)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) items = mfs_contents_list(path, &error);
    if (!items)
        *status = mfs_complain_of(error, MFS_EXIT_TROUBLE);
    for (guint i = 0; items && i < items->len; i++) {
        const MfsFolderItem *item = items->pdata[i];
        g_autofree char *below = g_strconcat(place, item->name, "/", NULL);
        if (item->is_model)
            add_model(models, below, item->path);
        else
            add_folder(models, below, item->path, status);
    }
}

GArray *mfs_models_find(const MfsInvocation *invocation, const char *path, MfsExit *status)
{
    GArray *models = g_array_new(FALSE, FALSE, sizeof(MfsFoundModel));
    g_array_set_clear_func(models, clear_model);
    MfsExit own = MFS_EXIT_OK;
    if (mfs_models_are_many(invocation, path))
        add_folder(models, "", path, &own);
    else
        add_model(models, "", path);
    if (models->len == 0 && own == MFS_EXIT_OK)
        mfs_complain("%s: there is no model in or below the folder", path);
    if (models->len == 0 || own != MFS_EXIT_OK)
        *status = MFS_EXIT_TROUBLE;
    return models;
}

static bool is_on_one_path(const MfsFoundModel *model, const char *typed)
{
    g_autofree char *folder = g_build_filename(typed, "/", NULL);
    return g_str_has_prefix(model->place, folder) || g_str_has_prefix(folder, model->place);
}

void mfs_models_narrow(GArray *models, const char *typed)
{
    bool is_place = false;
    for (guint i = 0; i < models->len; i++)
        is_place |= is_on_one_path(&g_array_index(models, MfsFoundModel, i), typed);
    for (guint i = models->len; is_place && i-- > 0;)
        if (!is_on_one_path(&g_array_index(models, MfsFoundModel, i), typed))
            g_array_remove_index(models, i);
}

static GArray *put_place(GArray *tensors, const char *place)
{
    for (guint i = 0; tensors && i < tensors->len; i++) {
        MfsListed *listed = &g_array_index(tensors, MfsListed, i);
        g_autofree char *within = listed->path;
        listed->path = g_strconcat(place, within, NULL);
    }
    return tensors;
}

/* Whether `typed`, or else `glob`, names `path` or a folder above it. */
static bool names(const char *typed, const GRegex *glob, const char *path)
{
    g_autofree char *start = g_strdup(path);
    for (char *end = start + strlen(start); end; end = strrchr(start, '/')) {
        *end = '\0';
        if (g_str_equal(start, typed) || (glob && g_regex_match(glob, start, 0, NULL)))
            return true;
    }
    return false;
}

static void keep_named(GArray *tensors, const char *typed)
{
    g_autofree char *bare = g_strndup(typed, strlen(typed) - g_str_has_suffix(typed, "/"));
    g_autoptr(GRegex) glob = mfs_naming_glob(bare, NULL);
    MfsListed *all = &g_array_index(tensors, MfsListed, 0);
    guint kept = 0;
    for (guint i = 0; i < tensors->len; i++) {
        if (!names(bare, glob, all[i].path))
            continue;
        MfsListed dropped = all[kept];
        all[kept++] = all[i];
        all[i] = dropped;
    }
    g_array_set_size(tensors, kept);
}

GArray *mfs_models_tensors(MfsSession *session, const char *place, const char *typed,
                           GError **error)
{
    if (!*place)
        return mfs_summary_tensors(session, typed, error);
    g_autoptr(GArray) tensors = put_place(mfs_summary_tensors(session, "", error), place);
    if (!tensors || tensors->len == 0 || !*typed || g_str_equal(typed, "."))
        return g_steal_pointer(&tensors);
    keep_named(tensors, typed);
    const char *within = g_str_has_prefix(typed, place) ? typed + strlen(place) : typed;
    GArray *found = tensors->len == 0 ? mfs_summary_tensors(session, within, NULL) : NULL;
    return found ? put_place(found, place) : g_steal_pointer(&tensors);
}
