#include "modelfs/storage/contents.h"

#include "location.h"
#include "modelfs/base/mounts.h"
#include "modelfs/base/text.h"
#include "modelfs/containers/shard_index/shards.h"
#include "recognise.h"

#include <string.h>

/* Data of every kind has this suffix, so it does not make a file a damaged model. */
#define GENERIC_SUFFIX ".bin"

typedef struct {
    const char *path;
    MfsFolder *folder;
    GHashTable *anchors; /* each model's main file -> its MfsFormat, or NULL if it has none */
    GHashTable *names;   /* those that are given out, or that a file or a subfolder has */
    GPtrArray *items;
    bool is_model_folder; /* a model, such as a SavedModel, has taken the folder's name */
} Listing;

static void free_item(void *pointer)
{
    MfsFolderItem *item = pointer;
    g_free(item->name);
    g_free(item->path);
    g_free(item);
}

static void add_item(Listing *listing, const char *name, const char *leaf, bool is_model)
{
    MfsFolderItem *item = g_new(MfsFolderItem, 1);
    *item = (MfsFolderItem){g_strdup(name), g_build_filename(listing->path, leaf, NULL), is_model};
    g_ptr_array_add(listing->items, item);
    g_hash_table_add(listing->names, item->name);
}

static bool is_named_like_model(const char *name)
{
    for (const MfsFormat *const *format = mfs_formats; *format; format++)
        if ((*format)->hugging_face_names &&
            mfs_text_is_one_of(name, (*format)->hugging_face_names))
            return true;
    g_autofree char *suffix = mfs_text_suffix(name);
    return mfs_formats_have_suffix(suffix) && !g_str_equal(suffix, GENERIC_SUFFIX);
}

/* A file that no format claims is still shown, so that opening it can say what is wrong. */
static bool is_broken_model(MfsFolder *folder, const char *name, const GError *refusal)
{
    bool is_of_format = refusal && refusal->domain == MFS_ERROR && refusal->code != MFS_ERROR_USAGE;
    return (is_of_format || is_named_like_model(name)) && !mfs_shards_is_part(folder, name);
}

static void consider_file(Listing *listing, const char *name)
{
    g_autoptr(GError) refusal = NULL;
    g_autoptr(MfsFile) file = mfs_folder_peek(listing->folder, name, &refusal);
    MfsRecognition found = {0};
    if (file)
        mfs_recognise(listing->folder, file, &found, &refusal);
    g_autofree char *anchor = found.claim.anchor;
    if (found.format && found.claim.strength != MFS_CLAIM_PART && !found.claim.in_parent)
        g_hash_table_insert(listing->anchors, g_steal_pointer(&anchor), (void *)found.format);
    else if (!found.format && !g_hash_table_contains(listing->anchors, name) &&
             is_broken_model(listing->folder, name, refusal))
        g_hash_table_insert(listing->anchors, g_strdup(name), NULL);
}

/* Empty for a model that is to have the name of its folder. */
static char *name_of_model(const MfsFormat *format, const char *anchor)
{
    if (!format || !format->not_in_name)
        return g_strdup(anchor);
    g_auto(GStrv) rest =
        g_regex_split_simple(format->not_in_name, anchor, G_REGEX_RAW | G_REGEX_CASELESS, 0);
    return g_strjoinv("", rest);
}

/* If its usual name is taken, a model has the name of its main file, which nothing else has. */
static void add_model(Listing *listing, const char *anchor)
{
    g_autofree char *name = name_of_model(g_hash_table_lookup(listing->anchors, anchor), anchor);
    if (!*name) {
        if (listing->is_model_folder) /* saved_model.pbtxt, beside saved_model.pb */
            return;
        listing->is_model_folder = true;
        g_free(name);
        name = g_path_get_basename(mfs_folder_path(listing->folder));
    }
    bool is_free = *name != '.' && *name != '/' && !g_hash_table_contains(listing->names, name) &&
                   !g_hash_table_contains(listing->anchors, name);
    add_item(listing, is_free ? name : anchor, anchor, true);
}

