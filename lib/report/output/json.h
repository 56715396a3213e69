/* json.h - build JSON values that are valid whatever bytes go in.
 *
 * A builder takes over the values given to it, and remembers if any was missing for lack of memory.
 */
#ifndef KP_REPORT_OUTPUT_JSON_H
#define KP_REPORT_OUTPUT_JSON_H

#include <json-c/json_object.h>
#include <stdbool.h>
#include <stdio.h>

#include "report/output/writer.h"

struct kp_json {
	struct json_object *value; /* NULL once anything has failed */
};

static inline struct kp_json kp_json_object(void)
{
	return (struct kp_json){ json_object_new_object() };
}

static inline struct kp_json kp_json_array(void)
{
	return (struct kp_json){ json_object_new_array() };
}

/* Adds a member to an object or, with a NULL name, an element to an array. */
void kp_json_add(struct kp_json *json, const char *name, struct json_object *value);

/* Adds a member to an object; an empty cell is null. */
void kp_json_add_cell(struct kp_json *json, const char *name, struct kp_cell cell);

struct json_object *kp_json_text(const char *text);

/* A number with three decimal places. */
struct json_object *kp_json_decimal(double number);

/* Writes and releases a value, so that nothing in it can end HTML's <script> element. False if it
 * is NULL, or memory ran out. */
bool kp_json_put_in_script(struct json_object *value, FILE *out);

/* The json format in parts, for rows that come over time; its summary is then last. `earlier` is
 * the number of rows so far. The summary is released. */
void kp_json_begin_stream(struct kp_writer *page);
int kp_json_write_rows(const struct kp_rows *sheet, uint64_t earlier, struct kp_writer *page,
		       struct kp_error *err);
int kp_json_end_stream(struct json_object *summary, struct kp_writer *page, struct kp_error *err);

#endif
