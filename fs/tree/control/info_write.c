#include "info.h"

#include "modelfs/base/escape.h"
#include "modelfs/base/json.h"
#include "modelfs/base/screen.h"

#include <inttypes.h>
#include <string.h>

enum {
    LABEL_WIDTH = 12,
    VALUE_WIDTH = 79 - LABEL_WIDTH,
    NAME_WIDTH = 30,  /* in the table */
    DTYPES_SHOWN = 4, /* the last of them stands for all the rest */
    FOLDERS_SHOWN = 5,
};

/* Safe for a terminal, and with its middle left out if it is too long. The caller frees it. */
static char *fit(const char *text, long width)
{
    g_autofree char *safe = mfs_printable(text);
    long length = g_utf8_strlen(safe, -1);
    if (length <= width)
        return g_steal_pointer(&safe);
    long kept = width - (long)strlen("...");
    g_autofree char *start = g_utf8_substring(safe, 0, kept / 2);
    return g_strconcat(start, "...", g_utf8_offset_to_pointer(safe, length - (kept - kept / 2)),
                       NULL);
}

static void write_line(GString *out, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    g_autofree char *fitted = fit(value, VALUE_WIDTH);
    g_string_append_printf(out, "%-*s%s\n", LABEL_WIDTH, label, fitted);
}

/* `start`, and as many of `items` as fit one line. */
static void write_list(GString *out, const char *label, const char *start, const GPtrArray *items)
{
    g_autoptr(GString) text = g_string_new(start);
    for (guint i = 0; i < items->len; i++) {
        size_t reserve = i + 1 < items->len ? strlen(" and 999 more") : 0;
        if (i > 0 && text->len + strlen(", ") + strlen(items->pdata[i]) + reserve > VALUE_WIDTH) {
            g_string_append_printf(text, " and %u more", items->len - i);
            break;
        }
        g_string_append(g_string_append(text, i > 0 ? ", " : ""), items->pdata[i]);
    }
    write_line(out, label, text->str);
}

static void write_files(GString *out, const MfsModel *model)
{
    const GPtrArray *files = mfs_folder_files(model->folder);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++)
        g_ptr_array_add(names, (void *)mfs_file_name(files->pdata[i]));
    g_autofree char *size = mfs_human_size(mfs_model_size(model));
    g_autofree char *start = g_strconcat(size, " in ", NULL);
    write_list(out, "files", start, names);
}

static void write_ports(GString *out, const char *label, const GPtrArray *ports)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < ports->len; i++) {
        char **fields = ports->pdata[i];
        const char *shape = fields[MFS_PORT_SHAPE];
        g_ptr_array_add(texts, g_strconcat(fields[MFS_PORT_NAME], " ", fields[MFS_PORT_DTYPE],
                                           *shape == '[' ? shape : "", NULL));
    }
    write_list(out, label, "", texts);
}

/* "1,234,567". The caller frees it. */
static char *with_commas(uint64_t number)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRIu64, number);
    for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, false);
}

static void write_cells(GString *out, const char *label, const char *name, const char *tensors,
                        const char *parameters, const char *bytes)
{
    g_autofree char *fitted = fit(name, NAME_WIDTH);
    int padding = NAME_WIDTH - (int)g_utf8_strlen(fitted, -1);
    g_string_append_printf(out, "%-*s%s%*s %9s %15s %11s\n", LABEL_WIDTH, label, fitted, padding,
                           "", tensors, parameters, bytes);
}

static void write_total(GString *out, const char *label, const MfsInfoTotal *total)
{
    g_autofree char *tensors = with_commas(total->tensors);
    g_autofree char *parameters = with_commas(total->parameters);
    g_autofree char *bytes = mfs_human_size(total->bytes);
    write_cells(out, label, total->name ? total->name : "", tensors, parameters, bytes);
}

static void write_totals(GString *out, const char *label, const GArray *totals, guint count)
{
    for (guint i = 0; i < MIN(count, totals->len); i++)
        write_total(out, i == 0 ? label : "", &g_array_index(totals, MfsInfoTotal, i));
}

static void write_dtypes(GString *out, const GArray *dtypes)
{
    guint named = dtypes->len > DTYPES_SHOWN ? DTYPES_SHOWN - 1 : dtypes->len;
    write_totals(out, "by dtype", dtypes, named);
    g_autofree char *name = g_strdup_printf("%u others", dtypes->len - named);
    MfsInfoTotal rest = {name};
    for (guint i = named; i < dtypes->len; i++) {
        const MfsInfoTotal *total = &g_array_index(dtypes, MfsInfoTotal, i);
        rest.tensors += total->tensors;
        rest.parameters += total->parameters;
        rest.bytes += total->bytes;
    }
    if (named < dtypes->len)
        write_total(out, "", &rest);
}

