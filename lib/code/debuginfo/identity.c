#include "code/debuginfo/identity.h"

#include "base/file.h"
#include "base/text.h"

void kp_identity_deinit(struct kp_identity *identity)
{
	kp_vec_deinit(&identity->others);
}

static bool is_part(const char *part, const char *name)
{
	return kp_starts_with(part, name) && strchr("./", part[strlen(name)]);
}

bool kp_is_named_after(int fd, const char *name)
{
	struct kp_path path = kp_fd_path(fd);
	const char *base = kp_base_name(path.text);
	/* A program may have the name of a directory that its debug files are in. */
	bool is_cached = strcmp(base, "elf") == 0 || strcmp(base, "debug") == 0;
	for (const char *slash = path.text; is_cached && (slash = strchr(slash, '/')); slash++) {
		if (is_part(slash + 1, name))
			return true;
	}
	return is_part(base, name);
}

static bool favours_own(const struct kp_known_file *own, const struct kp_known_file *other,
			const struct kp_elf *elf, const struct kp_fingerprint *found)
{
	return kp_fingerprints_conflict(found, &other->fingerprint) ||
	       kp_fingerprints_agreement(found, &own->fingerprint) >
		       kp_fingerprints_agreement(found, &other->fingerprint) ||
	       (kp_is_named_after(elf->fd, own->name) && !kp_is_named_after(elf->fd, other->name));
}

bool kp_identity_others_may_be_copies(const struct kp_identity *identity)
{
	const struct kp_fingerprint *own = &identity->own.fingerprint;
	KP_EACH(other, &identity->others) {
		if (kp_fingerprints_conflict(own, &other->fingerprint) ||
		    kp_fingerprints_link_to_different_files(own, &other->fingerprint))
			return false;
	}
	return true;
}

int kp_identity_check(const struct kp_identity *identity, const struct kp_elf *elf,
		      struct kp_error *err)
{
	const struct kp_known_file *own = &identity->own;
	if (!kp_fingerprint_is_known(&own->fingerprint) && !identity->others.count)
		return 0;
	struct kp_fingerprint found = kp_fingerprint_of(elf);
	/* Some tools leave a debug link in the debug file, and it is not the program's. */
	if (found.names)
		found.link = 0;
	if (kp_fingerprints_conflict(&found, &own->fingerprint))
		return kp_fail(err, 0, "it has the build id of %s, but other code or symbols",
			       own->name);
	KP_EACH(other, &identity->others) {
		if (favours_own(own, other, elf, &found))
			continue;
		kp_error_set(err, 0, "it may belong to %s%s, which has the same build id",
			     strcmp(own->name, other->name) ? "" : "another ", other->name);
		kp_hint(err, "Give the right file to --debug-file, under the name of the module.");
		return -1;
	}
	return 0;
}
