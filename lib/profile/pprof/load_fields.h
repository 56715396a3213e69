/* load_fields.h - add the fields of a saved message to a profile, checking each.
 *
 * A field may refer only to those before it, so the profile is sound after every one.
 */
#ifndef KP_PROFILE_PPROF_LOAD_FIELDS_H
#define KP_PROFILE_PPROF_LOAD_FIELDS_H

#include "profile/pprof/wire_reader.h"

struct kp_field_loader {
	struct kp_profile *profile;
	KP_VEC(const char *) strings;
	struct kp_stacks stacks;
	uint64_t text, entries;  /* so far, for the limits */
	KP_VEC(uint32_t) depths; /* of each line */
	bool too_deep;
	bool ended; /* the last field has been seen */
};

struct kp_field_loader kp_field_loader_make(struct kp_profile *profile);
void kp_field_loader_deinit(struct kp_field_loader *builder);

/* Gives KP_READ_FIELD, or what is wrong. Fields that it does not know are passed over. */
enum kp_read_result kp_field_loader_add(struct kp_field_loader *builder,
					const struct kp_wire_field *field);

/* False if the profile lacks what every report needs. */
bool kp_field_loader_finish(struct kp_field_loader *builder);

#endif
