#include "options.h"

#include "suggest.h"

#include <stdio.h>
#include <string.h>

static const struct {
    MfsOptionScope scope;
    const char *name;
    const char *value;
    const char *help;
} own_options[] = {
    {MFS_OPTIONS_MOUNT, "rw", "", "browse and rename; each rename is saved at once (the default)"},
    {MFS_OPTIONS_MOUNT, "ro", "", "no changes at all"},
    {MFS_OPTIONS_MOUNT, "edit", "", "also overwrite, add and remove; all is saved at the unmount"},
    {MFS_OPTIONS_MOUNT, "quiet", "", "do not explain refusals on the terminal of the caller"},
    {MFS_OPTIONS_EDIT, "output", "=NEW", "copy the model to NEW, and edit the copy"},
    {MFS_OPTIONS_EDIT, "inplace", "", "save renames by patching the file, and not by copying it"},
    {MFS_OPTIONS_READ, "all", "", "take every model in or below a folder"},
    {MFS_OPTIONS_READ, "layout", "=KIND", "names (the default), stored, layers or graph"},
    {MFS_OPTIONS_READ, "weights_only", "", "hide optimizer state, metrics and empty folders"},
};

/* For libfuse and the kernel. */
static const char *const passed_options[] = {
    "allow_other", "allow_root", "auto_unmount", "debug",     "fsname",     "max_read",    "suid",
    "nosuid",      "dev",        "nodev",        "exec",      "noexec",     "sync",        "async",
    "dirsync",     "noatime",    "context",      "fscontext", "defcontext", "rootcontext", NULL,
};

/* For mount(8) itself, always in force, or about times and caches, which the daemon manages. */
static const char *const ignored_options[] = {
    "defaults",
    "default_permissions",
    "user_id",
    "group_id",
    "silent",
    "loud",
    "iversion",
    "noiversion",
    "mand",
    "nomand",
    "auto",
    "noauto",
    "user",
    "nouser",
    "users",
    "owner",
    "group",
    "_netdev",
    "comment",
    "helper",
    "uhelper",
    "sloppy",
    "subtype",
    "atime",
    "relatime",
    "norelatime",
    "diratime",
    "nodiratime",
    "strictatime",
    "lazytime",
    "nolazytime",
    "nostrictatime",
    "nonempty",
    "use_ino",
    "kernel_cache",
    "auto_cache",
    "noauto_cache",
    "direct_io",
    "attr_timeout",
    "entry_timeout",
    "negative_timeout",
    "max_threads",
    "max_idle_threads",
    "clone_fd",
    NULL,
};

typedef struct {
    MfsOptions *options;
    MfsOptionScope scope;
    bool sloppy;
    bool read_only;
    bool edit;
} Parser;

static void split(const char *list, GPtrArray *words)
{
    g_autoptr(GString) word = g_string_new(NULL);
    for (const char *c = list;; c++) {
        if (*c == '\\' && (c[1] == ',' || c[1] == '\\')) {
            g_string_append_c(word, *++c);
        } else if (*c && *c != ',') {
            g_string_append_c(word, *c);
        } else if (word->len > 0) {
            g_ptr_array_add(words, g_strdup(word->str));
            g_string_truncate(word, 0);
        }
        if (!*c)
            return;
    }
}

static bool parse_number(const char *word, const char *value, unsigned base, int64_t *number,
                         GError **error)
{
    return (value && g_ascii_string_to_signed(value, base, 0, UINT32_MAX - 1, number, NULL)) ||
           mfs_fail(error, MFS_ERROR_USAGE, "-o %s: a number is expected", word);
}

static bool parse_layout(const char *value, MfsLayout *layout, GError **error)
{
    static const char *const names[] = {
        [MFS_LAYOUT_NAMES] = "names",
        [MFS_LAYOUT_STORED] = "stored",
        [MFS_LAYOUT_LAYERS] = "layers",
        [MFS_LAYOUT_GRAPH] = "graph",
    };
    for (*layout = 0; *layout < G_N_ELEMENTS(names); ++*layout)
        if (g_strcmp0(value, names[*layout]) == 0)
            return true;
    return mfs_fail(error, MFS_ERROR_USAGE,
                    "-o layout=%s: the layouts are names, stored, layers and graph",
                    value ? value : "");
}

static bool reject(const Parser *parser, const char *word, const char *name, GError **error)
{
    MfsSuggestion closest = {name};
    for (size_t i = 0; i < G_N_ELEMENTS(own_options); i++)
        mfs_suggestion_consider(&closest, own_options[i].name);
    for (const char *const *known = passed_options; *known; known++)
        mfs_suggestion_consider(&closest, *known);
    if (g_strcmp0(closest.best, name) == 0)
        return mfs_fail(error, MFS_ERROR_USAGE, "-o %s is not for this command", word);
    if (closest.best)
        return mfs_fail(error, MFS_ERROR_USAGE, "unknown option -o %s; did you mean %s?", word,
                        closest.best);
    return mfs_fail(error, MFS_ERROR_USAGE, "unknown option -o %s%s", word,
                    parser->options->output ? " (a comma in a path is written \\,)" : "");
}

