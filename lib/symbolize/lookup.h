/* lookup.h - ask a worker without privileges which functions are at some addresses.
 *
 * Files from the profiled system are parsed only in the worker. If it crashes or hangs on one, that
 * lookup is tried again with fewer wants, or else fails; and a new worker takes up the rest.
 */
#ifndef KP_SYMBOLIZE_LOOKUP_H
#define KP_SYMBOLIZE_LOOKUP_H

#include "base/containers/intern.h"
#include "code/debuginfo/debugfile.h"
#include "code/funcmap/clues.h"
#include "code/funcmap/from_kernel.h"
#include "code/symbols/jit.h"
#include "profile/data/code_excerpt.h"

struct kp_address_query {
	uint64_t address;
	uint64_t epoch;    /* see jit.h */
	uint64_t hits;     /* unnamed functions with many get clues */
	uint32_t function; /* the answer: an index in the lookup's functions, or KP_NONE */
	uint32_t line;     /* and an id in its lines */
	double percent;    /* its shares of all events, added up */
};

enum kp_lookup_kind {
	KP_LOOKUP_BINARY,
	KP_LOOKUP_KERNEL,
	KP_LOOKUP_JIT,
};

struct kp_lookup {
	const char *name; /* for reports of progress */
	enum kp_lookup_kind kind;
	int fd;       /* of a binary, or of a runtime's names; borrowed */
	int debug_fd; /* or -1; owned */
	enum kp_jit_format format;
	const struct kp_root *root;    /* of the binary, or NULL: see debugfile.h */
	struct kp_kernel_image kernel; /* owned */
	uint32_t module;               /* for the caller's use */
	double unnamed_percent;        /* the same */

	KP_VEC(struct kp_address_query) queries;
	bool whole; /* the answer is to be the whole map */

	struct kp_symbolize_extras extras;
	int dwarf_fd;        /* for lines: one of the descriptors above, or -1 */
	int shared_dwarf_fd; /* see kp_debug_find_alt(); or -1; owned */

	/* The answer. Its strings are in the caller's pool, and each name is ready to show. */
	kp_functions functions;
	kp_clues clues;
	kp_lines lines;
	kp_excerpts excerpts;
	const char *no_lines; /* why its DWARF gave none, or NULL */
	bool stripped, failed;
	const char *problem; /* why it failed, or what is wrong with the file; or NULL */
};

/* Told, now and then during a long lookup, how much code has been disassembled. */
struct kp_lookup_progress {
	void (*progress)(void *context, const char *name, uint64_t bytes); /* may be NULL */
	void *context;
};

static inline struct kp_lookup kp_lookup_make(enum kp_lookup_kind subject)
{
	return (struct kp_lookup){ .kind = subject,
				   .fd = -1,
				   .debug_fd = -1,
				   .kernel.fd = -1,
				   .dwarf_fd = -1,
				   .shared_dwarf_fd = -1 };
}

void kp_lookup_deinit(struct kp_lookup *lookup);

void kp_lookups_run(struct kp_lookup *lookups, size_t count, struct kp_strings *strings,
		    struct kp_lookup_progress watcher);

#endif
