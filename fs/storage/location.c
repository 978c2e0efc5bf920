#include "location.h"

#include "recognise.h"

#include "modelfs/formats/documents.h"

#include <errno.h>
#include <string.h>

enum { MAX_LISTED = 10 };

typedef struct {
    GArray *candidates; /* MfsModelLocation, all of one strength */
    GHashTable *seen;   /* their paths */
    MfsClaimStrength strength;
    bool admits_yielding; /* see MfsFormat.yields_in_folder */
    GError *failure;      /* of the disk, which may have hidden a candidate */
    GError *refusal;      /* from the first file that is of a format but leads to no model */
    GError *near_miss;    /* from the first file that is no model but can be named */
} Search;

void mfs_location_clear(MfsModelLocation *location)
{
    mfs_folder_unref(location->folder);
    g_free(location->anchor);
    g_free(location->pointer);
    *location = (MfsModelLocation){0};
}

static Search new_search(bool admits_yielding)
{
    Search search = {
        .admits_yielding = admits_yielding,
        .candidates = g_array_new(false, true, sizeof(MfsModelLocation)),
        .seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    g_array_set_clear_func(search.candidates, (GDestroyNotify)mfs_location_clear);
    return search;
}

static void clear_search(Search *search)
{
    g_array_unref(search->candidates);
    g_hash_table_unref(search->seen);
    g_clear_error(&search->failure);
    g_clear_error(&search->refusal);
    g_clear_error(&search->near_miss);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, clear_search)

static void add_candidate(Search *search, MfsModelLocation *location, MfsClaimStrength strength)
{
    if (strength > search->strength) {
        g_array_set_size(search->candidates, 0);
        g_hash_table_remove_all(search->seen);
        search->strength = strength;
    }
    if (strength == search->strength &&
        g_hash_table_add(search->seen, g_build_filename(mfs_folder_path(location->folder),
                                                        location->anchor, NULL)))
        g_array_append_val(search->candidates, *location);
    else
        mfs_location_clear(location);
}

static bool accept_claim(Search *search, const MfsFormat *format, MfsFolder *folder,
                         const char *name, const MfsClaim *claim, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(mfs_folder_path(folder));
    MfsFolder *home = claim->in_parent ? mfs_folder_new(parent, error) : mfs_folder_ref(folder);
    if (!home)
        return false;
    bool points = claim->strength == MFS_CLAIM_POINTER && !claim->in_parent;
    MfsModelLocation location = {format, home, g_strdup(claim->anchor),
                                 points ? g_strdup(name) : NULL};
    add_candidate(search, &location, claim->strength);
    return true;
}

static bool offer_file(Search *search, MfsFolder *folder, const char *name, bool by_prefix,
                       GError **error)
{
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, name, error);
    MfsRecognition found;
    if (!file || !mfs_recognise(folder, file, &found, error))
        return false;
    g_autofree char *anchor G_GNUC_UNUSED = found.claim.anchor;
    if (found.foreign && !search->near_miss)
        g_set_error(&search->near_miss, MFS_ERROR, MFS_ERROR_UNSUPPORTED, "%s is %s", name,
                    found.foreign);
    if (!found.format || (by_prefix && !found.format->prefix_anchor) ||
        (found.format->yields_in_folder && !search->admits_yielding))
        return true;
    return accept_claim(search, found.format, folder, name, &found.claim, error);
}

/* With a `prefix`, only the files PREFIX.SUFFIX. */
static void offer_folder(Search *search, const char *path, const char *prefix)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(MfsFolder) folder = mfs_folder_new(path, &error);
    if (!folder) {
        if (!search->failure && !mfs_errno_is_answer(error->code))
            search->failure = g_steal_pointer(&error);
        return;
    }
    g_autoptr(GPtrArray) names = mfs_folder_list(folder, "", false);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        const char *dot = strrchr(name, '.');
        bool wanted =
            prefix ? g_str_has_prefix(name, prefix) && dot == name + strlen(prefix) : *name != '.';
        if (wanted)
            offer_file(search, folder, name, prefix, search->refusal ? NULL : &search->refusal);
    }
    mfs_folder_take_io_error(folder, &search->failure);
}

/* A serving export keeps its SavedModel one level down, in a numbered folder. */
static void offer_subfolders(Search *search, const char *path)
{
    g_autoptr(GDir) dir = g_dir_open(path, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *below = g_build_filename(path, name, NULL);
        if (*name == '.' || g_file_test(below, G_FILE_TEST_IS_SYMLINK) ||
            !g_file_test(below, G_FILE_TEST_IS_DIR))
            continue;
        g_auto(Search) inner = new_search(search->admits_yielding);
        offer_folder(&inner, below, NULL);
        if (!search->failure)
            search->failure = g_steal_pointer(&inner.failure);
        for (guint i = 0; i < inner.candidates->len; i++) {
            MfsModelLocation *location = &g_array_index(inner.candidates, MfsModelLocation, i);
            add_candidate(search, location, MFS_CLAIM_MODEL);
            *location = (MfsModelLocation){0};
        }
    }
}