static bool parse_for_mount(Parser *parser, const char *word, const char *name, const char *value,
                            GError **error)
{
    MfsOptions *options = parser->options;
    if (g_str_equal(name, "uid") || g_str_equal(name, "gid"))
        return parse_number(word, value, 10, *name == 'u' ? &options->uid : &options->gid, error);
    if (g_str_equal(name, "umask"))
        return parse_number(word, value, 8, &options->umask, error);
    if (g_str_equal(word, "ro") || g_str_equal(word, "rw"))
        parser->read_only = g_str_equal(word, "ro");
    else if (g_str_equal(word, "edit"))
        parser->edit = true;
    else if (g_str_equal(word, "quiet"))
        options->quiet = true;
    else if (g_strv_contains(passed_options, name))
        g_ptr_array_add(options->passed, g_strdup(word));
    else if (!g_str_equal(word, "nosymfollow") && !g_str_equal(word, "symfollow"))
        return parser->sloppy || reject(parser, word, name, error);
    return true;
}

/* Takes the options that say how to mount, and not what the mount is to be like. */
static bool parse_for_helper(MfsOptions *options, const char *name)
{
    if (g_str_equal(name, "noutab"))
        options->no_utab = true;
    else if (g_str_equal(name, "nofail"))
        options->no_fail = true;
    else if (g_str_equal(name, "remount"))
        options->remount = true;
    else
        return g_strv_contains(ignored_options, name) || g_ascii_strncasecmp(name, "x-", 2) == 0;
    return true;
}

static bool parse_word(Parser *parser, const char *word, GError **error)
{
    MfsOptions *options = parser->options;
    g_autofree char *name = g_strndup(word, strcspn(word, "="));
    const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
    if (parser->scope == MFS_OPTIONS_MOUNT && parse_for_helper(options, name))
        return true;
    g_ptr_array_add(options->given, g_strdup(word));
    if (g_str_equal(name, "layout"))
        return parse_layout(value, &options->session.layout, error);
    if (g_str_equal(word, "weights_only")) {
        options->session.weights_only = true;
        return true;
    }
    if (g_str_equal(word, "all")) {
        options->all = true;
        return true;
    }
    if (g_str_equal(word, "inplace") && parser->scope >= MFS_OPTIONS_EDIT) {
        options->session.save_method = MFS_SAVE_IN_PLACE;
        return true;
    }
    if (g_str_equal(name, "output") && parser->scope >= MFS_OPTIONS_EDIT) {
        g_free(options->output);
        options->output = g_strdup(value);
        return (value && *value) || mfs_fail(error, MFS_ERROR_USAGE, "-o output= needs a path");
    }
    return parser->scope == MFS_OPTIONS_MOUNT ? parse_for_mount(parser, word, name, value, error)
                                              : reject(parser, word, name, error);
}

bool mfs_options_parse(const GPtrArray *lists, MfsOptionScope scope, MfsOptions *options,
                       GError **error)
{
    *options = (MfsOptions){.uid = -1,
                            .gid = -1,
                            .umask = -1,
                            .given = g_ptr_array_new_with_free_func(g_free),
                            .passed = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < lists->len; i++)
        split(lists->pdata[i], words);
    Parser parser = {options, scope,
                     g_ptr_array_find_with_equal_func(words, "sloppy", g_str_equal, NULL)};
    for (guint i = 0; i < words->len; i++)
        if (!parse_word(&parser, words->pdata[i], error))
            return false;

    if (options->all && options->output)
        return mfs_fail(error, MFS_ERROR_USAGE, "-o output= copies one model, so not with -o all");
    bool edit = parser.edit || options->output;
    if (parser.read_only && edit && !options->remount)
        return mfs_fail(error, MFS_ERROR_USAGE, "-o ro does not go with -o %s",
                        parser.edit ? "edit" : "output=");
    options->session.mode = parser.read_only ? MFS_MODE_READ_ONLY
                            : edit           ? MFS_MODE_EDIT
                                             : MFS_MODE_RENAME;
    return true;
}

void mfs_options_clear(MfsOptions *options)
{
    g_clear_pointer(&options->given, g_ptr_array_unref);
    g_clear_pointer(&options->passed, g_ptr_array_unref);
    g_clear_pointer(&options->output, g_free);
}

void mfs_options_print_help(MfsOptionScope scope, bool takes_folders)
{
    if (scope != MFS_OPTIONS_NONE)
        putchar('\n');
    for (size_t i = 0; i < G_N_ELEMENTS(own_options); i++) {
        g_autofree char *form = g_strconcat("-o ", own_options[i].name, own_options[i].value, NULL);
        if (own_options[i].scope <= scope && (takes_folders || !g_str_equal(form, "-o all")))
            printf("  %-18s %s\n", form, own_options[i].help);
    }
    if (scope == MFS_OPTIONS_MOUNT)
        puts("\nThe usual options work too: allow_other, auto_unmount, uid=, gid=, umask=, "
             "nofail...");
}
