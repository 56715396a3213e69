/* json.h - build JSON values that are valid whatever bytes go in.
 *
 * A struct kp_json owns the values added to it. Adding NULL means that memory ran out, and makes
 * the whole value NULL, so callers check once at the end.
 */
#ifndef KP_REPORT_OUTPUT_JSON_H
#define KP_REPORT_OUTPUT_JSON_H

#include <json-c/json_object.h>

#include "base/clock.h"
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

#define kp_json_add_count(json, name, n) kp_json_add(json, name, json_object_new_uint64(n))
#define kp_json_add_text(json, name, text) kp_json_add(json, name, kp_json_text(text))
#define kp_json_add_ms(json, name, ns) kp_json_add(json, name, kp_json_decimal(kp_milliseconds(ns)))

struct json_object *kp_json_text(const char *text);

/* A number with three decimal places. */
struct json_object *kp_json_decimal(double number);

/* Writes and releases a value. A NULL value fails the writer. With `in_script`, nothing in the
 * value can end an HTML <script> element. */
void kp_json_put(struct json_object *value, bool in_script, struct kp_writer *writer);

#endif