static void add_models(Listing *listing)
{
    g_autoptr(GList) anchors =
        g_list_sort(g_hash_table_get_keys(listing->anchors), (GCompareFunc)strcmp);
    for (const GList *anchor = anchors; anchor; anchor = anchor->next)
        add_model(listing, anchor->data);
}

/* The format that has its mark in the folder `path`, or NULL. No file is read. */
static const MfsFormat *format_of_folder(const char *path)
{
    for (const MfsFormat *const *format = mfs_formats; *format; format++) {
        const char *listed = (*format)->folder_marks;
        g_auto(GStrv) marks = g_strsplit(listed ? listed : "", " ", 0);
        for (char **mark = marks; *mark; mark++) {
            g_autofree char *file = g_build_filename(path, *mark, NULL);
            if (g_file_test(file, G_FILE_TEST_IS_REGULAR))
                return *format;
        }
    }
    return NULL;
}

/* A subfolder that cannot be listed may hold some. */
static bool may_hold_models(const GPtrArray *items, const MfsFolderItem *but_for)
{
    for (guint i = 0; i < items->len; i++) {
        const MfsFolderItem *item = items->pdata[i];
        if (item == but_for)
            continue;
        g_autoptr(GPtrArray) below = item->is_model ? NULL : mfs_contents_list(item->path, NULL);
        if (!below || may_hold_models(below, NULL))
            return true;
    }
    return false;
}

/* The folder of a SavedModel shows as that model, unless that would hide other models. */
static void show_as_its_model(MfsFolderItem *folder)
{
    g_autoptr(GPtrArray) items =
        format_of_folder(folder->path) ? mfs_contents_list(folder->path, NULL) : NULL;
    for (guint i = 0; items && i < items->len; i++) {
        MfsFolderItem *item = items->pdata[i];
        if (item->is_model && g_str_equal(item->name, folder->name) &&
            !may_hold_models(items, item)) {
            g_free(folder->path);
            *folder = (MfsFolderItem){folder->name, g_steal_pointer(&item->path), true};
        }
    }
}

static void add_subfolders(Listing *listing, const GPtrArray *names)
{
    const MfsFormat *owner = format_of_folder(listing->path);
    const char *absolute = mfs_folder_path(listing->folder);
    struct stat own = {0};
    stat(absolute, &own);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *path = g_build_filename(absolute, name, NULL);
        struct stat state;
        if (*name == '.' || (owner && mfs_text_is_one_of(name, owner->own_subfolders)) ||
            (stat(path, &state) == 0 && state.st_dev != own.st_dev && mfs_mounts_is_ours(path)))
            continue;
        add_item(listing, name, name, false);
        show_as_its_model(listing->items->pdata[listing->items->len - 1]);
    }
}

static int compare_items(const void *a, const void *b)
{
    return strverscmp((*(MfsFolderItem *const *)a)->name, (*(MfsFolderItem *const *)b)->name);
}

GPtrArray *mfs_contents_list(const char *path, GError **error)
{
    g_autoptr(MfsFolder) folder = mfs_folder_new(path, error);
    g_autoptr(GPtrArray) subfolders = folder ? mfs_folder_list_subfolders(folder, error) : NULL;
    if (!subfolders)
        return NULL;
    g_autoptr(GHashTable) anchors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(free_item);
    Listing listing = {path, folder, anchors, names, items};

    const GPtrArray *files = mfs_folder_keep_listing(folder);
    for (guint i = 0; i < files->len; i++)
        if (*(const char *)files->pdata[i] != '.')
            consider_file(&listing, files->pdata[i]);
    if (!mfs_folder_take_io_error(folder, error))
        return NULL;
    add_subfolders(&listing, subfolders);
    add_models(&listing);
    g_ptr_array_sort(items, compare_items);
    return g_steal_pointer(&items);
}

bool mfs_contents_are_several(const char *path)
{
    g_auto(MfsModelLocation) location = {0};
    g_autoptr(GError) error = NULL;
    return g_file_test(path, G_FILE_TEST_IS_DIR) && !mfs_location_find(path, &location, &error) &&
           g_error_matches(error, MFS_ERROR, MFS_ERROR_USAGE);
}
