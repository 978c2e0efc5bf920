#include "claim.h"

#include "bundle/table.h"
#include "modelfs/base/text.h"

#include <string.h>

enum { HEAD_SIZE = 64, MAX_LISTED = 10 };

/* The first byte of a protobuf message: the tag of its first field. */
enum { FIELD_1_NUMBER = 0x08, FIELD_1_MESSAGE = 0x0a, FIELD_2_MESSAGE = 0x12 };

/* Both tables keep a header under the empty key: a BundleHeader, or V1's list of tensors. */
static MfsTfAnchorKind table_kind(MfsFile *file)
{
    g_autoptr(MfsTfTable) table = mfs_tf_table_open(file, NULL);
    g_autoptr(GBytes) header = table ? mfs_tf_table_get(table, "", 0, NULL) : NULL;
    bool is_bundle = header && g_bytes_get_size(header) > 0 &&
                     *(const uint8_t *)g_bytes_get_data(header, NULL) == FIELD_1_NUMBER;
    return is_bundle ? MFS_TF_ANCHOR_INDEX : MFS_TF_ANCHOR_V1;
}

static bool is_text_saved_model(const char *head)
{
    head += strspn(head, " \t\r\n");
    return g_str_has_prefix(head, "saved_model_schema_version") ||
           g_str_has_prefix(head, "meta_graphs");
}

MfsTfAnchorKind mfs_tensorflow_anchor_kind(MfsFile *file)
{
    char head[HEAD_SIZE + 1] = {0};
    uint64_t size = mfs_file_size(file);
    if (size < 2 || !mfs_file_read(file, 0, head, MIN(size, HEAD_SIZE), NULL))
        return MFS_TF_ANCHOR_NONE;
    const char *name = mfs_file_name(file);
    bool is_table = mfs_tf_table_recognise(file);
    /* An index that is cut off has no footer, but still starts with an empty key. */
    if (g_str_has_suffix(name, MFS_INDEX_SUFFIX) && (is_table || (head[0] == 0 && head[1] == 0)))
        return MFS_TF_ANCHOR_INDEX;
    if (is_table)
        return table_kind(file);
    if (is_text_saved_model(head) || (g_str_equal(name, "saved_model.pbtxt") && head[0] == '#'))
        return MFS_TF_ANCHOR_SAVED_MODEL_TEXT;
    if (g_str_equal(name, "saved_model.pb") &&
        (head[0] == FIELD_1_NUMBER || head[0] == FIELD_2_MESSAGE))
        return MFS_TF_ANCHOR_SAVED_MODEL;
    /* Schema version 1, then a meta graph that begins with its info. ONNX has text there. */
    const char *after_length = head + 3;
    while (after_length < head + 8 && (*after_length & 0x80))
        after_length++;
    if (g_str_has_prefix(head, "\x08\x01\x12") && after_length[1] == FIELD_1_MESSAGE)
        return MFS_TF_ANCHOR_SAVED_MODEL;
    return MFS_TF_ANCHOR_NONE;
}

static MfsTfAnchorKind kind_of(MfsFolder *folder, const char *name)
{
    g_autoptr(MfsFile) file = mfs_folder_peek(folder, name, NULL);
    return file ? mfs_tensorflow_anchor_kind(file) : MFS_TF_ANCHOR_NONE;
}

/* `name` without the suffix `pattern`, in which '#' stands for a digit; or else NULL. */
static char *strip_pattern(const char *name, const char *pattern)
{
    size_t size = strlen(name);
    if (size <= strlen(pattern))
        return NULL;
    size -= strlen(pattern);
    for (size_t i = 0; pattern[i]; i++)
        if (pattern[i] == '#' ? !g_ascii_isdigit(name[size + i]) : pattern[i] != name[size + i])
            return NULL;
    return g_strndup(name, size);
}

/* The main file of the checkpoint with that prefix, or NULL. */
static char *find_checkpoint(MfsFolder *folder, const char *prefix)
{
    g_autofree char *index = g_strconcat(prefix, MFS_INDEX_SUFFIX, NULL);
    if (mfs_folder_has(folder, index))
        return g_steal_pointer(&index);
    if (kind_of(folder, prefix) == MFS_TF_ANCHOR_V1)
        return g_strdup(prefix);
    /* V1's state file gives the shards as a pattern. */
    g_autofree char *stem = strip_pattern(prefix, "-?\?\?\?\?-of-#####");
    g_autofree char *first = g_strconcat(stem ? stem : prefix, "-00000-of-", NULL);
    g_autoptr(GPtrArray) names = mfs_folder_list(folder, "", false);
    for (guint i = 0; i < names->len; i++)
        if (g_str_has_prefix(names->pdata[i], first) &&
            kind_of(folder, names->pdata[i]) == MFS_TF_ANCHOR_V1)
            return g_strdup(names->pdata[i]);
    return NULL;
}

