/* One program holds all the targets, and --target=NAME chooses. */
#include "fuzz.h"

#include "modelfs/base/scope.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define TARGET_OPTION "--target="

typedef struct {
    const char *name;
    void (*run)(GBytes *input);
} Target;

/* Those that share a function differ in their seeds. */
static const Target targets[] = {
    {"bundle", fuzz_model},  {"gguf", fuzz_gguf},
    {"graph", fuzz_model},   {"intent", fuzz_intent},
    {"json", fuzz_json},     {"keras", fuzz_keras},
    {"npy", fuzz_npy},       {"npz", fuzz_model},
    {"path", fuzz_path},     {"pickle", fuzz_pickle},
    {"pytorch", fuzz_model}, {"safetensors", fuzz_model},
    {"table", fuzz_table},   {"worker", fuzz_worker_replies},
    {"zip", fuzz_zip},       {"onnx", fuzz_model},
    {"tflite", fuzz_model},
};

static const Target *chosen;
static char *folder;

static int remove_below_top(const char *path, G_GNUC_UNUSED const struct stat *state,
                            G_GNUC_UNUSED int kind, struct FTW *place)
{
    return place->level > 0 ? remove(path) : 0;
}

const char *fuzz_empty_folder(void)
{
    g_assert_no_errno(nftw(folder, remove_below_top, 4, FTW_DEPTH | FTW_PHYS));
    return folder;
}

static void remove_folder(void)
{
    rmdir(fuzz_empty_folder());
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *option = *argc > 1 ? (*argv)[1] : "";
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
        if (g_str_has_prefix(option, TARGET_OPTION) &&
            g_str_equal(option + strlen(TARGET_OPTION), targets[i].name))
            chosen = &targets[i];
    if (!chosen) {
        fprintf(stderr, "usage: %s " TARGET_OPTION "NAME INPUT...\n", (*argv)[0]);
        exit(2);
    }
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    folder = g_dir_make_tmp("modelfs-fuzz-XXXXXX", NULL);
    g_assert_nonnull(folder);
    return atexit(remove_folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(GBytes) input = g_bytes_new_static(bytes, size);
    chosen->run(input);
    return 0;
}

bool fuzz_takes_messages(void)
{
    return chosen->run == fuzz_model;
}

bool fuzz_outcome(bool succeeded, GError **error)
{
    g_assert_true(succeeded == (*error == NULL));
    g_clear_error(error);
    return succeeded;
}

void fuzz_split(GBytes *input, GBytes **first, GBytes **second)
{
    size_t size;
    const char *bytes = g_bytes_get_data(input, &size);
    size_t length = size > 0 ? strnlen(bytes, size) : 0;
    *first = g_bytes_new(bytes, length);
    *second =
        length < size ? g_bytes_new(bytes + length + 1, size - length - 1) : g_bytes_ref(*first);
}

MfsFile *fuzz_file(GBytes *content)
{
    MfsFile *file = mfs_file_adopt(memfd_create("input", MFD_CLOEXEC), "input", NULL);
    g_assert_nonnull(file);
    size_t size = 0;
    const void *bytes = content ? g_bytes_get_data(content, &size) : NULL;
    g_assert_true(mfs_file_write(file, 0, bytes, size, NULL));
    return file;
}

void fuzz_put(const char *name, const void *bytes, size_t size)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    g_assert_no_errno(g_mkdir_with_parents(parent, 0700));
    MFS_AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_assert_cmpint(write(fd, bytes, size), ==, size);
}

bool fuzz_next_field(MfsCursor *message, FuzzField *field)
{
    if (message->left == 0 || message->failed)
        return false;
    field->start = mfs_cursor_take(message, 0);
    field->tag = mfs_cursor_varint(message);
    uint64_t type = field->tag & 7;
    uint64_t size = type == 2 ? mfs_cursor_varint(message) : type == 1 ? 8 : 4;
    size_t left = message->left;
    field->value = mfs_cursor_take(message, type == 0 ? 0 : size);
    if (type == 0)
        mfs_cursor_varint(message);
    field->size = left - message->left;
    message->failed |= field->tag < 8 || (type > 2 && type != 5);
    return !message->failed;
}
