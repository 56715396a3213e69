/* summary_json.h - the figures of a report other than its rows, for the json format. */
#ifndef KP_REPORT_SUMMARY_JSON_H
#define KP_REPORT_SUMMARY_JSON_H

#include "report/notes/notes.h"
#include "report/output/json.h"

/* Returns an object for the caller to release, or NULL if memory ran out. */
struct json_object *kp_summary(const struct kp_view *view);

/* The members with which the summary of any run begins, and the one with which it ends. */
struct kp_json kp_summarise_run(const struct kp_run *run);
struct json_object *kp_summarise_notes(const struct kp_notes *notes);

#endif
