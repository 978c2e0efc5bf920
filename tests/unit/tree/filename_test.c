#include "tree/nodes/filename.h"

#include "modelfs/model/name.h"

#include <criterion/criterion.h>

static char *component_of(const char *raw, size_t size)
{
    GString *component = g_string_new(NULL);
    mfs_name_append(component, raw, size);
    return g_string_free(component, FALSE);
}

Test(filename, escapes_only_what_a_file_name_cannot_hold)
{
    static const char *const cases[][2] = {
        {"kernel:0", "kernel:0"},
        {"", "%"},
        {"%", "%25"},
        {".", "%2E"},
        {"...", "..."},
        {"a~b", "a~b"},
        {"a~2", "a%7E2"},
        {"a@b", "a@b"},
        {"a~2@", "a~2%40"},
        {"\xff\t", "%FF%09"},
        {"\xc3\xa9", "\xc3\xa9"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *component = component_of(cases[i][0], strlen(cases[i][0]));
        g_autofree char *filename = mfs_filename_of(component, (MfsMarks){0});
        cr_assert_str_eq(filename, cases[i][1]);
    }
}

Test(filename, gives_back_the_component_and_the_marks)
{
    static const char alphabet[] = "a2~@%/.\0\n\xc3\xa9";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        char raw[6];
        size_t size = (size_t)g_rand_int_range(random, 0, sizeof raw);
        for (size_t i = 0; i < size; i++)
            raw[i] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        MfsMarks marks = {round % 2 ? 12 : 0, round % 3 == 0};
        g_autofree char *component = component_of(raw, size);
        g_autofree char *filename = mfs_filename_of(component, marks);

        MfsMarks found;
        g_autofree char *stem = mfs_filename_stem(filename, &found);
        g_autofree char *back = mfs_filename_to_component(stem, NULL);
        cr_assert(found.duplicate == marks.duplicate && found.scope == marks.scope, "%s", filename);
        cr_assert(g_str_has_suffix(stem, "~") ? !back : g_strcmp0(back, component) == 0, "%s",
                  stem);
    }
}

Test(filename, cuts_a_name_only_if_it_does_not_fit_with_its_marks)
{
    g_autofree char *longest = g_strnfill(255, 'n');
    g_autofree char *whole = mfs_filename_of(longest, (MfsMarks){0});
    g_autofree char *marked = mfs_filename_of(longest, (MfsMarks){2});
    cr_assert_str_eq(whole, longest);
    cr_assert(g_regex_match_simple("^n{199}%-[0-9a-f]{16}~2$", marked, 0, 0), "%s", marked);
}