/* The folder above, if `anchor` is where a SavedModel keeps its bundle. */
static MfsFolder *open_above_variables(MfsFolder *folder, const char *anchor)
{
    g_autofree char *leaf = g_path_get_basename(mfs_folder_path(folder));
    g_autofree char *path = g_path_get_dirname(mfs_folder_path(folder));
    bool is_bundle =
        g_str_equal(leaf, "variables") && g_str_equal(anchor, "variables" MFS_INDEX_SUFFIX);
    return is_bundle ? mfs_folder_new(path, NULL) : NULL;
}

static const char *saved_model_above(MfsFolder *folder, const char *anchor)
{
    static const char *const names[] = {"saved_model.pb", "saved_model.pbtxt"};
    g_autoptr(MfsFolder) above = open_above_variables(folder, anchor);
    for (size_t i = 0; above && i < G_N_ELEMENTS(names); i++)
        if (mfs_folder_has(above, names[i]))
            return names[i];
    return NULL;
}

char *mfs_tensorflow_graph_above(MfsFolder *folder, const char *anchor)
{
    g_autoptr(MfsFolder) above = open_above_variables(folder, anchor);
    g_autoptr(GPtrArray) names = above ? mfs_folder_list(above, "", false) : NULL;
    for (guint i = 0; names && i < names->len; i++) {
        MfsTfAnchorKind kind = kind_of(above, names->pdata[i]);
        if (kind == MFS_TF_ANCHOR_SAVED_MODEL || kind == MFS_TF_ANCHOR_SAVED_MODEL_TEXT ||
            g_str_has_suffix(names->pdata[i], MFS_CHUNKED_SUFFIX))
            return g_strdup(names->pdata[i]);
    }
    return NULL;
}

/* A SavedModel's bundle is never edited apart from its graph. Takes over `anchor`. */
static void claim_checkpoint(MfsFolder *folder, char *anchor, MfsClaimStrength strength,
                             MfsClaim *claim)
{
    const char *above = saved_model_above(folder, anchor);
    *claim = (MfsClaim){strength, above ? g_strdup(above) : g_strdup(anchor), above != NULL};
    g_free(anchor);
}

static bool is_later_v1_shard(const char *name)
{
    g_autofree char *stem = strip_pattern(name, "-#####-of-#####");
    return stem && !g_str_has_prefix(name + strlen(stem), "-00000");
}

static char *find_only_checkpoint(MfsFolder *folder, const char *state_name, const char *stale,
                                  GError **error)
{
    g_autoptr(GPtrArray) names = mfs_folder_list(folder, "", false);
    g_autoptr(GString) found = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        MfsTfAnchorKind kind = kind_of(folder, name);
        if (((kind == MFS_TF_ANCHOR_INDEX && g_str_has_suffix(name, MFS_INDEX_SUFFIX)) ||
             (kind == MFS_TF_ANCHOR_V1 && !is_later_v1_shard(name))) &&
            count++ <= MAX_LISTED)
            g_string_append_printf(found, "%s%s", count > 1 ? ", " : "",
                                   count > MAX_LISTED ? "..." : name);
    }
    if (count == 1)
        return g_strdup(found->str);
    g_set_error(error, MFS_ERROR, count ? MFS_ERROR_USAGE : MFS_ERROR_DAMAGED,
                "%s names the checkpoint '%s', which is not beside it%s%s", state_name, stale,
                count ? "; name one of: " : "", found->str);
    return NULL;
}

