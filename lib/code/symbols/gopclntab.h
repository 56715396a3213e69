/* gopclntab.h - read Go's function table, .gopclntab, which survives stripping.
 *
 * It reads the layouts of Go 1.2 and later, in 64-bit programs. The names follow those of the Go
 * runtime. debuginfo/go_lines.h reads source lines from the same table.
 */
#ifndef KP_CODE_SYMBOLS_GOPCLNTAB_H
#define KP_CODE_SYMBOLS_GOPCLNTAB_H

#include "code/elf/image.h"
#include "code/symbols/candidates.h"

/* The first release with each layout. */
enum kp_go_version {
	KP_GO_1_2,
	KP_GO_1_16,
	KP_GO_1_18, /* from here on, code and funcdata have 32-bit offsets in place of addresses */
	KP_GO_1_20,
};

struct kp_go_table {
	const struct kp_image *image;
	enum kp_go_version version;
	uint8_t quantum; /* the unit of code offsets */
	uint64_t count;  /* of functions */
	uint64_t address, text, names, pc_tables, index, funcs, file_offsets, file_names;
};

/* The runtime's _func. */
struct kp_go_func {
	struct kp_function function;
	uint32_t pcfile, pcln; /* tables of values */
	uint32_t first_file;   /* of its compilation unit, in `file_offsets` */
	uint32_t pcdata_count;
	uint64_t pcdata; /* the address of an array of more tables, which funcdata follows */
};

/* An iterator over a table that gives each part of a function a value. */
struct kp_go_values {
	int32_t value;
	uint64_t end; /* of the part, as an offset in the function */
	struct kp_cursor in;
	uint8_t quantum;
};

/* False if the program has no table. The image is borrowed. */
bool kp_go_table_find(const struct kp_elf *elf, const struct kp_image *image,
		      struct kp_go_table *table);

/* Each is false if there is no such function, or if its entry is damaged. */
bool kp_go_func_read(const struct kp_go_table *table, uint64_t index, struct kp_go_func *func);
bool kp_go_func_find(const struct kp_go_table *table, uint64_t address, struct kp_go_func *func);

/* The table at offset 0 is empty. */
struct kp_go_values kp_go_values_start(const struct kp_go_table *table, uint32_t offset);
bool kp_go_values_next(struct kp_go_values *values);

/* Reads a pointer, whose value may be only in a relocation. */
uint64_t kp_go_pointer_at(const struct kp_go_table *table, uint64_t address);

/* The address of the runtime's moduledata, from Go 1.16 on; or 0. */
uint64_t kp_go_moduledata(const struct kp_go_table *table);

/* The names point into the image. False if memory ran out. */
bool kp_gopclntab_collect(const struct kp_elf *elf, const struct kp_image *image,
			  struct kp_candidates *candidates);

#endif
