/* summary_json.h - the "summary" object of the json and html formats: everything but the rows. */
#ifndef KP_REPORT_SUMMARY_JSON_H
#define KP_REPORT_SUMMARY_JSON_H

#include "report/notes/notes.h"
#include "report/output/json.h"

/* Returns an object for the caller to release, or NULL if memory ran out. */
struct json_object *kp_summary(const struct kp_view *view);

/* Every kind of summary starts with the members of its run, and ends with its notes. */
struct kp_json kp_summarise_run(const struct kp_run *run);
struct json_object *kp_summarise_notes(const struct kp_notes *notes);

#endif
