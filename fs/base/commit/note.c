#include "note.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/folder.h"

#include <inttypes.h>
#include <string.h>

#define HEADING "modelfs intent "
#define LAST_LINE "\nend\n"

enum { VERSION = 3, FIRST_WITH_PATCHES = 3, HASH_DIGITS = 16, MAX_FIELDS = 11 };

static const char *const action_words[] = {
    [MFS_NOTE_REPLACE] = "replace",
    [MFS_NOTE_REMOVE] = "remove",
    [MFS_NOTE_PATCH] = "patch",
};

char *mfs_note_prefix(const char *anchor)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, anchor, -1);
    return g_strdup_printf(MFS_OUR_PREFIX "%.*s.", HASH_DIGITS, hash);
}

char *mfs_note_name(const char *anchor)
{
    g_autofree char *prefix = mfs_note_prefix(anchor);
    return g_strconcat(prefix, "intent", NULL);
}

char *mfs_note_staged_name(const char *anchor, size_t step)
{
    g_autofree char *prefix = mfs_note_prefix(anchor);
    return g_strdup_printf("%s%zu", prefix, step);
}

static void clear_step(void *step)
{
    g_free(((MfsNoteStep *)step)->name);
}

MfsNote *mfs_note_new(void)
{
    MfsNote *note = g_new(MfsNote, 1);
    *note = (MfsNote){VERSION, g_array_new(FALSE, TRUE, sizeof(MfsNoteStep))};
    g_array_set_clear_func(note->steps, clear_step);
    return note;
}

void mfs_note_free(MfsNote *note)
{
    if (note)
        g_array_unref(note->steps);
    g_free(note);
}

static void append_state(GString *text, MfsFileState state)
{
    g_string_append_printf(text, " %" PRIu64 " %016" PRIx64, state.size, state.digest);
}

static void append_facts(GString *text, const MfsPatchFacts *facts)
{
    const uint64_t places[] = {facts->old_size,      facts->new_size,   facts->old_signature,
                               facts->new_signature, facts->gap_offset, facts->gap_size};
    const uint64_t digests[] = {facts->kept_digest, facts->lost_digest, facts->content_digest};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        g_string_append_printf(text, " %" PRIu64, places[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(digests); i++)
        g_string_append_printf(text, " %016" PRIx64, digests[i]);
}

GString *mfs_note_format(const MfsNote *note)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, HEADING "%d", VERSION);
    for (guint i = 0; i < note->steps->len; i++) {
        const MfsNoteStep *step = mfs_note_step(note, i);
        g_string_append_printf(text, "\n%s ", action_words[step->action]);
        mfs_escape_append(text, step->name, strlen(step->name), "% ");
        if (step->action == MFS_NOTE_PATCH) {
            append_facts(text, &step->patch);
            continue;
        }
        append_state(text, step->old_state);
        if (step->action == MFS_NOTE_REMOVE)
            g_string_append_printf(text, " %" PRIu64, step->inode);
        else
            append_state(text, step->new_state);
    }
    return g_string_append(text, LAST_LINE);
}

/* These take their fields from the front of a list that ends with NULL. */

static bool take_unsigned(char ***fields, guint base, uint64_t *number)
{
    return **fields && g_ascii_string_to_unsigned(*(*fields)++, base, 0, UINT64_MAX, number, NULL);
}

static bool take_signed(char ***fields, int64_t *number)
{
    return **fields &&
           g_ascii_string_to_signed(*(*fields)++, 10, INT64_MIN, INT64_MAX, number, NULL);
}

static bool take_state(char ***fields, unsigned version, MfsFileState *state)
{
    if (!take_unsigned(fields, 10, &state->size))
        return false;
    if (version == 1)
        return take_signed(fields, &state->seconds) && take_signed(fields, &state->nanoseconds);
    return take_unsigned(fields, 16, &state->digest);
}

static bool take_facts(char ***fields, MfsPatchFacts *facts)
{
    uint64_t *const places[] = {&facts->old_size,      &facts->new_size,   &facts->old_signature,
                                &facts->new_signature, &facts->gap_offset, &facts->gap_size};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        if (!take_unsigned(fields, 10, places[i]))
            return false;
    return take_unsigned(fields, 16, &facts->kept_digest) &&
           take_unsigned(fields, 16, &facts->lost_digest) &&
           take_unsigned(fields, 16, &facts->content_digest);
}

static bool take_details(char ***fields, unsigned version, MfsNoteStep *step)
{
    if (step->action == MFS_NOTE_PATCH)
        return version >= FIRST_WITH_PATCHES && take_facts(fields, &step->patch);
    return take_state(fields, version, &step->old_state) &&
           (step->action == MFS_NOTE_REMOVE ? take_unsigned(fields, 10, &step->inode)
                                            : take_state(fields, version, &step->new_state));
}

static bool find_action(const char *word, MfsNoteAction *action)
{
    for (size_t i = 0; i < G_N_ELEMENTS(action_words); i++) {
        *action = (MfsNoteAction)i;
        if (g_str_equal(word, action_words[i]))
            return true;
    }
    return false;
}

static bool parse_step(const char *line, MfsNote *note)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", MAX_FIELDS + 1);
    MfsNoteStep step = {0};
    if (g_strv_length(fields) < 2 || !find_action(fields[0], &step.action))
        return false;
    char **rest = fields + 2;
    if (!take_details(&rest, note->version, &step) || *rest)
        return false;
    GString *name = g_string_new(NULL);
    mfs_unescape_append(name, fields[1], strlen(fields[1]));
    step.name = g_string_free(name, FALSE);
    g_array_append_val(note->steps, step);
    return true;
}

static bool parse_lines(char *text, MfsNote *note, GError **error)
{
    bool is_whole = g_str_has_suffix(text, LAST_LINE);
    const char *last_line = is_whole ? text + strlen(text) - strlen(LAST_LINE) + 1 : text;
    char *end = strchr(text, '\n');
    if (!end || !g_str_has_prefix(text, HEADING))
        return true;
    *end = '\0';
    uint64_t version;
    if (!g_ascii_string_to_unsigned(text + strlen(HEADING), 10, 1, VERSION, &version, NULL))
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                        "it was written by a later release of modelfs");
    note->version = (unsigned)version;
    for (char *line = end + 1; line < last_line; line = end + 1) {
        end = strchr(line, '\n');
        *end = '\0';
        if (!parse_step(line, note))
            return mfs_damaged(error, "one of its steps is damaged");
    }
    return true;
}

MfsNote *mfs_note_parse(const char *text, size_t size, GError **error)
{
    g_autoptr(MfsNote) note = mfs_note_new();
    /* Git and file transfers can give a text file Windows line ends. A name's CR is escaped. */
    g_autoptr(GString) lines = g_string_sized_new(size);
    for (size_t i = 0; i < size; i++)
        if (text[i] != '\r')
            g_string_append_c(lines, text[i]);
    return parse_lines(lines->str, note, error) ? g_steal_pointer(&note) : NULL;
}
