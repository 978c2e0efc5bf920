/* The text of each report. Those that take the session need `lock`. */
#pragma once

#include "../session_private.h"

bool mfs_report_shapes(MfsSession *session, GString *out, GError **error);
bool mfs_report_tensors(MfsSession *session, GString *out, GError **error);
bool mfs_report_collisions(MfsSession *session, GString *out, GError **error);
bool mfs_report_info(MfsSession *session, GString *out, GError **error);
bool mfs_report_signatures(const MfsModel *model, GString *out, GError **error);
bool mfs_report_pending(MfsSession *session, GString *out, GError **error);
bool mfs_report_log(MfsSession *session, GString *out, GError **error);
