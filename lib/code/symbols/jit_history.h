/* jit_history.h - when the lines of a perf map were written, and when the code that they name
 * changed.
 *
 * A perf map has no timestamps, and a runtime may put new code where old code was. So a line names
 * a hit only if the code was the same when the line was written as when it was hit.
 *
 * space/process/perf_map.h and space/process/jit_code.h fill a history by polling, so each event
 * has a range of possible times. All times are on the clock of the records.
 */
#ifndef KP_CODE_SYMBOLS_JIT_HISTORY_H
#define KP_CODE_SYMBOLS_JIT_HISTORY_H

#include "base/containers/idmap.h"
#include "base/containers/range.h"

enum {
	KP_CODE_PAGE_SIZE = 4096,
	KP_CODE_BLOCK_SIZE = 16,
	KP_BLOCKS_PER_PAGE = KP_CODE_PAGE_SIZE / KP_CODE_BLOCK_SIZE,
};

struct kp_code_change {
	struct kp_range when;
	bool is_merged;                           /* it stands for several changes */
	uint64_t blocks[KP_BLOCKS_PER_PAGE / 64]; /* a bit for each block that changed */
};

struct kp_code_page {
	uint64_t first_read, last_read;
	bool has_hits;
	uint16_t hashes[KP_BLOCKS_PER_PAGE];   /* 0 for a block that has never held code */
	KP_VEC(struct kp_code_change) changes; /* oldest first */
};

/* The lines from `offset` to the offset of the next part. */
struct kp_map_part {
	uint64_t offset;
	struct kp_range written;
};

/* A zeroed history knows nothing: any line may have been written at any time. */
struct kp_jit_history {
	KP_VEC(struct kp_map_part) parts;
	uint64_t own_from,
		own_to;         /* other lines are of another process; `own_to` is 0 for no limit */
	bool may_be_cut;        /* the writer may have stopped in the middle of a line */
	struct kp_idmap *pages; /* struct kp_code_page, by address; or NULL */
	uint64_t last_hit;
	uint64_t unwatched_until; /* some code that has hits had not been read by this time */
};

void kp_jit_history_deinit(struct kp_jit_history *history);

/* Each of these returns false, or NULL, if memory ran out. */
bool kp_jit_history_add_part(struct kp_jit_history *history, struct kp_map_part part);
struct kp_code_page *kp_jit_history_add_page(struct kp_jit_history *history, uint64_t address);

/* Records what a page held when it was read, at some time in `read`. */
bool kp_code_page_update(struct kp_code_page *page, const uint8_t bytes[KP_CODE_PAGE_SIZE],
			 struct kp_range read);

/* The page that holds an address, or NULL if it is not watched. */
struct kp_code_page *kp_jit_history_page(const struct kp_jit_history *history, uint64_t address);

/* Returns a time that gives the same names as `time`, so that hits share a site while nothing
 * changes. The map and the page must both have been read since `time`. */
uint64_t kp_jit_history_epoch(const struct kp_jit_history *history, uint64_t address,
			      uint64_t time);

struct kp_range kp_jit_history_written(const struct kp_jit_history *history, uint64_t offset);

/* Why a line does not name a hit at an address that it covers. */
enum kp_jit_doubt {
	KP_JIT_NO_DOUBT,
	KP_JIT_CODE_CHANGED,
	KP_JIT_LINE_TOO_LATE, /* it follows the hit, and the code was not watched in between */
	KP_JIT_TWO_NAMES,
	KP_JIT_DOUBT_COUNT,
};

/* Judges a line that was `written` about the code in `function`, for a hit at some time in `hit`.
 */
enum kp_jit_doubt kp_jit_history_judge(const struct kp_jit_history *history,
				       struct kp_range written, struct kp_range function,
				       uint64_t address, struct kp_range hit);

#endif
