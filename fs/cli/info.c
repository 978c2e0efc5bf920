#include "models.h"
#include "terminal.h"

#include <stdio.h>

static const char *json;

static bool print_model(const MfsInvocation *invocation, const MfsFoundModel *model,
                        const char *separator)
{
    g_autoptr(MfsSession) session = mfs_command_open(invocation, model->path);
    if (!session)
        return false;
    g_autoptr(GString) out = g_string_new(separator);
    mfs_summary_info(session, json ? MFS_INFO_JSON : MFS_INFO_TEXT, model->place, out);
    fputs(out->str, stdout);
    fflush(stdout); /* so that the next model's errors come after these lines */
    return true;
}

static MfsExit run(const MfsInvocation *invocation)
{
    const char *operand = invocation->operands[0];
    MfsExit status = MFS_EXIT_OK;
    g_autoptr(GArray) models = mfs_models_find(invocation, operand, &status);
    bool is_array = json && mfs_models_are_many(invocation, operand);
    fputs(is_array ? "[\n" : "", stdout);
    const char *separator = "";
    for (guint i = 0; i < models->len; i++) {
        if (print_model(invocation, &g_array_index(models, MfsFoundModel, i), separator))
            separator = json ? ",\n" : "\n";
        else
            status = MFS_EXIT_TROUBLE;
    }
    if (json && *separator)
        putchar('\n');
    fputs(is_array ? "]\n" : "", stdout);
    return status;
}

const MfsCommand mfs_command_info = {
    .name = "info",
    .usage = "[--json] MODEL",
    .summary = "Say what a model is, in one screen.",
    .flags = (const MfsFlag[]){{0, "json", NULL, "as a JSON object", &json}, {0}},
    .scope = MFS_OPTIONS_READ,
    .takes_folders = true,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
