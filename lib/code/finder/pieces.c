#include "code/finder/pieces.h"

#include <elf.h>

#include "base/macros.h"
#include "code/finder/prologue.h"

enum {
	MAX_UNDIVIDED = 64 << 10,
	CELL_SIZE = 256, /* an aligned range that has at most one boundary */
	MIN_TRAPS = 4,
};

/* True if an x86 linker has filled the space before a function with int3. The same bytes are in the
 * constant that divides by ten, and generated code aligns its loops with them. */
static bool follows_traps(struct kp_finder *finder, uint64_t address)
{
	static const uint8_t traps[MIN_TRAPS] = { 0xcc, 0xcc, 0xcc, 0xcc };
	struct kp_cursor code = kp_image_at(finder->image, address - MIN_TRAPS);
	struct kp_instruction last;
	return finder->image->machine == EM_X86_64 && code.left > MIN_TRAPS &&
	       memcmp(code.at, traps, MIN_TRAPS) == 0 && code.at[MIN_TRAPS] != traps[0] &&
	       kp_disassemble_around(finder->disassembler, address - 1, &last) &&
	       last.flow == KP_FLOW_FILLER &&
	       kp_rate_entry(finder->disassembler, address) >= KP_ENTRY_POSSIBLE;
}

/* Data among the code may decode as a call to the middle of an instruction. Generated code has its
 * own calling convention, but is aligned. */
static bool may_start(struct kp_finder *finder, uint64_t address)
{
	return address % KP_FUNCTION_ALIGNMENT == 0 ||
	       kp_rate_entry(finder->disassembler, address) >= KP_ENTRY_POSSIBLE;
}

/* Sets *boundary to the boundary in a cell, or to 0. `calls` is scratch space. */
static bool search_cell(struct kp_finder *finder, uint64_t number, kp_xrefs *calls,
			uint64_t *boundary)
{
	struct kp_range cell = { number * CELL_SIZE, (number + 1) * CELL_SIZE };
	for (*boundary = cell.start; *boundary < cell.end; *boundary += KP_FUNCTION_ALIGNMENT) {
		if (follows_traps(finder, *boundary))
			return true;
	}
	*boundary = 0;
	if (!kp_xref_index_find_calls(finder->xrefs, cell, calls))
		return false;
	KP_EACH(call, calls) {
		/* A call to the next instruction only reads the program counter. */
		if (call->target != kp_xref_next(call) &&
		    kp_xref_is_real(finder->disassembler, call) &&
		    may_start(finder, call->target)) {
			*boundary = call->target;
			break;
		}
	}
	return true;
}

bool kp_find_piece(struct kp_finder *finder, struct kp_range gap, uint64_t address,
		   struct kp_range *piece)
{
	*piece = gap;
	uint64_t present = kp_image_bytes(finder->image, gap).left;
	if (present <= MAX_UNDIVIDED)
		return true;

	/* Only the cells that are wholly inside the gap have boundaries. */
	uint64_t first = gap.start / CELL_SIZE + 1;
	uint64_t end = (gap.start + present) / CELL_SIZE;
	KP_AUTO_VEC kp_xrefs calls = { 0 };
	uint64_t boundary;
	for (uint64_t cell = KP_MIN(address / CELL_SIZE + 1, end);
	     piece->start == gap.start && cell-- > first;) {
		if (!search_cell(finder, cell, &calls, &boundary))
			return false;
		if (boundary)
			*(boundary > address ? &piece->end : &piece->start) = boundary;
	}
	for (uint64_t cell = KP_MAX(address / CELL_SIZE + 1, first);
	     piece->end == gap.end && cell < end; cell++) {
		if (!search_cell(finder, cell, &calls, &boundary))
			return false;
		piece->end = boundary ?: gap.end;
	}
	return true;
}
