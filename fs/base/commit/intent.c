#include "intent.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/folder.h"

#include <inttypes.h>
#include <string.h>

#define FIRST_LINE "modelfs intent 1\n"
#define LAST_LINE "\nend\n"

enum { HASH_DIGITS = 16, REPLACE_FIELDS = 8, REMOVE_FIELDS = 6 };

MfsFileState mfs_file_state_of(const struct stat *state)
{
    return (MfsFileState){state->st_size, state->st_mtim.tv_sec, state->st_mtim.tv_nsec};
}

bool mfs_file_state_equal(MfsFileState a, MfsFileState b)
{
    return a.size == b.size && a.seconds == b.seconds && a.nanoseconds == b.nanoseconds;
}

char *mfs_intent_prefix(const char *anchor)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, anchor, -1);
    return g_strdup_printf(MFS_OUR_PREFIX "%.*s.", HASH_DIGITS, hash);
}

char *mfs_intent_note_name(const char *anchor)
{
    g_autofree char *prefix = mfs_intent_prefix(anchor);
    return g_strconcat(prefix, "intent", NULL);
}

char *mfs_intent_staged_name(const char *anchor, size_t step)
{
    g_autofree char *prefix = mfs_intent_prefix(anchor);
    return g_strdup_printf("%s%zu", prefix, step);
}

static void clear_step(void *step)
{
    g_free(((MfsIntentStep *)step)->name);
}

GArray *mfs_intent_new(void)
{
    GArray *steps = g_array_new(FALSE, TRUE, sizeof(MfsIntentStep));
    g_array_set_clear_func(steps, clear_step);
    return steps;
}

static void append_state(GString *text, MfsFileState state)
{
    g_string_append_printf(text, " %" PRId64 " %" PRId64 " %" PRId64, state.size, state.seconds,
                           state.nanoseconds);
}

GString *mfs_intent_format(const GArray *steps)
{
    GString *text = g_string_new(FIRST_LINE);
    for (guint i = 0; i < steps->len; i++) {
        const MfsIntentStep *step = &g_array_index(steps, MfsIntentStep, i);
        g_string_append(text, step->removes ? "remove " : "replace ");
        mfs_escape_append(text, step->name, strlen(step->name), "% ");
        append_state(text, step->old_state);
        if (step->removes)
            g_string_append_printf(text, " %" PRIu64, step->inode);
        else
            append_state(text, step->new_state);
        g_string_append_c(text, '\n');
    }
    return g_string_append(text, "end\n");
}

static bool parse_number(const char *field, int64_t *number)
{
    return g_ascii_string_to_signed(field, 10, INT64_MIN, INT64_MAX, number, NULL);
}

static bool parse_state(char **fields, MfsFileState *state)
{
    return parse_number(fields[0], &state->size) && parse_number(fields[1], &state->seconds) &&
           parse_number(fields[2], &state->nanoseconds);
}

static bool parse_step(const char *line, GArray *steps)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", REPLACE_FIELDS + 1);
    MfsIntentStep step = {0};
    guint count = g_strv_length(fields);
    bool replaces = count == REPLACE_FIELDS && g_str_equal(fields[0], "replace") &&
                    parse_state(fields + 5, &step.new_state);
    step.removes = count == REMOVE_FIELDS && g_str_equal(fields[0], "remove") &&
                   g_ascii_string_to_unsigned(fields[5], 10, 0, UINT64_MAX, &step.inode, NULL);
    if (!(replaces || step.removes) || !parse_state(fields + 2, &step.old_state))
        return false;
    GString *name = g_string_new(NULL);
    mfs_unescape_append(name, fields[1], strlen(fields[1]));
    step.name = g_string_free(name, FALSE);
    g_array_append_val(steps, step);
    return true;
}

GArray *mfs_intent_parse(const char *text, size_t size, GError **error)
{
    g_autoptr(GArray) steps = mfs_intent_new();
    g_autofree char *note = g_strndup(size > 0 ? text : "", size);
    if (g_str_has_prefix(note, "modelfs intent ") && strchr(note, '\n') &&
        !g_str_has_prefix(note, FIRST_LINE)) {
        g_set_error(error, MFS_ERROR, MFS_ERROR_UNSUPPORTED,
                    "it was written by a later release of modelfs");
        return NULL;
    }
    if (!g_str_has_prefix(note, FIRST_LINE) || !g_str_has_suffix(note, LAST_LINE))
        return g_steal_pointer(&steps);

    const char *last = note + strlen(note) - strlen(LAST_LINE);
    for (char *line = note + strlen(FIRST_LINE), *end; line < last; line = end + 1) {
        end = strchr(line, '\n');
        *end = '\0';
        if (!parse_step(line, steps)) {
            g_set_error(error, MFS_ERROR, MFS_ERROR_DAMAGED, "one of its steps is damaged");
            return NULL;
        }
    }
    return g_steal_pointer(&steps);
}
