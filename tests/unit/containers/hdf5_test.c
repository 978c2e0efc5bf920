#include "modelfs/containers/hdf5/batch.h"

#include <criterion/criterion.h>
#include <string.h>

#define FOLDER FIXTURES "/keras/models"

static MfsFolder *folder;
static MfsHdf5 *hdf5;

static void finish(void)
{
    g_clear_pointer(&hdf5, mfs_hdf5_close);
    g_clear_pointer(&folder, mfs_folder_unref);
}

TestSuite(container, .fini = finish);

static MfsFile *fixture(const char *name)
{
    if (!folder)
        folder = mfs_folder_new(FOLDER, NULL);
    MfsFile *file = mfs_folder_open(folder, name, NULL);
    cr_assert_not_null(file);
    return file;
}

static void open_range(MfsFile *file, uint64_t offset, uint64_t size)
{
    GError *error = NULL;
    g_clear_pointer(&hdf5, mfs_hdf5_close);
    hdf5 = mfs_hdf5_open(file, offset, size, &error);
    cr_assert_not_null(hdf5, "%s", error ? error->message : "");
}

static void open_fixture(const char *name)
{
    open_range(fixture(name), 0, mfs_file_size(fixture(name)));
}

static const MfsHdf5Node *node_at(const char *path)
{
    const MfsHdf5Node *node = mfs_hdf5_find(hdf5, NULL, path);
    cr_assert_not_null(node, "%s", path);
    return node;
}

static GBytes *values_at(const char *path)
{
    GError *error = NULL;
    GBytes *bytes = mfs_data_load(&node_at(path)->tensor.data, 1 << 20, &error);
    cr_assert_not_null(bytes, "%s: %s", path, error ? error->message : "");
    return bytes;
}

/* Writes the batch behind some other bytes, as in a zip file, and opens the result. */
static void write_and_reopen(MfsHdf5Batch *batch)
{
    GError *error = NULL;
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    cr_assert(mfs_file_write(file, 0, "prefix!", 7, NULL));
    cr_assert(mfs_hdf5_batch_write(batch, NULL, file, 7, &error), "%s", error->message);
    open_range(file, 7, mfs_file_size(file) - 7);
}

Test(container, finds_the_signature_behind_a_user_block)
{
    MfsFile *file = fixture("generic_userblock.h5");
    cr_assert_eq(mfs_hdf5_find_signature(file), MFS_HDF5_SIGNATURE_IN_PLACE);
}

Test(container, lists_each_kind_of_link)
{
    open_fixture("generic_links.h5");
    cr_assert_eq(node_at("g/w")->same_as, node_at("alias"));
    cr_assert_eq(node_at("g/cycle")->same_as, node_at("g"));
    cr_assert_eq(node_at("/g/./cycle//cycle/w"), node_at("g/w"));
    cr_assert_str_eq(node_at("soft")->target, "/g/w");
    cr_assert_eq(node_at("external_link")->kind, MFS_HDF5_EXTERNAL_LINK);
    cr_assert_str_eq(node_at("../x")->parent->leaf, "..");
    cr_assert_null(mfs_hdf5_find(hdf5, NULL, "g/w/more"));
    cr_assert_null(mfs_hdf5_find(hdf5, NULL, "sof"));
}

Test(container, reads_any_range_of_decoded_data_alike)
{
    open_fixture("generic.h5");
    const char *paths[] = {"big_endian",  "chunked", "gzip_shuffle", "lzf",
                           "unallocated", "compact", "vlen_strings"};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(GBytes) whole = values_at(paths[i]);
        size_t total;
        const char *bytes = g_bytes_get_data(whole, &total);
        char piece[37];
        for (size_t at = 0; at < total; at += 3) {
            size_t size = MIN(at % sizeof piece + 1, total - at);
            cr_assert(mfs_data_read(&node_at(paths[i])->tensor.data, at, piece, size, NULL));
            cr_assert_arr_eq(piece, bytes + at, size, "%s at %zu", paths[i], at);
        }
    }
}

