/* batch.h - look all the sites of a profile up, with one lookup for each module.
 *
 * This is what naming a run and renaming a saved profile have in common. They differ in where the
 * files come from, and in what they do with the answers.
 */
#ifndef KP_SYMBOLIZE_BATCH_H
#define KP_SYMBOLIZE_BATCH_H

#include "symbolize/symbolize.h"

/* A site, and the hits that fell on it. */
struct kp_site_ref {
	struct kp_site *site;
	uint64_t hits;
	double percent; /* as a probe's */
	uint64_t order;
};

typedef KP_VEC(struct kp_site_ref) kp_site_refs;

struct kp_batch {
	struct kp_profile *profile;
	const struct kp_symbolize_options *naming;

	/* Gives a lookup its files. False if there is nothing to look the module's sites up in. */
	bool (*prepare)(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries);

	/* Takes an answer, whose functions are in the profile from `first` on. The first of the
	 * lookup's probes are the queries. False if memory ran out. */
	bool (*take)(struct kp_batch *inquiry, struct kp_lookup *lookup, kp_site_refs queries,
		     uint32_t first);
	void *context;

	KP_VEC(struct kp_lookup) lookups; /* afterwards, those that most lack names are first */
	kp_site_refs queries;             /* by module, and then by the low half of the address */
	KP_VEC(kp_site_refs) asked;       /* the part of those that is each lookup's */
};

/* Also warns of each --debug-file that belongs to no module. False if memory ran out. */
bool kp_batch_run(struct kp_batch *inquiry);
void kp_batch_deinit(struct kp_batch *inquiry);

/* For `prepare`, once the lookup has the descriptor of a binary: turns offsets in it into
 * addresses, and finds its debug file. False if the file cannot be used. */
bool kp_batch_open_binary(const struct kp_batch *inquiry, struct kp_lookup *lookup,
			  kp_site_refs queries);

#endif
