/* A note of intent survives being written again, and resuming it changes only the model. */
#include "fuzz.h"

#include "base/commit/note.h"
#include "modelfs/base/commit.h"

#include <fcntl.h>

#define ANCHOR "first"

static const char *const members[] = {ANCHOR, "sub/second"};
static const char *const bystanders[] = {"outside", "model/bystander"};

static void check_round_trip(const MfsNote *note)
{
    g_autoptr(GString) text = mfs_note_format(note);
    g_autoptr(MfsNote) again = mfs_note_parse(text->str, text->len, NULL);
    g_assert_nonnull(again);
    g_assert_cmpuint(again->steps->len, ==, note->steps->len);
    g_autoptr(GString) text_again = mfs_note_format(again);
    g_assert_cmpstr(text_again->str, ==, text->str);
}

/* Its state in a note of version 1 is "SIZE 0 0". */
static void put_dated(const char *top, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(top, name, NULL);
    fuzz_put(name, text, strlen(text));
    g_assert_no_errno(utimensat(AT_FDCWD, path, (struct timespec[2]){{0}}, 0));
}

/* The first file is switched, and the second is staged. */
static void put_interrupted_commit(const char *top, GBytes *note)
{
    g_autofree char *staged_leaf = mfs_note_staged_name(ANCHOR, 1);
    g_autofree char *staged = g_strconcat("model/", staged_leaf, NULL);
    g_autofree char *note_leaf = mfs_note_name(ANCHOR);
    g_autofree char *note_name = g_strconcat("model/", note_leaf, NULL);
    put_dated(top, "model/" ANCHOR, "newer");
    put_dated(top, "model/sub/second", "old");
    put_dated(top, staged, "newer");
    fuzz_put(note_name, g_bytes_get_data(note, NULL), g_bytes_get_size(note));
    for (size_t i = 0; i < G_N_ELEMENTS(bystanders); i++)
        put_dated(top, bystanders[i], "old");
}

static void resume(const char *top)
{
    GError *error = NULL;
    g_autofree char *path = g_build_filename(top, "model", NULL);
    g_autoptr(MfsFolder) folder = mfs_folder_new(path, NULL);
    fuzz_outcome(mfs_commit_check_complete(folder, ANCHOR, &error), &error);
    g_autoptr(MfsCommit) commit = mfs_commit_resume(folder, ANCHOR, &error);
    if (!fuzz_outcome(commit, &error))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        mfs_folder_open(mfs_commit_preview(commit), members[i], NULL);
    if (fuzz_outcome(mfs_commit_finish(commit, &error), &error))
        g_assert_true(mfs_commit_check_complete(folder, ANCHOR, NULL));
}

void fuzz_intent(GBytes *input)
{
    GError *error = NULL;
    g_autoptr(MfsNote) note =
        mfs_note_parse(g_bytes_get_data(input, NULL), g_bytes_get_size(input), &error);
    if (!fuzz_outcome(note, &error) || note->steps->len == 0)
        return;
    check_round_trip(note);

    const char *top = fuzz_empty_folder();
    put_interrupted_commit(top, input);
    resume(top);
    for (size_t i = 0; i < G_N_ELEMENTS(bystanders); i++) {
        g_autofree char *path = g_build_filename(top, bystanders[i], NULL);
        g_autofree char *text = NULL;
        g_file_get_contents(path, &text, NULL, NULL);
        g_assert_cmpstr(text, ==, "old");
    }
}
