/* schema.h - tables that map the fields of profile.proto to the members of a profile.
 *
 * Saving and loading walk the same tables, so a new field is one line of profile.proto and one row
 * in schema.c. If an older release would be wrong to skip the field, raise the version too.
 */
#ifndef KP_PROFILE_PPROF_SCHEMA_H
#define KP_PROFILE_PPROF_SCHEMA_H

#include "profile.pb-c.h"
#include "profile/data/profile.h"

enum {
	KP_FORMAT_VERSION = 1,

	/* The loader enforces these limits, so the writer does too. */
	KP_MAX_MESSAGE_SIZE = 1 << 30, /* before it is compressed */
	KP_MAX_FIELD_SIZE = 4 << 20,
	KP_MAX_TEXT = 256 << 20,
	KP_MAX_ENTRIES = 8 << 20,     /* bins, frames, sites, strings and so on, together */
	KP_MAX_STACK_DEPTH = 1 << 14, /* twice what a perf record can hold */
	KP_MAX_INLINE_DEPTH = 1000,   /* the limit of the DWARF reader */
};

enum kp_wire_type {
	KP_WIRE_NUMBER = 0,
	KP_WIRE_64_BITS = 1,
	KP_WIRE_BYTES = 2,
	KP_WIRE_32_BITS = 5,
	KP_WIRE_TYPE_BITS = 3,
};

enum kp_member_kind {
	KP_MEMBER_NUMBER, /* below `bound`, unless that is 0 */
	KP_MEMBER_SHARE,  /* a double from 0 to 1 */
	KP_MEMBER_TEXT,
	KP_MEMBER_OPTIONAL_TEXT, /* NULL is saved as "" */
	KP_MEMBER_OWNED_TEXT,
	KP_MEMBER_OPTIONAL_OWNED_TEXT,
	KP_MEMBER_CHARACTERS,

	/* For these, `bound` is the offset in the profile of the count of the list that is referred
	 * to. An id is an index plus one, or 0 for none. */
	KP_MEMBER_INDEX,
	KP_MEMBER_OPTIONAL_INDEX, /* KP_NONE or an index, saved as an id */
	KP_MEMBER_ID,
};

struct kp_member {
	enum kp_member_kind kind;
	size_t field;        /* the offset in the protobuf message */
	size_t offset, size; /* of the member in its struct */
	size_t bound;
};

/* A field of the Profile message, and where a profile keeps its contents. */
struct kp_part {
	const char *field;
	const struct kp_member *members; /* ended by a row whose size is 0 */
	size_t offset;                   /* in the profile: of a vector, or of a single object */
	size_t item_size;                /* 0 for a single object */
	bool after_sites; /* saved after the functions and sites, because it refers to them */
};

/* The parts that their member tables describe completely, in the order in which they are saved. A
 * row with no field ends the table. */
extern const struct kp_part kp_plain_parts[];

/* The member tables of the other parts, which also need code in save.c and load_fields.c. */
extern const struct kp_member kp_event_members[], kp_module_members[], kp_function_members[],
	kp_site_members[], kp_excerpt_members[], kp_key_members[];

/* The field of the Profile message with this name. */
const ProtobufCFieldDescriptor *kp_top_field(const char *name);

#endif
