/* A perf map with a history. An input is a list of steps, two bytes each, in which a runtime with
 * room for a few functions replaces one, lists one or runs one. A hit must get the name of the code
 * that ran, or none. */
#include "base/clock.h"
#include "base/file.h"
#include "code/symbols/jit.h"
#include "fuzz.h"

enum {
	START = 0x10000,
	SLOTS = 4,
	SLOT_SIZE = 64,
	MAX_STEPS = 200, /* so that each version of the code has a byte of its own */
	LINE_SIZE = 32,
};

struct hit {
	uint64_t address, epoch;
	uint8_t version;
};

struct runtime {
	uint64_t now;
	uint8_t code[KP_CODE_PAGE_SIZE];
	char map[MAX_STEPS * LINE_SIZE];
	size_t map_size;
	struct hit hits[MAX_STEPS];
	size_t hit_count;
	struct kp_jit_history history;
};

static struct kp_range tick(struct runtime *runtime)
{
	runtime->now += 2 * KP_MILLISECOND;
	return (struct kp_range){ runtime->now, runtime->now + KP_MILLISECOND };
}

static void poll_code(struct runtime *runtime)
{
	insist(kp_code_page_update(kp_jit_history_page(&runtime->history, START), runtime->code,
				   tick(runtime)));
}

static void take_step(struct runtime *runtime, uint8_t kind, size_t offset, uint8_t next_version)
{
	uint8_t *version = &runtime->code[offset];
	if (kind == 0) {
		*version = next_version;
		poll_code(runtime);
	} else if (kind == 1 && *version) {
		struct kp_map_part part = { runtime->map_size, tick(runtime) };
		insist(kp_jit_history_add_part(&runtime->history, part));
		runtime->map_size +=
			(size_t)snprintf(&runtime->map[runtime->map_size], LINE_SIZE, "%zx %x %u\n",
					 START + offset, SLOT_SIZE, *version);
		poll_code(runtime);
	} else if (*version) {
		uint64_t time = runtime->history.last_hit = tick(runtime).start;
		poll_code(runtime);
		runtime->hits[runtime->hit_count++] =
			(struct hit){ START + offset,
				      kp_jit_history_epoch(&runtime->history, START + offset, time),
				      *version };
	}
}

FUZZ(in)
{
	struct runtime runtime = { .now = KP_SECOND };
	insist(kp_jit_history_add_page(&runtime.history, START));
	poll_code(&runtime);
	for (uint8_t step = 1; step <= MAX_STEPS && in.left; step++) {
		uint8_t kind = kp_cursor_u8(&in) % 3;
		take_step(&runtime, kind, (size_t)(kp_cursor_u8(&in) % SLOTS) * SLOT_SIZE, step);
	}

	struct kp_error err;
	KP_AUTO_CLOSE int fd = kp_memfd_from(runtime.map, runtime.map_size);
	struct kp_jit *jit = kp_jit_read(fd, KP_JIT_PERF_MAP, &runtime.history, &err);
	insist(jit);
	for (const struct hit *hit = runtime.hits; hit < runtime.hits + runtime.hit_count; hit++) {
		const struct kp_function *function = kp_jit_find(jit, hit->address, hit->epoch);
		insist(!function || strtoul(function->name, NULL, 10) == hit->version);
	}
	kp_jit_destroy(jit);
	kp_jit_history_deinit(&runtime.history);
}
