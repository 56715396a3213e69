/* probe_points.h - find the addresses in a file at which to put uprobes. Only for the worker.
 *
 * A breakpoint inside an instruction would corrupt the program. So a probe point is always the
 * start of a function in the function map: never a gap, and never the cold part of a function.
 */
#ifndef KP_CODE_UPROBE_PROBE_POINTS_H
#define KP_CODE_UPROBE_PROBE_POINTS_H

#include "code/funcmap/from_elf.h"
#include "code/uprobe/allocators.h"

enum {
	KP_POINT_PARTS = 6,
	KP_MAX_SUGGESTIONS = 6,
};

enum kp_probe_target {
	KP_PROBE_TARGET_FUNCTIONS, /* the functions that match a pattern */
	KP_PROBE_TARGET_ALLOCATORS,
	KP_PROBE_TARGET_LOADER, /* _dl_debug_state, which ld.so calls around each change */
};

struct kp_probe_point {
	uint64_t offset;  /* in the file */
	uint64_t address; /* link-time */
	/* The function, and then for an allocator the functions that it jumps to. The rest are
	 * empty. */
	struct kp_range parts[KP_POINT_PARTS];
	kp_allocator allocator;
	uint8_t loops;    /* the function jumps to its own start, which counts as a call */
	uint8_t leaves;   /* the function may jump to another function */
	uint8_t emulated; /* the kernel need not single-step the first instruction */
	uint8_t unsafe;   /* the kernel cannot safely execute the first instruction */
};

/* Receives the results, with demangled names. A callback returns false to stop the search. */
struct kp_probe_point_sink {
	bool (*found)(void *context, const struct kp_probe_point *point, const char *name);
	/* If no function matches: the names that are closest to the pattern, best first. */
	bool (*suggest)(void *context, const char *name);
	/* An IFUNC whose implementations cannot be found from its resolver. */
	bool (*unresolved)(void *context, const char *name);
	void *context;
};

/* An IFUNC such as memcpy gives a point for each implementation that its resolver may choose.
 * Aliases give one point. `debug` may be NULL. */
int kp_find_probe_points(struct kp_elf *elf, const struct kp_elf *debug,
			 enum kp_probe_target target, const char *pattern,
			 struct kp_probe_point_sink sink, struct kp_error *err);

#endif