static bool fail_with_several(const Search *search, GError **error)
{
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(search->seen), (GCompareFunc)strcmp);
    g_autoptr(GString) list = g_string_new(NULL);
    guint listed = 0;
    for (const GList *item = paths; item && listed < MAX_LISTED; item = item->next)
        g_string_append_printf(list, "%s%s", listed++ > 0 ? ", " : "", (const char *)item->data);
    if (listed < search->candidates->len)
        g_string_append_printf(list, " and %u more", search->candidates->len - listed);
    return mfs_fail(error, MFS_ERROR_USAGE, "it holds several models; name one of: %s", list->str);
}

static bool fail_with_none(Search *search, int stat_errno, bool is_folder, GError **error)
{
    g_autofree char *formats = mfs_formats_describe();
    GError **cause = search->refusal ? &search->refusal : &search->near_miss;
    if (*cause)
        g_propagate_error(error, g_steal_pointer(cause));
    else if (stat_errno != 0)
        g_set_error_literal(error, MFS_SYSTEM_ERROR, stat_errno, g_strerror(stat_errno));
    else
        g_set_error(error, MFS_ERROR, MFS_ERROR_UNSUPPORTED, "%s that modelfs reads (%s)",
                    is_folder ? "the folder holds no model" : "not a model", formats);
    return false;
}

/* The file that transformers would load from a Hugging Face folder, or NULL. */
static char *hugging_face_choice(MfsFolder *folder)
{
    if (!mfs_documents_folder_has_config(folder))
        return NULL;
    for (const MfsFormat *const *format = mfs_formats; *format; format++) {
        const char *listed = (*format)->hugging_face_names;
        g_auto(GStrv) names = g_strsplit(listed ? listed : "", " ", 0);
        for (char **name = names; *name; name++)
            if (mfs_folder_has(folder, *name))
                return g_strdup(*name);
    }
    return NULL;
}

static void restart(Search *search)
{
    clear_search(search);
    *search = new_search(true);
}

/* Looks for `path` as a checkpoint's prefix. */
static void offer_prefix(Search *search, const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *leaf = g_path_get_basename(path);
    if (search->candidates->len == 0 && !g_str_has_suffix(path, "/"))
        offer_folder(search, parent, leaf);
}

static void offer_surroundings(Search *search, const char *path)
{
    offer_folder(search, path, NULL);
    offer_prefix(search, path);
    if (search->candidates->len == 0 && !search->refusal)
        offer_subfolders(search, path);
}

static void search_folder(Search *search, const char *path)
{
    offer_surroundings(search, path);
    if (search->failure || search->candidates->len == 1)
        return;
    g_autoptr(MfsFolder) folder = mfs_folder_new(path, NULL);
    g_autofree char *choice = folder ? hugging_face_choice(folder) : NULL;
    if (choice) {
        restart(search);
        offer_file(search, folder, choice, false, &search->refusal);
    } else if (search->candidates->len == 0 && !search->refusal) {
        restart(search);
        offer_surroundings(search, path);
    }
    if (folder)
        mfs_folder_take_io_error(folder, &search->failure);
}

static bool search_file(Search *search, const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *leaf = g_path_get_basename(path);
    g_autoptr(MfsFolder) folder = mfs_folder_new(parent, error);
    bool sound = folder && offer_file(search, folder, leaf, false, error);
    return folder && mfs_folder_take_io_error(folder, error) && sound;
}

bool mfs_location_find(const char *path, MfsModelLocation *location, GError **error)
{
    struct stat state = {0};
    int stat_errno = stat(path, &state) == 0 ? 0 : errno;
    g_auto(Search) search = new_search(!S_ISDIR(state.st_mode));
    if (S_ISDIR(state.st_mode))
        search_folder(&search, path);
    else if (stat_errno != 0 || search_file(&search, path, error))
        offer_prefix(&search, path);
    else
        return false;

    if (search.failure) {
        g_propagate_error(error, g_steal_pointer(&search.failure));
        return false;
    }
    if (search.candidates->len == 0)
        return fail_with_none(&search, stat_errno, S_ISDIR(state.st_mode), error);
    if (search.candidates->len > 1)
        return fail_with_several(&search, error);
    *location = g_array_index(search.candidates, MfsModelLocation, 0);
    g_array_index(search.candidates, MfsModelLocation, 0) = (MfsModelLocation){0};
    return true;
}

const MfsFormat *mfs_location_format_of(MfsFolder *folder, const char *anchor)
{
    MfsFile *file = mfs_folder_open(folder, anchor, NULL);
    MfsRecognition found = {0};
    if (file && mfs_recognise(folder, file, &found, NULL))
        g_free(found.claim.anchor);
    return found.format;
}

bool mfs_location_is_claimed(const MfsModel *model)
{
    return mfs_location_format_of(model->folder, model->anchor) == model->format;
}
