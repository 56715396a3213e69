/* batch.h - symbolize all the sites of a profile, with one lookup for each module.
 *
 * symbolize.c and resymbolize.c share this code. Their callbacks say where a module's files come
 * from, and how a reply changes the module's sites.
 */
#ifndef KP_SYMBOLIZE_BATCH_H
#define KP_SYMBOLIZE_BATCH_H

#include "profile/data/profile.h"
#include "symbolize/options.h"

/* A site, and its hits. */
struct kp_site_ref {
	struct kp_site *site;
	uint64_t hits;
	double percent; /* as in struct kp_address_query */
	uint64_t order; /* the module, and then the low 32 bits of the address */
};

typedef KP_VEC(struct kp_site_ref) kp_site_refs;
typedef KP_VEC(struct kp_lookup) kp_lookups;

struct kp_batch {
	struct kp_profile *profile;
	const struct kp_symbolize_options *options;

	/* Gives a lookup its files. False to skip the module. The lookup starts with one query for
	 * each of `refs`, and prepare() may append more. */
	bool (*prepare)(struct kp_batch *batch, struct kp_lookup *lookup, kp_site_refs refs);

	/* Applies a reply, whose functions start at index `first` in the profile. False if memory
	 * ran out. */
	bool (*apply)(struct kp_batch *batch, struct kp_lookup *lookup, kp_site_refs refs,
		      uint32_t first);
	void *context;
	bool lacks_fingerprints; /* of the modules that are alone with their build id */

	kp_lookups lookups;          /* after the run: by unnamed_percent, highest first */
	kp_site_refs refs;           /* by order */
	KP_VEC(kp_site_refs) slices; /* each lookup's part of `refs` */
};

/* Also warns about each --debug-file that matches no module. False if memory ran out. */
bool kp_batch_run(struct kp_batch *batch);
void kp_batch_deinit(struct kp_batch *batch);

/* For prepare(), once lookup->elf is set: loads the file, converts the sites' file offsets to
 * addresses, and finds the debug file. False if the file cannot be used, or is not needed. */
bool kp_batch_open_binary(const struct kp_batch *batch, struct kp_lookup *lookup,
			  kp_site_refs refs);

/* Appends the functions, clues, lines and excerpts of a reply to the profile, and changes the line
 * ids in the queries to the profile's ids. False if memory ran out. */
bool kp_batch_merge_reply(struct kp_profile *profile, struct kp_lookup *lookup);

#endif
