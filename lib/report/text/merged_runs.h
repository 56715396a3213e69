/* merged_runs.h - the runs that a merged profile is made of, and the hits of each. */
#ifndef KP_REPORT_TEXT_MERGED_RUNS_H
#define KP_REPORT_TEXT_MERGED_RUNS_H

#include "report/output/json.h"
#include "report/output/writer.h"
#include "report/query/view.h"

/* Writes nothing unless the profile is merged. */
void kp_write_runs(const struct kp_view *view, struct kp_writer *page);

/* NULL if memory ran out. */
struct json_object *kp_summarise_runs(const struct kp_view *view);

#endif
