/* identity.h - decide whether a file that has a module's build id belongs to that module.
 *
 * The id does not prove it (base/buildid.h). The file must not contradict the module's fingerprint.
 * And if another module of the profile has the same id, something must favour this module.
 */
#ifndef KP_CODE_DEBUGINFO_IDENTITY_H
#define KP_CODE_DEBUGINFO_IDENTITY_H

#include "code/elf/fingerprint.h"

/* What is known of a file that ran. */
struct kp_known_file {
	const char *name; /* without its directory */
	struct kp_fingerprint fingerprint;
};

struct kp_identity {
	struct kp_known_file own;
	KP_VEC(struct kp_known_file) others; /* have its build id, and may not be copies of it */
	bool is_deferred; /* there are no others, and the fingerprint is to be taken when needed */
};

void kp_identity_deinit(struct kp_identity *identity);

/* True if the path of an open file has `name`, perhaps with a suffix, as one of its parts. In
 * perf's cache, that part is a directory. */
bool kp_is_named_after(int fd, const char *name);

/* True if nothing but their names distinguishes the other modules from this module. */
bool kp_identity_others_may_be_copies(const struct kp_identity *identity);

/* Fails unless the loaded file `elf` is the module's program or its debug file. The message is a
 * clause about `elf`. */
int kp_identity_check(const struct kp_identity *identity, const struct kp_elf *elf,
		      struct kp_error *err);

#endif
