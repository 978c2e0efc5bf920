/* Any bytes, as a key, get a file name that leads back to them; as typed, they show as typed. */
#include "fuzz.h"

#include "modelfs/model/name.h"
#include "tree/nodes/filename.h"

#include <limits.h>
#include <string.h>

static void check_usable(const char *filename)
{
    const char *const taken[] = {"", ".", "..", ".modelfs", ".shapes", NULL};
    g_assert_false(g_strv_contains(taken, filename));
    g_assert_cmpuint(strlen(filename), <=, NAME_MAX);
    g_assert_true(g_utf8_validate(filename, -1, NULL));
    for (const char *at = filename; *at; at = g_utf8_next_char(at))
        g_assert_false(*at == '/' || g_unichar_iscntrl(g_utf8_get_char(at)));
}

static void check_component(const char *bytes, size_t size, MfsMarks marks)
{
    g_autoptr(GString) component = g_string_new(NULL);
    mfs_name_append(component, bytes, size);
    g_autofree char *filename = mfs_filename_of(component->str, marks);
    check_usable(filename);

    MfsMarks found;
    g_autofree char *stem = mfs_filename_stem(filename, &found);
    g_assert_true(found.scope == marks.scope);
    g_assert_cmpuint(MAX(found.duplicate, 1), ==, MAX(marks.duplicate, 1));
    g_autofree char *back = mfs_filename_to_component(stem, NULL);
    bool was_cut = strstr(stem, "%-");
    g_assert_cmpstr(back, ==, was_cut || g_str_has_suffix(stem, "~") ? NULL : component->str);
}

static void check_key(const char *bytes, size_t size, char separator)
{
    g_autoptr(GString) name = g_string_new(NULL);
    mfs_name_append_key(name, bytes, size, separator);
    g_autoptr(GString) key = mfs_name_to_key(name->str, separator);
    g_assert_cmpmem(key->str, key->len, bytes, size);
    g_autofree char *path = mfs_filename_path_of(name->str);
    g_auto(GStrv) filenames = g_strsplit(path, "/", -1);
    for (char **filename = filenames; *filename; filename++)
        check_usable(*filename);
}

static void check_typed(const char *filename)
{
    GError *error = NULL;
    MfsMarks marks;
    g_autofree char *stem = mfs_filename_stem(filename, &marks);
    g_autofree char *component = mfs_filename_to_component(stem, &error);
    if (!fuzz_outcome(component, &error) || strlen(filename) > NAME_MAX)
        return;
    g_autofree char *shown = mfs_filename_of(component, marks);
    g_assert_cmpstr(shown, ==, filename);
}

void fuzz_path(GBytes *input)
{
    size_t size;
    const char *bytes = g_bytes_get_data(input, &size);
    if (size == 0)
        bytes = "";
    check_component(bytes, size, (MfsMarks){0});
    check_component(bytes, size, (MfsMarks){.duplicate = size * size, .scope = size % 2});
    check_key(bytes, size, '/');
    check_key(bytes, size, '.');
    g_autofree char *typed = g_strndup(bytes, size);
    check_typed(g_strdelimit(typed, "/", '_'));
}
