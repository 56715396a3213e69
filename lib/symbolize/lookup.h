/* lookup.h - the request to symbolize some addresses of one module, and the reply.
 *
 * client.h runs lookups. The worker reads the request from the memory that it inherited, and sends
 * the reply in the format of protocol.h.
 */
#ifndef KP_SYMBOLIZE_LOOKUP_H
#define KP_SYMBOLIZE_LOOKUP_H

#include "code/debuginfo/split_files.h"
#include "code/funcmap/clues.h"
#include "code/funcmap/from_kernel.h"
#include "code/symbols/jit.h"
#include "profile/data/code_excerpt.h"

struct kp_address_query {
	uint64_t address;
	uint64_t epoch;    /* see code/symbols/jit.h */
	uint64_t hits;     /* an unnamed function with enough hits gets clues */
	uint32_t function; /* the reply: an index in the lookup's functions, or KP_NONE */
	uint32_t line;     /* the reply: an id in the lookup's lines */
	double percent;    /* its shares of all events, summed */
};

enum kp_lookup_kind {
	KP_LOOKUP_BINARY,
	KP_LOOKUP_KERNEL,
	KP_LOOKUP_JIT,
};

/* Start with a zeroed lookup. The lookup owns its ELF files, and any of them may be NULL. */
struct kp_lookup {
	const char *name; /* for progress reports and warnings */

	/* For batch.c. */
	uint32_t module;
	uint64_t hits; /* of all the queries */
	double unnamed_percent;

	/* The module. Its kind selects one of the next three groups. */
	enum kp_lookup_kind kind;
	struct kp_elf *elf, *debug;
	const struct kp_root *root; /* where `elf` was mapped, or NULL */

	struct kp_kernel_image kernel;

	int jit_fd; /* a perf map or a jitdump; borrowed */
	enum kp_jit_format format;
	const struct kp_jit_history *history; /* borrowed; or NULL */

	/* The request. */
	KP_VEC(struct kp_address_query) queries;
	bool whole; /* list every function in the module */
	struct kp_symbolize_extras extras;
	struct kp_elf *dwarf;        /* for source lines: an alias of one of the files above */
	struct kp_elf *alt;          /* the dwz file of `dwarf` */
	struct kp_split_owner owner; /* its `search` is NULL if split units are not to be sought */
	kp_split_files split;

	/* The reply. Its strings are in the caller's pool, and its names are demangled. */
	kp_functions functions;
	kp_clues clues;
	kp_lines lines;
	kp_excerpts excerpts;
	kp_skeletons skeletons;         /* whose split units are not in `split` */
	struct kp_explanation no_lines; /* has a cause if the DWARF could not be used */
	bool stripped, failed;
	const char *problem; /* why the lookup failed, or what is wrong with the file; or NULL */
};

void kp_lookup_deinit(struct kp_lookup *lookup);
void kp_lookup_clear_reply(struct kp_lookup *lookup);

/* Calls kp_elf_trim() on each file, so that many hostile files cannot exhaust memory. */
void kp_lookup_trim(const struct kp_lookup *lookup);

#endif
