/* The text of each report. All need `lock`. */
#pragma once

#include "../session_private.h"

bool mfs_report_shapes(MfsSession *session, GString *out, GError **error);
bool mfs_report_tensors(MfsSession *session, GString *out, GError **error);
bool mfs_report_collisions(MfsSession *session, GString *out, GError **error);
bool mfs_report_signatures(MfsSession *session, GString *out, GError **error);
bool mfs_report_pending(MfsSession *session, GString *out, GError **error);
bool mfs_report_log(MfsSession *session, GString *out, GError **error);
