/* probe_points.h - where in a file probes may go. This is for a worker.
 *
 * A breakpoint inside an instruction would corrupt the program. So a spot is always the start of a
 * function in the file's map: never a gap, nor the part of a function that the compiler moved away.
 */
#ifndef KP_CODE_UPROBE_PROBE_POINTS_H
#define KP_CODE_UPROBE_PROBE_POINTS_H

#include "code/funcmap/from_elf.h"
#include "code/uprobe/allocators.h"

enum {
	KP_POINT_PARTS = 6,
	KP_NEAR_NAMES = 6,
};

enum kp_probe_target {
	KP_PROBE_TARGET_FUNCTIONS, /* those that match a pattern */
	KP_PROBE_TARGET_ALLOCATORS,
	KP_PROBE_TARGET_LOADER, /* the function that a dynamic linker calls around each change it
				   makes */
};

struct kp_probe_point {
	uint64_t offset;  /* in the file */
	uint64_t address; /* link-time */
	/* The function, then those that it jumps to; the rest are empty. */
	struct kp_range parts[KP_POINT_PARTS];
	kp_allocator allocator;
	uint8_t loops;    /* it jumps back to its first instruction, which counts as a call */
	uint8_t leaves;   /* it may jump to another function */
	uint8_t emulated; /* the kernel need not single-step that instruction */
	uint8_t unsafe;   /* the kernel cannot be trusted to step over it */
};

/* Takes the findings, each with a name that is ready to show. False stops the search. */
struct kp_probe_point_sink {
	bool (*found)(void *context, const struct kp_probe_point *spot, const char *name);
	/* If there are none: the names that come nearest to the pattern, nearest first. */
	bool (*near)(void *context, const char *name);
	/* An indirect function, whose resolver does not show what it may choose. */
	bool (*unresolved)(void *context, const char *name);
	void *context;
};

/* For an indirect function, as memcpy is, the spots are all the versions that its resolver chooses
 * among. Aliases give one spot. `debug_fd` is as for kp_binary_init(). */
int kp_find_probe_points(int fd, int debug_fd, enum kp_probe_target quarry, const char *pattern,
			 struct kp_probe_point_sink sink, struct kp_error *err);

#endif
