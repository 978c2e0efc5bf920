/* The file that holds a TF1 model's graphs: saved_model.pb, or a checkpoint's .meta. */
#pragma once

#include "modelfs/formats/format.h"
#include "variables.h"

typedef struct {
    MfsFile *file; /* NULL if the model has none */
    bool is_saved_model;
    const char *why_unusable; /* with the remedy; the tensors can be browsed all the same */
} MfsTf1GraphFile;

/*
 * Opens `name`, if there is such a file, adds the variables that only its graphs have, and gives
 * each entry its role. A saved_model.pb must parse; a .meta file that does not becomes a finding.
 */
bool mfs_tf1_graph_file_open(MfsTf1GraphFile *graph, MfsModel *model, const char *name,
                             bool is_saved_model, GError **error);
bool mfs_tf1_graph_file_signatures(const MfsTf1GraphFile *graph, GString *out, GError **error);
