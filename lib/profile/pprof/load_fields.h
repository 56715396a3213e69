/* load_fields.h - read the fields of one saved message into a profile, validating each.
 *
 * A field may refer only to earlier fields, so the profile is consistent after every field, and a
 * truncated file is still usable.
 */
#ifndef KP_PROFILE_PPROF_LOAD_FIELDS_H
#define KP_PROFILE_PPROF_LOAD_FIELDS_H

#include "profile/pprof/wire_reader.h"

/* Reads the fields after the version, and skips unknown ones. The profile is usable after
 * KP_READ_END, or KP_READ_TRUNCATED if it has bins. *complete says whether `end` was read. */
enum kp_read_result kp_load_fields(struct kp_wire_reader *reader, struct kp_profile *profile,
				   bool *complete);

#endif