static void write_collisions(GString *out, const MfsInfo *info)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%zu", info->collisions);
    if (info->missing > 0)
        g_string_append_printf(text, ", and %zu missing", info->missing);
    if (info->collisions + info->missing > 0)
        g_string_append(text, "; see modelfs check");
    write_line(out, "collisions", text->str);
}

void mfs_info_write_text(const MfsInfo *info, GString *out)
{
    const MfsDescription *description = &info->description;
    write_line(out, "model", info->place);
    write_line(out, "format", info->model->backend->kind);
    write_line(out, "written by", description->writer ? description->writer : "not recorded");
    write_line(out, "name", description->name);
    write_line(out, "model type", description->architecture);
    write_files(out, info->model);
    if (info->signature_error)
        write_line(out, "inputs", info->signature_error->message);
    write_ports(out, "inputs", info->inputs);
    write_ports(out, "outputs", info->outputs);
    write_collisions(out, info);
    write_cells(g_string_append_c(out, '\n'), "", "", "tensors", "parameters", "bytes");
    write_total(out, "total", &info->total);
    write_totals(out, "by role", info->roles, info->roles->len);
    write_dtypes(out, info->dtypes);
    write_totals(out, "largest", info->folders, FOLDERS_SHOWN);
}

static void write_json_counts(GString *out, const MfsInfoTotal *total, const char *separator)
{
    g_string_append_printf(
        out, "%s\"tensors\": %" PRIu64 "%s\"parameters\": %" PRIu64 "%s\"bytes\": %" PRIu64,
        separator, total->tensors, separator, total->parameters, separator, total->bytes);
}

/* Starts item `index` of an array of objects, as far as the value of the member "name". */
static void begin_json_item(GString *out, guint index, const char *name)
{
    mfs_json_append_text(g_string_append(out, index > 0 ? "," : ""), "\n    {\"name\": ", name);
}

static void end_json_array(GString *out, guint count)
{
    g_string_append(out, count > 0 ? "\n  ]" : "]");
}

static void write_json_totals(GString *out, const char *member, const GArray *totals)
{
    g_string_append_printf(out, ",\n  \"%s\": [", member);
    for (guint i = 0; i < totals->len; i++) {
        const MfsInfoTotal *total = &g_array_index(totals, MfsInfoTotal, i);
        begin_json_item(out, i, total->name);
        write_json_counts(out, total, ", ");
        g_string_append_c(out, '}');
    }
    end_json_array(out, totals->len);
}

static void write_json_ports(GString *out, const char *member, const GPtrArray *ports)
{
    g_string_append_printf(out, ",\n  \"%s\": [", member);
    for (guint i = 0; i < ports->len; i++) {
        char **fields = ports->pdata[i];
        begin_json_item(out, i, fields[MFS_PORT_NAME]);
        mfs_json_append_text(out, ", \"dtype\": ", fields[MFS_PORT_DTYPE]);
        mfs_json_append_text(out, ", \"shape\": ", fields[MFS_PORT_SHAPE]);
        g_string_append_c(out, '}');
    }
    end_json_array(out, ports->len);
}

static void write_json_files(GString *out, const GPtrArray *files)
{
    g_string_append(out, ",\n  \"files\": [");
    for (guint i = 0; i < files->len; i++) {
        begin_json_item(out, i, mfs_file_name(files->pdata[i]));
        g_string_append_printf(out, ", \"bytes\": %" PRIu64 "}", mfs_file_size(files->pdata[i]));
    }
    end_json_array(out, files->len);
}

void mfs_info_write_json(const MfsInfo *info, GString *out)
{
    mfs_json_append_text(out, "{\n  \"format\": ", info->model->backend->kind);
    if (info->place)
        mfs_json_append_text(out, ",\n  \"model\": ", info->place);
    mfs_json_append_text(out, ",\n  \"writer\": ", info->description.writer);
    mfs_json_append_text(out, ",\n  \"name\": ", info->description.name);
    mfs_json_append_text(out, ",\n  \"model_type\": ", info->description.architecture);
    write_json_counts(out, &info->total, ",\n  ");
    g_string_append_printf(out, ",\n  \"collisions\": %zu,\n  \"missing\": %zu", info->collisions,
                           info->missing);
    write_json_files(out, mfs_folder_files(info->model->folder));
    write_json_ports(out, "inputs", info->inputs);
    write_json_ports(out, "outputs", info->outputs);
    write_json_totals(out, "roles", info->roles);
    write_json_totals(out, "dtypes", info->dtypes);
    write_json_totals(out, "folders", info->folders);
    g_string_append(out, "\n}");
}