/* The path in a state file, still escaped as in C; NULL if `text` is no state file. */
static char *latest_path(const char *text)
{
    g_autoptr(GRegex) line = g_regex_new(
        "^(?:\\xef\\xbb\\xbf)?[ \\t]*model_checkpoint_path[ \\t]*:[ \\t]*([\"'])(.*)\\1",
        G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(line, text, 0, &match) ? g_match_info_fetch(match, 2) : NULL;
}

static bool claim_state_file(MfsFolder *folder, const char *name, const char *escaped,
                             MfsClaim *claim, GError **error)
{
    /* g_strcompress() complains of a backslash at the end. */
    g_autofree char *path = g_str_has_suffix(escaped, "\\") ? g_strdup("") : g_strcompress(escaped);
    g_autofree char *prefix = mfs_text_base_name(path);
    g_autofree char *typed_prefix = mfs_text_base_name(escaped);
    char *anchor = find_checkpoint(folder, prefix);
    if (!anchor) /* a Windows path that was typed in has no escapes */
        anchor = find_checkpoint(folder, typed_prefix);
    bool is_stale = !anchor;
    if (is_stale)
        anchor = find_only_checkpoint(folder, name, prefix, error);
    if (!anchor)
        return false;
    claim_checkpoint(folder, anchor, is_stale ? MFS_CLAIM_MODEL : MFS_CLAIM_POINTER, claim);
    return true;
}

/* Data files have no mark of their own, so these go by name. */
static bool claim_companion(MfsFolder *folder, const char *name, const char *head, MfsClaim *claim,
                            GError **error)
{
    g_autofree char *prefix = strip_pattern(name, ".data-#####-of-#####");
    bool is_data = prefix;
    if (!is_data)
        prefix = strip_pattern(name, ".meta");
    if (!prefix)
        return true;
    char *anchor = find_checkpoint(folder, prefix);
    if (anchor) {
        claim_checkpoint(folder, anchor, MFS_CLAIM_MODEL, claim);
        claim->evidence = MFS_EVIDENCE_COMPANIONS;
    } else if (is_data || *head == FIELD_1_MESSAGE) {
        return mfs_damaged(error, "%s is part of a TensorFlow checkpoint, but %s.index is missing",
                           name, prefix);
    }
    return true;
}

static bool claim_by_text(MfsFolder *folder, const char *name, GBytes *head, MfsClaim *claim,
                          GError **error)
{
    g_autofree char *text = mfs_text_of_bytes(head);
    g_autofree char *path = strstr(text, "model_checkpoint_path") ? latest_path(text) : NULL;
    if (path && (g_str_has_prefix(name, "checkpoint") || g_str_has_prefix(text, "model_")))
        return claim_state_file(folder, name, path, claim, error);
    if (g_str_equal(name, "saved_model" MFS_CHUNKED_SUFFIX))
        return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                        "%s is a chunked SavedModel, which modelfs does not read yet", name);
    if ((g_str_equal(name, "keras_metadata.pb") || g_str_equal(name, "fingerprint.pb")) &&
        kind_of(folder, "saved_model.pb") == MFS_TF_ANCHOR_SAVED_MODEL)
        *claim = (MfsClaim){MFS_CLAIM_MODEL, g_strdup("saved_model.pb")};
    return claim_companion(folder, name, text, claim, error);
}

/* TensorFlow itself opens only the usual names, and takes the binary form before the text. */
static MfsClaimStrength saved_model_strength(MfsFolder *folder, const char *name)
{
    bool is_loaded =
        g_str_equal(name, "saved_model.pb") ||
        (g_str_equal(name, "saved_model.pbtxt") && !mfs_folder_has(folder, "saved_model.pb"));
    return is_loaded ? MFS_CLAIM_POINTER : MFS_CLAIM_MODEL;
}

bool mfs_tensorflow_claim(MfsFolder *folder, MfsFile *file, GBytes *head, MfsClaim *claim,
                          GError **error)
{
    const char *name = mfs_file_name(file);
    g_autofree char *bundle = strip_pattern(name, ".data-#####-of-#####");
    switch (bundle ? MFS_TF_ANCHOR_NONE : mfs_tensorflow_anchor_kind(file)) {
    case MFS_TF_ANCHOR_SAVED_MODEL:
    case MFS_TF_ANCHOR_SAVED_MODEL_TEXT:
        *claim = (MfsClaim){saved_model_strength(folder, name), g_strdup(name)};
        return true;
    case MFS_TF_ANCHOR_INDEX:
        if (!g_str_has_suffix(name, MFS_INDEX_SUFFIX))
            return mfs_fail(error, MFS_ERROR_UNSUPPORTED,
                            "%s is the index of a TensorFlow checkpoint; to pair it with its data, "
                            "call it PREFIX.index",
                            name);
        claim_checkpoint(folder, g_strdup(name), MFS_CLAIM_MODEL, claim);
        return true;
    case MFS_TF_ANCHOR_V1:
        *claim =
            (MfsClaim){is_later_v1_shard(name) ? MFS_CLAIM_PART : MFS_CLAIM_MODEL, g_strdup(name)};
        return true;
    case MFS_TF_ANCHOR_NONE:
        break;
    }
    return claim_by_text(folder, name, head, claim, error);
}