Test(container, tells_how_text_attributes_are_stored)
{
    open_fixture("tf114_seq.h5");
    cr_assert(mfs_hdf5_load_root_texts(hdf5, NULL));
    cr_assert_null(mfs_hdf5_text(hdf5, node_at("model_weights"), "layer_names"));
    const MfsHdf5Text *backend = mfs_hdf5_text(hdf5, NULL, "backend");
    cr_assert_str_eq(backend->items[0], "tensorflow");
    cr_assert(backend->is_variable && !backend->is_list);

    cr_assert(mfs_hdf5_load_texts(hdf5, NULL));
    const MfsHdf5Text *names = mfs_hdf5_text(hdf5, node_at("model_weights"), "layer_names");
    cr_assert(names->is_list && !names->is_variable && names->count > 1);
}

Test(container, swaps_names_and_keeps_a_group_that_it_empties)
{
    open_fixture("generic_links.h5");
    g_autoptr(GBytes) w = values_at("g/w");
    g_autoptr(GBytes) x = values_at("../x");
    g_autoptr(MfsHdf5Batch) batch = mfs_hdf5_batch_new(hdf5);
    mfs_hdf5_batch_move(batch, node_at("g"), "line\nbreak");
    mfs_hdf5_batch_move(batch, node_at("line\nbreak"), "g");
    mfs_hdf5_batch_move(batch, node_at("../x"), "line\nbreak/new/x");
    write_and_reopen(batch);

    g_autoptr(GBytes) moved_w = values_at("line\nbreak/w");
    g_autoptr(GBytes) moved_x = values_at("line\nbreak/new/x");
    cr_assert(g_bytes_equal(w, moved_w) && g_bytes_equal(x, moved_x));
    cr_assert_eq(node_at("g")->kind, MFS_HDF5_DATASET);
    cr_assert_str_eq(node_at("soft")->target, "/line\nbreak/w");
    cr_assert_null(node_at("..")->first_child);
}

Test(container, refuses_a_path_that_is_taken)
{
    open_fixture("generic.h5");
    g_autoptr(MfsHdf5Batch) batch = mfs_hdf5_batch_new(hdf5);
    mfs_hdf5_batch_move(batch, node_at("half"), "named_type");
    g_autoptr(MfsFile) file = mfs_file_new_scratch(NULL);
    g_autoptr(GError) error = NULL;
    cr_assert_not(mfs_hdf5_batch_write(batch, NULL, file, 0, &error));
    cr_assert_str_eq(error->message,
                     "named_type: the file already has something there; choose another name");
}

Test(container, sets_text_attributes_of_each_kind)
{
    open_fixture("tf114_seq.h5");
    const char *items[] = {"a", "", "caf\303\251"};
    const MfsHdf5Text texts[] = {
        {"fixed", items, 3, .is_list = true},
        {"variable", items, 3, .is_list = true, .is_variable = true, .is_utf8 = true},
        {"backend", items + 2, 1, .is_variable = true},
        {"empty", NULL, 0, .is_list = true},
    };
    g_autoptr(MfsHdf5Batch) batch = mfs_hdf5_batch_new(hdf5);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        mfs_hdf5_batch_set_text(batch, "", &texts[i]);
    mfs_hdf5_batch_remove_attribute(batch, "", "keras_version");
    write_and_reopen(batch);

    cr_assert(mfs_hdf5_load_root_texts(hdf5, NULL));
    cr_assert_null(mfs_hdf5_text(hdf5, NULL, "keras_version"));
    for (const MfsHdf5Text *text = texts; text < texts + G_N_ELEMENTS(texts); text++) {
        const MfsHdf5Text *found = mfs_hdf5_text(hdf5, NULL, text->name);
        cr_assert(found->count == text->count && found->is_list == text->is_list &&
                  found->is_variable == text->is_variable && found->is_utf8 == text->is_utf8);
        for (size_t i = 0; i < text->count; i++)
            cr_assert_str_eq(found->items[i], text->items[i]);
    }
}
